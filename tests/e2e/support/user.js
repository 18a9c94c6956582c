// What a user does with a gateway, and what they expect of its replies.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import readline from "node:readline";
import { puppet, tool } from "./puppet.js";
import { BIN, scratch, textOf, until } from "./scratch.js";

/** Searches wait for servers however slowly they start, so that no test races them. */
export const configure = (box, mcpServers, settings) => box.configure({ mcpServers, toolgate: { searchWaitMs: 120_000, ...settings } });

/** A scratch home whose one server, `app`, is a puppet. A name stands for a plain tool. */
export async function withApp(t, definitions, settings) {
  const box = scratch(t);
  const app = await puppet(box, definitions.map((definition) => (typeof definition === "string" ? tool(definition) : definition)));
  configure(box, { app: app.entry }, settings);
  return { box, app };
}

/** The text of a result that must have succeeded. */
export function succeeded(result) {
  assert.ok(!result.isError, textOf(result));
  return textOf(result);
}

export function refused(result, pattern) {
  assert.equal(result.isError, true, `not refused: ${textOf(result)}`);
  assert.match(textOf(result), pattern);
}

/** The output of a command that must succeed. */
export async function output(box, args, options) {
  const { code, stdout, stderr } = await box.run(args, options);
  assert.equal(code, 0, stderr);
  return stdout;
}

/** The complaint of a command that must fail. */
export async function complaint(box, args, options) {
  const { code, stdout, stderr } = await box.run(args, options);
  assert.deepEqual({ code, stdout }, { code: 1, stdout: "" }, stderr);
  assert.doesNotMatch(stderr, /panicked/);
  return stderr;
}

export const tools = (box, ...words) => output(box, ["tools", ...words]);
export const toolsData = async (box, ...words) => JSON.parse(await tools(box, "--json", ...words));

/** The names that `find_tools` gives, best first. */
export const found = async (gateway, query, extra) => (await gateway.find({ query, detail: "name" }, extra)).match(/^\S+__\S+$/gm) ?? [];

/** Someone who answers elicitations with `answer(question)`. Spread `options` into those of `connect`. */
export function person(answer) {
  const asked = [];
  const prepare = (client) =>
    client.setRequestHandler("elicitation/create", ({ params }) => {
      asked.push(params);
      return self.answer(params);
    });
  const self = { asked, answer, options: { capabilities: { elicitation: { form: {} } }, prepare } };
  return self;
}

export const allow = (choice) => () => ({ action: "accept", content: { allow: choice } });

/** Starts a command that runs until it is stopped, and keeps its lines of output. */
export function start(box, args, env) {
  const child = spawn(BIN, args, { cwd: box.workspace, env: { ...box.env, ...env } });
  const running = { child, lines: [], stderr: "", closed: once(child, "close") };
  readline.createInterface({ input: child.stdout }).on("line", (line) => running.lines.push(line));
  child.stderr.on("data", (chunk) => (running.stderr += chunk));
  box.defer(() => {
    child.kill();
    return running.closed;
  });
  return running;
}

/** A client that shows the gateway's bytes, which the SDK would parse. `request` gives the reply's line. */
export async function wire(box, env) {
  const running = start(box, ["serve"], env);
  const send = (message) => running.child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  let id = 1000;
  function request(method, params) {
    const own = ++id;
    send({ id: own, method, params });
    return until(() => running.lines.find((line) => line.includes(`"id":${own},`)), `a reply to ${method}`);
  }
  await request("initialize", { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "test", version: "1" } });
  send({ method: "notifications/initialized" });
  return Object.assign(running, { request, meta: (name, values) => request("tools/call", { name, arguments: values }) });
}
