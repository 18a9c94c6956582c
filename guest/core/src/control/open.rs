//! Gives a session its first record, and has the host follow the records that it depends on.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::json;

use super::transaction::{Answer, Step, Transaction};
use crate::{
    api::{Effect, Lineage},
    catalog::Tool,
    meta_tools, policy,
    records::{GLOBAL_KEY, Global, Mode, SEEN_PREFIX, Seen, Switches, session_key},
    registry::{Session, State},
    text,
};

/// What dsh-tool-picker's guest mode switched off. Logs that need restoring were written under it.
const OFF_FOR_PICKER_GUESTS: [&str; 7] = ["bash", "pwsh", "shell", "terminal", "exec", "subagent", "workflow"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Open {
    /// The tools in the last request of the session's log.
    logged_tools: Option<BTreeSet<String>>,
    purpose: Purpose,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Purpose {
    /// A model will use it.
    #[default]
    Use,
    /// A person is looking at it, which does not count as use.
    Inspect,
    /// It lasts for one command, is not listed, and starts from the defaults each time.
    Scratch,
}

pub fn open(tx: &mut Transaction, state: &State, id: &str, request: &Open) -> Step<Answer> {
    let lineage = policy::lineage(state, id)?;
    let (session, key) = (lineage[0], session_key(id));
    tx.effects.push(Effect::Watch(GLOBAL_KEY.to_owned()));
    if state.settings.hold_changed_tools {
        let sources = state.catalog.sources.values().filter(|source| source.is_mcp());
        let keys: BTreeSet<_> = sources.map(|source| source.definitions_key.clone()).collect();
        tx.effects.extend(keys.into_iter().map(Effect::Watch));
    }
    let mut created = false;
    if !matches!(session.info.lineage, Lineage::SubAgent(_)) {
        let seen_key = format!("{SEEN_PREFIX}{id}");
        tx.need([GLOBAL_KEY, &key, &seen_key])?;
        tx.effects.push(Effect::Watch(key.clone()));
        created = !tx.exists(&key)?;
        if created || request.purpose == Purpose::Scratch {
            let switches = first_switches(tx, state, session, request)?;
            tx.write(&key, &switches)?;
        }
        let counts_as_use =
            request.purpose == Purpose::Use || (request.purpose == Purpose::Inspect && !tx.exists(&seen_key)?);
        if counts_as_use && tx.read_or_warn::<Seen>(&seen_key)?.is_some() {
            let info = &session.info;
            let seen = Seen {
                client: info.client.clone(),
                workspace: lineage.iter().find_map(|session| session.info.workspace.clone()),
                scope: if let Lineage::Conversation(scope) = &info.lineage { Some(scope.clone()) } else { None },
                features: info.features.clone(),
                last_used: tx.now,
            };
            tx.write(&seen_key, &seen)?;
        }
    }
    Ok(json!({"created": created, "logArguments": state.settings.log_arguments}).into())
}

fn first_switches(tx: &Transaction, state: &State, session: &Session, request: &Open) -> Step<Switches> {
    match &session.info.lineage {
        Lineage::Conversation(_) => return Ok(Switches::default()),
        Lineage::Fork(parent) => {
            if let Some(switches) = copy_of(tx, state, parent)? {
                return Ok(switches);
            }
        }
        _ => {}
    }
    let global: Global = tx.read(GLOBAL_KEY)?;
    let mode = first_mode(state, session, &global);
    // A list that the gateway or a code mode filtered, or a request without tools, says nothing about switches.
    let was_filtered = |logged: &BTreeSet<String>| {
        logged.is_empty() || logged.contains(meta_tools::FIND_TOOLS) || logged.iter().eq([meta_tools::RUN_CODE])
    };
    Ok(match &request.logged_tools {
        Some(logged) if !was_filtered(logged) => Switches { mode, ..restored(state, session, &global, logged) },
        _ => {
            let tools = global.defaults.tools.iter().map(|name| (name.clone(), false)).collect();
            Switches { mode, tools, guest: global.defaults.guest, ..Switches::default() }
        }
    })
}

/// All that binds `parent`, as one record. None if nothing of it is stored.
fn copy_of(tx: &Transaction, state: &State, parent: &str) -> Step<Option<Switches>> {
    let ids = policy::lineage(state, parent)
        .map_or(vec![parent], |open| open.iter().map(|session| session.info.id.as_str()).collect());
    let mut copy: Option<Switches> = None;
    for key in ids.into_iter().rev().map(session_key) {
        if tx.exists(&key)? {
            let layer: Switches = tx.read(&key)?;
            let Some(outer) = &mut copy else {
                copy = Some(Switches { notices: Default::default(), ..layer });
                continue;
            };
            // A conversation only restricts, so its groups that are off also overrule the scope's tools that are on.
            let is_in = |name: &str, id: &String| {
                let tool = state.catalog.id_of(name, None).and_then(|tool| state.catalog.tool(tool));
                tool.is_some_and(|tool| tool.source == *id)
                    || state.catalog.group_of(name).is_some_and(|group| group.id == *id)
            };
            outer.tools.retain(|name, on| !(*on && layer.groups.iter().any(|(id, on)| !on && is_in(name, id))));
            outer.tools.extend(layer.tools.into_iter().filter(|(_, on)| !on));
            outer.groups.extend(layer.groups.into_iter().filter(|(_, on)| !on));
            outer.guest |= layer.guest;
            if outer.mode == Mode::Default {
                outer.mode = layer.mode;
            }
        }
    }
    Ok(copy)
}

fn first_mode(state: &State, session: &Session, global: &Global) -> Mode {
    let is_possible = |mode: &Mode| match mode {
        Mode::Default => true,
        Mode::Groups(names) => names.iter().all(|name| global.user_groups.contains_key(name)),
        Mode::Auto => session.has("turns"),
        Mode::Smart => session.has("turns") && !global.user_groups.is_empty(),
    };
    let last = global.last_mode.clone().filter(|_| state.settings.inherit_last_state);
    last.into_iter().chain([state.settings.default_state.into()]).find(is_possible).unwrap_or_default()
}

/// The switches that explain why the model was last shown only `logged`.
fn restored(state: &State, session: &Session, global: &Global, logged: &BTreeSet<String>) -> Switches {
    let could_be_shown = |tool: &&Tool| {
        let traits = tool.traits(state);
        let off_anyway = traits.banned
            || traits.disabled
            || traits.filtered
            || global.disables(tool)
            || session.hidden.contains(&tool.name);
        tool.owner.is_none() && tool.name != meta_tools::RUN_CODE && !off_anyway
    };
    let (shown, absent): (Vec<&Tool>, Vec<&Tool>) =
        state.catalog.tools().filter(could_be_shown).partition(|tool| logged.contains(&tool.name));
    // Guest mode leaves no mark in a log, but has a look: none of the tools that it takes away, and file tools still there.
    let works_on_files =
        |tool: &&Tool| text::words(&tool.name).iter().any(|word| matches!(word.as_str(), "read" | "file"));
    let is_taken_away = |tool: &&Tool| OFF_FOR_PICKER_GUESTS.contains(&tool.name.as_str());
    let guest =
        absent.iter().any(is_taken_away) && !shown.iter().any(is_taken_away) && shown.iter().any(works_on_files);
    let off = absent.into_iter().filter(|tool| !(guest && tool.runs_code()));
    Switches { guest, tools: off.map(|tool| (tool.name.clone(), false)).collect(), ..Switches::default() }
}
