import assert from "node:assert/strict";
import { test } from "node:test";
import { scratch, textOf, until } from "../support/scratch.js";
import { errorOf, valueOf } from "./support/clients.js";
import { configure, errorLine, listen, remote, resultLine, rogue, workshop } from "./support/servers.js";

const KINDS = ["legacy", "json", "sse", "modern"];

test("every transport and era works side by side, each negotiated by itself", async (t) => {
  const box = scratch(t);
  const servers = { old: workshop(box), new: workshop(box, { era: "modern" }) };
  for (const kind of KINDS) servers[kind] = await remote(box, { kind });
  configure(box, servers);
  for (const modern of [false, true]) {
    const gateway = await box.connect({ modern });
    for (const name of Object.keys(servers)) assert.deepEqual(valueOf(await gateway.call(`${name}__echo`, { name })), { name });
    await gateway.client.close();
  }
  for (const [name, server] of Object.entries(servers)) {
    const era = ["new", "modern"].includes(name) ? "modern" : "legacy";
    assert.deepEqual(server.seen("tools/call").map((call) => call.era), [era, era], name);
  }
});

test("a bare url finds its transport, and every request carries the headers", async (t) => {
  const box = scratch(t);
  const servers = {};
  for (const kind of KINDS) {
    servers[kind] = await remote(box, { kind });
    servers[kind].entry = { url: servers[kind].entry.url, headers: { Authorization: "Bearer ${API_TOKEN}", "X-Team": "blue" } };
  }
  configure(box, servers);
  const gateway = await box.connect({ env: { API_TOKEN: "from-the-environment" } });
  for (const [kind, server] of Object.entries(servers)) {
    assert.deepEqual(valueOf(await gateway.call(`${kind}__echo`, { kind })), { kind });
    const sent = new Set(server.requests.map(({ headers }) => `${headers.authorization}, ${headers["x-team"]}`));
    assert.deepEqual([...sent], ["Bearer from-the-environment, blue"], kind);
  }
});

test("an argument marked x-mcp-header is copied to its header", async (t) => {
  const box = scratch(t);
  const inputSchema = { type: "object", properties: { region: { type: "string", "x-mcp-header": "Region" } } };
  const cloud = await remote(box, { kind: "modern", tools: [{ name: "deploy", inputSchema }] });
  configure(box, { cloud });
  const gateway = await box.connect();
  assert.equal(valueOf(await gateway.call("cloud__deploy", { region: "north" })).name, "deploy");
  assert.equal(cloud.requests.find(({ headers }) => headers["mcp-name"] === "deploy").headers["mcp-param-region"], "north");
});

test("headers follow a redirect on the same origin, and never reach another", async (t) => {
  const box = scratch(t);
  const other = await remote(box);
  const moved = await remote(box, { intercept: (request, response) => request.url === "/mcp" && response.writeHead(307, { location: "/v2" }).end() });
  const away = await listen(box, (_, response) => response.writeHead(307, { location: other.entry.url }).end());
  const pointing = await listen(box, (_, response) =>
    response.writeHead(200, { "content-type": "text/event-stream" }).write(`event: endpoint\ndata: ${other.entry.url}\n\n`),
  );
  const headers = { "X-Key": "for-one-host" };
  configure(box, { moved: { ...moved.entry, headers }, away: { url: away.origin, headers }, pointing: { type: "sse", url: pointing.origin, headers } });
  const gateway = await box.connect();
  const overview = await gateway.find({});
  assert.match(overview, /away.*(redirect|307)/i);
  assert.match(overview, /pointing.*another host/);
  assert.deepEqual(other.requests, []);
  assert.deepEqual(valueOf(await gateway.call("moved__echo", {})), {});
  assert.equal(moved.requests.at(-1).headers["x-key"], "for-one-host");
});

test("only a refusal of credentials is blamed on credentials", async (t) => {
  const box = scratch(t);
  const failing = async (status, body) => ({ url: (await listen(box, (_, response) => response.writeHead(status).end(body))).origin });
  configure(box, { locked: await failing(401, "no"), broken: await failing(500, "trace 84017") });
  const overview = await (await box.connect()).find({});
  assert.match(overview, /toolgate login locked/);
  assert.doesNotMatch(overview, /toolgate login broken/);
  assert.match(overview, /broken.*500/);
});

test("old servers that exit, stay silent or complain when probed are reached, and not probed again", async (t) => {
  const box = scratch(t);
  const reactions = { exits: "exit", silent: [], complains: [errorLine({ code: -32600, message: "not initialized" })], agrees: [resultLine({})] };
  const servers = Object.fromEntries(Object.entries(reactions).map(([name, reaction]) => [name, rogue(box, { replies: { "server/discover": reaction } })]));
  configure(box, servers);
  for (let run = 0; run < 2; run++) {
    const gateway = await box.connect();
    for (const name of Object.keys(servers)) assert.equal(textOf(await gateway.call(`${name}__work`, {})), "ran work", name);
    await gateway.client.close();
  }
  for (const [name, server] of Object.entries(servers)) assert.equal(server.seen("server/discover").length, 1, name);
});

test("a server that ignores the probe is reached within a start-up limit shorter than the usual wait", async (t) => {
  const box = scratch(t);
  // Codex's default limit, which people copy into their entries.
  configure(box, { silent: { ...rogue(box, { replies: { "server/discover": [] } }).entry, startupTimeoutMs: 10_000 } });
  assert.equal(textOf(await (await box.connect()).call("silent__work", {})), "ran work");
});

test("a server that is upgraded to speak only 2026-07-28 is still reached", async (t) => {
  const box = scratch(t);
  let current = await remote(box, { kind: "legacy" });
  const front = await listen(box, (request, response) => current.handle(request, response));
  configure(box, { shop: { url: front.origin } });
  assert.equal((await box.run(["call", "shop__echo", "{}"])).code, 0);
  current = await remote(box, { kind: "modern" });
  assert.equal((await box.run(["call", "shop__echo", "{}"])).code, 0);
  assert.equal(current.seen("echo").length, 1);
});

for (const kind of KINDS) {
  test(`${kind} over HTTP: after a restart the next call works, and runs once`, async (t) => {
    const box = scratch(t);
    const shop = await remote(box, { kind });
    configure(box, { shop });
    const gateway = await box.connect();
    valueOf(await gateway.call("shop__echo", { n: 1 }));
    await shop.stop();
    shop.set({ tools: [{ name: "added_meanwhile" }] });
    await shop.resume();
    // A search gives the gateway a turn in which to see that its connections were closed.
    await gateway.find({});
    assert.deepEqual(valueOf(await gateway.call("shop__echo", { n: 2 })), { n: 2 });
    assert.deepEqual(shop.seen("echo").map((call) => call.arguments.n), [1, 2]);
    await until(async () => (await gateway.find({ query: "added meanwhile" })).includes("shop__added_meanwhile"), "the new tool is found");
  });

  test(`${kind} over HTTP: a call cut off by an outage is not repeated, and the server is used again afterwards`, async (t) => {
    const box = scratch(t);
    const shop = await remote(box, { kind });
    configure(box, { shop });
    const gateway = await box.connect();
    const pending = gateway.call("shop__wait", { gate: "never" });
    await until(() => shop.seen("wait").length);
    await shop.stop();
    assert.match(errorOf(await pending), /may have run/);
    assert.match(errorOf(await gateway.call("shop__echo", {})), /shop/);
    await shop.resume();
    await until(async () => !(await gateway.call("shop__echo", {})).isError, "it recovers");
    assert.equal(shop.seen("wait").length, 1);
  });
}

test("one failed HTTP request does not cut off a long call beside it", async (t) => {
  const box = scratch(t);
  let failNext = false;
  const intercept = (request, response) => request.method === "POST" && failNext && !(failNext = false) && response.writeHead(503).end();
  const shop = await remote(box, { intercept });
  configure(box, { shop, clock: { ...rogue(box, { replies: { tick: [] } }).entry, timeout: 6000 } });
  const gateway = await box.connect();
  const long = gateway.call("shop__wait", { gate: "later" });
  await until(() => shop.seen("wait").length);
  failNext = true;
  assert.match(errorOf(await gateway.call("shop__echo", {})), /503/);
  // The gateway's own clock passes the time for which it tolerates a doubtful connection.
  errorOf(await gateway.call("clock__tick", {}));
  shop.open("later");
  assert.equal(valueOf(await long), "later");
});

test("an HTTP session is ended when the gateway ends", async (t) => {
  const box = scratch(t);
  const shop = await remote(box);
  configure(box, { shop });
  assert.equal((await box.run(["call", "shop__echo", "{}"])).code, 0);
  assert.equal(shop.seen("closed").length, 1);
});
