// Config entries for the reporter server, and ways to see what a gateway made of them.
import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import path from "node:path";
import { json } from "node:stream/consumers";
import { textOf, until } from "../support/scratch.js";
import { answer } from "./reporter.js";

export const REPORTER = path.join(import.meta.dirname, "reporter.js");
export const ALL_TOOLS = ["db.drop", "erase", "hang", "report", "write"];
export const allBut = (...tools) => ALL_TOOLS.filter((tool) => !tools.includes(tool));

/** An entry in the form that most clients share. */
export const reporter = (fields = {}, ...args) => ({ command: process.execPath, args: [REPORTER, ...args], ...fields });
export const opencodeReporter = (fields = {}, ...args) => ({ type: "local", command: [process.execPath, REPORTER, ...args], ...fields });
export const codexReporter = (name, lines = "", ...args) =>
  `[mcp_servers.${name}]\ncommand = ${JSON.stringify(process.execPath)}\nargs = ${JSON.stringify([REPORTER, ...args])}\n${lines}\n`;

/** The reporter over HTTP on loopback, where it reports a request's path and headers. Gives its URL. */
export async function remoteReporter(box) {
  const server = http.createServer(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const reply = answer(await json(request), { path: request.url, headers: request.headers });
    response.writeHead(reply ? 200 : 202, { "content-type": "application/json" }).end(reply);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  box.defer(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}/mcp`;
}

/** The gateway's overview, once no server is still starting. */
export const overview = (gateway) =>
  until(async () => {
    const text = await gateway.find({});
    return !text.includes("starting") && text;
  });

/** Each server that has usable tools, with their names. */
export async function catalog(gateway) {
  await overview(gateway);
  const names = (await gateway.find({ detail: "name", limit: 1000 })).matchAll(/([\w.-]+?)__([\w.]*\w)/g);
  const servers = Object.entries(Object.groupBy(names, ([, server]) => server));
  return Object.fromEntries(servers.map(([server, tools]) => [server, tools.map(([, , tool]) => tool).sort()]));
}

export const servers = async (gateway) => Object.keys(await catalog(gateway)).sort();

/** How a reporter was started, or reached. */
export async function report(gateway, server) {
  await overview(gateway);
  const result = await gateway.call(`${server}__report`, {});
  assert.ok(!result.isError, textOf(result));
  return JSON.parse(result.content[0].text);
}

/** Why a call was refused. */
export async function refusal(gateway, tool) {
  await overview(gateway);
  const result = await gateway.call(tool, {});
  assert.equal(result.isError, true, `${tool} ran`);
  return textOf(result);
}

export const warned = (gateway, pattern) => until(() => pattern.test(gateway.stderr()), `a warning like ${pattern}`);

export function assertIncludes(text, ...parts) {
  for (const part of parts) assert.ok(text.includes(part), `${JSON.stringify(part)} is not in:\n${text}`);
}
