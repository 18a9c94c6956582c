import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { test } from "node:test";
import { promisify } from "node:util";

import { SqliteStore, type Store } from "dsh-toolgate/loader";

import { openGateway, verdictOf } from "../support/loader.ts";
import { FIXTURES } from "../support/places.ts";
import { scratch } from "../support/scratch.ts";

const bytes = (...values: number[]) => Uint8Array.from(values);

test("a commit with one stale revision stores nothing", () => {
  const store = new SqliteStore(":memory:");
  assert.ok(store.commit([{ key: "a", revision: 0n, value: bytes(1) }]));
  assert.ok(
    !store.commit([
      { key: "b", revision: 0n, value: bytes(2) },
      { key: "a", revision: 0n, value: bytes(3) },
    ]),
  );
  assert.deepEqual(store.read({ tag: "prefix", val: "" }), [{ key: "a", revision: 1n, value: bytes(1) }]);
});

test("a deleted key keeps its revision, and differs from an empty value", () => {
  const store = new SqliteStore(":memory:");
  store.commit(["p/deleted", "p/空", "p", "q"].map((key) => ({ key, revision: 0n, value: bytes() })));
  store.commit([{ key: "p/deleted", revision: 1n }]);
  assert.deepEqual(store.read({ tag: "prefix", val: "p/" }), [
    { key: "p/deleted", revision: 2n, value: undefined },
    { key: "p/空", revision: 1n, value: bytes() },
  ]);
  assert.deepEqual(
    store.changes(1n).map(({ key }) => key),
    ["p/deleted"],
  );
});

test("a database of a newer format is not opened", () => {
  const file = join(scratch(), "state.db");
  const database = new DatabaseSync(file);
  database.exec("PRAGMA user_version = 2");
  database.close();
  assert.throws(() => new SqliteStore(file), /format 2/);
});

test("a request that loses a race is run again on the newer record", () => {
  const store = new SqliteStore(":memory:");
  const rival = openGateway(["mine", "theirs"], { store });
  let interfere: (() => void) | undefined;
  const racing: Store = {
    revision: () => store.revision(),
    changes: (revision) => store.changes(revision),
    read: (selector) => store.read(selector),
    commit(writes) {
      interfere?.();
      interfere = undefined;
      return store.commit(writes);
    },
  };
  const gateway = openGateway(["mine", "theirs"], { store: racing });
  interfere = () => rival.request("s", { op: "command", line: "off theirs" });
  gateway.request("s", { op: "command", line: "off mine" });
  assert.deepEqual([verdictOf(gateway, "theirs"), verdictOf(rival, "mine")], ["switched-off", "switched-off"]);
});

test("processes that create and write one store at once lose nothing", async () => {
  const file = join(scratch(), "state.db");
  const shares = ["a", "b", "c"].map((writer) => Array.from({ length: 25 }, (_, index) => `${writer}${index}`));
  await Promise.all(
    shares.map((tools) => promisify(execFile)(process.execPath, [join(FIXTURES, "switch-writer.ts"), file, ...tools])),
  );
  const gateway = openGateway(shares.flat(), { store: new SqliteStore(file) });
  assert.deepEqual(
    shares.flat().filter((tool) => verdictOf(gateway, tool) !== "switched-off"),
    [],
  );
});
