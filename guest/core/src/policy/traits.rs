//! What the settings say about one tool. Matching patterns is the slow part of a verdict, so the
//! answer is kept on the tool until the settings or sources change.

use super::runs_code::runs_code;
use crate::{catalog::Tool, registry::State};

#[derive(Clone, Copy)]
pub struct Traits {
    /// Its source's ceiling leaves it out.
    pub filtered: bool,
    pub mcp: bool,
    pub banned: bool,
    pub disabled: bool,
    pub starts_off: bool,
    pub direct: bool,
    pub needs_approval: bool,
    /// Worked out only once a guest session asks, since it reads the schema.
    off_for_guests: Option<bool>,
}

impl Tool {
    pub fn traits(&self, state: &State) -> Traits {
        match self.traits.get() {
            Some((revision, traits)) if revision == state.traits_revision => traits,
            _ => {
                let traits = self.match_settings(state);
                self.traits.set(Some((state.traits_revision, traits)));
                traits
            }
        }
    }

    fn match_settings(&self, state: &State) -> Traits {
        let settings = &state.settings;
        let source = state.catalog.sources.get(&self.source);
        Traits {
            filtered: source.map(|source| &source.ceiling).is_some_and(|ceiling| {
                // A placeholder has no name yet, and may turn out to be one of those allowed.
                let is_unlisted = |allow| !self.named_by(allow) && !self.bare_name().is_empty();
                self.named_by(&ceiling.deny) || ceiling.allow.as_ref().is_some_and(is_unlisted)
            }),
            mcp: source.is_some_and(|source| source.is_mcp()),
            banned: self.named_by(&settings.ban.deny),
            disabled: self.named_by(&settings.disabled),
            starts_off: settings.start_off.matches(&self.source),
            // Only a full name widens, so that a server cannot name its way in.
            direct: settings.direct.matches(&self.name),
            needs_approval: self.named_by(&settings.ask.tools)
                || (settings.ask.destructive && self.hints("destructiveHint")),
            off_for_guests: None,
        }
    }

    pub fn off_for_guests(&self, state: &State) -> bool {
        let traits = self.traits(state);
        traits.off_for_guests.unwrap_or_else(|| {
            let guest = &state.settings.guest;
            let unlisted = guest.allow.as_ref().is_some_and(|allow| !allow.matches(&self.name));
            let off = unlisted || self.named_by(&guest.deny) || self.runs_code();
            self.traits.set(Some((state.traits_revision, Traits { off_for_guests: Some(off), ..traits })));
            off
        })
    }

    /// Whether it runs code or starts agents, which no check of its arguments can confine.
    pub fn runs_code(&self) -> bool {
        runs_code(self.bare_name(), &self.parsed_schema())
    }
}
