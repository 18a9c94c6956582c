// Moving over from the four plugins that toolgate replaces.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import { Home, fixture, mcpServer } from "../support/home.ts";
import { Model, call } from "../support/model.ts";
import { put, scratch } from "../support/scratch.ts";
import { type Conversation, Web } from "../support/web.ts";

const OLD_STATE = scratch();
const PROFILE_PATCH = `
- id: tools-manager
  config:
    disabled: [web_search, !!js process.env.SOME_TOOL]
- id: tool-gateway
  config:
    maxResults: 3
    ban:
      deny: [ralph]
- id: optimized-tools
  config:
    stateDir: ${JSON.stringify(OLD_STATE)}
`;

const model = await Model.start();
const home = new Home(model, [fixture("probe"), mcpServer("weather"), mcpServer("maps")]);
const files = Object.entries({
  "storages/tool_gateway.json": {
    unit: { name: "tool_gateway", version: 1 },
    global: null,
    tables: {
      sessions: {
        one: { enabled: false, disabledTools: ["write"], enabledTools: ["echoes", "edit"], groups: { extras: false } },
        garbled: "not a record",
      },
    },
  },
  "profiles/web/data/dsh-tool-picker/state.json": {
    version: 4,
    defaults: { disabled: ["grep"], guest: false },
    sessions: { one: { disabled: ["edit"], guest: false }, two: { disabled: ["glob", 7], guest: true } },
    templates: { 只读模式: { tools: ["write", "edit"], guest: false } },
  },
  "profiles/headless/data/dsh-tool-picker/state.json": "{ cut off",
  "storages/dsh-optimized-tools/state.json": {
    version: 2,
    groups: [{ id: "g1", name: "On the road", skills: [], servers: ["maps"] }],
    sessions: { three: { state: { kind: "groups", groupIds: ["g1"] } } },
    telemetry: {},
  },
  "profiles/web/cordis.patch.yml": PROFILE_PATCH,
}).map(([name, content]) => put(join(home.path, name), content));
files.push(put(join(OLD_STATE, "state.json"), { version: 1, hidden: ["read"] }));
const contents = () => files.map((file) => readFileSync(file, "utf8"));
const original = contents();

let web = await Web.start(home);
after(async () => {
  await web.stop();
  model.stop();
});

async function open(sessionId: string): Promise<Conversation> {
  await web.rpc("api", "session.create", { cwd: home.workspace, sessionId });
  return web.session(sessionId);
}

/** Apart from those that are off everywhere. */
async function offIn(session: Conversation): Promise<string[]> {
  return (await session.off()).filter((name) => !["ask_user_question", "ralph", "web_search"].includes(name));
}

test("sessions keep their switches, and off wins where two plugins disagree", async () => {
  await web.probe("registerGroup", { id: "extras", defaultEnabled: true, names: ["echoes", "floods"] });
  const [one, two, three] = [await open("one"), await open("two"), await open("three")];
  assert.equal((await one.list()).state.gateway, false);
  assert.deepEqual(await offIn(one), ["edit", "floods", "write"]);
  assert.equal((await two.list()).state.guest, true);
  assert.ok((await two.off()).includes("glob"));
  assert.deepEqual((await three.list()).state.modeGroups, ["On-the-road"]);
  assert.deepEqual(await offIn(three), ["mcp__weather__lookup", "mcp__weather__revise"]);
});

test("global switches, bans, defaults and templates carry over", async () => {
  const session = await web.newSession();
  assert.deepEqual(await session.off(), ["ask_user_question", "grep", "ralph", "web_search"]);
  assert.match((await session.turn(call("grep", { pattern: "note" }))).result(0), /^Error/);
  await session.tools("apply 只读模式");
  assert.deepEqual(await offIn(session), ["edit", "write"]);
});

test("whatever is skipped is named, in the log and in /tools", async () => {
  const { text } = await (await web.newSession()).tools("");
  const skipped = [
    "sessions.garbled",
    "sessions.two.disabled[1]",
    "telemetry",
    "tools-manager.disabled[1]",
    "tool-gateway.maxResults",
    "profiles/headless/data",
    "state.json: version 1, expected 2",
  ];
  for (const name of skipped) assert.ok(web.output.includes(name) && text.includes(name), `${name} in:\n${web.output}`);
});

test("it happens once, and changes none of their files", async () => {
  await web.session("one").tools("on write");
  await web.session("one").tools("global on web_search");
  await web.stop();
  web = await Web.start(home);
  const off = await (await open("one")).off();
  assert.ok(off.includes("edit") && !off.includes("write") && !off.includes("web_search"), off.join());
  assert.ok(!web.output.includes("sessions.garbled") && web.output.includes("profiles/headless/data"), web.output);
  assert.deepEqual(contents(), original);
});
