//! The rule order of docs/control.md as a naive model, against the component on seeded random histories.
#![allow(clippy::unwrap_used, clippy::panic)]

mod common;

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Value, json};
use toolgate_runtime::{Gateway, wit::*};

const TOOLS: [&str; 9] = ["a__bash", "a__x", "a__y", "a__z", "b__p", "b__q", "b__r", "host__m", "host__n"];
const SOURCES: [&str; 3] = ["a", "b", "host"];
/// The members of the provider group `g`.
const GROUPED: [&str; 3] = ["a__x", "b__p", "host__m"];
/// `agent` is a sub-agent of `scope`, and `talk` is a conversation in it.
const SESSIONS: [&str; 4] = ["scope", "agent", "talk", "other"];
const OUTSIDE_THE_SCOPE: &str = "b__r";

#[derive(Default)]
struct Switches {
    tools: BTreeMap<&'static str, bool>,
    groups: BTreeMap<&'static str, bool>,
    guest: bool,
    /// The mode keeps a user group that holds only the server `a`.
    only_a: bool,
}

#[derive(Default)]
struct Model {
    present: BTreeSet<&'static str>,
    banned: BTreeSet<&'static str>,
    disabled: BTreeSet<&'static str>,
    /// The default of `g`, while it exists.
    group: Option<bool>,
    switches: BTreeMap<&'static str, Switches>,
}

fn source_of(tool: &str) -> &str {
    tool.split_once("__").unwrap().0
}

impl Model {
    fn sees(&self, session: &str, tool: &str) -> bool {
        self.present.contains(tool) && (session == "other" || tool != OUTSIDE_THE_SCOPE)
    }

    /// `allow`, or the code of the refusal.
    fn decide(&self, session: &str, tool: &str) -> &'static str {
        let scope = &self.switches[if session == "other" { "other" } else { "scope" }];
        let talk = (session == "talk").then(|| &self.switches["talk"]);
        let group = self.group.filter(|_| GROUPED.contains(&tool));
        let said_by = |switches: &Switches| {
            let own = switches.tools.get(tool).map(|&on| if on { "allow" } else { "switched-off" });
            let mode = (switches.only_a && source_of(tool) == "b").then_some("left-out-by-mode");
            let group = group.and(switches.groups.get("g")).or(switches.groups.get(source_of(tool)));
            own.or(mode).or(group.map(|&on| if on { "allow" } else { "group-off" }))
        };
        // A ban is on a name, and is known whether or not a tool has it.
        if self.banned.contains(tool) {
            "banned"
        } else if !self.sees(session, tool) {
            "unknown-tool"
        } else if self.disabled.contains(tool) {
            "disabled-globally"
        } else if tool == "a__bash" && (scope.guest || talk.is_some_and(|talk| talk.guest)) {
            "guest-mode"
        } else {
            match said_by(scope).unwrap_or(if group == Some(false) { "group-default-off" } else { "allow" }) {
                "allow" => talk.and_then(said_by).unwrap_or("allow"),
                refusal => refusal,
            }
        }
    }

    /// Makes one random change to both.
    fn step(&mut self, gateway: &Gateway, random: &mut Rng) -> String {
        let (session, tool) = (random.choice(SESSIONS).unwrap(), random.choice(TOOLS).unwrap());
        let (word, state) = random.choice([("on", Some(true)), ("off", Some(false)), ("inherit", None)]).unwrap();
        let (on, group) = (state == Some(true), random.choice(["g", "a", "b", "host"]).unwrap());
        let (is_visible, is_guest_scope) = (self.sees(session, tool), self.switches["scope"].guest);
        let own = self.switches.get_mut(if session == "agent" { "scope" } else { session }).unwrap();
        let set = |map: &mut BTreeMap<_, _>, key| state.map_or(map.remove(key), |on| map.insert(key, on));
        let toggle = |set: &mut BTreeSet<_>| !set.remove(tool) && set.insert(tool);
        let event = |event: Event| {
            assert_eq!(gateway.apply(vec![event.clone()]).unwrap(), []);
            format!("{event:?}")
        };
        let command = |line: String| {
            common::command(gateway, session, &line).unwrap_or_else(|error| panic!("{line}: {error}"));
            format!("{session}: {line}")
        };
        match random.u8(..14) {
            0..4 if is_visible => {
                set(&mut own.tools, tool);
                command(format!("{word} {tool}"))
            }
            4..6 if group != "g" || self.group.is_some() => {
                set(&mut own.groups, group);
                command(format!("group {word} {group}"))
            }
            6 if is_visible => {
                command(format!("global {} {tool}", if toggle(&mut self.disabled) { "off" } else { "on" }))
            }
            7 if on || session != "talk" || !is_guest_scope => {
                own.guest = on;
                command(format!("guest {}", if on { "on" } else { "off" }))
            }
            8 => {
                own.only_a = on;
                command(if on { "mode groups only-a" } else { "mode default" }.to_owned())
            }
            9 if on => {
                *own = Switches::default();
                command("reset".to_owned())
            }
            10 => {
                self.banned = BTreeSet::from_iter(state.map(|_| tool));
                event(Event::Settings(json!({"ban": {"deny": self.banned}, "inheritLastState": false}).to_string()))
            }
            11 => {
                self.group = state;
                let ([id, registration, title, origin], tools) =
                    (["g"; 4].map(String::from), GROUPED.map(String::from));
                let group = Group { id, registration, title, origin, default_enabled: on, tools: tools.into() };
                event(if state.is_some() { Event::GroupSet(group) } else { Event::GroupRemoved(group.id) })
            }
            12 if self.present.remove(tool) => event(Event::ToolRemoved(Key { name: tool.to_owned(), owner: None })),
            _ => {
                self.present.insert(tool);
                event(common::tool(&json!({"name": tool, "source": source_of(tool), "description": "A widget"})))
            }
        }
    }
}

fn start() -> (Gateway, Model) {
    let (gateway, workspace) = (common::gateway(), env!("CARGO_TARGET_TMPDIR"));
    let kind = |id| if id == "host" { "plugin" } else { "mcp" };
    gateway.apply(SOURCES.map(|id| common::source(&json!({"id": id, "kind": kind(id)}))).into()).unwrap();
    common::open(&gateway, &json!({"id": "scope", "workspace": workspace, "deny": [OUTSIDE_THE_SCOPE]}));
    common::open(&gateway, &json!({"id": "agent", "subAgentOf": "scope"}));
    common::open(&gateway, &json!({"id": "talk", "conversationOf": "scope"}));
    common::open(&gateway, &json!({"id": "other", "workspace": workspace}));
    common::command(&gateway, "scope", "group save only-a a").unwrap();
    (
        gateway,
        Model { switches: ["scope", "talk", "other"].map(|id| (id, Switches::default())).into(), ..Model::default() },
    )
}

fn found(gateway: &Gateway, session: &str) -> BTreeSet<String> {
    let Ranking::Hits(hits) = gateway.rank(session, "widget", 100, None).unwrap() else { panic!("no ranking") };
    hits.into_iter().map(|hit| hit.name).collect()
}

fn listed_as_on(gateway: &Gateway, session: &str) -> BTreeSet<String> {
    let data: Value =
        serde_json::from_str(&gateway.request(Some(session), r#"{"op":"list"}"#, 1).unwrap().data).unwrap();
    let on = data["tools"].as_array().unwrap().iter().filter(|tool| tool["on"] == true);
    on.map(|tool| common::text(&tool["name"], "")).collect()
}

#[test]
fn guard_search_and_listing_follow_the_model_and_the_tool_list_never_changes() {
    let mut codes = BTreeSet::new();
    for seed in 0..12 {
        let ((gateway, mut model), mut random, mut history) = (start(), Rng::with_seed(seed), Vec::new());
        let sent = |session| gateway.assemble(session).map(|set| (set.meta_tools, set.tools, set.prompt)).unwrap();
        let first = sent("scope");
        for _ in 0..120 {
            history.push(model.step(&gateway, &mut random));
            for session in SESSIONS {
                let expected = TOOLS.map(|tool| (tool, model.decide(session, tool)));
                for (tool, code) in expected {
                    let verdict = common::verdict(&gateway, session, tool, &json!({}));
                    assert_eq!(verdict, code, "{tool} in {session}, seed {seed}: {history:?}");
                    codes.insert(code);
                }
                let on =
                    expected.iter().filter(|(_, code)| *code == "allow").map(|(tool, _)| tool.to_string()).collect();
                assert_eq!(found(&gateway, session), on, "search in {session}, seed {seed}: {history:?}");
                assert_eq!(listed_as_on(&gateway, session), on, "listing in {session}, seed {seed}: {history:?}");
                assert_eq!(sent(session), first, "{session}, seed {seed}: {history:?}");
            }
        }
    }
    assert_eq!(codes.len(), 9, "some rule was never reached: {codes:?}");
}
