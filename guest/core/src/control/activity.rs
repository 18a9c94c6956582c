//! The call log: the latest calls of each scope, and how many were refused.

use serde::Deserialize;
use serde_json::json;

use super::{
    ago, table,
    transaction::{Answer, Step, Transaction},
};
use crate::{
    policy::{self, View},
    records::{ACTIVITY_PREFIX, Activity, LoggedCall, SEEN_PREFIX, Seen},
    registry::State,
    text,
};

const KEPT_CALLS: usize = 200;
const MAX_TEXT_BYTES: usize = 1000;

#[derive(Deserialize)]
pub struct Calls {
    calls: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    at: u64,
    tool: String,
    verdict: String,
    micros: u64,
    /// The refusal, if it was refused.
    reason: Option<String>,
    arguments: Option<String>,
}

pub fn key(scope: &str) -> String {
    format!("{ACTIVITY_PREFIX}{scope}")
}

pub fn append(tx: &mut Transaction, state: &State, session: &str, Calls { calls }: Calls) -> Step<Answer> {
    let lineage = policy::lineage(state, session)?;
    let key = key(&lineage[lineage.len() - 1].info.id);
    let seen_keys: Vec<String> = lineage.iter().map(|session| format!("{SEEN_PREFIX}{}", session.info.id)).collect();
    tx.need(seen_keys.iter().chain([&key]))?;
    for seen_key in &seen_keys {
        if let Some(seen) = tx.try_read::<Seen>(seen_key)?.ok().filter(|seen| seen.last_used > 0) {
            tx.write(seen_key, &Seen { last_used: tx.now, ..seen })?;
        }
    }
    tx.update(&key, |activity: &mut Activity| {
        for Entry { at, tool, verdict, micros, reason, arguments } in calls {
            if let Some(reason) = reason {
                activity.blocked += 1;
                activity.last_blocked = Some(text::line(&reason, MAX_TEXT_BYTES));
            }
            let arguments =
                arguments.filter(|_| state.settings.log_arguments).map(|json| text::line(&json, MAX_TEXT_BYTES));
            let (session, tool, verdict) = (session.to_owned(), text::line(&tool, 512), text::line(&verdict, 64));
            activity.calls.push_back(LoggedCall { at, session, tool, verdict, micros, arguments });
        }
        // Batches come by session and from several gateways.
        activity.calls.make_contiguous().sort_by_key(|call| call.at);
        activity.calls.drain(..activity.calls.len().saturating_sub(KEPT_CALLS));
    })?;
    Ok(Answer::default())
}

pub fn list(tx: &Transaction, view: &View<'_>) -> Step<Answer> {
    let activity: Activity = tx.read(&key(view.scope.id))?;
    let rows = activity.calls.iter().map(|call| {
        let took = format!("{:.1} ms", call.micros as f64 / 1000.0);
        vec![
            ago(tx, call.at),
            call.session.clone(),
            call.tool.clone(),
            call.verdict.clone(),
            took,
            call.arguments.clone().unwrap_or_default(),
        ]
    });
    let text = if activity.calls.is_empty() {
        say!(tx.language, "No calls yet.", "还没有调用记录。")
    } else {
        table(rows)
    };
    Ok(Answer { data: json!(activity), text })
}
