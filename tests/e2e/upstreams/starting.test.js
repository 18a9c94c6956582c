// When servers start, how long they may take, and what is left of them afterwards.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { REPORTER, report } from "../config/support.js";
import { scratch, textOf, until } from "../support/scratch.js";
import { found, tools } from "../support/user.js";
import { connect, valueOf } from "./support/clients.js";
import { configure, isRunning, rogue, workshop } from "./support/servers.js";

/** The server's entry, with a pause at every start such as a launcher makes while it downloads. */
const delayed = ({ entry }, ms) => ({ ...entry, args: ["--import", `data:text/javascript,await new Promise((wake) => setTimeout(wake, ${ms}))`, ...entry.args] });

for (const era of ["legacy", "modern"]) {
  test(`a ${era} server that starts too slowly for the 10 s probe is named as starting, and then used, with the default limits`, async (t) => {
    const box = scratch(t);
    const slow = workshop(box, { era });
    box.configure({ mcpServers: { slow: delayed(slow, 12_000), good: rogue(box).entry } });
    const gateway = await box.connect();
    await until(async () => textOf(await gateway.call("good__work", {})) === "ran work");
    assert.match(await gateway.find({ query: "echo" }), /slow \(starting\)/);
    await until(() => slow.seen("start").length);
    await until(async () => (await found(gateway, "echo")).includes("slow__echo"), "its tools are found");
    assert.deepEqual(valueOf(await gateway.call("slow__echo", { a: 1 })), { a: 1 });
    assert.equal(slow.seen("start").length, era === "legacy" ? 1 : 2);
  });
}

test("a call that is cancelled while its server starts is never made", async (t) => {
  const box = scratch(t);
  const shop = workshop(box);
  configure(box, { shop });
  assert.equal((await box.run(["search", "echo"])).code, 0);
  shop.set({ held: true });
  const [gateway, stop] = [await connect(box), new AbortController()];
  const dropped = gateway.call("shop__echo", { wanted: false }, { signal: stop.signal });
  await until(() => shop.seen("start").length === 2);
  stop.abort();
  await assert.rejects(dropped);
  await gateway.client.ping();
  shop.open("start");
  valueOf(await gateway.call("shop__echo", { wanted: true }));
  assert.deepEqual(shop.seen("echo").map((call) => call.arguments), [{ wanted: true }]);
});

test("an empty search names a server that is down, unless the session may not use it", async (t) => {
  const box = scratch(t);
  const down = { command: "no-such-program" };
  configure(box, { mail: down, wiki: down, payroll: down }, { ban: { deny: ["payroll__*"] } });
  const gateway = await box.connect();
  const named = async () => (await gateway.find({ query: "send a letter" })).match(/\w+(?= \(failed)/g);
  assert.deepEqual(await named(), ["mail", "wiki"]);
  await tools(box, "off", "wiki");
  assert.deepEqual(await named(), ["mail"]);
});

test("a launcher script is found on the entry's PATH, and gets the system's variables", async (t) => {
  const box = scratch(t);
  const launcher = box.write("bin/launch", `#!/bin/sh\nexec "${process.execPath}" "${REPORTER}" "$@"\n`);
  fs.chmodSync(launcher, 0o755);
  configure(box, { shop: { command: "launch", args: ["two words"], env: { PATH: path.dirname(launcher) } } });
  const system = { SYSTEMROOT: "C:\\Windows", APPDATA: "C:\\Roaming", PATHEXT: ".EXE;.CMD" };
  const { env, args } = await report(await box.connect({ env: system }), "shop");
  assert.partialDeepStrictEqual(env, system);
  assert.deepEqual(args, ["two words"]);
});

for (const command of [["search", "work"], ["call", "shop__work", "{}"], ["doctor"]]) {
  test(`${command[0]} leaves no process behind`, async (t) => {
    const box = scratch(t);
    const shop = rogue(box, { helper: "ignore", stubborn: true });
    configure(box, { shop });
    assert.equal((await box.run(command)).code, 0);
    assert.equal(shop.seen("start").length, 1);
    await until(() => [...shop.seen("start"), ...shop.seen("helper")].every(({ pid }) => !isRunning(pid)));
  });
}
