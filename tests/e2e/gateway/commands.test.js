import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import { official, scratch } from "../support/scratch.js";
import { complaint, configure, found, output, tools } from "../support/user.js";

const toLines = (values) => values.map((value) => `${JSON.stringify(value)}\n`).join("");
const fromLines = (text) => text.trimEnd().split("\n").map((line) => JSON.parse(line));
const names = ({ hits }) => hits.map(({ name }) => name);

test("search and call, on the official servers", async (t) => {
  const box = scratch(t);
  configure(box, { fs: official("filesystem", box.workspace), everything: official("everything") });

  await t.test("search prints scores and names, before any client has connected", async () => {
    assert.match(await output(box, ["search", "sum", "of", "two", "numbers", "--limit", "1"]), /^ *\d+\.\d+ +everything__get-sum\n$/);
    assert.match(await output(box, ["search", "qqqzzzxxx"]), /No tool matches/);
  });

  await t.test("call prints the text, or with --json the whole result", async () => {
    assert.equal(await output(box, ["call", "echo", '{"message": "你好"}']), "Echo: 你好\n");
    assert.match(await output(box, ["call", "get-tiny-image"]), /\[image: see it with --json\]/);
    const { content } = JSON.parse(await output(box, ["call", "--json", "everything__get-tiny-image"]));
    assert.equal(content.find(({ type }) => type === "image").mimeType, "image/png");
  });

  await t.test("call runs the meta-tools too", async () => {
    assert.match(await output(box, ["call", "find_tools", '{"query": "move a file"}']), /fs__move_file/);
    const code = `return (await tools.call_tool({ tool_name: "get-sum", arguments: { a: 1, b: 2 } })).text`;
    assert.match(await output(box, ["call", "call_tools", JSON.stringify({ code, description: "adds" })]), /is 3/);
  });

  await t.test("call fails with the cause", async () => {
    assert.match(await complaint(box, ["call", "read_text_file", JSON.stringify({ path: `${box.workspace}/absent` })]), /ENOENT/);
    assert.match(await complaint(box, ["call", "ecko"]), /everything__echo/);
    assert.match(await complaint(box, ["call", "echo"]), /message is required/);
    for (const text of ["{", "[]"]) assert.match(await complaint(box, ["call", "echo", text]), /one JSON object/);
    const { code, stdout } = await box.run(["call", "--json", "echo"]);
    assert.deepEqual([code, JSON.parse(stdout).isError], [1, true]);
  });

  await t.test("neither leaves a session behind", async () => {
    assert.equal(JSON.parse(await output(box, ["sessions", "--json"])).total, 0);
  });

  await t.test("both obey this folder's session, and search ranks as find_tools does", async () => {
    const gateway = await box.connect();
    await tools(box, "off", "read_file");
    assert.match(await complaint(box, ["call", "read_file", '{"path": "a"}']), /switched off/);
    for (const query of ["read a file", "list directories", "读取文件"]) {
      const ranked = names(JSON.parse(await output(box, ["search", "--json", "--limit", "5", query])));
      assert.deepEqual(ranked, await found(gateway, query));
      assert.ok(ranked.length > 0 && !ranked.includes("fs__read_file"));
    }
    assert.match(await complaint(box, ["call", "--session", "nobody", "echo", '{"message": "hi"}']), /no session "nobody"/);
  });
});

test("search over a catalog file, with no config", async (t) => {
  const box = scratch(t);
  const city = { type: "object", properties: { city: { type: "string", description: "A town or postcode" } } };
  const catalog = box.write(
    "tools.jsonl",
    toLines([
      { name: "Weather.Get Forecast", description: "Gives the forecast.", inputSchema: city },
      { name: "git__commit", server: "git", description: "Records changes." },
      { name: "reboot", description: "重启服务器" },
    ]),
  );
  const search = (queries) => ["search", "--catalog", catalog, "--json", "--queries", box.write("queries.jsonl", queries)];

  await t.test("answers each query on one line, with the names as given", async () => {
    const queries = ["postcode", "comit", "chongqi", "qqqzzzxxx"];
    const answers = fromLines(await output(box, search(toLines(queries.map((query) => ({ query, id: "ignored" }))))));
    assert.deepEqual(answers.map(({ query }) => query), queries);
    assert.deepEqual(answers.map(names), [["Weather.Get Forecast"], ["git__commit"], ["reboot"], []]);
    assert.deepEqual(Object.keys(answers[0]), ["query", "hits", "micros"]);
    assert.deepEqual(Object.keys(answers[0].hits[0]), ["name", "score"]);
    assert.ok(answers[0].micros > 0 && answers[0].hits[0].score > 0);
  });

  await t.test("an oversized query fails alone", async () => {
    const { code, stdout } = await box.run(search(toLines([{ query: "word ".repeat(200_000) }, { query: "forecast" }])));
    const [first, second] = fromLines(stdout);
    assert.equal(code, 1);
    assert.match(first.error, /longer than \d+ characters/);
    assert.deepEqual(names(second), ["Weather.Get Forecast"]);
  });

  await t.test("a malformed file is named, with its line", async () => {
    assert.match(await complaint(box, search('{"query": "a"}\n{"question": "b"}\n')), /queries\.jsonl.*query.*line 2/);
    assert.match(await complaint(box, ["search", "--catalog", "absent.jsonl", "a"]), /absent\.jsonl/);
  });
});

test("a config that is missing or malformed is named, with the line and the cause", async (t) => {
  const box = scratch(t);
  assert.match(await complaint(box, ["serve"]), /no config at .*config\.json.*toolgate setup/);
  assert.match(await complaint(box, ["serve", "--config", "absent.json"]), /absent\.json/);
  for (const [third, cause] of [
    ['"toolgate": {]', /./],
    ['"toolgate": {"callTimeoutMs": "soon"}', /callTimeoutMs/],
    ['"toolgate": {"maxResults": "many"}', /maxResults/],
  ]) {
    box.configure(`{\n"mcpServers": {},\n${third}\n}`);
    const message = await complaint(box, ["serve"]);
    assert.match(message, /config\.json.*line 3/);
    assert.match(message, cause);
  }
});

test("completions cover the commands and their flags", async (t) => {
  const box = scratch(t);
  for (const shell of ["bash", "zsh", "fish", "powershell"]) assert.match(await output(box, ["completions", shell]), /sessions/);
  const script = await output(box, ["completions", "bash"]);
  const complete = 'COMP_WORDS=(toolgate serve --gu); COMP_CWORD=2; _toolgate toolgate --gu serve; echo "${COMPREPLY[@]}"';
  assert.equal(spawnSync("bash", { input: `${script}\n${complete}\n`, env: box.env, encoding: "utf8" }).stdout, "--guest\n");
});
