// Each limit, with one case inside it and one beyond.
import assert from "node:assert/strict";
import { test } from "node:test";
import { until } from "../support/scratch.js";
import { INITIALIZE, assertRan, bearer, team } from "./support/team.js";

async function limited(t, http) {
  const box = team(t, { http });
  const [alice, bob] = [await box.token("alice"), await box.token("bob")];
  return { box, alice, bob, gateway: await box.serve() };
}

test("body size", async (t) => {
  const { alice, gateway } = await limited(t, { maxBodyBytes: 4096 });
  const send = (bytes, headers) => gateway.send("/mcp", { body: JSON.stringify(INITIALIZE).padEnd(bytes), headers: { ...bearer(alice), ...headers } });
  for (const headers of [{}, { "transfer-encoding": "chunked" }]) {
    assert.equal((await send(4096, headers)).status, 200);
    const { status, text } = await send(4097, headers);
    assert.equal(status, 413);
    assert.match(text, /4096/);
  }
});

test("the panel's body size", async (t) => {
  const box = team(t);
  const admin = await box.token("admin", "--admin");
  const gateway = await box.serve();
  const send = (bytes) => gateway.panel(admin, "request", JSON.stringify({ body: { op: "sessions" } }).padEnd(bytes));
  assert.equal((await send(1 << 20)).status, 200);
  const { status, json } = await send((1 << 20) + 1);
  assert.deepEqual([status, json.error.code], [413, "too-large"]);
});

test("nesting", async (t) => {
  const { alice, gateway } = await limited(t, {});
  const nested = (depth) => "[".repeat(depth) + "]".repeat(depth);
  assertRan(await gateway.call(alice, "echo", { what: 1, deep: JSON.parse(nested(100)) }), "echo 1");
  for (const depth of [128, 100_000]) {
    const body = JSON.stringify({ ...INITIALIZE, params: { ...INITIALIZE.params, deep: null } }).replace("null", nested(depth));
    const { status, text } = await gateway.send("/mcp", { body, headers: bearer(alice) });
    assert.equal(status, 400, text);
    assert.match(text, /recursion limit|nest/);
  }
  assertRan(await gateway.call(alice, "echo", { what: 2 }), "echo 2");
});

test("calls under way, for each token", async (t) => {
  const { box, alice, bob, gateway } = await limited(t, { maxConcurrentCalls: 2 });
  const held = ["a", "b"].map((hold) => gateway.call(alice, "echo", { what: hold, hold }));
  await Promise.all(["a", "b"].map(box.holding));
  assert.match((await gateway.call(alice, "deploy", { what: "third" })).message, /2 calls are already under way/);
  await assert.rejects((await gateway.connect("legacy", alice)).call("deploy"), /2 calls are already under way/);
  assertRan(await gateway.call(bob, "echo", { what: 1 }), "echo 1");

  box.release("a");
  assertRan(await held[0], "echo a");
  assertRan(await gateway.call(alice, "deploy", { what: "next" }), "deployed next");
  box.release("b");
  assertRan(await held[1], "echo b");
  assert.deepEqual(box.deeds(), ["deployed next"]);
});

test("requests a second, for each token", async (t) => {
  const { alice, bob, gateway } = await limited(t, { requestsPerSecond: 3 });
  const burst = (token, length) => Promise.all(Array.from({ length }, () => gateway.rpc(token, "server/discover")));
  const refused = await until(async () => (await burst(alice, 10)).find(({ status }) => status !== 200));
  assert.deepEqual([refused.status, refused.headers["retry-after"], refused.json.error.code], [429, "1", "over-limit"]);
  assert.match(refused.json.error.message, /3 requests a second/);
  assert.deepEqual((await burst(bob, 3)).map(({ status }) => status), [200, 200, 200]);
  await until(async () => (await burst(alice, 1))[0].status === 200);
});

test("legacy sessions, for each token", async (t) => {
  const { alice, bob, gateway } = await limited(t, { maxSessions: 2 });
  const open = (token, headers) => gateway.send("/mcp", { body: INITIALIZE, headers: { ...bearer(token), ...headers } });
  const [first, second, third] = [await open(alice), await open(alice), await open(alice)];
  assert.deepEqual([first.status, second.status, third.status], [200, 200, 429]);
  assert.match(third.json.error.message, /2 open sessions/);
  assert.equal((await open(bob)).status, 200);
  assertRan(await gateway.call(alice, "echo", { what: "modern" }), "echo modern");
  assert.equal((await open(alice, { "mcp-method": "initialize" })).status, 429);

  await gateway.send("/mcp", { method: "DELETE", headers: { ...bearer(alice), "mcp-session-id": first.headers["mcp-session-id"] } });
  assert.equal((await open(alice)).status, 200);
});

test("conversations, for each token", async (t) => {
  const { alice, bob, gateway } = await limited(t, { maxSessions: 2 });
  const call = (token, threadId) => gateway.call(token, "echo", { what: threadId }, { _meta: { threadId } });
  for (const id of ["a", "b"]) assertRan(await call(alice, id), `echo ${id}`);
  assert.match((await call(alice, "c")).message, /2 open conversations/);
  assertRan(await call(alice, "a"), "echo a");
  assertRan(await call(bob, "c"), "echo c");
});
