//! The commands that switch tools, groups, the gateway and guest mode.

use std::collections::BTreeSet;

use wildmatch::WildMatch;

use super::{
    edit::{Edit, Level},
    transaction::{Answer, Step, Transaction},
};
use crate::{
    api::Failure,
    catalog::Tool,
    patterns,
    policy::{Rule, View},
    records::{Notice, Switches, session_key},
    text,
};

/// What a list of names picks out.
#[derive(Default)]
pub struct Picked<'a> {
    pub tools: Vec<&'a Tool>,
    /// Sources and provider groups.
    pub groups: Vec<&'a str>,
    /// Stored names that no tool has now.
    pub stale: Vec<String>,
}

impl<'a> Picked<'a> {
    /// `words` hold names, globs, sources and groups, apart or joined by commas. All must match.
    pub fn new(view: &View<'a>, words: &[String], stored: &[&String]) -> Result<Self, Failure> {
        let (mut picked, stored) = (Self::default(), &stored.iter().map(|name| name.as_str()).collect());
        let names = words.iter().flat_map(|word| match view.named(word).is_empty() {
            true => word.split([',', '，', '、']).map(str::trim).filter(|name| !name.is_empty()).collect(),
            false => vec![word.as_str()],
        });
        for name in names {
            picked.add(view, name, stored)?;
        }
        picked.tools.sort_unstable_by_key(|tool| &tool.name);
        picked.tools.dedup_by_key(|tool| &tool.name);
        Ok(picked)
    }

    fn add(&mut self, view: &View<'a>, name: &str, stored: &BTreeSet<&str>) -> Result<(), Failure> {
        let (language, before) = (view.language(), self.len());
        let (named, glob) = (view.named(name), WildMatch::new(name));
        let is_canonical = named.iter().any(|(_, tool)| tool.name == name);
        match view.group_id(name).filter(|_| !is_canonical) {
            Some(id) => self.groups.push(id),
            None if named.is_empty() && patterns::is_glob(name) => {
                let tools = view.tools().into_iter().map(|(tool, _)| tool);
                self.tools.extend(tools.filter(|tool| glob.matches(&tool.name) || glob.matches(tool.bare_name())));
            }
            None if named.len() > 1 => {
                let all = text::list(named.iter().map(|(_, tool)| &tool.name).collect::<BTreeSet<_>>());
                return Err(failure!(
                    language,
                    "ambiguous-tool",
                    "Several tools are named {name}: {all}. Nothing changed.",
                    "有多个工具名为 {name}：{all}。未作改动。"
                ));
            }
            None => self.tools.extend(named.into_iter().map(|(_, tool)| tool)),
        }
        let matching = match patterns::is_glob(name) {
            true => stored.iter().copied().filter(|key| glob.matches(key)).collect(),
            false => Vec::from_iter(stored.get(name).copied()),
        };
        self.stale.extend(matching.into_iter().filter(|key| view.named(key).is_empty()).map(str::to_owned));
        if self.len() > before {
            return Ok(());
        }
        let (shown, near) = (text::line(name, 200), view.did_you_mean(name, |rule| rule != Rule::OutsideCeiling));
        Err(match crate::meta_tools::is_meta(name) {
            true => failure!(
                language,
                "meta-tool",
                "{name} is a meta-tool, and is always on.",
                "{name} 是元工具，始终开启。"
            ),
            false => failure!(
                language,
                "unknown-tool",
                "Nothing is named \"{shown}\".{near} Nothing changed.",
                "没有名为“{shown}”的工具或组。{near}未作改动。"
            ),
        })
    }

    fn len(&self) -> usize {
        self.tools.len() + self.groups.len() + self.stale.len()
    }

    /// The tools that were named, and the present members of the groups.
    pub fn all_tools(&self, view: &View<'a>) -> Vec<&'a Tool> {
        if self.groups.is_empty() {
            return self.tools.clone();
        }
        let named = |tool: &Tool| self.tools.binary_search_by_key(&&tool.name, |own| &own.name).is_ok();
        let tools = view.tools().into_iter().map(|(tool, _)| tool);
        tools.filter(|tool| named(tool) || self.groups.iter().any(|id| view.in_group(tool, id))).collect()
    }

    pub fn all_names(&self, view: &View<'a>) -> Vec<String> {
        self.all_tools(view).into_iter().map(|tool| tool.name.clone()).chain(self.stale.iter().cloned()).collect()
    }
}

/// `on`, `off`, and for None, `inherit`.
pub fn set(tx: &mut Transaction, view: &View<'_>, words: &[String], on: Option<bool>) -> Step<Answer> {
    let picked = Picked::new(view, words, &view.owner().switches.tools.keys().collect::<Vec<_>>())?;
    store(tx, view, &picked, on)
}

pub fn set_group(tx: &mut Transaction, view: &View<'_>, id: &str, on: Option<bool>) -> Step<Answer> {
    let stored = view.owner().switches.groups.get_key_value(id).map(|(id, _)| id.as_str());
    let Some(id) = view.group_id(id).or(stored) else {
        let id = text::line(id, 200);
        return Err(failure!(
            tx.language,
            "unknown-group",
            "There is no group or source \"{id}\".",
            "没有名为“{id}”的组或来源。"
        )
        .into());
    };
    store(tx, view, &Picked { groups: vec![id], ..Picked::default() }, on)
}

fn store<'a>(tx: &mut Transaction, view: &View<'a>, picked: &Picked<'a>, on: Option<bool>) -> Step<Answer> {
    let tools = if on.is_some() { picked.all_tools(view) } else { Vec::new() };
    Edit { wanted: (&tools, on == Some(true)), ..Edit::new(view) }.apply(tx, |switches, _| {
        let tools = picked.tools.iter().map(|tool| tool.name.as_str()).chain(picked.stale.iter().map(String::as_str));
        let maps = [(&mut switches.tools, tools.collect()), (&mut switches.groups, picked.groups.clone())];
        for (map, names) in maps {
            for name in names {
                match on {
                    Some(on) => map.insert(name.to_owned(), on),
                    None => map.remove(name),
                };
            }
        }
    })
}

pub fn set_globally(tx: &mut Transaction, view: &View<'_>, words: &[String], on: bool) -> Step<Answer> {
    let picked = Picked::new(view, words, &view.global.disabled.iter().collect::<Vec<_>>())?;
    let (names, tools, catalog) = (picked.all_names(view), picked.all_tools(view), &view.state.catalog);
    let sources = picked.groups.iter().filter(|id| catalog.sources.contains_key(**id)).map(|id| (*id).to_owned());
    Edit { wanted: (&tools, on), ..Edit::new(view) }.apply(tx, |_, global| {
        if !on {
            global.disabled.extend(names);
            global.disabled_sources.extend(sources);
            return;
        }
        // To let one tool of a disabled source through, the others are disabled by name.
        for source in tools.iter().map(|tool| tool.source.clone()).chain(sources) {
            if global.disabled_sources.remove(&source) {
                global
                    .disabled
                    .extend(catalog.tools().filter(|tool| tool.source == source).map(|tool| tool.name.clone()));
            }
        }
        names.iter().for_each(|name| _ = global.disabled.remove(name));
    })
}

/// None turns it over.
pub fn set_gateway(tx: &mut Transaction, view: &View<'_>, on: Option<bool>) -> Step<Answer> {
    Edit { level: Level::Scope, ..Edit::new(view) }
        .apply(tx, |switches, _| switches.gateway_off = !on.unwrap_or(switches.gateway_off))
}

/// None turns it over.
pub fn set_guest(tx: &mut Transaction, view: &View<'_>, on: Option<bool>) -> Step<Answer> {
    let (language, on) = (tx.language, on.unwrap_or(!view.guest()));
    let scope = text::line(view.scope.id, 300);
    if !on && view.guest_forced() {
        return Err(failure!(
            language,
            "guest-forced",
            "This gateway was started in guest mode, which cannot be switched off while it runs.",
            "此网关以访客模式启动，运行期间不能关闭。"
        )
        .into());
    }
    if !on && view.scope.id != view.owner().id && view.scope.switches.guest {
        return Err(failure!(
            language,
            "guest-forced",
            "Guest mode is on for the whole of {scope}. Switch it off there.",
            "整个 {scope} 都处于访客模式，请在那里关闭。"
        )
        .into());
    }
    let mut answer = Edit::new(view).apply(tx, |switches, _| switches.guest = on)?;
    answer.text.extend(super::tree::guest_warning(view, on).map(|warning| format!("\n{warning}")));
    Ok(answer)
}

pub fn reset(tx: &mut Transaction, view: &View<'_>) -> Step<Answer> {
    // The record stays, so that neither the defaults nor the session's log seed it again.
    Edit::new(view).apply(tx, |switches, _| {
        let Switches { notices, judging, .. } = std::mem::take(switches);
        (switches.notices, switches.judging.calls, switches.judging.breaker) =
            (notices, judging.calls, judging.breaker);
    })
}

pub fn remind(tx: &mut Transaction, view: &View<'_>, name: &str) -> Step<Answer> {
    let (tool, rule) = view.resolve(name)?;
    let (name, reason) = (&tool.name, rule.reason(tx.language));
    if !rule.is_on() {
        return Err(failure!(tx.language, rule.code(), "{name} is off: {reason}.", "{name} 已关闭：{reason}。").into());
    }
    tx.update(&session_key(view.owner().id), |switches: &mut Switches| {
        switches.notices.push(Notice::Remind(name.clone()))
    })?;
    Ok(say!(tx.language, "The model will be reminded of {name}.", "将提醒模型使用 {name}。").into())
}
