//! Lists of tool names in which `*` stands for any text and `?` for any one character.

use rustc_hash::FxHashSet;
use serde::Deserialize;
use wildmatch::WildMatch;

use crate::api;

#[derive(Default, Deserialize)]
#[serde(from = "Vec<String>")]
pub struct Patterns {
    names: FxHashSet<String>,
    globs: Vec<WildMatch>,
}

pub fn is_glob(pattern: &str) -> bool {
    pattern.contains(['*', '?'])
}

impl From<Vec<String>> for Patterns {
    fn from(patterns: Vec<String>) -> Self {
        let (globs, names): (Vec<_>, Vec<_>) = patterns.iter().map(|p| p.trim()).partition(|p| is_glob(p));
        Self {
            names: names.into_iter().map(str::to_owned).collect(),
            globs: globs.into_iter().map(WildMatch::new).collect(),
        }
    }
}

impl Patterns {
    pub fn matches(&self, name: &str) -> bool {
        self.names.contains(name) || self.globs.iter().any(|glob| glob.matches(name))
    }
}

/// A compiled [`api::Ceiling`].
pub struct Ceiling {
    pub allow: Option<Patterns>,
    pub deny: Patterns,
}

impl From<&api::Ceiling> for Ceiling {
    fn from(ceiling: &api::Ceiling) -> Self {
        Self { allow: ceiling.allow.clone().map(Patterns::from), deny: ceiling.deny.clone().into() }
    }
}
