//! Words for what only the host sees happen.

use serde::Deserialize;
use serde_json::Value;

use crate::{language::Language, text};

#[derive(Deserialize)]
pub struct Phrase {
    kind: Kind,
    #[serde(default)]
    source: String,
    #[serde(default)]
    cause: String,
    #[serde(default)]
    seconds: u64,
    #[serde(default)]
    end: u64,
    #[serde(default)]
    total: u64,
    #[serde(default)]
    next: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    Unreachable,
    Interrupted,
    TimedOut,
    Excerpt,
    Expired,
}

pub fn word(language: Language, Phrase { kind, source, cause, seconds, end, total, next }: Phrase) -> String {
    let (source, cause) = (text::line(&source, 100), text::line(&cause, 600));
    match kind {
        Kind::Unreachable => say!(
            language,
            "The call was not made, because the server {source} is not available: {cause}. The user can check it with `toolgate doctor`.",
            "未发出调用，因为服务器 {source} 不可用：{cause}。用户可以用 `toolgate doctor` 检查。",
        ),
        Kind::Interrupted => say!(
            language,
            "The server {source} gave no answer: {cause}. The call may have run, and was not repeated; check its effect before you retry.",
            "服务器 {source} 没有给出结果：{cause}。调用可能已经执行，因此没有重发；重试前请先确认其效果。",
        ),
        Kind::TimedOut => say!(
            language,
            "The server {source} did not answer within {seconds} s, so the call was cancelled. It may have run; check its effect before you retry.",
            "服务器 {source} 在 {seconds} 秒内没有响应，调用已取消。它可能已经执行；重试前请先确认其效果。",
        ),
        Kind::Excerpt => say!(
            language,
            "[Cut at byte {end} of {total}. To read on, use call_tool with {next}. A call_tools program gets results whole.]",
            "[结果共 {total} 字节，已在第 {end} 字节处截断。如需后文，请调用 call_tool：{next}。call_tools 程序得到的结果不会被截断。]",
        ),
        Kind::Expired => say!(
            language,
            "No such result is kept. Pass `id` and `offset` as given, or run the tool again.",
            "没有保存这个结果。请原样传入 `id` 和 `offset`，或重新调用该工具。",
        ),
    }
}
