//! A config file: any client's list of servers, and settings under the key `toolgate`.

pub mod dialect;
pub mod document;
pub mod rules;
mod secrets;
mod server;
mod variables;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
pub use server::{Launch, Remote, RemoteKind, Server, Transport};

use crate::util;

/// Which servers a gateway serves. Stored with each session, so that other commands see the same.
#[derive(Clone, Deserialize, Eq, Hash, PartialEq, Serialize)]
pub struct Origin {
    pub config: PathBuf,
    pub profile: Option<String>,
}

/// The settings that concern this host. All others are the component's.
#[derive(Clone, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    pub startup_timeout_ms: u64,
    pub call_timeout_ms: u64,
    /// None: as long as suits the command.
    pub search_wait_ms: Option<u64>,
    pub max_result_bytes: usize,
    /// A model's name or folder. Empty: none.
    pub model: String,
    pub state: Option<String>,
    pub component: Option<PathBuf>,
    pub component_sha256: Option<String>,
    pub http: HttpSettings,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            startup_timeout_ms: 120_000,
            call_timeout_ms: 600_000,
            search_wait_ms: None,
            max_result_bytes: 60_000,
            model: crate::model::DEFAULT.to_owned(),
            state: None,
            component: None,
            component_sha256: None,
            http: HttpSettings::default(),
            rest: Map::new(),
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HttpSettings {
    pub allowed_hosts: Vec<String>,
    pub allowed_origins: Vec<String>,
    pub max_body_bytes: usize,
    pub requests_per_second: std::num::NonZeroU32,
    pub max_concurrent_calls: usize,
    pub max_sessions: usize,
    pub drain_ms: u64,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl Default for HttpSettings {
    fn default() -> Self {
        Self {
            allowed_hosts: Vec::new(),
            allowed_origins: Vec::new(),
            max_body_bytes: 16 << 20,
            requests_per_second: std::num::NonZeroU32::MIN.saturating_add(9999),
            max_concurrent_calls: 1024,
            max_sessions: 20_000,
            drain_ms: 30_000,
            rest: Map::new(),
        }
    }
}

#[derive(Clone)]
pub struct Config {
    pub origin: Origin,
    pub workspace: Option<PathBuf>,
    pub servers: Vec<Server>,
    pub settings: Settings,
    /// The component's settings, as JSON.
    pub rules: String,
    pub warnings: Vec<String>,
    /// Of the file, from before it was read.
    pub stamp: util::Stamp,
    text: String,
}

impl Config {
    fn empty(origin: Origin, workspace: Option<PathBuf>) -> Self {
        Self {
            origin,
            workspace,
            servers: Vec::new(),
            settings: Settings::default(),
            rules: "{}".to_owned(),
            warnings: Vec::new(),
            stamp: None,
            text: String::new(),
        }
    }

    pub fn load(origin: Origin, workspace: Option<PathBuf>) -> Result<Self> {
        let (stamp, document) = (util::stamp(&origin.config), document::Document::read(&origin.config)?);
        Ok(Self { stamp, ..Self::from_document(&document, origin, workspace)? })
    }

    pub fn load_if_present(origin: Origin, workspace: Option<PathBuf>) -> Result<Self> {
        if origin.config.exists() { Self::load(origin, workspace) } else { Ok(Self::empty(origin, workspace)) }
    }

    /// The file and line of a setting such as `ban.deny`.
    pub fn place_of(&self, setting: &str) -> String {
        let key = setting.rsplit('.').next().and_then(|last| last.split('[').next()).filter(|key| !key.is_empty());
        format!("{}, line {}", self.origin.config.display(), document::line_of(&self.text, key.unwrap_or("toolgate")))
    }

    pub fn has_direct_tools(&self) -> bool {
        self.settings.rest.contains_key("direct")
    }

    pub fn from_document(document: &document::Document, origin: Origin, workspace: Option<PathBuf>) -> Result<Self> {
        let mut config = Self::empty(origin, workspace);
        let path = document.path.display();
        config.text = document.text.clone();
        if let Some(settings) = document.value.get("toolgate") {
            ensure!(settings.is_object(), "{}: toolgate must be an object of settings", config.place_of(""));
            // From text, since a `Value` with exact numbers cannot feed a flattened field.
            config.settings =
                serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&settings.to_string()))
                    .or_else(|error| {
                        let (name, cause) = (error.path().to_string(), error.inner().to_string());
                        let cause =
                            ["u64", "usize"].iter().fold(cause, |cause, kind| cause.replace(kind, "a whole number"));
                        bail!(
                            "{}: the setting {name} is invalid: {}",
                            config.place_of(&name),
                            cause.split(" at line ").next().unwrap_or_default()
                        )
                    })?;
        }
        let folder = document.path.parent().unwrap_or(Path::new(""));
        config.settings.component = config.settings.component.take().map(|file| folder.join(file));
        config.settings.max_result_bytes = config.settings.max_result_bytes.max(1000);
        config
            .warnings
            .extend(config.settings.http.rest.keys().map(|name| format!("Unknown settings are ignored: http.{name}")));

        let entries = dialect::entries(document, config.workspace.as_deref())?;
        if entries.is_empty() && dialect::lists(document, config.workspace.as_deref()).is_empty() {
            config.warnings.push(format!("{path} lists no servers. They belong under a key such as \"mcpServers\"."));
        }
        for entry in entries.iter().filter(|entry| entry.is_served(config.origin.profile.as_deref())) {
            let server = Server::new(entry, document, config.workspace.as_deref(), &config.settings);
            config.warnings.extend(server.notes.iter().map(|note| format!("{}: {note}", server.name)));
            config.servers.retain(|earlier| earlier.name != server.name);
            config.servers.push(server);
        }
        config.rules =
            component_settings(&config).with_context(|| format!("{path}, line {}", document.line_of("toolgate")))?;
        Ok(config)
    }
}

/// The settings that are not the host's, with the rules that stand in the servers' own entries.
fn component_settings(config: &Config) -> Result<String> {
    let mut rules = config.settings.rest.clone();
    let start_off: Vec<_> =
        config.servers.iter().filter(|server| server.starts_off).map(|server| json!(server.name)).collect();
    let asks = config
        .servers
        .iter()
        .flat_map(|server| server.ask.iter().map(|tool| json!(format!("{}__{tool}", server.name))));
    let asks: Vec<_> = asks.collect();
    if !start_off.is_empty() {
        rules
            .entry("startOff")
            .or_insert(json!([]))
            .as_array_mut()
            .context("startOff must be a list")?
            .extend(start_off);
    }
    if !asks.is_empty() {
        let ask = rules.entry("ask").or_insert(json!({})).as_object_mut().context("ask must be an object")?;
        ask.entry("tools").or_insert(json!([])).as_array_mut().context("ask.tools must be a list")?.extend(asks);
    }
    Ok(Value::Object(rules).to_string())
}
