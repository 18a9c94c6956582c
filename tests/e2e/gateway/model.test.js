import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import path from "node:path";
import { test } from "node:test";
import { tool } from "../support/puppet.js";
import { ROOT, scratch, until } from "../support/scratch.js";
import { complaint, configure, found, output, withApp } from "../support/user.js";

const MODEL = "sentence-transformers/all-MiniLM-L6-v2";
const FOLDER = "models/sentence-transformers--all-MiniLM-L6-v2";
const TOOLS = [
  tool("get_forecast", { description: "Gives the weather forecast for a city." }),
  tool("create_invoice", { description: "Bills a customer." }),
  tool("merge_branch", { description: "Merges one git branch into another." }),
  tool("play_song", { description: "Plays music." }),
];
const BY_MEANING = "do I need an umbrella tomorrow";

/** A model hub on loopback. `env` points toolgate at it. */
async function hub(box, respond) {
  const requests = [];
  const server = http.createServer((request, response) => {
    requests.push(request.url);
    respond(path.basename(request.url), response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  box.defer(() => server.close().closeAllConnections());
  return { requests, env: { HF_ENDPOINT: `http://127.0.0.1:${server.address().port}` } };
}

const notFound = (_, response) => response.writeHead(404).end();
const stored = (box) => fs.readdirSync(path.join(box.own, "models"));

test("a pull that fails says why, and leaves nothing behind", async (t) => {
  const cutShort = (file, response) =>
    file === "model.safetensors" ? response.writeHead(200, { "content-length": 1000 }).write("ten bytes.", () => response.destroy()) : response.end("{}");
  for (const [name, respond, cause] of [
    ["no such model", notFound, /cannot download config\.json of sentence-transformers\/all-MiniLM-L6-v2.*404/],
    ["a download cut short", cutShort, /cannot download model\.safetensors/],
    ["a web page in place of the files", (_, response) => response.end("<html>Log in</html>"), /cannot be used.*config\.json/],
  ]) {
    await t.test(name, async (t) => {
      const box = scratch(t);
      const { env, requests } = await hub(box, respond);
      assert.match(await complaint(box, ["model", "pull"], { env }), cause);
      assert.equal(requests[0], `/${MODEL}/resolve/main/config.json`);
      assert.deepEqual(stored(box), []);
    });
  }
});

test("nothing downloads unasked, even for a model that the config names", async (t) => {
  const { box, app } = await withApp(t, TOOLS);
  const { env, requests } = await hub(box, notFound);
  assert.deepEqual(await box.run(["search", "--json", "weather"], { env }).then(({ code, stderr }) => [code, stderr]), [0, ""]);

  configure(box, { app: app.entry }, { model: "someone/other-model" });
  const gateway = await box.connect({ env });
  assert.deepEqual(await found(gateway, "weather"), ["app__get_forecast"]);
  await until(() => gateway.stderr().includes("toolgate model pull"));
  assert.match(await complaint(box, ["model", "pull", "../elsewhere"], { env }), /not a model's name/);
  assert.deepEqual(requests, []);

  await complaint(box, ["model", "pull"], { env });
  assert.deepEqual(requests, ["/someone/other-model/resolve/main/config.json"]);
});

test("with a broken model, search goes on by words and warns once", async (t) => {
  const { box, app } = await withApp(t, TOOLS);
  for (const file of ["config.json", "tokenizer.json", "model.safetensors"]) box.write(path.join(box.own, FOLDER, file), "broken");
  const gateway = await box.connect();
  const warnings = (text) => text.split("search goes on without the model").length - 1;
  assert.deepEqual(await found(gateway, "weather"), ["app__get_forecast"]);
  await until(() => warnings(gateway.stderr()));
  app.offer([...TOOLS, tool("feed_cat")]);
  await until(async () => (await found(gateway, "feed the cat")).includes("app__feed_cat"));
  await gateway.client.close();
  assert.equal(warnings(gateway.stderr()), 1);

  const { code, stdout, stderr } = await box.run(["search", "weather"]);
  assert.deepEqual([code, warnings(stderr)], [0, 1]);
  assert.match(stdout, /app__get_forecast/);
});

test("with the real model, a query that shares no word with a tool finds it", async (t) => {
  // Hugging Face is asked once for each checkout. The pull under test is served from that copy.
  const kept = path.join(ROOT, "target/tmp/model-home");
  const network = Object.entries(process.env).filter(([name]) => /^(SSL_|HF_)|_proxy$/i.test(name));
  await output(scratch(t), ["model", "pull"], { env: { ...Object.fromEntries(network), TOOLGATE_HOME: kept } });

  const { box, app } = await withApp(t, TOOLS);
  const { env, requests } = await hub(box, (file, response) => fs.createReadStream(path.join(kept, FOLDER, file)).pipe(response));
  const gateway = await box.connect();
  assert.deepEqual(await found(gateway, BY_MEANING), []);

  assert.match(await output(box, ["model", "pull"], { env }), /Search uses it from now on/);
  await until(async () => (await found(gateway, BY_MEANING))[0] === "app__get_forecast", "the running gateway takes up the model");
  assert.match(await output(box, ["search", "--limit", "1", BY_MEANING]), /app__get_forecast/);

  await t.test("exact names and Chinese still rank first, and nonsense finds nothing", async () => {
    assert.equal((await found(gateway, "merge_branch"))[0], "app__merge_branch");
    assert.equal((await found(gateway, "播放音乐"))[0], "app__play_song");
    assert.deepEqual(await found(gateway, "qqqzzzxxx"), []);
  });

  await t.test("a tool that arrives later is embedded too", async () => {
    app.offer([...TOOLS, tool("book_flight", { description: "Reserves an airline seat." })]);
    await until(async () => (await found(gateway, "travel to Paris by plane"))[0] === "app__book_flight");
  });

  await t.test("a second pull downloads nothing", async () => {
    await output(box, ["model", "pull"], { env });
    assert.equal(requests.length, 3);
  });

  await t.test("the config can name a folder, or no model", async () => {
    configure(box, { app: app.entry }, { model: "" });
    assert.match(await output(box, ["search", BY_MEANING]), /No tool matches/);
    fs.renameSync(path.join(box.own, FOLDER), path.join(box.own, "my-model"));
    configure(box, { app: app.entry }, { model: "my-model" });
    assert.match(await output(box, ["search", "--limit", "1", BY_MEANING]), /app__get_forecast/);
  });
});
