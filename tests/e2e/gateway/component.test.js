import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { held, says, tool } from "../support/puppet.js";
import { until } from "../support/scratch.js";
import { complaint, found, output, refused, succeeded, tools, withApp } from "../support/user.js";

const EMPTY_COMPONENT = Buffer.from("0061736d0d000100", "hex");
const CORE_MODULE = Buffer.from("0061736d01000000", "hex");

async function exported(t) {
  const { box, app } = await withApp(t, [tool("echo", { run: ({ text }) => says(text) }), held("wait"), "erase"]);
  const file = path.join(box.root, "gateway.wasm");
  const printed = await output(box, ["component", "export", file]);
  const bytes = fs.readFileSync(file);
  let version = 0;
  /** Puts a new file in its place, in one step. */
  function replace(content) {
    const next = box.write("next.wasm", content);
    fs.utimesSync(next, ++version, version);
    fs.renameSync(next, file);
  }
  async function serve(...args) {
    const gateway = await box.connect({ args: ["--component", file, ...args], env: { TOOLGATE_LOG: "info" } });
    await tools(box, "off", "erase");
    refused(await gateway.call("erase"), /switched off/);
    const count = (text) => gateway.stderr().split(text).length - 1;
    return { gateway, reloads: () => count("reloaded the component"), rejections: () => count("the running component stays") };
  }
  return { box, app, file, bytes, printed, replace, serve };
}

test("100 reloads under continuous calls lose no call and no state", async (t) => {
  const { app, bytes, replace, serve } = await exported(t);
  const { gateway, reloads } = await serve();
  const waiting = gateway.call("wait");
  await until(() => app.called().includes("wait"));

  let [isOver, sent] = [false, 0];
  async function keepCalling() {
    while (!isOver) {
      const text = `call ${++sent}`;
      assert.equal(succeeded(await gateway.call("echo", { text })), text);
      refused(await gateway.call("erase"), /switched off/);
      assert.deepEqual(await found(gateway, "echo erase"), ["app__echo"]);
    }
  }
  async function keepReloading() {
    for (let done = 0; done < 100 && !isOver; done++) {
      replace(bytes);
      await until(() => reloads() > done);
    }
  }
  await Promise.all([keepCalling(), keepCalling(), keepReloading()].map((work) => work.finally(() => (isOver = true))));

  app.calls[0].answer(says("worth the wait"));
  assert.equal(succeeded(await waiting), "worth the wait");
  assert.deepEqual(app.called(), ["wait", ...Array(sent).fill("echo")]);
  assert.doesNotMatch(gateway.stderr(), /WARN|ERROR/);
});

test("a bad file leaves the old component running, until a good one comes", async (t) => {
  const { file, bytes, replace, serve } = await exported(t);
  const { gateway, reloads, rejections } = await serve();
  const spoilers = ["not wasm", bytes.subarray(0, 1000), CORE_MODULE, EMPTY_COMPONENT].map((content) => () => replace(content));
  for (const spoil of [...spoilers, () => fs.rmSync(file)]) {
    const before = rejections();
    spoil();
    await until(() => rejections() > before);
    assert.equal(succeeded(await gateway.call("echo", { text: "still here" })), "still here");
    refused(await gateway.call("erase"), /switched off/);
    const done = reloads();
    replace(bytes);
    await until(() => reloads() > done);
  }
  assert.equal(reloads(), 5);
});

test("a bad file at the start is an error that names it", async (t) => {
  const { box, file, replace } = await exported(t);
  for (const content of ["not wasm", "", CORE_MODULE, EMPTY_COMPONENT]) {
    replace(content);
    assert.match(await complaint(box, ["serve", "--component", file]), /gateway\.wasm.*(component|WebAssembly)/);
  }
  assert.match(await complaint(box, ["serve", "--component", "absent.wasm"]), /cannot read absent\.wasm/);
});

test("the digest that export prints pins the component, at the start and on reload", async (t) => {
  const { box, file, bytes, printed, replace, serve } = await exported(t);
  const digest = createHash("sha256").update(bytes).digest("hex");
  assert.equal(printed, `${digest}  ${file}\n`);
  assert.match(await complaint(box, ["serve", "--component", file, "--component-sha256", "0".repeat(64)]), /not the pinned one/);

  const { gateway, reloads } = await serve("--component-sha256", digest);
  const customSection = Buffer.from([0, 2, 1, 0x78]);
  replace(Buffer.concat([bytes, customSection]));
  await until(() => gateway.stderr().includes("not the pinned one"));
  assert.equal(reloads(), 0);
});
