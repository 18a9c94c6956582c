//! `state export` and `state import`. An export is one JSON object: `{"toolgateState": 1, "records": {KEY: HEX}}`.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use toolgate_runtime::wit::{Selector, Stored};

use crate::{
    store::tokens::TOKENS,
    store::{HOST_PREFIX, PLACES, State},
    util,
};

const VERSION: u32 = 1;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Export {
    toolgate_state: u32,
    records: BTreeMap<String, String>,
}

pub fn export(state: &State, file: Option<&Path>) -> Result<()> {
    // The host's other records are caches, or last only minutes.
    let is_lasting =
        |key: &String| !key.starts_with(HOST_PREFIX) || [TOKENS, PLACES].iter().any(|kept| key.starts_with(kept));
    let keys: Vec<_> = state.changes(&mut 0)?.into_iter().filter(is_lasting).map(Selector::Key).collect();
    let lasting = state.read(&keys)?.into_iter();
    let records = lasting.filter_map(|stored| Some((stored.key, hex::encode(stored.value?)))).collect();
    let text = serde_json::to_string_pretty(&Export { toolgate_state: VERSION, records })?;
    match file {
        Some(file) => util::write_atomically(file, text + "\n"),
        None => Ok(std::io::Write::write_all(&mut std::io::stdout(), (text + "\n").as_bytes())?),
    }
}

pub fn import(state: &State, file: &Path, may_replace: bool) -> Result<()> {
    let name = file.display();
    let Export { toolgate_state, records } =
        serde_json::from_str(&util::read_text(file)?).with_context(|| format!("{name} is not an export"))?;
    ensure!(toolgate_state == VERSION, "{name} has format {toolgate_state}, from a newer toolgate");
    let keys: Vec<_> = records.keys().cloned().map(Selector::Key).collect();
    loop {
        let present: HashMap<_, _> =
            state.read(&keys)?.into_iter().map(|stored| (stored.key.clone(), stored)).collect();
        let mut writes = Vec::new();
        for (key, value) in &records {
            let (old, value) =
                (present.get(key), hex::decode(value).with_context(|| format!("{name}: the record {key} is damaged"))?);
            let old_value = old.and_then(|old| old.value.as_ref());
            if old_value != Some(&value) {
                let was_revoked = key.starts_with(TOKENS) && old.is_some() && old_value.is_none();
                ensure!(
                    may_replace || !was_revoked,
                    "nothing was imported: {key} has been revoked since. --replace brings it back."
                );
                ensure!(
                    may_replace || old_value.is_none(),
                    "nothing was imported: the store has another {key}. Overwrite such records with --replace."
                );
                writes.push(Stored {
                    key: key.clone(),
                    revision: old.map_or(0, |old| old.revision),
                    value: Some(value),
                });
            }
        }
        if state.commit(&writes)? {
            return util::show(format!(
                "Imported {} records; {} were there already.",
                writes.len(),
                records.len() - writes.len()
            ));
        }
    }
}
