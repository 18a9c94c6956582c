import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { held, says, tool } from "../support/puppet.js";
import { until } from "../support/scratch.js";
import { output, succeeded, tools, toolsData, withApp } from "../support/user.js";

const logged = (box, count) => until(() => toolsData(box, "log").then((log) => log.calls.length >= count && log));

test("the log has who, which tool, the verdict and the duration, and no arguments", async (t) => {
  const { box, app } = await withApp(t, ["status", "deploy", held("wait"), tool("fail", { run: () => ({ ...says("no"), isError: true }) })]);
  const [gateway, scope] = [await box.connect(), `test@${box.workspace}`];
  await tools(box, "off", "deploy");
  await gateway.call("status", { password: "hunter2" });
  await gateway.call("fail");
  await gateway.call("deploy", { password: "hunter2" });
  await gateway.program(`await tools.call_tool({ tool_name: "status", arguments: { password: "hunter2" } })`);
  const abort = new AbortController();
  const waiting = gateway.client.callTool({ name: "call_tool", arguments: { tool_name: "wait" } }, { signal: abort.signal });
  await until(() => app.called().includes("wait"));
  abort.abort();
  await assert.rejects(waiting);
  await logged(box, 5);
  await gateway.call("status", {}, { _meta: { threadId: "chat" } });

  const { calls, blocked, lastBlocked } = await logged(box, 6);
  assert.deepEqual(
    calls.map(({ session, tool, verdict }) => [session, tool, verdict]),
    [
      [scope, "app__status", "ok"],
      [scope, "app__fail", "error"],
      [scope, "app__deploy", "switched-off"],
      [scope, "app__status", "ok"],
      [scope, "app__wait", "cancelled"],
      [`${scope}#chat`, "app__status", "ok"],
    ],
  );
  assert.ok(calls.every(({ micros, at }) => micros > 0 && at <= Date.now()));
  assert.equal(blocked, 1);
  assert.match(lastBlocked, /app__deploy/);
  for (const name of fs.readdirSync(box.own).filter((name) => name.startsWith("state.db"))) {
    assert.ok(!fs.readFileSync(path.join(box.own, name)).includes("hunter2"), name);
  }
});

test("the log keeps the latest 200 calls, up to the last one before the gateway stops", async (t) => {
  const { box } = await withApp(t, ["count"], { logArguments: true });
  const gateway = await box.connect();
  for (let n = 1; n <= 250; n++) succeeded(await gateway.call("count", { n }));
  await gateway.client.close();
  await output(box, ["call", "count", '{"n": 251}']);
  const { calls } = await toolsData(box, "log");
  assert.deepEqual(calls.map((call) => JSON.parse(call.arguments).n), Array.from({ length: 200 }, (_, at) => 52 + at));
});

test("calls from several conversations are logged in the order in which they were made", async (t) => {
  const { box } = await withApp(t, ["count"], { logArguments: true });
  const gateway = await box.connect();
  const numbers = Array.from({ length: 12 }, (_, at) => at);
  for (const n of numbers) {
    const sent = Date.now();
    succeeded(await gateway.call("count", { n }, { _meta: { threadId: `chat ${n % 3}` } }));
    // The log's clock counts whole milliseconds.
    await until(() => Date.now() > sent + 2);
  }
  assert.deepEqual((await logged(box, 12)).calls.map((call) => JSON.parse(call.arguments).n), numbers);
});
