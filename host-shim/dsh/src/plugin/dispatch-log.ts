// Records a sub-call in the session's log, from which DSH draws the real tool's card inside the meta-tool's.

import type { Block, Context, Execution, ExecutionInput, ToolResult } from "./dsh.ts";
import { textBlock, textOf } from "./messages.ts";
import type { Reporter } from "./reporter.ts";

/** DSH's default limit for one result. It holds here even where DSH's own policy is off or does not apply. */
const MAX_LOGGED_BYTES = 50_000;
const MAX_ARGUMENT_BYTES = 2000;

/** An event type that the host does not know makes the session unreadable, so if in doubt there is none. */
function vocabulary(ctx: Context): "code" | "ptc" | undefined {
  const [hasCode, hasPtc] = [ctx.get("codeRuntime") !== undefined, ctx.get("ptcRuntime") !== undefined];
  if (hasCode === hasPtc) return undefined;
  return hasCode ? "code" : "ptc";
}

function cut(text: string, bytes: number): string {
  if (Buffer.byteLength(text) <= bytes) return text;
  return `${new TextDecoder().decode(Buffer.from(text).subarray(0, bytes - 3), { stream: true })}…`;
}

function cappedContent(content: Block[]): Block[] {
  const text = textOf(content);
  if (Buffer.byteLength(text) <= MAX_LOGGED_BYTES) return content;
  return [textBlock(cut(text, MAX_LOGGED_BYTES)), ...content.filter(({ type }) => type !== "text")];
}

function cappedArguments(args: unknown): unknown {
  const shorten = (_key: string, value: unknown): unknown =>
    typeof value === "string" ? cut(value, MAX_ARGUMENT_BYTES) : value;
  const fits = (json: string): boolean => Buffer.byteLength(json) <= MAX_LOGGED_BYTES;
  const whole = JSON.stringify(args);
  const json = fits(whole) ? whole : JSON.stringify(args, shorten);
  return fits(json) ? JSON.parse(json) : { "…": cut(json, MAX_ARGUMENT_BYTES) };
}

/** Runs `execute` between the two log events. A failure to log never fails the call. */
export async function logged(
  ctx: Context,
  reporter: Reporter,
  exec: Execution,
  input: ExecutionInput,
  execute: () => Promise<ToolResult>,
): Promise<ToolResult> {
  const [kind, { agent }] = [vocabulary(ctx), exec];
  if (!kind || !agent) return execute();
  const { rootCallId, callId: subCallId, name } = input;
  const call = { rootCallId, parentCallId: exec.callId, subCallId, name, arguments: cappedArguments(input.arguments) };
  reporter.attempt(() => agent.session.append(`tool/${kind}-dispatch-start`, call));
  const result = await execute();
  const { isError, content } = result;
  const dispatch = { exec, agent, subCallId, name, isError, content };
  const copy = await ctx
    .waterfall(`tools/${kind}-dispatch-log`, dispatch, () => Promise.resolve(content))
    .catch(() => content);
  reporter.attempt(() =>
    agent.session.append(`tool/${kind}-dispatch`, { ...call, isError, content: cappedContent(copy) }),
  );
  return result;
}
