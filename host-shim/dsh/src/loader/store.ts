import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { DatabaseSync, type StatementSync } from "node:sqlite";

import type { Selector, Stored } from "./wit.ts";

/** Records with revisions. All keys share one counter, and a deleted key keeps its revision. */
export interface Store {
  /** The highest revision committed. */
  revision(): bigint;
  /** The keys written after `revision`, each with its own. It is called before every verdict. */
  changes(revision: bigint): Pick<Stored, "key" | "revision">[];
  /** The selected records that were ever written, deleted ones too. */
  read(selector: Selector): Stored[];
  /** Stores all of `writes` durably. If any key is no longer at its `revision`, stores none and returns false. */
  commit(writes: Stored[]): boolean;
}

/** The layout of the database. Each value carries a version of its own. */
const FORMAT = 1;
const BUSY_TIMEOUT_MS = 10_000;
const SQLITE_BUSY = 5;
/** Sorts after every character, so it ends the range of keys with one prefix. */
const LAST_CHARACTER = "\u{10FFFF}";

interface Row {
  key: string;
  revision: bigint;
  value: Uint8Array | null;
}

/** A store that any number of processes can share. The file `:memory:` lasts as long as the object. */
export class SqliteStore implements Store {
  readonly #database: DatabaseSync;
  readonly #statements = new Map<string, StatementSync>();

  constructor(file: string) {
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    this.#database = new DatabaseSync(file);
    try {
      this.#database.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}; PRAGMA synchronous = FULL`);
      this.#useWriteAheadLog();
      this.#transaction(() => this.#createTables(file));
    } catch (error) {
      this.#database.close();
      throw error;
    }
  }

  revision(): bigint {
    return (this.#statement("SELECT max(revision) AS revision FROM records").get()?.revision as bigint | null) ?? 0n;
  }

  changes(revision: bigint): Pick<Stored, "key" | "revision">[] {
    return this.#statement("SELECT key, revision FROM records WHERE revision > ?").all(revision) as unknown as Row[];
  }

  read({ tag, val }: Selector): Stored[] {
    const last = tag === "prefix" ? val + LAST_CHARACTER : val;
    const select = this.#statement("SELECT key, revision, value FROM records WHERE key BETWEEN ? AND ? ORDER BY key");
    const rows = select.all(val, last) as unknown as Row[];
    return rows.map(({ key, revision, value }) => ({ key, revision, value: value ?? undefined }));
  }

  commit(writes: Stored[]): boolean {
    return this.#transaction(() => {
      const current = this.#statement("SELECT revision FROM records WHERE key = ?");
      if (writes.some((write) => (current.get(write.key)?.revision ?? 0n) !== write.revision)) return false;
      const revision = this.revision() + 1n;
      // node:sqlite may bind an empty array as NULL, which here means "deleted".
      const replace = this.#statement("REPLACE INTO records VALUES (?, ?, iif(?, coalesce(?, x''), NULL))");
      for (const { key, value } of writes) replace.run(key, revision, value ? 1 : 0, value ?? null);
      return true;
    });
  }

  close(): void {
    this.#database.close();
  }

  /** SQLite does not wait for the lock that this takes, so two processes that start together must retry. */
  #useWriteAheadLog(): void {
    const deadline = Date.now() + BUSY_TIMEOUT_MS;
    for (;;) {
      try {
        return this.#database.exec("PRAGMA journal_mode = WAL");
      } catch (error) {
        const isBusy = ((error as { errcode?: number }).errcode ?? 0) % 256 === SQLITE_BUSY;
        if (!isBusy || Date.now() > deadline) throw error;
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5 + Math.random() * 20);
      }
    }
  }

  #createTables(file: string): void {
    const format = Number(this.#statement("PRAGMA user_version").get()?.user_version);
    if (format > FORMAT) throw new Error(`${file} has format ${format}, and this version reads only ${FORMAT}`);
    if (format === FORMAT) return;
    this.#database.exec(`
      CREATE TABLE records (key TEXT PRIMARY KEY, revision INTEGER NOT NULL, value BLOB) STRICT;
      CREATE INDEX records_by_revision ON records (revision);
      PRAGMA user_version = ${FORMAT}`);
  }

  #transaction<T>(work: () => T): T {
    this.#database.exec("BEGIN IMMEDIATE");
    try {
      const result = work();
      this.#database.exec("COMMIT");
      return result;
    } catch (error) {
      try {
        this.#database.exec("ROLLBACK");
      } catch {
        // After some errors, such as a full disk, SQLite has already rolled back.
      }
      throw error;
    }
  }

  #statement(sql: string): StatementSync {
    let statement = this.#statements.get(sql);
    if (!statement) {
      statement = this.#database.prepare(sql);
      statement.setReadBigInts(true);
      this.#statements.set(sql, statement);
    }
    return statement;
  }
}
