// What happens when a replica or PostgreSQL fails.
import assert from "node:assert/strict";
import { once } from "node:events";
import net from "node:net";
import { after, test } from "node:test";
import { until } from "../support/scratch.js";
import { startPostgres } from "./support/postgres.js";
import { accept, answering, assertRan, assertRefused, team } from "./support/team.js";

const postgres = await startPostgres();
after(() => postgres.remove());

async function deployed(t, settings) {
  t.after(postgres.start);
  const state = await postgres.database();
  const box = team(t, settings, { state });
  const [admin, alice] = [await box.token("admin", "--admin"), await box.token("alice")];
  const gateway = await box.serve();
  assertRan(await gateway.call(alice, "echo", { what: 1 }), "echo 1");
  return { state, box, admin, alice, gateway };
}

const hasHealth = (gateway, status) => until(async () => (await gateway.send("/healthz")).status === status, `/healthz gives ${status}`);

/** Saves templates from three writers until `fault` has struck, and gives the names that were acknowledged. */
async function writeThrough(gateway, admin, fault) {
  const acknowledged = [];
  const writers = ["a", "b", "c"].map(async (writer) => {
    for (let count = 0; count < 30; count++) {
      const reply = await gateway.command(admin, "token:alice", `save ${writer}${count}`).catch(() => undefined);
      if (reply?.status !== 200) return;
      acknowledged.push(`${writer}${count}`);
    }
  });
  await until(() => acknowledged.length >= 6);
  await fault();
  await Promise.all(writers);
  return acknowledged;
}

async function assertKept(box, names) {
  const { templates } = JSON.parse(await box.succeed("tools", "--json", "templates"));
  assert.deepEqual(names.filter((name) => !templates[name]), []);
}

test("killing a replica loses no acknowledged change, nor a question that it asked", async (t) => {
  const { box, admin, alice, gateway } = await deployed(t, { ask: { tools: ["team__deploy"] } });
  const survivor = await box.serve();
  const asked = await gateway.call(alice, "deploy", { what: "v1" });
  await assertKept(box, await writeThrough(gateway, admin, () => gateway.stop("SIGKILL")));
  assertRan(await survivor.call(alice, "deploy", { what: "v1" }, answering(asked, accept())), "deployed v1");
  assert.equal((await survivor.command(admin, "token:alice", "off echo")).status, 200);
});

test("a crash of the database loses no acknowledged change, and the replica goes on by itself", async (t) => {
  const { box, admin, alice, gateway } = await deployed(t);
  const acknowledged = await writeThrough(gateway, admin, postgres.crash);
  await hasHealth(gateway, 503);
  await postgres.start();
  await assertKept(box, acknowledged);
  await hasHealth(gateway, 200);
  assertRan(await gateway.call(alice, "echo", { what: 2 }), "echo 2");
  await box.tools("alice", "off", "echo");
  await until(async () => (await gateway.call(alice, "echo")).isError);
});

test("while the database is down", async (t) => {
  const { box, admin, alice, gateway } = await deployed(t);
  const newcomer = await box.token("bob");
  await box.tools("bob", "off", "erase");
  assert.equal((await gateway.command(admin, "token:alice", "off erase")).status, 200);
  await until(async () => (await gateway.send("/mcp", { method: "DELETE", headers: { authorization: `Bearer ${newcomer}` } })).status !== 401);
  await postgres.crash();
  await hasHealth(gateway, 503);

  await t.test("changes fail, and say why", async () => {
    const { status, json } = await gateway.command(admin, "token:alice", "on erase");
    assert.deepEqual([status, json.error.code], [503, "unavailable"]);
    for (const args of [["tools", "--session", "token:alice", "on", "erase"], ["token", "revoke", "bob"], ["state", "export"], ["serve", "--http", "127.0.0.1:0"]]) {
      const { code, stdout, stderr } = await box.run(args, { timeout: 60_000 });
      assert.deepEqual([code, stdout], [1, ""]);
      assert.match(stderr, /cannot use PostgreSQL.*refused/i);
    }
  });

  await t.test("no call runs, by any route or in any session", async () => {
    for (const token of [alice, newcomer]) {
      await gateway.rpc(token, "tools/list");
      for (const extra of [{}, { _meta: { threadId: "new" } }]) {
        for (const tool of ["erase", "deploy"]) assertRefused(await gateway.call(token, tool, {}, extra), /store/);
        assertRefused((await gateway.rpc(token, "tools/call", { name: "team__erase", ...extra })).json.result, /store/);
      }
    }
    assert.equal((await gateway.rpc(undefined, "tools/list")).status, 401);
    assert.deepEqual(box.deeds(), []);
  });

  await t.test("afterwards, the restrictions are as they were", async () => {
    await postgres.start();
    await hasHealth(gateway, 200);
    for (const token of [alice, newcomer]) {
      assertRan(await gateway.call(token, "echo", { what: 2 }), "echo 2");
      assertRefused(await gateway.call(token, "erase"), /off/);
      assert.equal((await gateway.rpc(token, "tools/list")).json.result.tools.length, 3);
      assertRefused((await gateway.rpc(token, "tools/call", { name: "team__echo" })).json.result, /call_tool/);
    }
  });
});

test("a database that stops answering fails calls until it answers again", async (t) => {
  const database = new URL(await postgres.database());
  const [port, sockets] = [database.port, []];
  let isSilent = false;
  const relay = net.createServer((near) => {
    const far = net.connect(port, "127.0.0.1");
    for (const [from, to] of [[near, far], [far, near]]) {
      sockets.push(from);
      from.on("data", (chunk) => isSilent || to.write(chunk)).on("error", () => {}).on("close", () => to.destroy());
    }
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  database.port = relay.address().port;
  const box = team(t, {}, { state: database.href });
  box.defer(() => (sockets.forEach((socket) => socket.destroy()), relay.close()));
  const alice = await box.token("alice");
  const gateway = await box.serve();
  assertRan(await gateway.call(alice, "echo", { what: 1 }), "echo 1");

  isSilent = true;
  await hasHealth(gateway, 503);
  assertRefused(await gateway.call(alice, "deploy"), /store/);
  isSilent = false;
  await hasHealth(gateway, 200);
  assertRan(await gateway.call(alice, "echo", { what: 2 }), "echo 2");
  assert.deepEqual(box.deeds(), []);
});

test("after the database goes back to an earlier state, a new restriction still binds", async (t) => {
  const { state, box, alice, gateway } = await deployed(t);
  // Others' changes move the counter on, and a restore or a failover takes it back.
  await postgres.sql(state, "UPDATE toolgate_counter SET revision = revision + 1000000");
  await box.tools("alice", "off", "erase");
  await until(async () => (await gateway.call(alice, "erase")).isError);
  await postgres.sql(state, "UPDATE toolgate_counter SET revision = revision - 1000000; UPDATE toolgate_records SET revision = revision - 1000000 WHERE revision > 1000000");
  await box.tools("alice", "off", "echo");
  await until(async () => (await gateway.call(alice, "echo")).isError, "the switch binds");
  assertRefused(await gateway.call(alice, "erase"), /./);
});

test("an address that does not work is refused without printing its password", async (t) => {
  const state = (await postgres.database()).replace("toolgate@", "toolgate:hunter2@");
  const box = team(t);
  for (const address of [`${state}_missing`, `${state}?sslmode=require`, `${state}?sslmode=sometimes`]) {
    const { code, stdout, stderr } = await box.run(["token", "list"], { env: { TOOLGATE_STATE: address } });
    assert.equal(code, 1, stderr);
    assert.match(stderr, /cannot use PostgreSQL/);
    assert.doesNotMatch(stdout + stderr, /hunter2/);
  }
});
