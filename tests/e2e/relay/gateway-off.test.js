import assert from "node:assert/strict";
import { test } from "node:test";
import { official, scratch, textOf, until } from "../support/scratch.js";
import { command, connect, errorOf, valueOf } from "../upstreams/support/clients.js";
import { configure, remote, workshop } from "../upstreams/support/servers.js";

const META = ["call_tool", "call_tools", "find_tools"];
const names = async ({ client }) => (await client.listTools()).tools.map((tool) => tool.name).sort();

for (const era of ["legacy", "modern"]) {
  test(`a ${era} client is told of each change to its list, and calls what is listed`, async (t) => {
    const box = scratch(t);
    const shop = workshop(box);
    configure(box, { shop });
    const gateway = await connect(box, { era });
    if (era === "modern") await gateway.client.listen({ toolsListChanged: true });
    assert.match(errorOf(await gateway.direct("shop__echo", {})), /call_tool/);
    async function after(change) {
      const before = gateway.heard("tools/list_changed").length;
      await change();
      await until(() => gateway.heard("tools/list_changed").length > before, `a notice of ${change}`);
      return names(gateway);
    }
    assert.deepEqual([await names(gateway), gateway.heard("tools/list_changed")], [META, []]);

    assert.ok((await after(() => command(box, "gateway", "off"))).includes("shop__echo"));
    assert.deepEqual(valueOf(await gateway.direct("shop__echo", { a: 1 })), { a: 1 });
    assert.ok(!(await after(() => command(box, "off", "shop__echo"))).includes("shop__echo"));
    errorOf(await gateway.direct("shop__echo", {}));
    shop.set({ tools: [{ name: "forecast" }] });
    assert.ok((await after(() => gateway.direct("shop__announce", { kind: "tools" }))).includes("shop__forecast"));
    assert.deepEqual(await after(() => command(box, "gateway", "on")), META);
    assert.equal(shop.seen("echo").length, 1);
  });
}

test("long and odd names are listed as valid, distinct and stable ones that reach their tools", async (t) => {
  const box = scratch(t);
  const own = [`${"t".repeat(30)}_one`, `${"t".repeat(30)}_two`, "files.read", "files/read", "files read", "files_read", "读取文件"];
  configure(box, { [`my server.${"s".repeat(30)}`]: await remote(box, { tools: own.map((name) => ({ name, description: "Oddly named" })) }) });
  const first = await connect(box);
  await command(box, "gateway", "off");
  const gateway = await connect(box, { era: "modern" });
  const { tools } = await gateway.client.listTools();
  for (const { name } of tools) assert.match(name, /^[\w-]{1,64}$/);
  const odd = tools.filter((tool) => tool.description === "Oddly named");
  const reached = await Promise.all(odd.map(async ({ name }) => valueOf(await gateway.direct(name, {})).name));
  assert.deepEqual(reached.sort(), own.toSorted());
  await until(async () => (await names(first)).length > META.length);
  assert.deepEqual(await names(first), await names(gateway));
  assert.deepEqual(await names(await connect(box, { args: ["--session", "another"] })), META);
});

test("definitions and results are those of a direct connection, however long", async (t) => {
  const box = scratch(t);
  const path = box.write("workspace/big.txt", "x".repeat(100_000));
  const server = official("filesystem", box.workspace);
  configure(box, { files: server });
  await connect(box);
  await command(box, "gateway", "off");
  const [gateway, plain] = await Promise.all([connect(box), connect(box, { server })]);
  // Tasks are not relayed, so `execution` may differ.
  const byName = (tools, prefix) => Object.fromEntries(tools.map((tool) => [prefix + tool.name, { ...tool, name: undefined, execution: undefined }]));
  const listed = (await gateway.client.listTools()).tools.filter(({ name }) => !META.includes(name));
  assert.deepEqual(byName(listed, ""), byName((await plain.client.listTools()).tools, "files__"));
  const result = await gateway.direct("files__read_text_file", { path });
  assert.deepEqual([textOf(result).length, result.structuredContent.content.length], [100_000, 100_000]);
});
