//! One request to a server, with its timeout, cancellation and rounds of questions.
#![allow(deprecated, reason = "roots are deprecated in MCP, but in use")]

use std::{
    io,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use rmcp::{
    ErrorData, ServiceError,
    model::{CallToolResult, ClientRequest, ContentBlock, GetExtensions, InputRequiredResult, ServerResult},
    service::PeerRequestOptions,
    transport::streamable_http_client::StreamableHttpError,
};
use serde_json::{Map, Value, json};

use super::{
    Reached, Upstream,
    connect::{cause, is_modern},
    line::{Line, ROOTS},
    relay::{Call, Roots},
};

const MAX_ROUNDS: usize = 16;
const MAX_LINKS: usize = 1000;

/// Why a request has no result.
pub enum Fault {
    /// It was not sent.
    Unreachable(String),
    /// It may have run.
    Interrupted(String),
    TimedOut,
    Cancelled,
    /// The server answered with an error.
    Refused(ErrorData),
}

impl Upstream {
    /// Starts the server if need be.
    pub async fn reach(&self, line: &Line) -> Result<Reached, Fault> {
        line.cancel.run_until_cancelled(self.ready()).await.ok_or(Fault::Cancelled)?.map_err(Fault::Unreachable)
    }

    /// A request that may have arrived is never sent again.
    /// If the line hands over, the result may be a request for input; otherwise the client is asked here.
    pub async fn request(&self, mut request: ClientRequest, line: &Line) -> Result<ServerResult, Fault> {
        let (open, mut may_resend) = (self.calls.open(line), true);
        for _ in 0..MAX_ROUNDS {
            let reached = self.reach(line).await?;
            if line.takes(ROOTS) && reached.roots.missed.swap(false, Relaxed) {
                _ = reached.peer.notify_roots_list_changed().await;
                tokio::time::sleep(Roots::MOMENT).await;
                reached.roots.adopted().await;
            }
            match self.round(&reached, request.clone(), line, &open.call).await {
                Ok(ServerResult::InputRequiredResult(wanted)) if !line.hands_over => {
                    request = answered(&request, wanted, line).await?
                }
                Err(Fault::Unreachable(_)) if std::mem::take(&mut may_resend) => reached.dead.cancel(),
                outcome => return outcome,
            }
        }
        Err(Fault::Interrupted(format!("it asked for more input {MAX_ROUNDS} times")))
    }

    async fn round(
        &self,
        Reached { peer, requests, .. }: &Reached,
        mut request: ClientRequest,
        line: &Line,
        call: &Arc<Call>,
    ) -> Result<ServerResult, Fault> {
        let _under_way = requests.token();
        request.extensions_mut().insert(call.clone());
        let mut options = PeerRequestOptions::no_options();
        if is_modern(peer) {
            let capabilities =
                [("io.modelcontextprotocol/clientCapabilities".to_owned(), Value::clone(&line.capabilities))];
            options.meta = Some(Map::from_iter(capabilities).into());
        }
        let sending = peer.send_cancellable_request(request, options);
        let mut handle = sending.await.map_err(|_| Fault::Unreachable("its connection has just closed".to_owned()))?;
        let fault = loop {
            tokio::select! {
                biased;
                response = &mut handle.rx => return response.unwrap_or(Err(ServiceError::TransportClosed)).map_err(|error| self.fault(error)),
                () = line.cancel.cancelled() => break Fault::Cancelled,
                () = call.progressed.notified() => {}
                () = line.time_out(self.server.call_timeout) => break Fault::TimedOut,
            }
        };
        // A server that has stopped reading must not hold up the caller.
        _ = tokio::time::timeout(std::time::Duration::from_secs(1), handle.cancel(None)).await;
        Err(fault)
    }

    pub fn remember_links(&self, result: &CallToolResult) {
        for block in &result.content {
            if let ContentBlock::ResourceLink(link) = block {
                let mut linked = self.linked.lock();
                linked.truncate(MAX_LINKS - 1);
                linked.push_front(link.uri.clone());
            }
        }
    }

    fn fault(&self, error: ServiceError) -> Fault {
        let hide = |text: &str| self.server.secrets.hide(text);
        match error {
            // rmcp words this itself, when a stream that it resumes has lost its session.
            ServiceError::McpError(error) if error.message == "Session expired (HTTP 404)" => {
                Fault::Interrupted(error.message.into_owned())
            }
            ServiceError::McpError(ErrorData { code, message, data }) => {
                let data = data.and_then(|data| serde_json::from_str(&hide(&data.to_string())).ok());
                Fault::Refused(ErrorData { code, message: hide(&message).into(), data })
            }
            ServiceError::TransportClosed => Fault::Interrupted("it exited or closed the connection".to_owned()),
            ServiceError::ResponseTooLarge { max_line_length } => {
                Fault::Interrupted(format!("its answer is over {} MB", max_line_length >> 20))
            }
            ServiceError::TransportSend(error) => {
                let never_arrived = match error.error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
                    Some(StreamableHttpError::Client(error)) => error.is_connect(),
                    Some(error) => {
                        matches!(error, StreamableHttpError::SessionExpired | StreamableHttpError::AuthRequired(_))
                    }
                    None => error
                        .error
                        .downcast_ref::<io::Error>()
                        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe),
                };
                let cause = hide(&cause(&*error.error));
                if never_arrived { Fault::Unreachable(cause) } else { Fault::Interrupted(cause) }
            }
            other => Fault::Interrupted(hide(&cause(&other))),
        }
    }
}

/// The request again, with the client's answers to what the server wants to know.
async fn answered(request: &ClientRequest, wanted: InputRequiredResult, line: &Line) -> Result<ClientRequest, Fault> {
    let mut responses = Map::new();
    for (key, question) in wanted.input_requests.into_iter().flatten() {
        let answer = line.ask(json!(question)).await;
        responses.insert(
            key,
            answer
                .map_err(|error| if line.cancel.is_cancelled() { Fault::Cancelled } else { Fault::Refused(error) })?,
        );
    }
    let mut again = json!(request);
    if let Some(params) = again["params"].as_object_mut() {
        params.retain(|key, _| key != "inputResponses" && key != "requestState");
        params.extend((!responses.is_empty()).then(|| ("inputResponses".to_owned(), responses.into())));
        params.extend(wanted.request_state.map(|state| ("requestState".to_owned(), state.into())));
    }
    serde_json::from_value(again).map_err(|error| Fault::Interrupted(error.to_string()))
}
