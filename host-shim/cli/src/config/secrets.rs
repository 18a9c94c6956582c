//! Keeps a server's secrets out of logs and errors.

use std::{cmp::Reverse, path::Path};

use super::{Transport, server::Launch};

/// Shorter values are settings such as `true` or `8080`, and hiding them would garble messages.
const MIN_BYTES: usize = 6;

#[derive(Clone, Default, PartialEq)]
pub struct Secrets(Vec<String>);

fn in_url(text: &str) -> Vec<String> {
    let Ok(url) = reqwest::Url::parse(text) else { return Vec::new() };
    let in_query = url
        .query()
        .into_iter()
        .flat_map(|query| query.split('&'))
        .filter_map(|pair| pair.split_once('='))
        .map(|(_, value)| value);
    let in_path = url.path().split('/').filter(|segment| segment.len() >= 20);
    let decoded = url.query_pairs().map(|(_, value)| value.into_owned());
    url.password()
        .into_iter()
        .chain([url.username()])
        .chain(in_query)
        .chain(in_path)
        .map(str::to_owned)
        .chain(decoded)
        .collect()
}

fn in_arguments(Launch { args, .. }: &Launch) -> Vec<String> {
    let is_secret_flag = |flag: &str| {
        ["key", "token", "secret", "pass", "auth", "header"].iter().any(|word| flag.to_lowercase().contains(word))
    };
    let following = args
        .windows(2)
        .filter(|pair| pair[0].starts_with('-') && is_secret_flag(&pair[0]))
        .map(|pair| pair[1].as_str());
    let joined = args
        .iter()
        .filter_map(|arg| arg.split_once('='))
        .filter(|(flag, _)| is_secret_flag(flag))
        .map(|(_, value)| value);
    following.chain(joined).map(str::to_owned).chain(args.iter().flat_map(|arg| in_url(arg))).collect()
}

impl Secrets {
    /// `expanded` holds the values that variables gave.
    pub fn new(transport: Option<&Transport>, mut values: Vec<String>) -> Self {
        match transport {
            Some(Transport::Stdio(launch)) => values.extend(launch.env.values().cloned().chain(in_arguments(launch))),
            Some(Transport::Remote(remote)) => {
                values.extend(
                    remote
                        .headers
                        .values()
                        .cloned()
                        .chain(in_url(remote.url.as_str()))
                        .chain(remote.oauth.client_secret.clone()),
                );
            }
            None => {}
        }
        // A server may repeat just the token of "Bearer TOKEN", or the password of a URL.
        let parts: Vec<String> = values
            .iter()
            .flat_map(|value| in_url(value).into_iter().chain(value.rsplit(' ').next().map(str::to_owned)))
            .collect();
        values.extend(parts);
        values
            .retain(|value| value.len() >= MIN_BYTES && !(Path::new(value).is_absolute() && Path::new(value).exists()));
        values.sort_by_key(|value| Reverse(value.len()));
        Self(values)
    }

    pub fn hide(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
    }
}
