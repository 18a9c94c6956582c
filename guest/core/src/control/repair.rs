//! Sets damaged records aside, when a person asks. Records of a newer format are never touched.

use serde_json::json;

use super::transaction::{Answer, Step, Transaction};
use crate::{
    api::Stored,
    records::{
        ACTIVITY_PREFIX, Activity, DEFINITIONS_PREFIX, Definitions, GLOBAL_KEY, Global, JUDGE_KEY, JudgeLog, Record,
        SEEN_PREFIX, SESSION_PREFIX, Seen, Switches, TEMPLATES_KEY, Templates, Unreadable,
    },
    text,
};

fn damaged<T: Record>(tx: &Transaction, prefix: &str) -> Step<Vec<Stored>> {
    let records = match prefix.ends_with('/') {
        true => tx.under(prefix)?.into_iter().map(|(_, stored)| stored).collect(),
        false => vec![tx.stored(prefix)?],
    };
    Ok(records.into_iter().filter(|stored| T::decode(stored).err() == Some(Unreadable::Damaged)).cloned().collect())
}

pub fn repair(tx: &mut Transaction) -> Step<Answer> {
    let found = [
        damaged::<Global>(tx, GLOBAL_KEY)?,
        damaged::<Templates>(tx, TEMPLATES_KEY)?,
        damaged::<JudgeLog>(tx, JUDGE_KEY)?,
        damaged::<Switches>(tx, SESSION_PREFIX)?,
        damaged::<Seen>(tx, SEEN_PREFIX)?,
        damaged::<Activity>(tx, ACTIVITY_PREFIX)?,
        damaged::<Definitions>(tx, DEFINITIONS_PREFIX)?,
    ]
    .concat();
    let copy_key = |stored: &Stored| format!("damaged/{}/{}", stored.revision, stored.key);
    tx.need(found.iter().map(copy_key))?;
    for stored in &found {
        tx.write_bytes(&copy_key(stored), stored.value.clone())?;
        tx.write_bytes(&stored.key, None)?;
    }
    let keys: Vec<&String> = found.iter().map(|stored| &stored.key).collect();
    let text = match text::list(&keys) {
        none if none.is_empty() => say!(tx.language, "No record is damaged.", "没有损坏的记录。"),
        keys => say!(
            tx.language,
            "Moved under damaged/ and started afresh: {keys}\nWhat they restricted is no longer restricted. Set those switches again.",
            "已移到 damaged/ 之下并重建：{keys}\n它们原有的限制不再生效，请重新设置。",
        ),
    };
    Ok(Answer { data: json!({"repaired": keys}), text })
}
