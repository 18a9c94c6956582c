import assert from "node:assert/strict";
import { test } from "node:test";
import { scratch, textOf, until } from "../support/scratch.js";
import { connect, errorOf, rawClient, valueOf } from "./support/clients.js";
import { configure, isRunning, rogue, workshop } from "./support/servers.js";

test("a stuck server holds up neither the handshake, the tool list nor another server's calls", async (t) => {
  const box = scratch(t);
  const stuck = rogue(box, { replies: { "server/discover": [], initialize: [] } });
  // Nothing here times out before the client does, so waiting for the stuck server would fail the test.
  configure(box, { asleep: stuck, good: rogue(box) }, { searchWaitMs: 3_600_000, startupTimeoutMs: 3_600_000 });
  const gateway = await box.connect();
  assert.deepEqual((await gateway.client.listTools()).tools.map((tool) => tool.name).sort(), ["call_tool", "call_tools", "find_tools"]);
  assert.equal(textOf(await gateway.call("good__work", {})), "ran work");
  await until(() => stuck.seen("start").length);
});

test("a first search names what is starting or has failed, and a slow server joins when it is ready", async (t) => {
  const box = scratch(t);
  const slow = workshop(box, { held: true, tools: [{ name: "forecast", description: "Tells the weather" }] });
  configure(box, { slow, absent: { command: "no-such-program" } }, { searchWaitMs: 100 });
  const gateway = await box.connect();
  await until(async () => /absent.*no-such-program was not found/.test(await gateway.find({ query: "weather" })), "the failure is named");
  assert.match(await gateway.find({ query: "weather" }), /slow.*starting/);
  assert.match(errorOf(await gateway.call("slow__forecast", {})), /slow.*starting/);
  slow.open("start");
  await until(async () => (await gateway.find({ query: "weather" })).includes("slow__forecast"));
  assert.doesNotMatch(await gateway.find({ query: "weather" }), /starting/);
  assert.equal(slow.seen("start").length, 1);
});

test("a start-up limit is per server, and ends the process that missed it", async (t) => {
  const box = scratch(t);
  const [hasty, patient] = [rogue(box, { stubborn: true, replies: { initialize: [] } }), workshop(box, { held: true })];
  configure(box, { hasty, patient: { ...patient.entry, startupTimeoutMs: 120_000 } }, { startupTimeoutMs: 2000, searchWaitMs: 0 });
  const gateway = await box.connect();
  await until(async () => /hasty.*did not start within 2s/.test(await gateway.find({})), "the limit is reported");
  const { pid } = await until(() => hasty.seen("start")[0]);
  await until(() => !isRunning(pid));
  patient.open("start");
  await until(async () => !(await gateway.call("patient__echo", {})).isError);
  assert.equal(patient.seen("start").length, 1);
});

test("a call's limit is per server; the call is cancelled there, and the server lives on", async (t) => {
  const box = scratch(t);
  const [hasty, patient] = [workshop(box), workshop(box)];
  configure(box, { hasty, patient: { ...patient.entry, timeout: 120_000 } }, { callTimeoutMs: 1000 });
  const gateway = await box.connect();
  const long = gateway.call("patient__wait", { gate: "later" });
  await until(() => patient.seen("wait").length);
  assert.match(errorOf(await gateway.call("hasty__wait", { gate: "never" })), /1 s.*may have run/s);
  await until(() => hasty.seen("cancelled").length);
  patient.open("later");
  assert.equal(valueOf(await long), "later");
  await until(async () => !(await gateway.call("hasty__echo", {})).isError);
  assert.equal(hasty.seen("start").length, 1);
});

test("time spent waiting for a person does not count against a call's limit", async (t) => {
  const box = scratch(t);
  configure(box, { shop: workshop(box), clock: rogue(box, { replies: { tick: [] } }) }, { callTimeoutMs: 2500 });
  const answer = async () => {
    errorOf(await gateway.call("clock__tick", {}));
    return { action: "decline" };
  };
  const gateway = await connect(box, { capabilities: { elicitation: {} }, answers: { "elicitation/create": answer } });
  const requests = [{ method: "elicitation/create", params: { message: "Go on?", requestedSchema: { type: "object", properties: {} } } }];
  assert.deepEqual(valueOf(await gateway.call("shop__ask", { requests })), [{ action: "decline" }]);
});

for (const era of ["legacy", "modern"]) {
  test(`a ${era} server that exits mid-call fails its calls once, and starts again for the next`, async (t) => {
    const box = scratch(t);
    const shop = workshop(box, { era });
    configure(box, { shop });
    const gateway = await box.connect();
    const bystander = gateway.call("shop__wait", { gate: "never" });
    await until(() => shop.seen("wait").length);
    assert.match(errorOf(await gateway.call("shop__crash", {})), /may have run/);
    assert.match(errorOf(await bystander), /may have run/);
    const after = await Promise.all([1, 2, 3].map((n) => gateway.call("shop__echo", { n })));
    assert.deepEqual(after.map(valueOf), [{ n: 1 }, { n: 2 }, { n: 3 }]);
    assert.deepEqual(["start", "wait", "crash", "echo"].map((event) => shop.seen(event).length), [2, 1, 1, 3]);
  });
}

test("a server that keeps exiting is left alone for a while, costs only its own tools, and comes back", async (t) => {
  const box = scratch(t);
  const flaky = rogue(box, { replies: { work: "exit" } });
  configure(box, { flaky, good: rogue(box) });
  const gateway = await box.connect();
  await until(async () => /not made.*keeps exiting/s.test(errorOf(await gateway.call("flaky__work", {}))), "it backs off");
  const starts = flaky.seen("start").length;
  const refusals = await Promise.all(Array.from({ length: 20 }, () => gateway.call("flaky__work", {})));
  assert.ok(refusals.every((result) => result.isError));
  assert.ok(flaky.seen("start").length <= starts + 1);
  assert.equal(textOf(await gateway.call("good__work", {})), "ran work");
  flaky.set({});
  await until(async () => textOf(await gateway.call("flaky__work", {})) === "ran work", "it comes back");
});

test("a server that failed its first start is tried again by a later search", async (t) => {
  const box = scratch(t);
  const late = rogue(box, { dies: true, stderr: "the database is not up\n" });
  configure(box, { late });
  const gateway = await box.connect();
  assert.match(await gateway.find({ query: "work" }), /late.*exited/);
  await until(() => gateway.stderr().includes("the database is not up"));
  late.set({});
  await until(async () => (await gateway.find({ query: "work" })).includes("late__work"));
});

test("a server's exit is noticed though a child of its own still holds its output open", async (t) => {
  const box = scratch(t);
  const shop = rogue(box, { helper: "inherit", replies: { crash: "exit" } });
  configure(box, { shop }, { callTimeoutMs: 15_000 });
  const gateway = await box.connect();
  const { pid } = await until(() => shop.seen("helper")[0]);
  assert.match(errorOf(await gateway.call("shop__crash", {})), /exited/);
  await until(() => !isRunning(pid), "its child is ended");
  assert.equal(textOf(await gateway.call("shop__work", {})), "ran work");
});

test("a server taken out of the config finishes its call, and is then ended", async (t) => {
  const box = scratch(t);
  const shop = workshop(box);
  configure(box, { shop });
  const gateway = await box.connect();
  const pending = gateway.call("shop__wait", { gate: "later" });
  const { pid } = await until(() => shop.seen("wait")[0]);
  configure(box, {});
  await until(async () => !(await gateway.find({ query: "echo" })).includes("shop__echo"));
  shop.open("later");
  assert.equal(valueOf(await pending), "later");
  await until(() => !isRunning(pid));
});

const ENDINGS = { "end of input": (child) => child.stdin.end(), SIGTERM: (child) => child.kill("SIGTERM"), SIGINT: (child) => child.kill("SIGINT") };
for (const [ending, end] of Object.entries(ENDINGS)) {
  test(`${ending} leaves no process behind`, async (t) => {
    const box = scratch(t);
    const servers = {
      polite: rogue(box, { helper: "ignore" }),
      stubborn: rogue(box, { helper: "inherit", stubborn: true }),
      busy: rogue(box, { helper: "ignore", stubborn: true, replies: { work: [] } }),
      starting: rogue(box, { helper: "ignore", stubborn: true, replies: { initialize: [] } }),
    };
    configure(box, servers);
    const gateway = await rawClient(box);
    for (const name of ["polite", "stubborn"]) assert.match(await gateway.call(`${name}__work`), /ran work/);
    gateway.send("tools/call", JSON.stringify({ name: "call_tool", arguments: { tool_name: "busy__work", arguments: {} } }));
    await until(() => servers.busy.seen("work").length && Object.values(servers).every((server) => server.seen("helper").length));
    end(gateway.child);
    assert.deepEqual(await gateway.exited, [0, null]);
    const left = () => Object.keys(servers).filter((name) => [...servers[name].seen("start"), ...servers[name].seen("helper")].some(({ pid }) => isRunning(pid)));
    await until(() => left().length === 0).catch(() => assert.fail(`left behind by: ${left()}`));
  });
}
