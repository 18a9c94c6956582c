//! The verdict on one call: the tool's rule, then the route, guest mode's paths, and approval.

mod confine;
mod mentions;
pub mod path_text;

use serde_json::json;

use crate::{
    Gateway,
    api::{Approval, Call, Choice, Failure, Question, Route, Verdict},
    assembly,
    catalog::Tool,
    dispatch, meta_tools,
    policy::{Rule, View},
    text,
};

/// About how much of the arguments a question shows.
const MAX_SHOWN_BYTES: usize = 4000;

impl From<Failure> for Verdict {
    fn from(failure: Failure) -> Self {
        Self::Deny(failure)
    }
}

impl Gateway {
    /// `call-guard.check`
    pub fn check(&self, call: &Call) -> Verdict {
        self.first_objection(call).err().unwrap_or(Verdict::Allow)
    }

    fn first_objection(&self, call: &Call) -> Result<(), Verdict> {
        let view = View::new(&self.state, &call.session)?;
        let (settings, language) = (&self.state.settings, view.language());
        if meta_tools::is_meta(&call.tool) {
            return Ok(());
        }
        let (tool, rule) = match view.resolve(&call.tool) {
            Ok(found) => found,
            // A ban holds even for a name that the host has not registered.
            Err(_) if settings.ban.deny.matches(&call.tool) => {
                return Err(Rule::Banned.refusal(&view, &call.tool).into());
            }
            Err(failure) => return Err(dispatch::with_suggestions(&view, &call.tool, failure).into()),
        };
        let name = &tool.name;
        if !rule.is_on() {
            return Err(rule.refusal(&view, name).into());
        }
        if call.route == Route::Direct && view.gateway_on() && !assembly::is_direct(&view, tool) {
            return Err(Verdict::Deny(failure!(
                language,
                "direct-call",
                "{name} cannot be called directly. Use call_tool with {{\"tool_name\": \"{name}\", \"arguments\": {{...}}}}; find_tools gives its schema.",
                "不能直接调用 {name}。请用 call_tool：{{\"tool_name\": \"{name}\", \"arguments\": {{...}}}}；它的 schema 可用 find_tools 查到。",
            )));
        }
        if view.guest() {
            confine::check(&view, tool, call)?;
        }
        if tool.traits(&self.state).needs_approval && !has_standing_approval(&view, tool) {
            return require_approval(&view, tool, call);
        }
        Ok(())
    }
}

pub fn has_standing_approval(view: &View<'_>, tool: &Tool) -> bool {
    let mut approvals = view.layers().map(|layer| &layer.switches.approvals).chain([&view.global.approvals]);
    approvals.any(|approved| approved.get(&tool.name).is_some_and(|digest| digest == tool.digest()))
}

fn require_approval(view: &View<'_>, tool: &Tool, call: &Call) -> Result<(), Verdict> {
    let (language, name) = (view.language(), &tool.name);
    let binding = text::digest(&[&call.session, name, tool.digest(), &call.arguments]);
    match &call.approval {
        Approval::Granted(granted) if *granted == binding => Ok(()),
        Approval::Granted(_) | Approval::CanAsk => Err(Verdict::NeedApproval(question(view, tool, call, binding))),
        Approval::Declined => Err(Verdict::Deny(failure!(
            language,
            "declined",
            "{name} was not run: the user declined. Do not retry unless they ask.",
            "{name} 未执行：用户拒绝了。除非用户要求，不要重试。",
        ))),
        Approval::NoOne => Err(Verdict::Deny(failure!(
            language,
            "approval-unavailable",
            "{name} was not run: it needs the user's approval, and there is no way to ask here. The user can allow it with the tools command `approve {name}`.",
            "{name} 未执行：它需要用户批准，而这里无法询问。用户可以执行 tools 命令 `approve {name}` 来允许它。",
        ))),
    }
}

fn question(view: &View<'_>, tool: &Tool, call: &Call, binding: String) -> Question {
    let (language, name) = (view.language(), &tool.name);
    let arguments = shown_arguments(&call.arguments);
    let widen = |always: bool| {
        Some(json!({"op": "approve", "tool": name, "digest": tool.digest(), "always": always}).to_string())
    };
    let choice = |id: &str, label, request| Choice { id: id.to_owned(), label, request };
    let mut choices = vec![
        choice("once", say!(language, "This call only", "仅此一次"), None),
        choice("session", say!(language, "This tool, for this session", "本会话内允许此工具"), widen(false)),
    ];
    if !view.has("limited") {
        choices.push(choice("always", say!(language, "This tool, always", "始终允许此工具"), widen(true)));
    }
    Question {
        binding,
        message: say!(
            language,
            "Allow {name} with these arguments?\n{arguments}",
            "允许用以下参数调用 {name} 吗？\n{arguments}"
        ),
        choices,
    }
}

/// One line for each argument, cut separately so that a long one cannot push another out of sight.
fn shown_arguments(json: &str) -> String {
    let fields: serde_json::Map<String, serde_json::Value> = match serde_json::from_str(json) {
        Ok(fields) => fields,
        Err(_) => return text::line(json, MAX_SHOWN_BYTES),
    };
    let share = (MAX_SHOWN_BYTES / fields.len().max(1)).max(200);
    let lines = fields
        .iter()
        .map(|(name, value)| format!("{}: {}", text::line(name, 100), text::line(&value.to_string(), share)));
    lines.collect::<Vec<_>>().join("\n")
}
