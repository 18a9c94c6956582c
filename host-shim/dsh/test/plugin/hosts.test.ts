// Other set-ups than the default one, in the headless profile. Bug 6 of dsh-tool-gateway was that 0.2.2 broke both
// filtering and sub-calls; a fixture gives this DSH those differences.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import { Home, META_TOOLS, fixture, settings } from "../support/home.ts";
import { Model, type Script, call, direct, find, program } from "../support/model.ts";

const BAN = { ban: { deny: ["bash"] } };
const NOTE = { file_path: "note.txt" };
const SHELL = { command: "echo the shell ran", description: "A test" };

const model = await Model.start();
after(() => model.stop());

function newerHost(differences: object): Home {
  return new Home(model, [fixture("newer-host", differences), { ...settings(BAN), inject: ["newerHost"] }]);
}

function assertUsableWithBans(script: Script, output: string): void {
  assert.ok(script.tools.includes("read"));
  assert.match(script.result(0), /The note inside/);
  assert.match(script.result(1), /^Error/);
  assert.equal(output.match(/^toolgate: /gm)?.length, 1, output);
  assert.doesNotMatch(output, /-unavailable/, "the component words the warning");
}

test("6: where listeners cannot filter and execute takes a batch, filtering and sub-calls still work", async () => {
  const script = model.script(call("read", NOTE), direct("read", NOTE), call("bash", SHELL));
  const output = await newerHost({ batches: true, pipeline: true }).headless(script);
  assert.deepEqual(script.tools, META_TOOLS);
  assert.match(script.system, /find_tools/);
  assert.deepEqual(
    script.results.map((result) => result.startsWith("Error")),
    [false, true, true],
  );
  assert.doesNotMatch(output, /toolgate:/);
});

test("6: where sub-calls cannot work, tools stay usable, bans hold, and it says so", async () => {
  const script = model.script(direct("read", NOTE), direct("bash", SHELL));
  assertUsableWithBans(script, await newerHost({ batches: true }).headless(script));
  assert.ok(!script.tools.includes("call_tool"));
});

test("6: where filtering fails with no sign beforehand, likewise", async () => {
  const script = model.script(direct("read", NOTE), direct("bash", SHELL), direct("read", NOTE));
  assertUsableWithBans(script, await newerHost({}).headless(script));
});

test("beside run_code there is no call_tools", async () => {
  const code = `return (await tools.call_tool({ tool_name: "read", arguments: ${JSON.stringify(NOTE)} })).text;`;
  const script = model.script(direct("run_code", { code, description: "A test" }), program("return 'it ran';"));
  await new Home(model).headless(script, { DSH_TOOLS_MODE: "both" });
  assert.deepEqual(script.tools, ["call_tool", "find_tools", "run_code"]);
  assert.doesNotMatch(script.system, /call_tools/);
  assert.match(script.result(0), /The note inside/);
  assert.match(script.result(1), /^Error/);
});

test("stateDir moves the store, and a path that is not absolute is named and ignored", async () => {
  const home = new Home(model);
  const stateDir = join(home.root, "state");
  home.configure([settings({ stateDir, component: "relative.wasm" })]);
  const script = model.script(call("read", NOTE));
  assert.match(await home.headless(script), /^toolgate: .*absolute.*component/m);
  assert.match(script.result(0), /The note inside/);
  assert.ok(existsSync(join(stateDir, "toolgate.db")) && !existsSync(join(home.path, "storages/toolgate")));
});

test("a stateDir that is not absolute gives way to the usual folder", async () => {
  const home = new Home(model, [settings({ stateDir: "state" })]);
  assert.match(await home.headless(model.script()), /^toolgate: .*absolute.*stateDir/m);
  assert.ok(existsSync(join(home.path, "storages/toolgate/toolgate.db")) && !existsSync(join(home.workspace, "state")));
});

test("a tool that registers before the plugin starts has the source unknown, and is guarded", async () => {
  const late = { ...settings({ disabled: ["floods"] }), inject: ["probeTools"] };
  const script = model.script(find({}), call("echoes", { text: "early" }), call("floods", { size: 1 }));
  await new Home(model, [fixture("probe"), late]).headless(script);
  assert.match(script.result(0), /^- unknown: [1-9]/m);
  assert.equal(script.result(1), "echo: early");
  assert.match(script.result(2), /^Error.*settings disable/);
});
