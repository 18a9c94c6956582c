import assert from "node:assert/strict";
import { test } from "node:test";
import { official, scratch, until } from "../support/scratch.js";
import { command, connect, valueOf } from "../upstreams/support/clients.js";
import { configure, remote, workshop } from "../upstreams/support/servers.js";

const uri = "notes://today";
const read = async ({ client }, address) => (await client.readResource({ uri: address })).contents[0].text;

async function offers({ client }) {
  const [{ prompts }, { resources }, { resourceTemplates }] = await Promise.all([client.listPrompts(), client.listResources(), client.listResourceTemplates()]);
  return [...prompts.map((own) => own.name), ...resources.map((own) => own.uri), ...resourceTemplates.map((own) => own.uriTemplate)];
}

async function assertClosed(gateway, shop) {
  const { client } = gateway;
  const reached = () => ["prompts/get", "resources/read", "resources/subscribe", "completion/complete"].map((method) => shop.seen(method).length);
  const before = reached();
  const attempts = [
    () => client.getPrompt({ name: "shop__greet" }),
    () => client.readResource({ uri }),
    () => client.readResource({ uri: "notes://day/1" }),
    () => client.subscribeResource({ uri }),
    () => client.complete({ ref: { type: "ref/prompt", name: "shop__greet" }, argument: { name: "who", value: "" } }),
  ];
  for (const attempt of attempts) await assert.rejects(attempt);
  assert.deepEqual(await offers(gateway), []);
  assert.deepEqual(reached(), before);
}

test("the reference server's prompts and resources are those of a direct connection", async (t) => {
  const box = scratch(t);
  configure(box, { everything: official("everything") });
  const [{ client: relayed }, { client: direct }] = await Promise.all([connect(box), connect(box, { server: official("everything") })]);
  const { prompts } = await direct.listPrompts();
  assert.deepEqual((await relayed.listPrompts()).prompts, prompts.map((prompt) => ({ ...prompt, name: `everything__${prompt.name}` })));
  const { resources } = await direct.listResources();
  const requests = [
    (client) => client.listResources(),
    (client) => client.listResourceTemplates(),
    (client) => client.readResource({ uri: resources[0].uri }),
    (client) => client.getPrompt({ name: "args-prompt", arguments: { city: "Oslo" } }),
    (client) => client.complete({ ref: { type: "ref/prompt", name: "completable-prompt" }, argument: { name: "department", value: "E" } }),
    (client) => client.getPrompt({ name: "args-prompt" }).catch(({ code, message }) => ({ code, message })),
  ];
  for (const request of requests) assert.deepEqual(await request(relayed), await request(direct));
});

test("each prompt and address goes to the server that has it", async (t) => {
  const box = scratch(t);
  configure(box, { shop: await remote(box, { prompts: ["haggle"] }), bank: await remote(box, { scheme: "ledger" }) });
  const gateway = await connect(box);
  const prompt = async (name) => (await gateway.client.getPrompt({ name, arguments: { who: "Ann" } })).messages[0].content.text;
  assert.deepEqual(await Promise.all(["shop__greet", "bank__greet", "haggle"].map(prompt)), ["notes greet Ann", "ledger greet Ann", "notes haggle Ann"]);
  await assert.rejects(prompt("greet"));
  assert.equal(await read(gateway, "ledger://day/2"), "ledger has ledger://day/2");
  assert.equal(await read(gateway, "notes://unlisted"), "notes has notes://unlisted");
  await assert.rejects(read(gateway, "other://thing"), { code: -32002 });
});

test("a resource that a tool links to is read from that tool's server", async (t) => {
  const box = scratch(t);
  configure(box, { bank: await remote(box, { scheme: "ledger" }), shop: await remote(box) });
  const gateway = await connect(box);
  await gateway.call("shop__reply", { result: { content: [{ type: "resource_link", uri: "receipt://7", name: "receipt" }] } });
  assert.equal(await read(gateway, "receipt://7"), "notes has receipt://7");
});

for (const era of ["legacy", "modern"]) {
  test(`a ${era} client hears that a server's prompts have changed`, async (t) => {
    const box = scratch(t);
    const shop = workshop(box);
    configure(box, { shop });
    const gateway = await connect(box, { era });
    assert.ok((await offers(gateway)).includes("shop__greet"));
    if (era === "modern") await gateway.client.listen({ promptsListChanged: true });
    const before = gateway.heard("prompts/list_changed").length;
    shop.set({ prompts: ["haggle"] });
    valueOf(await gateway.call("shop__announce", { kind: "prompts" }));
    await until(() => gateway.heard("prompts/list_changed").length > before);
    await until(async () => (await offers(gateway)).includes("shop__haggle"));
  });
}

test("a subscription survives its server's restart, and ends when the client says so", async (t) => {
  const box = scratch(t);
  const shop = workshop(box);
  configure(box, { shop });
  const gateway = await connect(box);
  for (const own of [uri, "notes://day/1"]) await gateway.client.subscribeResource({ uri: own });
  await until(() => shop.seen("resources/subscribe").length === 2);
  await gateway.call("shop__crash", {});
  await until(() => shop.seen("resources/subscribe").length === 4);
  await gateway.client.unsubscribeResource({ uri: "notes://day/1" });
  for (const own of ["notes://day/1", uri]) valueOf(await gateway.call("shop__announce", { uri: own }));
  await until(() => gateway.heard("resources/updated").length);
  assert.deepEqual(gateway.heard("resources/updated"), [{ uri }]);
});

for (const [close, open] of [["off shop", "on shop"], ["global off shop", "global on shop"], ["guest on", "guest off"]]) {
  test(`"${close}" closes a server's prompts and resources, until "${open}"`, async (t) => {
    const box = scratch(t);
    const shop = await remote(box);
    configure(box, { shop });
    const gateway = await connect(box);
    assert.deepEqual(await offers(gateway), ["shop__greet", uri, "notes://day/{day}"]);
    await command(box, ...close.split(" "));
    await assertClosed(gateway, shop);
    await command(box, ...open.split(" "));
    assert.equal(await read(gateway, uri), `notes has ${uri}`);
  });
}

test("serve --guest, a server that starts off and a banned one offer no prompts or resources", async (t) => {
  for (const [args, settings] of [[["--guest"], {}], [[], { startOff: ["shop"] }], [[], { ban: { deny: ["shop__*"] } }]]) {
    const box = scratch(t);
    const shop = await remote(box);
    configure(box, { shop }, settings);
    await assertClosed(await connect(box, { args }), shop);
  }
});

test("updates stop when their server is switched off", async (t) => {
  const box = scratch(t);
  const [shop, bank] = [workshop(box), workshop(box, { scheme: "ledger" })];
  configure(box, { shop, bank });
  const gateway = await connect(box);
  for (const own of [uri, "ledger://today"]) await gateway.client.subscribeResource({ uri: own });
  await command(box, "off", "shop");
  await command(box, "on", "shop__announce");
  valueOf(await gateway.call("shop__announce", { uri }));
  valueOf(await gateway.call("bank__announce", { uri: "ledger://today" }));
  await until(() => gateway.heard("resources/updated").length);
  assert.deepEqual(gateway.heard("resources/updated"), [{ uri: "ledger://today" }]);
});
