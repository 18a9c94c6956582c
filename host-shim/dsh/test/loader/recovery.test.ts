import assert from "node:assert/strict";
import { test } from "node:test";

import { Component, InvalidComponent, Trap } from "dsh-toolgate/loader";

import { componentBytes, shouting } from "../support/components.ts";
import { openGateway, toolEvent, verdictOf } from "../support/loader.ts";

const memoryBytes = 16 << 20;
const TOO_BIG = "x".repeat(2 * memoryBytes);

test("a trap fails one call, and the next finds the same state", () => {
  const gateway = openGateway(["kept", "off", "removed"], { memoryBytes });
  gateway.request("s", { op: "command", line: "off off" });
  gateway.apply([{ tag: "tool-removed", val: { name: "removed" } }]);
  assert.throws(() => verdictOf(gateway, "kept", JSON.stringify({ text: TOO_BIG })), Trap);
  assert.deepEqual(
    ["kept", "off", "removed"].map((tool) => verdictOf(gateway, tool)),
    ["allow", "switched-off", "unknown-tool"],
  );
});

test("an event that traps twice is set aside, and its neighbours are kept", () => {
  const gateway = openGateway([], { memoryBytes });
  const problems = gateway.apply([toolEvent("before"), toolEvent("huge", TOO_BIG), toolEvent("after")]);
  assert.deepEqual(
    problems.map(({ index, rejected, code }) => [index, rejected, code]),
    [[1, true, "event-trapped"]],
  );
  assert.deepEqual(
    ["before", "huge", "after"].map((tool) => verdictOf(gateway, tool)),
    ["allow", "unknown-tool", "allow"],
  );
});

test("a rejected event is not replayed", () => {
  const gateway = openGateway(["banned"], { memoryBytes });
  gateway.apply([{ tag: "settings", val: '{"ban": {"deny": ["banned"]}}' }]);
  assert.equal(gateway.apply([{ tag: "settings", val: '{"ban": 7}' }])[0]?.rejected, true);
  assert.throws(() => verdictOf(gateway, "banned", TOO_BIG), Trap);
  assert.equal(verdictOf(gateway, "banned"), "banned");
});

test("verdicts are given while a large catalog is being indexed", async () => {
  const gateway = openGateway([]);
  gateway.apply(
    Array.from({ length: 5000 }, (_, index) => toolEvent(`tool_${index}`, `Handles item${index} of the catalog`)),
  );
  const order: string[] = [];
  const search = gateway.findTools({
    session: "s",
    arguments: '{"query": "item4321"}',
    approval: { tag: "no-one" },
    fullAccess: false,
  });
  setImmediate(() => order.push(verdictOf(gateway, "tool_1")));
  const found = await search;
  order.push("found");
  assert.deepEqual(order, ["allow", "found"]);
  assert.match(JSON.stringify(found), /tool_4321/);
});

test("a swap keeps the state, and a component that cannot serve is refused", async () => {
  const gateway = openGateway(["on", "off"]);
  gateway.request("s", { op: "command", line: "off off" });
  const opening = gateway.assemble("s").prompt.slice(0, 20);

  await assert.rejects(Component.fromBytes(Buffer.from("not a component")), InvalidComponent);
  assert.throws(() => gateway.swap(Component.bundled("script")), InvalidComponent);
  assert.ok(gateway.assemble("s").prompt.startsWith(opening));

  gateway.swap(await Component.fromBytes(shouting(componentBytes("gateway"), opening)));
  assert.ok(gateway.assemble("s").prompt.startsWith(opening.toUpperCase()));
  assert.deepEqual([verdictOf(gateway, "on"), verdictOf(gateway, "off")], ["allow", "switched-off"]);
});
