// Clients beside the v2 SDK's, which the scratch home provides.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import readline from "node:readline";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import * as types from "@modelcontextprotocol/sdk/types.js";
import { BIN, textOf, until } from "../../support/scratch.js";

const PATIENT = { timeout: 120_000 };

/** The JSON in the first block of a workshop's result. */
export function valueOf(result) {
  assert.ok(!result.isError, textOf(result));
  return JSON.parse(result.content[0].text);
}

export function errorOf(result) {
  assert.equal(result.isError, true, textOf(result));
  return textOf(result);
}

/** Runs `toolgate tools WORDS`, which must succeed. */
export async function command(box, ...words) {
  const { code, stdout, stderr } = await box.run(["tools", ...words]);
  assert.equal(code, 0, stdout + stderr);
}

/**
 * The v1 SDK's client for the legacy era, or the v2 SDK's for 2026-07-28, behind one interface.
 * `answers` holds handlers by method, and `heard(method)` gives the notifications so far.
 * With `server`, a legacy client talks to that server with no gateway between.
 */
export async function connect(box, { era = "legacy", capabilities = {}, answers = {}, args = [], server } = {}) {
  const notifications = [];
  const prepare = (client) => {
    client.fallbackNotificationHandler = async (notification) => void notifications.push(notification);
    // The SDKs' own handler drops progress that is read together with the result.
    client.removeNotificationHandler("notifications/progress");
    for (const [method, answer] of Object.entries(answers)) {
      const key = era === "modern" ? method : types.ServerRequestSchema.options.find((option) => option.shape.method.value === method);
      client.setRequestHandler(key, (request, extra) => answer(request.params, (extra.mcpReq ?? extra).signal));
    }
  };
  let client;
  if (era === "modern") {
    ({ client } = await box.connect({ modern: true, capabilities, args, prepare }));
    assert.equal(client.getNegotiatedProtocolVersion(), "2026-07-28");
  } else {
    client = new Client({ name: "test", version: "1" }, { capabilities });
    prepare(client);
    box.defer(() => client.close());
    const launch = server ?? { command: BIN, args: ["serve", ...args] };
    await client.connect(new StdioClientTransport({ ...launch, cwd: box.workspace, env: box.env, stderr: "ignore" }), PATIENT);
  }
  const direct = (name, values, { signal, ...params } = {}) =>
    client.callTool({ name, arguments: values, ...params }, ...(era === "modern" ? [] : [undefined]), { ...PATIENT, signal });
  return {
    client,
    direct,
    call: (tool, values, options) => direct("call_tool", { tool_name: tool, arguments: values }, options),
    find: async (values) => textOf(await direct("find_tools", values)),
    heard: (method) => notifications.filter((own) => own.method === `notifications/${method}`).map((own) => own.params),
  };
}

/** A legacy client that writes and reads JSON as text, and does not stop the gateway for you. */
export async function rawClient(box, capabilities = {}) {
  const child = spawn(BIN, ["serve"], { cwd: box.workspace, env: box.env, stdio: ["pipe", "pipe", "ignore"] });
  const [lines, exited] = [[], once(child, "exit")];
  readline.createInterface({ input: child.stdout }).on("line", (line) => lines.push(line));
  box.defer(() => {
    child.kill();
    return exited;
  });
  let count = 0;
  const write = (line) => child.stdin.write(`${line}\n`);
  const send = (method, params) => write(`{"jsonrpc":"2.0","id":${++count},"method":"${method}","params":${params}}`);
  function request(method, params) {
    send(method, params);
    const id = count;
    const isReply = (message) => message.id === id && !message.method;
    return until(() => lines.find((line) => isReply(JSON.parse(line))), `a reply to ${method} ${params.slice(0, 100)}`);
  }
  await request("initialize", JSON.stringify({ protocolVersion: "2025-11-25", capabilities, clientInfo: { name: "test", version: "1" } }));
  write('{"jsonrpc":"2.0","method":"notifications/initialized"}');
  const call = (tool, values = "{}", meta = "{}") => request("tools/call", `{"name":"call_tool","arguments":{"tool_name":"${tool}","arguments":${values}},"_meta":${meta}}`);
  return { child, exited, lines, write, send, request, call };
}
