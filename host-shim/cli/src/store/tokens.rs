//! Bearer tokens. Only their digests are stored.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use toolgate_runtime::wit::Ceiling;
use wildmatch::WildMatch;

use super::State;

pub const TOKENS: &str = "host/token/";
pub const SCOPE_PREFIX: &str = "token:";

#[derive(Clone, Deserialize, PartialEq, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Token {
    pub name: String,
    pub sha256: String,
    pub ceiling: Ceiling,
    pub admin: bool,
    pub guest: bool,
    pub workspace: Option<PathBuf>,
}

impl Token {
    pub fn all(state: &State) -> Result<Vec<Result<Self>>> {
        let mut tokens: Vec<Result<Self>> = state.list(TOKENS)?.into_iter().map(|listed| Ok(listed?.1)).collect();
        tokens.sort_by_cached_key(|token| token.as_ref().map(|token| token.name.clone()).ok());
        Ok(tokens)
    }

    /// The token that a session belongs to, if any.
    pub fn of_session(state: &State, session: &str) -> Result<Option<Self>> {
        let name = session.strip_prefix(SCOPE_PREFIX).and_then(|rest| rest.split('#').next());
        name.map_or(Ok(None), |name| state.get(&format!("{TOKENS}{name}")))
    }

    pub fn scope(&self) -> String {
        format!("{SCOPE_PREFIX}{}", self.name)
    }

    /// Only a full name allows, so that a server cannot name its way in. A bare one also denies.
    pub fn admits(&self, name: &str, bare: &str) -> bool {
        let lists =
            |patterns: &[String], name: &str| patterns.iter().any(|pattern| WildMatch::new(pattern).matches(name));
        let Ceiling { allow, deny } = &self.ceiling;
        allow.as_ref().is_none_or(|allow| lists(allow, name)) && !lists(deny, name) && !lists(deny, bare)
    }

    /// Whether it may be allowed any tool of `server`.
    pub fn may_know_of(&self, server: &str) -> bool {
        let prefix = format!("{server}__");
        let could_match = |pattern: &String| {
            pattern.starts_with(&prefix) || prefix.starts_with(pattern.split(['*', '?']).next().unwrap_or_default())
        };
        let is_denied =
            self.ceiling.deny.iter().any(|pattern| pattern.ends_with('*') && WildMatch::new(pattern).matches(&prefix));
        !is_denied && self.ceiling.allow.as_ref().is_none_or(|allow| allow.iter().any(could_match))
    }
}
