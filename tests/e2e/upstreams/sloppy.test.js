import assert from "node:assert/strict";
import { test } from "node:test";
import { scratch, textOf, until } from "../support/scratch.js";
import { command, connect, errorOf } from "./support/clients.js";
import { configure, errorLine, listen, resultLine, rogue } from "./support/servers.js";

/** A lost answer ends as a timeout, and not as a hung test. */
async function through(t, spec) {
  const box = scratch(t);
  const odd = rogue(box, spec);
  configure(box, { odd }, { callTimeoutMs: 10_000, startupTimeoutMs: 30_000 });
  return { box, odd, gateway: await connect(box) };
}

const text = (words) => ({ type: "text", text: words });

test("log lines, stray JSON and bad bytes on stdout, and a flood on stderr, are passed over", async (t) => {
  const noise = 'Listening...\n\n\r\n\x1b[32mINFO\x1b[0m ready\n{"level":"info","id":1}\n[1,2]\n42\n\xff\xfe\n';
  const { gateway } = await through(t, { noise, stderr: "chatter\n".repeat(100_000) });
  for (let n = 0; n < 3; n++) assert.equal(textOf(await gateway.call("odd__work", {})), "ran work");
});

test("tools with missing or odd definitions stay usable, and can be listed to a strict client", async (t) => {
  const usable = [
    { name: "no_schema" },
    { name: "null_fields", description: null, inputSchema: null, annotations: null, outputSchema: null, title: null },
    { name: "empty_schema", inputSchema: {} },
    { name: "text_schema", description: 7, inputSchema: "object" },
    { name: "odd_parts", inputSchema: { type: "object", properties: null, required: null } },
    { name: "list_parts", inputSchema: { type: "object", properties: [], required: true } },
    { name: "odd_hints", inputSchema: { type: "object" }, annotations: { readOnlyHint: "yes" } },
    { name: "odd_output", inputSchema: { type: "object" }, outputSchema: {} },
    { name: "looping", inputSchema: { type: "object", properties: { next: { $ref: "#" } } } },
    { name: "twice", description: "The first" },
  ];
  const tools = [null, "text", {}, { name: "" }, { name: 3 }, ...usable, { name: "twice", description: "The second" }];
  const { box, gateway } = await through(t, { replies: { "tools/list": [resultLine({ tools })] } });
  for (const { name } of usable) assert.equal(textOf(await gateway.call(`odd__${name}`, {})), `ran ${name}`);
  assert.match(await gateway.find({ names: ["odd__twice"] }), /The first/);
  await command(box, "gateway", "off");
  const listed = await until(async () => (await gateway.client.listTools()).tools.map(({ name }) => name).filter((name) => name.startsWith("odd__")).sort().join());
  assert.equal(listed, usable.map(({ name }) => `odd__${name}`).sort().join());
});

test("a cursor that never changes ends the listing, and repeats nothing", async (t) => {
  const page = (field, item) => [resultLine({ [field]: [item], nextCursor: "again" })];
  const replies = { "tools/list": page("tools", { name: "work", inputSchema: { type: "object" } }), "prompts/list": page("prompts", { name: "greet" }) };
  const { odd, gateway } = await through(t, { capabilities: { tools: {}, prompts: {} }, replies });
  assert.equal(textOf(await gateway.call("odd__work", {})), "ran work");
  assert.equal(odd.seen("tools/list").length, 2);
  assert.deepEqual((await gateway.client.listPrompts()).prompts, [{ name: "odd__greet" }]);
});

const opening = (fields) => ({ initialize: [resultLine({ protocolVersion: "2024-11-05", capabilities: { tools: {} }, serverInfo: { name: "odd", version: "1" }, ...fields })] });
const HANDSHAKES = {
  "declares no tools": { capabilities: {} },
  "speaks the oldest revision": { replies: opening({}) },
  "names a draft revision": { replies: opening({ protocolVersion: "2024-10-07" }) },
  "gives no version of its own": { replies: opening({ serverInfo: { name: "odd" } }) },
  "declares its tools as true": { replies: opening({ capabilities: { tools: true } }) },
  "logs before it answers the handshake": { noise: '{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"up"}}\n' },
  "answers what was not asked": { noise: '{"jsonrpc":"2.0","id":999,"result":{}}\n' },
  "fails or stalls on its other lists": {
    capabilities: { tools: {}, prompts: {}, resources: {} },
    replies: { "prompts/list": [errorLine({ code: -32603, message: "broken" })], "resources/list": [] },
  },
};
for (const [habit, spec] of Object.entries(HANDSHAKES)) {
  test(`a server that ${habit} is usable`, async (t) => {
    const { gateway } = await through(t, spec);
    assert.equal(textOf(await gateway.call("odd__work", {})), "ran work");
  });
}

test("what an odd result says reaches a strict client", async (t) => {
  const replies = {
    bare_text: [resultLine({ content: "the gist" })],
    bare_block: [resultLine({ content: text("the gist") })],
    unknown_block: [resultLine({ content: [{ type: "table", rows: ["the gist"] }] })],
    untyped_block: [resultLine({ content: [{ text: "the gist" }] })],
    null_fields: [resultLine({ content: [text("the gist")], isError: null, structuredContent: null })],
    list_as_structure: [resultLine({ content: [], structuredContent: ["the gist"] })],
    oldest_form: [resultLine({ toolResult: { says: "the gist" } })],
    own_fields: [resultLine({ answer: "the gist" })],
    plain_string: [resultLine('"the gist"')],
    null_error: [`{"jsonrpc":"2.0","id":$ID,"error":null,"result":${JSON.stringify({ content: [text("the gist")] })}}`],
    false_error: [`{"jsonrpc":"2.0","id":$ID,"error":false,"result":${JSON.stringify({ content: [text("the gist")] })}}`],
    error_in_own_fields: [resultLine({ isError: true, message: "the gist" })],
    id_as_text: [`{"jsonrpc":"2.0","id":"$ID","result":${JSON.stringify({ content: [text("the gist")] })}}`],
    answered_twice: [resultLine({ content: [text("the gist")] }), resultLine({ content: [] })],
    // What JavaScript writes for text that was cut inside an emoji.
    half_a_character: [resultLine('{"content":[{"type":"text","text":"the gist \\ud83d"}]}')],
    error_without_code: [errorLine({ message: "the gist" })],
    error_as_text: [errorLine('"the gist"')],
  };
  const { gateway } = await through(t, { replies });
  await gateway.find({});
  const says = (name) => gateway.call(`odd__${name}`, {}, { signal: AbortSignal.timeout(20_000) }).then(textOf, String);
  const outcomes = await Promise.all(Object.keys(replies).map(async (name) => [name, await says(name)]));
  assert.deepEqual(outcomes.filter(([, said]) => !said.includes("the gist")), []);
});

test("a null result ends its call", async (t) => {
  const { gateway } = await through(t, { replies: { work: [resultLine("null")] } });
  assert.deepEqual((await gateway.call("odd__work", {})).content, []);
});

test("a protocol error becomes a tool error that the model can read", async (t) => {
  const { gateway } = await through(t, { replies: { work: [errorLine({ code: -32602, message: "Invalid params", data: { missing: "city" } })] } });
  assert.match(errorOf(await gateway.call("odd__work", {})), /-32602.*Invalid params.*city/s);
});

test("a server's ping is answered, and its unknown request is refused", async (t) => {
  const asks = ['{"jsonrpc":"2.0","id":"a","method":"ping"}', '{"jsonrpc":"2.0","id":"b","method":"vendor/unknown"}'];
  const { odd, gateway } = await through(t, { replies: { work: [...asks, resultLine({ content: [] })] } });
  await gateway.call("odd__work", {});
  await until(() => odd.seen("response").length === 2);
  const replies = Object.fromEntries(odd.seen("response").map(({ line }) => JSON.parse(line)).map((reply) => [reply.id, reply.result ?? reply.error.code]));
  assert.deepEqual(replies, { a: {}, b: -32601 });
});

test("secrets from the config stay out of logs, errors and reports", async (t) => {
  const box = scratch(t);
  const secrets = { env: "secret-in-env", flag: "secret-in-flag", header: "secret-in-header", query: "secret-in-query" };
  const told = `${secrets.env} ${secrets.flag}`;
  const local = (spec) => {
    const { entry } = rogue(box, spec);
    return { ...entry, args: [...entry.args, "--api-key", secrets.flag], env: { TOKEN: secrets.env } };
  };
  const error = [errorLine({ code: -32000, message: `bad key ${told}`, data: { told } })];
  const replies = { work: error, "prompts/list": [resultLine({ prompts: [{ name: "greet" }] })], "prompts/get": error };
  const mirror = await listen(box, (request, response) => response.writeHead(500).end(`cannot serve ${request.url} for ${request.headers.authorization}`));
  const cutting = await listen(box, (request) => request.socket.destroy());
  const away = ({ origin }) => ({ url: `${origin}/mcp?key=${secrets.query}`, headers: { Authorization: `Bearer ${secrets.header}` } });
  const refusing = local({ capabilities: { tools: {}, prompts: {} }, replies });
  configure(box, { dying: local({ dies: true, stderr: `started with ${told}\n` }), refusing, mirror: away(mirror), cutting: away(cutting) });
  const env = { TOOLGATE_LOG: "trace" };
  const gateway = await box.connect({ env });
  const outputs = {
    overview: await gateway.find({}),
    call: errorOf(await gateway.call("refusing__work", {})),
    prompt: await gateway.client.getPrompt({ name: "refusing__greet" }).catch(({ message, data }) => JSON.stringify([message, data])),
    doctor: JSON.stringify(await box.run(["doctor"], { env })),
    log: await until(() => gateway.stderr().includes("started with") && gateway.stderr()),
  };
  assert.match(outputs.call, /bad key \*\*\* \*\*\*/);
  assert.match(outputs.prompt, /bad key/);
  assert.match(outputs.doctor, /started with \*\*\*/);
  assert.deepEqual(Object.entries(outputs).filter(([, output]) => output.includes("secret-in-")), []);
});
