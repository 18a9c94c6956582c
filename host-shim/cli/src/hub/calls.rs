//! The path of a tool call: resolve, guard, ask, relay, log.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Instant,
};

use rmcp::model::{CallToolRequest, CallToolRequestParams, CallToolResult, ClientRequest, ContentBlock, RequestMetaObject, ServerResult};
use serde_json::{Map, Value, json};
use toolgate_runtime::{
    Error,
    wit::{Approval, Call, Failure, Invocation, Route, SubCall, Verdict},
};

use super::{
    Hub, excerpts,
    tenant::{LoggedCall, Session, Tenant},
};
use crate::{
    upstream::{Upstream, line::Line, request::Fault},
    util,
};

/// How often one call may be asked about. Each time, its definition has changed meanwhile.
pub(super) const MAX_QUESTIONS: usize = 4;

#[derive(Clone)]
pub struct Caller {
    pub tenant: Arc<Tenant>,
    pub session: Arc<Session>,
    pub line: Line,
    /// The answer that came with this call, to a question that an earlier attempt raised.
    pub approval: Approval,
    /// The part of the client's `_meta` that servers should see.
    pub meta: Option<RequestMetaObject>,
    /// The call comes from inside a program.
    pub in_program: bool,
}

impl Caller {
    pub fn new(tenant: Arc<Tenant>, session: Arc<Session>, line: Line) -> Self {
        Self { tenant, session, line, approval: Approval::CanAsk, meta: None, in_program: false }
    }
}

pub fn failed(message: impl Into<String>) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(message.into())])
}

/// The component's refusal, or one for its silence.
pub(super) fn refusal(error: Error) -> Failure {
    match error {
        Error::Refused(failure) => failure,
        other => {
            tracing::warn!("a call was denied: {other}");
            Failure { code: "gateway-error".to_owned(), message: format!("Nothing was run, because {other}.") }
        }
    }
}

pub fn text_of(result: &CallToolResult) -> String {
    result.content.iter().filter_map(ContentBlock::as_text).map(|block| block.text.as_str()).collect::<Vec<_>>().join("\n")
}

/// Keeps as much of a result as MCP can carry. What it cannot becomes text.
fn salvaged(result: ServerResult) -> CallToolResult {
    let ServerResult::CallToolResult(mut result) = result else {
        let value = json!(result);
        let blocks = value["content"].as_array().map_or(std::slice::from_ref(&value["content"]), Vec::as_slice).iter().filter(|block| !block.is_null());
        let as_text = |block: &Value| ContentBlock::text(block["text"].as_str().or(block.as_str()).map_or_else(|| block.to_string(), str::to_owned));
        let mut result = CallToolResult::success(blocks.map(|block| serde_json::from_value(block.clone()).unwrap_or_else(|_| as_text(block))).collect());
        (result.structured_content, result.is_error) = (value.get("structuredContent").or(value.get("toolResult")).cloned(), value["isError"].as_bool());
        return salvaged(ServerResult::CallToolResult(result));
    };
    // Some clients show only the blocks.
    if let Some(structured) = result.structured_content.as_ref().filter(|_| result.content.is_empty()) {
        result.content.push(ContentBlock::text(structured.to_string()));
    }
    result
}

impl Hub {
    /// Answers `tools/call`.
    pub async fn call(self: &Arc<Self>, caller: &Caller, name: &str, arguments: Map<String, Value>) -> CallToolResult {
        let arguments = Value::Object(arguments);
        let mut result = match name {
            "find_tools" => self.find_tools(caller, arguments.to_string()).await,
            "call_tools" => self.run_program(caller, arguments.to_string()).await,
            "call_tool" if arguments["tool_name"] == excerpts::TOOL => self.read_on(caller, &arguments).await,
            "call_tool" => {
                let (result, _) = self.invoke(caller, &arguments.to_string(), Route::Nested).await;
                self.cut_to_size(caller, result).await
            }
            _ => {
                let route = if caller.session.unfiltered.load(Relaxed) { Route::Nested } else { Route::Direct };
                self.invoke(caller, &json!({"tool_name": name, "arguments": arguments}).to_string(), route).await.0
            }
        };
        let notices = caller.tenant.notices(&caller.session).await;
        result.content.extend((!notices.is_empty()).then(|| ContentBlock::text(notices)));
        result
    }

    /// `envelope` holds the arguments of `call_tool`. Also says how the call ended, if it reached a tool.
    pub async fn invoke(&self, caller: &Caller, envelope: &str, route: Route) -> (CallToolResult, Option<SubCall>) {
        let (started, at) = (Instant::now(), util::now());
        let (invocation, outcome) = match self.resolve(caller, envelope, route).await {
            Ok(invocation) => match self.permit(caller, &invocation, route).await {
                Ok(()) => {
                    let outcome = self.relay(caller, &invocation).await;
                    (invocation, outcome)
                }
                Err(failure) => (invocation, Err(failure)),
            },
            Err(failure) => (as_written(envelope), Err(failure)),
        };
        let (result, verdict, reason) = match outcome {
            Ok((result, status)) => (result, status.to_owned(), None),
            Err(Failure { code, message }) => (failed(&message), code, Some(message)),
        };
        self.metrics.count_call(&verdict, started.elapsed());
        let Invocation { tool, arguments } = invocation;
        let reached = reason.is_none().then(|| SubCall { tool: tool.clone(), status: verdict.clone() });
        let micros = started.elapsed().as_micros() as u64;
        caller.tenant.record(&caller.session, LoggedCall { at, tool, verdict, micros, reason, arguments: Some(arguments) });
        (result, reached)
    }

    async fn resolve(&self, caller: &Caller, envelope: &str, route: Route) -> Result<Invocation, Failure> {
        let resolve = || caller.tenant.gateway.resolve(caller.session.id(), envelope);
        if let Ok(invocation) = resolve() {
            return Ok(invocation);
        }
        // The tool may belong to a server that is starting for the first time, or a switch may have just changed.
        let mut changes = self.catalog.version.subscribe();
        let appeared = async { while changes.changed().await.is_ok() && resolve().is_err() {} };
        tokio::select! {
            () = self.settle() => {}
            () = appeared => {}
        }
        caller.tenant.gateway.refresh().map_err(refusal)?;
        resolve().map_err(refusal).map_err(|failure| {
            // "Use call_tool" helps more than advice on the arguments of a call that would be refused anyway.
            let Invocation { tool, arguments } = as_written(envelope);
            let call = Call { session: caller.session.id().to_owned(), tool, arguments, route, paths: Vec::new(), approval: Approval::CanAsk };
            match (route == Route::Direct).then(|| caller.tenant.gateway.check(&call)) {
                Some(Ok(Verdict::Deny(denial))) => denial,
                _ => failure,
            }
        })
    }

    async fn permit(&self, caller: &Caller, Invocation { tool, arguments }: &Invocation, route: Route) -> Result<(), Failure> {
        let (session, approval) = (caller.session.id().to_owned(), caller.approval.clone());
        let mut call = Call { session, tool: tool.clone(), arguments: arguments.clone(), route, paths: Vec::new(), approval };
        for _ in 0..MAX_QUESTIONS {
            match caller.tenant.gateway.check(&call).map_err(refusal)? {
                Verdict::Allow => return Ok(()),
                Verdict::Deny(failure) => return Err(failure),
                Verdict::NeedApproval(question) => call.approval = self.approval(caller, question).await,
                Verdict::NeedPaths(_) => break,
            }
        }
        Err(refusal(Error::Trap("it keeps asking".to_owned())))
    }

    async fn relay(&self, caller: &Caller, invocation: &Invocation) -> Result<(CallToolResult, &'static str), Failure> {
        let route = self.catalog.route(&invocation.tool).filter(|route| caller.tenant.admits(&invocation.tool, &route.tool().name));
        let gone = || Failure { code: "unknown-tool".to_owned(), message: format!("There is no tool named {:?}.", invocation.tool) };
        let route = route.ok_or_else(gone)?;
        let arguments = serde_json::from_str(&invocation.arguments).map_err(|error| refusal(Error::Trap(error.to_string())))?;
        let mut params = CallToolRequestParams::new(route.tool().name.clone()).with_arguments(arguments);
        params.meta = caller.meta.clone();
        let mut result = match route.upstream.request(ClientRequest::CallToolRequest(CallToolRequest::new(params)), &caller.line).await {
            Ok(result) => salvaged(result),
            Err(Fault::Cancelled) => return Ok((failed("Cancelled."), "cancelled")),
            Err(Fault::Refused(error)) => failed(format!("MCP error {}: {}", error.code.0, error.message)),
            Err(fault) => return Ok((failed(explain(caller, &route.upstream, fault).await), "error")),
        };
        if result.is_error != Some(true) {
            return Ok((result, "ok"));
        }
        let advice = caller.tenant.gateway.explain(caller.session.id(), invocation, &text_of(&result));
        result.content.extend(advice.ok().flatten().map(ContentBlock::text));
        Ok((result, "error"))
    }
}

/// What the model asked for, when that could not be resolved.
fn as_written(envelope: &str) -> Invocation {
    let envelope: Value = serde_json::from_str(envelope).unwrap_or_default();
    Invocation { tool: envelope["tool_name"].as_str().unwrap_or_default().to_owned(), arguments: envelope["arguments"].to_string() }
}

pub(super) async fn explain(caller: &Caller, upstream: &Upstream, fault: Fault) -> String {
    let (source, seconds) = (&upstream.server.name, upstream.server.call_timeout.as_secs_f64().ceil() as u64);
    let fields = match fault {
        Fault::Unreachable(cause) => json!({"kind": "unreachable", "source": source, "cause": cause}),
        Fault::Interrupted(cause) => json!({"kind": "interrupted", "source": source, "cause": cause}),
        Fault::TimedOut => json!({"kind": "timed-out", "source": source, "seconds": seconds}),
        Fault::Cancelled => return "Cancelled.".to_owned(),
        Fault::Refused(error) => return error.message.into_owned(),
    };
    caller.tenant.phrase(fields).await
}
