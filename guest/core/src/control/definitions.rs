//! Notices when an MCP server changes what a tool says. The first definition seen is trusted.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;
use similar::TextDiff;

use super::{
    edit::MAX_NOTICED_NAMES,
    switches::Picked,
    transaction::{Answer, Step, Transaction},
};
use crate::{
    api::Effect,
    catalog::Tool,
    policy::View,
    records::{Definition, Definitions, GLOBAL_KEY, Global, Notice},
    registry::State,
    text,
};

/// How much of a definition is kept for showing differences. The digest covers all of it.
const MAX_KEPT_BYTES: usize = 32 * 1024;

#[derive(Deserialize)]
pub struct Review {
    source: String,
}

fn snapshot(tool: &Tool) -> Definition {
    Definition { digest: tool.digest().to_owned(), text: text::prefix(&tool.definition(), MAX_KEPT_BYTES).to_owned() }
}

/// The key of the record for a tool's source, if its definitions are followed.
fn key_of<'a>(state: &'a State, source: &str) -> Option<&'a str> {
    state.catalog.sources.get(source).filter(|source| source.is_mcp()).map(|source| source.definitions_key.as_str())
}

pub fn review(tx: &mut Transaction, state: &State, Review { source }: &Review) -> Step<Answer> {
    let mut changed = Vec::new();
    if let Some(key) = key_of(state, source) {
        tx.effects.extend(state.settings.hold_changed_tools.then(|| Effect::Watch(key.to_owned())));
        if tx.read_or_warn::<Definitions>(key)?.is_some() {
            tx.update(key, |Definitions(accepted)| {
                for tool in state.catalog.tools().filter(|tool| tool.source == *source) {
                    if accepted.entry(tool.name.clone()).or_insert_with(|| snapshot(tool)).digest != tool.digest() {
                        changed.push(&tool.name);
                    }
                }
            })?;
        }
    }
    changed.sort_unstable();
    if !changed.is_empty() {
        let names = text::list(&changed);
        tx.effects.push(Effect::Warn(say!(
            tx.language,
            "These tools changed their definitions: {names}. The tools command `changes` shows how.",
            "这些工具的定义已变更：{names}。可用 tools 命令 `changes` 查看差异。",
        )));
    }
    Ok(json!({"changed": changed}).into())
}

fn by_record<'a>(state: &'a State, tools: impl IntoIterator<Item = &'a Tool>) -> BTreeMap<&'a str, Vec<&'a Tool>> {
    let mut grouped: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (key, tool) in tools.into_iter().filter_map(|tool| Some((key_of(state, &tool.source)?, tool))) {
        grouped.entry(key).or_default().push(tool);
    }
    grouped
}

pub fn changes(tx: &Transaction, view: &View<'_>) -> Step<Answer> {
    let grouped = by_record(view.state, view.tools().into_iter().map(|(tool, _)| tool));
    tx.need(grouped.keys())?;
    let (mut data, mut text) = (Vec::new(), String::new());
    for (key, tools) in grouped {
        let Definitions(accepted) = tx.read(key)?;
        for tool in tools {
            if let Some(old) = accepted.get(&tool.name).filter(|old| old.digest != tool.digest()) {
                let diff = TextDiff::from_lines(&old.text, &snapshot(tool).text).unified_diff().to_string();
                text += &format!("{}\n{diff}\n", tool.name);
                data.push(json!({"tool": tool.name, "diff": diff, "digest": tool.digest(), "held": view.state.settings.hold_changed_tools}));
            }
        }
    }
    text += &match data.is_empty() {
        true => say!(tx.language, "No tool has changed its definition.", "没有工具的定义发生变更。"),
        false => say!(tx.language, "Take a new definition with `accept NAME`.", "可用 `accept 名称` 接受新的定义。"),
    };
    Ok(Answer { data: json!({"changes": data}), text })
}

pub fn accept(tx: &mut Transaction, view: &View<'_>, words: &[String]) -> Step<Answer> {
    // `NAME@DIGEST` accepts only the definition that the person read.
    let mut plain = Vec::new();
    for word in words {
        let pinned = word.rsplit_once('@').filter(|_| view.named(word).is_empty());
        if let Some((name, digest)) = pinned
            && view.resolve(name)?.0.digest() != digest
        {
            return Err(failure!(
                tx.language,
                "changed-again",
                "{name} has changed again. Read the new difference first.",
                "{name} 又变更了，请先查看新的差异。"
            )
            .into());
        }
        plain.push(pinned.map_or(word.as_str(), |(name, _)| name).to_owned());
    }
    let grouped = by_record(view.state, Picked::new(view, &plain, &[])?.all_tools(view));
    tx.need(grouped.keys())?;
    let mut names = Vec::new();
    for (key, tools) in grouped {
        tx.update(key, |Definitions(accepted)| {
            for tool in tools {
                if accepted.insert(tool.name.clone(), snapshot(tool)).is_some_and(|old| old.digest != tool.digest()) {
                    names.push(&tool.name);
                }
            }
        })?;
    }
    if let Some(notice) =
        Notice::tools(true, names.iter().copied(), MAX_NOTICED_NAMES).filter(|_| view.state.settings.hold_changed_tools)
    {
        tx.update(GLOBAL_KEY, |global: &mut Global| global.notices.push(notice))?;
    }
    let text = match text::list(&names) {
        none if none.is_empty() => say!(tx.language, "None of these has changed.", "这些工具的定义都没有变更。"),
        names => say!(tx.language, "Accepted for all sessions: {names}", "已对所有会话接受：{names}"),
    };
    Ok(Answer { data: json!({"changed": !names.is_empty()}), text })
}
