//! Standing approvals: one tool, as defined when it was approved, for a session or for good.

use serde::Deserialize;
use serde_json::json;

use super::{
    edit::{Edit, Level},
    switches::Picked,
    table,
    transaction::{Answer, Step, Transaction},
};
use crate::{policy::View, records::Approvals};

#[derive(Deserialize)]
pub struct Widen {
    tool: String,
    /// Of the definition that the person saw, which may already have changed.
    digest: String,
    always: bool,
}

pub fn widen(tx: &mut Transaction, view: &View<'_>, Widen { tool, digest, always }: Widen) -> Step<Answer> {
    grant(tx, view, [(tool, digest)].into(), always)
}

pub fn approve(tx: &mut Transaction, view: &View<'_>, words: &[String], always: bool) -> Step<Answer> {
    let tools = Picked::new(view, words, &[])?.all_tools(view);
    grant(tx, view, tools.into_iter().map(|tool| (tool.name.clone(), tool.digest().to_owned())).collect(), always)
}

fn grant(tx: &mut Transaction, view: &View<'_>, approved: Approvals, always: bool) -> Step<Answer> {
    let names = crate::text::list(approved.keys());
    let mut answer = Edit::new(view).apply(tx, |switches, global| {
        if always { &mut global.approvals } else { &mut switches.approvals }.extend(approved);
    })?;
    answer.text = say!(tx.language, "Approved: {names}\n", "已批准：{names}\n") + &answer.text;
    Ok(answer)
}

pub fn revoke(tx: &mut Transaction, view: &View<'_>, words: &[String]) -> Step<Answer> {
    let stored: Vec<_> =
        view.layers().flat_map(|layer| layer.switches.approvals.keys()).chain(view.global.approvals.keys()).collect();
    let names = Picked::new(view, words, &stored)?.all_names(view);
    let revoke_at = |tx: &mut Transaction, level| {
        Edit { level, ..Edit::new(view) }.apply(tx, |switches, global| {
            for name in &names {
                switches.approvals.remove(name);
                global.approvals.remove(name);
            }
        })
    };
    // A conversation's calls also pass on its scope's approvals.
    let (own, scope) = (revoke_at(tx, Level::Session)?, revoke_at(tx, Level::Scope)?);
    Ok(if scope.data["changed"] == true { scope } else { own })
}

pub fn list(view: &View<'_>) -> Answer {
    let language = view.language();
    let sessions = view.layers().map(|layer| (Some(layer.id), &layer.switches.approvals));
    let (mut data, mut rows) = (Vec::new(), Vec::new());
    for (session, approvals) in [(None, &view.global.approvals)].into_iter().chain(sessions) {
        for (name, digest) in approvals {
            let lapsed = view.resolve(name).is_ok_and(|(tool, _)| tool.digest() != digest);
            let note = lapsed.then(|| say!(language, "lapsed: its definition changed", "已失效：定义已变更"));
            rows.push(vec![
                name.clone(),
                session.map_or_else(|| say!(language, "always", "始终"), str::to_owned),
                note.unwrap_or_default(),
            ]);
            data.push(json!({"tool": name, "session": session, "lapsed": lapsed}));
        }
    }
    let text = if rows.is_empty() {
        say!(language, "No standing approvals.", "没有长期有效的批准。")
    } else {
        table(rows)
    };
    Answer { data: json!({"approvals": data}), text }
}
