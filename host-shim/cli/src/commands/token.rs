//! `token`.

use anyhow::{Context, Result, ensure};
use toolgate_runtime::wit::Ceiling;

use crate::{
    args,
    store::State,
    store::tokens::{TOKENS, Token},
    util,
};

/// Patterns given apart or joined by commas.
fn split(patterns: &[String]) -> Vec<String> {
    patterns
        .iter()
        .flat_map(|list| list.split(','))
        .map(str::trim)
        .filter(|pattern| !pattern.is_empty())
        .map(str::to_owned)
        .collect()
}

pub fn run(state: &State, command: args::Token) -> Result<()> {
    match command {
        args::Token::Create { name, allow, deny, admin, guest, workspace } => {
            let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
            ensure!(is_plain && (1..=64).contains(&name.len()), "a token's name has 1 to 64 letters, digits and . _ -");
            let secret = format!("tg_{}{}", util::random_id(), util::random_id());
            let ceiling = Ceiling { allow: (!allow.is_empty()).then(|| split(&allow)), deny: split(&deny) };
            let workspace = workspace.map(std::path::absolute).transpose()?;
            let token = Token { name: name.clone(), sha256: util::sha256(&secret), ceiling, admin, guest, workspace };
            let old = state.update(&format!("{TOKENS}{name}"), |old| old.or(Some(token.clone())))?;
            ensure!(old.is_none(), "there is already a token {name}; revoke it first");
            util::show(secret)
        }
        args::Token::List => Token::all(state)?.into_iter().try_for_each(|token| {
            let Token { name, ceiling, admin, guest, .. } = &token?;
            let allow = ceiling.allow.as_ref().map_or("*".to_owned(), |allow| allow.join(","));
            let deny = (!ceiling.deny.is_empty()).then(|| format!("deny {}", ceiling.deny.join(",")));
            let marks = [(admin, "admin"), (guest, "guest")]
                .into_iter()
                .filter(|(is_set, _)| **is_set)
                .map(|(_, mark)| mark.to_owned());
            util::show(
                [name.clone(), format!("allow {allow}")]
                    .into_iter()
                    .chain(deny)
                    .chain(marks)
                    .collect::<Vec<_>>()
                    .join("\t"),
            )
        }),
        args::Token::Revoke { name } => {
            state
                .update::<Token>(&format!("{TOKENS}{name}"), |_| None)?
                .with_context(|| format!("there is no token {name}"))?;
            util::show(format!("Revoked {name}."))
        }
    }
}
