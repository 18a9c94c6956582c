//! Takes what a server sends unasked, and passes it to the caller that it concerns.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rmcp::{
    ErrorData, RoleClient, Service,
    model::{
        ClientConfig, ClientResult, CustomResult, Implementation, ProgressToken, RequestId, ServerNotification,
        ServerRequest,
    },
    service::{InboundStreamOrigin, NotificationContext, RequestContext},
};
use serde_json::{Value, json};
use tokio::sync::{Notify, broadcast};

use super::line::{Line, Outbound, ROOTS, unanswerable};

pub const PROGRESS: &str = "notifications/progress";
const ELICITED: &str = "notifications/elicitation/complete";
pub const LOG: &str = "notifications/message";
/// A server may still act on a call after answering it, or after it was cancelled.
const AFTERMATH: Duration = Duration::from_secs(60);

/// The client as servers see it.
#[derive(Clone)]
pub struct Client {
    pub capabilities: Value,
    /// It is a command such as `search`, for which any client's listing will do.
    pub is_command: bool,
    /// Reaches it between calls, where there is one client and it can be reached.
    pub resident: Option<Line>,
    /// Each server's name with a resource of its that changed.
    pub updates: broadcast::Sender<(String, String)>,
}

impl Client {
    pub fn new(capabilities: Value) -> Self {
        Self { capabilities, is_command: false, resident: None, updates: broadcast::Sender::new(64) }
    }

    pub fn command() -> Self {
        Self { is_command: true, ..Self::new(json!({})) }
    }
}

/// Ids and progress tokens start again on each connection.
pub struct Sent {
    pub connection: u64,
    pub id: RequestId,
    pub token: ProgressToken,
}

pub struct Call {
    line: Line,
    sent: Mutex<Option<Sent>>,
    pub progressed: Notify,
}

impl Call {
    pub fn was_sent(&self, sent: Sent) {
        *self.sent.lock() = Some(sent);
    }
}

/// The calls under way at one server.
#[derive(Default)]
pub struct Calls {
    count: AtomicU64,
    open: Mutex<HashMap<u64, Arc<Call>>>,
    /// When each token's latest call ended.
    ended: Mutex<HashMap<Arc<str>, Instant>>,
}

pub struct OpenCall<'a> {
    calls: &'a Calls,
    number: u64,
    pub call: Arc<Call>,
}

impl Drop for OpenCall<'_> {
    fn drop(&mut self) {
        if let Some(owner) = &self.call.line.owner {
            self.calls.ended.lock().insert(owner.clone(), Instant::now());
        }
        self.calls.open.lock().remove(&self.number);
    }
}

impl Calls {
    pub fn open(&self, line: &Line) -> OpenCall<'_> {
        let (number, call) = (
            self.count.fetch_add(1, Relaxed),
            Arc::new(Call { line: line.clone(), sent: Mutex::new(None), progressed: Notify::new() }),
        );
        self.open.lock().insert(number, call.clone());
        OpenCall { calls: self, number, call }
    }

    fn find(&self, connection: u64, is_it: impl Fn(&Sent) -> bool) -> Option<Arc<Call>> {
        let is_it = |sent: &Sent| sent.connection == connection && is_it(sent);
        self.open.lock().values().find(|call| call.sent.lock().as_ref().is_some_and(is_it)).cloned()
    }

    /// Whom a message that names no call is for: the latest caller, unless it could be for another token.
    fn likely_caller(&self) -> Option<Line> {
        let open = self.open.lock();
        let latest = &open.iter().max_by_key(|(number, _)| **number)?.1.line;
        let is_another = |owner: Option<&Arc<str>>| owner != latest.owner.as_ref();
        let is_doubtful = open.values().any(|call| is_another(call.line.owner.as_ref()))
            || self.ended.lock().iter().any(|(owner, at)| is_another(Some(owner)) && at.elapsed() < AFTERMATH);
        (!is_doubtful).then(|| latest.clone())
    }
}

#[derive(Clone)]
pub struct Relay {
    pub server: String,
    pub connection: u64,
    pub client: Client,
    pub calls: Arc<Calls>,
    /// The server's tools, prompts or resources have changed.
    pub changed: Arc<Notify>,
    pub roots: Arc<Roots>,
}

/// Where a legacy server's wish for the client's roots stands.
#[derive(Default)]
pub struct Roots {
    /// Held for reading while the client is being asked, and set once it has been.
    asking: tokio::sync::RwLock<AtomicBool>,
    /// It asked between calls, when a 2026 client cannot be reached.
    pub missed: AtomicBool,
}

impl Roots {
    /// How long a server takes to act on a message.
    pub const MOMENT: Duration = Duration::from_millis(100);

    /// Waits until a server that has asked has had the answer, since a call is about to rely on it.
    pub async fn adopted(&self) {
        if tokio::time::timeout(20 * Self::MOMENT, self.asking.write()).await.is_ok_and(|asked| asked.load(Relaxed)) {
            tokio::time::sleep(Self::MOMENT).await;
        }
    }
}

impl Relay {
    pub fn new(server: &str, client: Client, calls: Arc<Calls>) -> Self {
        let connection = calls.count.fetch_add(1, Relaxed);
        Self { server: server.to_owned(), connection, client, calls, changed: Arc::default(), roots: Arc::default() }
    }

    fn caller(&self, origin: Option<&InboundStreamOrigin>) -> Option<Line> {
        match origin {
            Some(InboundStreamOrigin::OutboundRequest(id)) => {
                self.calls.find(self.connection, |sent| sent.id == *id).map(|call| call.line.clone())
            }
            // On the wrong call's line, a question would be withdrawn when that call ends.
            _ if self.client.resident.is_some() && self.calls.open.lock().len() > 1 => self.client.resident.clone(),
            _ => self.calls.likely_caller().or_else(|| self.client.resident.clone()),
        }
    }

    pub fn notified(&self, notification: ServerNotification, origin: Option<&InboundStreamOrigin>) {
        let send = |line: &Line, method, params| _ = line.outbound.send(Outbound::Notify(method, params));
        match notification {
            ServerNotification::ProgressNotification(progress) => {
                if let Some(call) =
                    self.calls.find(self.connection, |sent| sent.token == progress.params.progress_token)
                {
                    call.progressed.notify_one();
                    send(&call.line, PROGRESS, json!(progress.params));
                }
            }
            ServerNotification::LoggingMessageNotification(log) => {
                self.caller(origin).iter().for_each(|line| send(line, LOG, json!(log.params)))
            }
            ServerNotification::ResourceUpdatedNotification(update) => {
                _ = self.client.updates.send((self.server.clone(), update.params.uri))
            }
            ServerNotification::ToolListChangedNotification(_)
            | ServerNotification::PromptListChangedNotification(_)
            | ServerNotification::ResourceListChangedNotification(_) => self.changed.notify_one(),
            ServerNotification::CustomNotification(custom) if custom.method == ELICITED => {
                self.caller(origin).iter().for_each(|line| send(line, ELICITED, json!(custom.params)))
            }
            _ => {}
        }
    }
}

impl Service<RoleClient> for Relay {
    async fn handle_request(
        &self,
        request: ServerRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        let line = match request.method() {
            "ping" => return Ok(ClientResult::empty(())),
            ROOTS => self.client.resident.clone().or_else(|| self.caller(context.extensions.get())),
            _ => self.caller(context.extensions.get()),
        };
        self.roots.missed.fetch_or(line.is_none() && request.method() == ROOTS, Relaxed);
        let line = line.ok_or_else(|| unanswerable("the gateway cannot tell which caller this request is for"))?;
        let _asking = match request.method() {
            ROOTS => Some(self.roots.asking.read().await).inspect(|asked| asked.store(true, Relaxed)),
            _ => None,
        };
        let answer = context.ct.run_until_cancelled(line.ask(json!(request))).await;
        answer
            .unwrap_or_else(|| Err(unanswerable("cancelled")))
            .map(|value| ClientResult::CustomResult(CustomResult(value)))
    }

    async fn handle_notification(
        &self,
        notification: ServerNotification,
        context: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        self.notified(notification, context.extensions.get());
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        let capabilities = serde_json::from_value(self.client.capabilities.clone()).unwrap_or_default();
        ClientConfig::new(capabilities, Implementation::new("toolgate", env!("CARGO_PKG_VERSION")))
    }
}
