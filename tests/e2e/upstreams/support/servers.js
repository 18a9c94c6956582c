// Upstream servers for one test. Each is its folder (see folder.js) with the `entry` for a config.
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import http from "node:http";
import path from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { folder } from "./folder.js";
import { legacyServer, modernServer } from "./workshop.js";

function newFolder(box, spec) {
  const home = folder(path.join(box.root, "servers", randomUUID()));
  home.set(spec);
  return home;
}

function local(box, spec, main, ...args) {
  const home = newFolder(box, spec);
  return { ...home, entry: { command: process.execPath, args: [path.join(import.meta.dirname, main), home.root, ...args] } };
}

export const workshop = (box, { era = "legacy", ...spec } = {}) => local(box, spec, "workshop-main.js", era);
export const rogue = (box, spec = {}) => local(box, spec, "rogue-main.js");

/** Raw lines for a rogue's `replies`. Text is taken as JSON, so that numbers stay as written. */
const raw = (value) => (typeof value === "string" ? value : JSON.stringify(value));
export const resultLine = (result) => `{"jsonrpc":"2.0","id":$ID,"result":${raw(result)}}`;
export const errorLine = (error) => `{"jsonrpc":"2.0","id":$ID,"error":${raw(error)}}`;

/** Writes a config with these servers and settings. */
export function configure(box, servers, toolgate = {}) {
  const mcpServers = Object.fromEntries(Object.entries(servers).map(([name, server]) => [name, server.entry ?? server]));
  // A search waits for first starts however slow the machine is, unless a test says otherwise.
  box.configure({ mcpServers, toolgate: { searchWaitMs: 120_000, ...toolgate } });
}

export function isRunning(pid) {
  try {
    return !execFileSync("ps", ["-o", "stat=", "-p", String(pid)], { encoding: "utf8" }).trim().startsWith("Z");
  } catch (error) {
    if (error.status !== 1) throw error;
    return false;
  }
}

/** An HTTP server on loopback. */
export async function listen(box, handle) {
  const server = http.createServer(handle);
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  const stop = () => new Promise((resolve) => server.close(resolve).closeAllConnections());
  box.defer(stop);
  return { origin: `http://127.0.0.1:${port}`, stop, resume: () => once(server.listen(port, "127.0.0.1"), "listening") };
}

async function sessionful(home, sessions, request, response, enableJsonResponse) {
  const id = request.headers["mcp-session-id"];
  if (id) return sessions.has(id) ? sessions.get(id).handleRequest(request, response) : response.writeHead(404).end();
  const { StreamableHTTPServerTransport } = await import("@modelcontextprotocol/sdk/server/streamableHttp.js");
  const transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    enableJsonResponse,
    onsessioninitialized: (own) => sessions.set(own, transport),
    onsessionclosed: () => home.note("closed"),
  });
  await (await legacyServer(home)).connect(transport);
  await transport.handleRequest(request, response);
}

async function oldSse(home, sessions, request, response) {
  if (request.method === "POST") {
    const transport = sessions.get(new URL(request.url, "http://localhost").searchParams.get("sessionId"));
    return transport ? transport.handlePostMessage(request, response) : response.writeHead(404).end();
  }
  const { SSEServerTransport } = await import("@modelcontextprotocol/sdk/server/sse.js");
  const transport = new SSEServerTransport("/messages", response);
  sessions.set(transport.sessionId, transport);
  await (await legacyServer(home)).connect(transport);
}

async function stateless(home) {
  const { createMcpHandler } = await import("@modelcontextprotocol/server");
  const announce = (kind, uri) => (uri ? handler.notify.resourceUpdated(uri) : handler.notify[`${kind}Changed`]());
  const handler = createMcpHandler(() => modernServer(home, announce), { legacy: "reject" });
  return async (request, response) => {
    const closed = new AbortController();
    response.on("close", () => response.writableFinished || closed.abort());
    const { method, headers, url } = request;
    const body = method === "POST" ? Readable.toWeb(request) : undefined;
    const answer = await handler.fetch(new Request(`http://${headers.host}${url}`, { method, headers, body, duplex: "half", signal: closed.signal }));
    response.writeHead(answer.status, Object.fromEntries(answer.headers));
    await pipeline(answer.body ?? [], response).catch(() => closed.abort());
  };
}

/**
 * The workshop over HTTP. `kind` is `legacy` (sessions and streams), `json` (sessions, plain replies), `sse` or `modern`.
 * `intercept` sees each request first, and returns something truthy if it has answered.
 */
export async function remote(box, { kind = "legacy", intercept, ...spec } = {}) {
  const [home, sessions, requests] = [newFolder(box, spec), new Map(), []];
  const modern = kind === "modern" && (await stateless(home));
  const handle = async (request, response) => {
    requests.push({ method: request.method, url: request.url, headers: request.headers });
    if (await intercept?.(request, response)) return;
    if (modern) await modern(request, response);
    else if (kind === "sse") await oldSse(home, sessions, request, response);
    else await sessionful(home, sessions, request, response, kind === "json");
  };
  const site = await listen(box, handle);
  const stop = () => {
    sessions.clear();
    return site.stop();
  };
  return { ...home, ...site, stop, handle, requests, entry: { type: kind === "sse" ? "sse" : "http", url: `${site.origin}/mcp` } };
}
