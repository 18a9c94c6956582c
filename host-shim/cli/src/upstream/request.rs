//! One request to a server, with its timeout, cancellation and rounds of questions.

use rmcp::{
    ErrorData, Peer, RoleClient, ServiceError,
    model::{ClientRequest, InputRequiredResult, ServerResult},
    service::PeerRequestOptions,
};
use serde_json::{Map, json};

use super::{Upstream, connect::cause, line::Line, relay::Call};

const MAX_ROUNDS: usize = 16;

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
    /// Starts the server if need be. A request that was sent is never sent again.
    pub async fn request(&self, mut request: ClientRequest, line: &Line) -> Result<ServerResult, Fault> {
        let open = self.calls.open(line);
        let peer = line.cancel.run_until_cancelled(self.ready()).await.ok_or(Fault::Cancelled)?.map_err(Fault::Unreachable)?;
        for _ in 0..MAX_ROUNDS {
            match self.round(&peer, request.clone(), line, &open.call).await? {
                ServerResult::InputRequiredResult(wanted) => request = answered(&request, wanted, line).await?,
                result => return Ok(result),
            }
        }
        Err(Fault::Interrupted(format!("it asked for more input {MAX_ROUNDS} times")))
    }

    async fn round(&self, peer: &Peer<RoleClient>, request: ClientRequest, line: &Line, call: &Call) -> Result<ServerResult, Fault> {
        let sending = peer.send_cancellable_request(request, PeerRequestOptions::no_options());
        let mut handle = sending.await.map_err(|_| Fault::Unreachable("its connection has just closed".to_owned()))?;
        call.was_sent(handle.id.clone(), handle.progress_token.clone());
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

    fn fault(&self, error: ServiceError) -> Fault {
        let hide = |text: &str| self.server.secrets.hide(text);
        match error {
            ServiceError::McpError(error) => Fault::Refused(ErrorData { message: hide(&error.message).into(), ..error }),
            ServiceError::TransportClosed => Fault::Interrupted("it exited or closed the connection".to_owned()),
            ServiceError::ResponseTooLarge { max_line_length } => Fault::Interrupted(format!("its answer is over {} MB", max_line_length >> 20)),
            ServiceError::TransportSend(error) => {
                self.suspect.notify_one();
                Fault::Interrupted(hide(&cause(&*error.error)))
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
        responses.insert(key, answer.map_err(|error| if line.cancel.is_cancelled() { Fault::Cancelled } else { Fault::Refused(error) })?);
    }
    let mut again = json!(request);
    if let Some(params) = again["params"].as_object_mut() {
        params.retain(|key, _| key != "inputResponses" && key != "requestState");
        params.extend((!responses.is_empty()).then(|| ("inputResponses".to_owned(), responses.into())));
        params.extend(wanted.request_state.map(|state| ("requestState".to_owned(), state.into())));
    }
    serde_json::from_value(again).map_err(|error| Fault::Interrupted(error.to_string()))
}
