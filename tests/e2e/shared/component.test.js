// A component from a file, pinned by its SHA-256.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { until } from "../support/scratch.js";
import { assertRan, assertRefused, team } from "./support/team.js";

/** An empty custom section named "x", which changes a component's digest and nothing else. */
const MARK = Buffer.from([0, 2, 1, 0x78]);
const sha256 = (file) => createHash("sha256").update(fs.readFileSync(file)).digest("hex");

async function exported(box) {
  const file = path.join(box.root, "theirs.wasm");
  const [pin] = (await box.succeed("component", "export", file)).split(" ");
  assert.equal(pin, sha256(file));
  return { file, pin };
}

test("the pinned component runs, and stays when its file is replaced", async (t) => {
  const box = team(t, { ban: { deny: ["team__erase"] } });
  const { file, pin } = await exported(box);
  const gateway = await box.serve("--component", file, "--component-sha256", pin.toUpperCase());
  assertRan(await gateway.call(undefined, "echo", { what: 1 }), "echo 1");

  fs.appendFileSync(file, MARK);
  await until(() => gateway.stderr().includes(`${sha256(file)}, which is not the pinned one`), "the new file is refused");
  assertRan(await gateway.call(undefined, "echo", { what: 2 }), "echo 2");
  assertRefused(await gateway.call(undefined, "erase"), /banned/);
});

test("any other component is refused at the start, with its digest", async (t) => {
  const box = team(t);
  const { file, pin } = await exported(box);
  fs.appendFileSync(file, MARK);
  async function assertStops(args, digest) {
    const { code, stdout, stderr } = await box.run(args, { timeout: 60_000 });
    assert.deepEqual([code, stdout], [1, ""]);
    assert.ok(stderr.includes(`${digest}, which is not the pinned one`), stderr);
  }
  const serve = ["serve", "--http", "127.0.0.1:0"];
  await assertStops([...serve, "--component", file, "--component-sha256", pin], sha256(file));
  await assertStops([...serve, "--component-sha256", sha256(file)], pin);

  box.configure({ mcpServers: {}, toolgate: { component: "../theirs.wasm", componentSha256: pin } });
  await assertStops(serve, sha256(file));
  await assertStops(["tools", "templates"], sha256(file));
});
