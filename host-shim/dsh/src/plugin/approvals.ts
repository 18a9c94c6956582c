// Asks the component's questions through DSH's approval service.

import type { Approval, Question } from "../loader/index.ts";
import type { Context, Execution } from "./dsh.ts";

/** Where a call stands before anyone was asked. */
export function unasked(ctx: Context, { agent }: Execution): Approval {
  const approval = ctx.get("approval");
  const policy = agent && approval && (approval.overrideOf(agent.session) ?? approval.config.policy ?? "ask");
  return { tag: policy === "ask" ? "can-ask" : "no-one" };
}

/** DSH offers only yes or no, so a yes is the narrowest choice: this call. */
export async function ask(ctx: Context, exec: Execution, question: Question, signal: AbortSignal): Promise<Approval> {
  const { agent, name: toolName, callId } = exec;
  const request = agent && ctx.get("approval")?.request({ agent, toolName, callId, reason: question.message, signal });
  // It rejects outside a turn.
  const outcome = await request?.catch(() => undefined);
  if (outcome === "allowed-once") return { tag: "granted", val: question.binding };
  return { tag: outcome === "rejected" || outcome === "cancelled" ? "declined" : "no-one" };
}
