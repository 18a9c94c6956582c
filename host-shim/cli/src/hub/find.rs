//! Runs `find_tools` and lists tools.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Value, json};
use toolgate_runtime::{
    Error,
    wit::{FindCall, Found},
};

use super::{
    Hub,
    calls::{Caller, MAX_QUESTIONS, failed, refusal},
    tenant::{Session, Tenant},
};
use crate::util;

/// The answer to `tools/list`, and the server's instructions.
pub struct Listed {
    pub tools: Vec<Value>,
    pub instructions: String,
    pub is_gateway_on: bool,
}

impl Hub {
    pub async fn find_tools(&self, caller: &Caller, arguments: String) -> CallToolResult {
        if self.client().is_some() {
            self.settle().await;
        }
        let session = caller.session.id().to_owned();
        let mut call =
            FindCall { session, arguments, approval: caller.approval.clone(), full_access: false, vector: None };
        for _ in 0..MAX_QUESTIONS {
            let (tenant, model, mut asked) = (caller.tenant.clone(), self.model(), call.clone());
            let found = util::blocking(move || match tenant.gateway.find_tools(&asked)? {
                Found::NeedVector(text) => {
                    asked.vector = Some(model.map(|model| model.query(&text)).unwrap_or_default());
                    tenant.gateway.find_tools(&asked)
                }
                found => Ok(found),
            });
            let found = found.await;
            // An instance that replaced a crashed one has no vectors yet.
            if self.model().is_some() {
                self.stale_index.notify_one();
            }
            match found {
                Ok(Found::Text(text)) => return CallToolResult::success(vec![ContentBlock::text(text)]),
                Ok(Found::Failed(failure)) => return failed(failure.message),
                Ok(Found::NeedApproval(question)) => call.approval = self.approval(caller, question).await,
                Ok(Found::NeedVector(_)) => break,
                Err(error) => return failed(refusal(error).message),
            }
        }
        failed(refusal(Error::Trap("it keeps asking".to_owned())).message)
    }

    /// It blocks.
    pub fn list_tools(&self, tenant: &Tenant, session: &Arc<Session>) -> Listed {
        let toolset = match tenant.gateway.assemble(session.id()) {
            Ok(toolset) => toolset,
            Err(error) => {
                if !session.unfiltered.swap(true, Relaxed) {
                    tracing::warn!("every tool is listed, because filtering failed: {error}");
                    // So that the client is told again when filtering recovers.
                    session.listed.send_modify(|[tools, _]| *tools = "unfiltered".to_owned());
                }
                let routes =
                    self.catalog.routes().into_iter().filter(|(name, route)| tenant.admits(name, &route.tool().name));
                let tools = routes.map(|(name, route)| route.tool().listed_as(&name)).collect();
                return Listed { tools, instructions: String::new(), is_gateway_on: false };
            }
        };
        session.unfiltered.store(false, Relaxed);
        let meta = toolset.meta_tools.iter().map(|tool| {
            let schema: Value = serde_json::from_str(&tool.input_schema).unwrap_or_default();
            // Claude Code would otherwise hide these behind its own search.
            let mut listed = json!({"name": tool.name, "description": tool.description, "inputSchema": schema, "_meta": {"anthropic/alwaysLoad": true}});
            if tool.read_only {
                listed["annotations"] = json!({"readOnlyHint": true});
            }
            listed
        });
        let listed = toolset.tools.iter().filter_map(|tool| {
            let route = self.catalog.route(&tool.name).filter(|route| tenant.admits(&tool.name, &route.tool().name))?;
            Some(route.tool().listed_as(&tool.listed_as))
        });
        Listed {
            tools: meta.chain(listed).collect(),
            instructions: toolset.instructions,
            is_gateway_on: toolset.gateway,
        }
    }
}
