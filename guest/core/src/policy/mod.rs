//! Who may use what. Search, guard, assembly and listings all ask [`View::decide`].

mod inventory;
mod naming;
mod rule;
mod runs_code;
mod traits;

pub use rule::Rule;
pub use traits::Traits;

use crate::{
    api::{Failure, Lineage},
    catalog::Tool,
    language::Language,
    records::{GLOBAL_KEY, Global, Mode, Selection, Switches, session_key},
    registry::{Session, State},
};

/// How deeply sessions may nest. It also ends a cycle of parents.
const MAX_LINEAGE: usize = 64;

/// A session with switches of its own.
#[derive(Clone, Copy)]
pub struct Layer<'a> {
    pub id: &'a str,
    pub switches: &'a Switches,
}

/// The catalog and the rules, as they bear on one session.
#[derive(Clone)]
pub struct View<'a> {
    pub state: &'a State,
    pub global: &'a Global,
    pub session: &'a Session,
    /// The session, then each of its ancestors.
    lineage: Vec<&'a Session>,
    /// The top of the lineage.
    pub scope: Layer<'a>,
    /// Conversations inside the scope, innermost first. They can only restrict.
    conversations: Vec<Layer<'a>>,
}

/// The session, then each ancestor that it obeys.
pub fn lineage<'a>(state: &'a State, id: &'a str) -> Result<Vec<&'a Session>, Failure> {
    let (mut found, mut next) = (Vec::new(), id);
    while let Some(session) = state.sessions.get(next).filter(|_| found.len() < MAX_LINEAGE) {
        found.push(session);
        match &session.info.lineage {
            Lineage::SubAgent(parent) | Lineage::Conversation(parent) => next = parent,
            Lineage::Independent | Lineage::Fork(_) => return Ok(found),
        }
    }
    Err(failure!(
        state.settings.language,
        "unknown-session",
        "The session {next} is not open, so its switches cannot be read and nothing is allowed.",
        "会话 {next} 未打开，读不到它的开关，因此一律不允许。",
    ))
}

impl<'a> View<'a> {
    pub fn new(state: &'a State, id: &'a str) -> Result<Self, Failure> {
        let language = state.settings.language;
        let lineage = lineage(state, id)?;
        let global = state.records.global().map_err(|why| why.failure(language, GLOBAL_KEY))?;
        let layer = |session: &'a Session| {
            let id = session.info.id.as_str();
            let switches = state.records.switches(id);
            switches.map(|switches| Layer { id, switches }).map_err(|why| why.failure(language, &session_key(id)))
        };
        let is_conversation = |session: &&Session| matches!(session.info.lineage, Lineage::Conversation(_));
        let conversations = lineage.iter().copied().filter(is_conversation).map(layer).collect::<Result<_, _>>()?;
        let scope = layer(lineage[lineage.len() - 1])?;
        Ok(Self { state, global, session: lineage[0], lineage, scope, conversations })
    }

    /// This view as it would be if the session `id` had these switches.
    pub fn with_switches(&self, id: &str, switches: &'a Switches) -> Self {
        let mut view = self.clone();
        for layer in view.conversations.iter_mut().chain([&mut view.scope]).filter(|layer| layer.id == id) {
            layer.switches = switches;
        }
        view
    }

    /// This view as it would be with this global record.
    pub fn with_global(&self, global: &'a Global) -> Self {
        Self { global, ..self.clone() }
    }

    pub fn language(&self) -> Language {
        self.state.settings.language
    }

    /// Whose switches a change made in this session goes to.
    pub fn owner(&self) -> Layer<'a> {
        self.conversations.first().copied().unwrap_or(self.scope)
    }

    pub fn layers(&self) -> impl Iterator<Item = Layer<'a>> {
        [self.scope].into_iter().chain(self.conversations.iter().copied())
    }

    pub fn gateway_on(&self) -> bool {
        !self.scope.switches.gateway_off
    }

    /// Whether the session or an ancestor has this feature.
    pub fn has(&self, feature: &str) -> bool {
        self.lineage.iter().any(|session| session.has(feature))
    }

    pub fn guest_forced(&self) -> bool {
        self.has("guest")
    }

    pub fn guest(&self) -> bool {
        self.guest_forced() || self.layers().any(|layer| layer.switches.guest)
    }

    /// The outermost workspace, so that a sub-agent started elsewhere gains nothing in guest mode.
    pub fn workspace(&self) -> Option<&'a str> {
        self.lineage.iter().rev().find_map(|session| session.info.workspace.as_deref())
    }

    /// Where the session's own tools start relative paths.
    pub fn working_directory(&self) -> Option<&'a str> {
        self.lineage.iter().find_map(|session| session.info.workspace.as_deref())
    }

    /// The first rule that applies to `tool`.
    pub fn decide(&self, tool: &'a Tool) -> Rule<'a> {
        let traits = tool.traits(self.state);
        if traits.filtered || !self.within_ceiling(tool) {
            Rule::OutsideCeiling
        } else if traits.banned {
            Rule::Banned
        } else if traits.disabled {
            Rule::DisabledInSettings
        } else if self.global.disables(tool) {
            Rule::DisabledGlobally
        } else if self.is_held(tool) {
            Rule::Held
        } else if self.guest() && tool.off_for_guests(self.state) {
            Rule::Guest
        } else {
            let rule = self.in_scope(tool);
            let restrictions = self.conversations.iter().filter_map(|layer| self.switched(layer.switches, tool));
            [rule].into_iter().chain(restrictions).find(|rule| !rule.is_on()).unwrap_or(rule)
        }
    }

    /// What the scope's switches, or else the defaults, say.
    fn in_scope(&self, tool: &'a Tool) -> Rule<'a> {
        self.switched(self.scope.switches, tool).unwrap_or_else(|| self.by_default(tool, tool.traits(self.state)))
    }

    fn within_ceiling(&self, tool: &Tool) -> bool {
        let id = self.session.info.id.as_str();
        let in_sight = match &tool.owner {
            Some(owner) => owner == id,
            None => {
                !self.session.hidden.contains(&tool.name) && self.state.catalog.id_of(&tool.name, Some(id)).is_none()
            }
        };
        in_sight
            && self.lineage.iter().all(|Session { ceiling, .. }| {
                ceiling.allow.as_ref().is_none_or(|allow| allow.matches(&tool.name)) && !tool.named_by(&ceiling.deny)
            })
    }

    fn is_held(&self, tool: &Tool) -> bool {
        let sources = &self.state.catalog.sources;
        self.state.settings.hold_changed_tools
            && sources.get(&tool.source).filter(|source| source.is_mcp()).is_some_and(|source| {
                self.state.records.definitions(&source.definitions_key).map_or(true, |accepted| {
                    accepted.0.get(&tool.name).is_some_and(|definition| definition.digest != tool.digest())
                })
            })
    }

    /// What one session's own switches and mode say, if anything.
    fn switched(&self, switches: &Switches, tool: &'a Tool) -> Option<Rule<'a>> {
        if let Some(&on) = switches.tools.get(&tool.name) {
            return Some(Rule::Switch(on));
        }
        if tool.traits(self.state).mcp && !self.mode_keeps(switches, |kept| kept.servers.contains(&tool.source)) {
            return Some(Rule::LeftOutByMode);
        }
        // A switch for the whole source also covers its tools that are in a group.
        let group = self.state.catalog.group_of(&tool.name).map(|group| group.id.as_str());
        let switch = |id: &'a str| switches.groups.get(id).map(|&on| Rule::GroupSwitch(id, on));
        group.and_then(switch).or_else(|| switch(&tool.source))
    }

    fn by_default(&self, tool: &'a Tool, traits: Traits) -> Rule<'a> {
        match self.state.catalog.group_of(&tool.name) {
            Some(group) => Rule::GroupDefault(&group.id, group.default_enabled),
            None if traits.starts_off => Rule::GroupDefault(&tool.source, false),
            None => Rule::Default,
        }
    }

    fn mode_keeps(&self, switches: &Switches, listed: impl Fn(&Selection) -> bool) -> bool {
        let in_union = |names: &std::collections::BTreeSet<String>| {
            names.iter().filter_map(|name| self.global.user_groups.get(name)).any(&listed)
        };
        match &switches.mode {
            Mode::Default => true,
            Mode::Groups(names) => in_union(names),
            Mode::Auto => switches.judging.kept.as_ref().is_none_or(&listed),
            Mode::Smart => switches.judging.chosen.as_ref().is_none_or(in_union),
        }
    }

    pub fn is_on(&self, tool: &'a Tool) -> bool {
        self.decide(tool).is_on()
    }
}
