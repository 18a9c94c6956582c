//! The tools of a session as text: the tree by source, and why each is on or off.

use serde_json::json;

use super::{
    activity, listing, modes, on_or_off,
    switches::Picked,
    table,
    transaction::{Answer, Step, Transaction},
};
use crate::{
    guard::has_standing_approval,
    policy::{Rule, View},
    records::Activity,
    text,
};

/// Says so if guest mode is on but cannot work as meant.
pub fn guest_warning(view: &View<'_>, guest: bool) -> Option<String> {
    (guest && view.workspace().is_none()).then(|| {
        say!(
            view.language(),
            "This session has no workspace, so guest mode refuses every call.",
            "本会话没有工作区，访客模式会拒绝所有调用。"
        )
    })
}

pub fn tree(tx: &Transaction, view: &View<'_>, words: &[String]) -> Step<Answer> {
    let language = tx.language;
    let mut tools = match words {
        [] => view.tools().into_iter().map(|(tool, _)| tool).collect(),
        _ => Picked::new(view, words, &[])?.all_tools(view),
    };
    tools.sort_by_key(|tool| &tool.source);
    let (session, mode) = (text::line(view.owner().id, 300), modes::describe(&view.owner().switches.mode));
    let (gateway, guest) = (on_or_off(language, view.gateway_on()), on_or_off(language, view.guest()));
    let (enabled, total) = (tools.iter().filter(|tool| view.is_on(tool)).count(), tools.len());
    let mut lines = vec![say!(
        language,
        "{session}\nGateway {gateway}, guest mode {guest}, mode {mode}. {enabled} of {total} tools on.",
        "{session}\n网关：{gateway}；访客模式：{guest}；模式：{mode}。已启用 {enabled} / {total} 个工具。",
    )];
    lines.extend(guest_warning(view, view.guest()));
    if let Ok(Activity { blocked, last_blocked: Some(last), .. }) = tx.try_read(&activity::key(view.scope.id))? {
        lines.push(say!(
            language,
            "Calls refused: {blocked}. The last: {last}",
            "已拦截 {blocked} 次调用。最近一次：{last}"
        ));
    }
    for same in tools.chunk_by(|a, b| a.source == b.source) {
        let enabled = same.iter().filter(|tool| view.is_on(tool)).count();
        lines.push(format!("\n{} ({enabled}/{})", text::line(&same[0].source, 200), same.len()));
        let rows = same.iter().map(|tool| {
            let rule = view.decide(tool);
            let note = if rule == Rule::Default {
                text::line(&text::first_sentence(&tool.description), 70)
            } else {
                rule.reason(language)
            };
            vec![String::new(), on_or_off(language, rule.is_on()), tool.name.clone(), note]
        });
        lines.push(table(rows));
    }
    lines.extend(crate::find::unready_note(view).map(|note| format!("\n{note}")));
    let rows: Vec<_> = tools.iter().map(|tool| listing::row(view, tool)).collect();
    Ok(Answer { data: json!({"state": listing::state(view), "tools": rows}), text: lines.join("\n") })
}

pub fn why(view: &View<'_>, words: &[String]) -> Step<Answer> {
    let (language, tools) = (view.language(), Picked::new(view, words, &[])?.all_tools(view));
    let lines = tools.iter().map(|tool| {
        let (name, rule) = (&tool.name, view.decide(tool));
        let (state, code) = (on_or_off(language, rule.is_on()), rule.code());
        let (reason, remedy) = (rule.reason(language), rule.remedy(view, name));
        let mut line = say!(
            language,
            "{name} is {state} ({code}): {reason}. To change that, {remedy}.",
            "{name}：{state}（{code}），{reason}。如需更改，请{remedy}。"
        );
        if rule.is_on() && tool.traits(view.state).needs_approval {
            line += &match has_standing_approval(view, tool) {
                true => say!(
                    language,
                    " It has a standing approval; `revoke {name}` ends that.",
                    "它已获长期批准，可用 `revoke {name}` 撤销。"
                ),
                false => say!(
                    language,
                    " Each call needs approval (the setting `ask`).",
                    "每次调用都需要批准（设置 `ask`）。"
                ),
            };
        }
        line
    });
    let text = lines.collect::<Vec<_>>().join("\n");
    let rows = tools.iter().map(|tool| {
        let mut row = listing::row(view, tool);
        // As text, so that a reader in any language keeps its numbers.
        (row["description"], row["inputSchema"]) = (tool.description.as_str().into(), tool.schema.as_str().into());
        row
    });
    Ok(Answer { data: json!({"tools": rows.collect::<Vec<_>>()}), text })
}
