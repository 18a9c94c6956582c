import type { Failure } from "../loader/index.ts";
import type { Execution } from "./dsh.ts";
import type { Plugin } from "./plugin.ts";
import type { Session } from "./sessions.ts";

const FLUSH_DELAY_MS = 500;

interface Entry {
  at: number;
  tool: string;
  verdict: string;
  micros: number;
  reason?: string;
  arguments?: string;
}

/** Sends finished and refused calls to the component's log, in batches. */
export class Activity {
  readonly #plugin: Plugin;
  readonly #begun = new WeakMap<Execution, { session: Session; at: number; started: number; refusal?: Failure }>();
  readonly #pending = new Map<string, Entry[]>();
  #timer?: NodeJS.Timeout;

  constructor(plugin: Plugin) {
    this.#plugin = plugin;
    plugin.ctx.on("tools/result", (exec, { isError }) => this.#finish(exec, isError));
    plugin.sessions.hook({ closing: () => this.flush() });
    plugin.ctx.effect(() => () => this.flush());
  }

  begin(exec: Execution, session: Session, refusal: Failure | undefined): void {
    // A meta-tool's target is logged in its place.
    if (!refusal && this.#plugin.catalog.reserved.has(exec.name)) return;
    this.#begun.set(exec, { session, refusal, at: Date.now(), started: performance.now() });
  }

  flush(): void {
    const { gateway, reporter } = this.#plugin;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    for (const [session, calls] of this.#pending)
      reporter.attempt(() => gateway.request(session, { op: "log", calls }));
    this.#pending.clear();
  }

  #finish(exec: Execution, isError: boolean): void {
    const begun = this.#begun.get(exec);
    if (!begun) return;
    const { session, at, started, refusal } = begun;
    const outcome = isError ? (exec.signal.aborted ? "cancelled" : "error") : "ok";
    const entries = this.#pending.get(session.id) ?? [];
    entries.push({
      at,
      tool: exec.name,
      verdict: refusal?.code ?? outcome,
      micros: Math.round((performance.now() - started) * 1000),
      reason: refusal?.message,
      arguments: session.logsArguments ? JSON.stringify(exec.arguments) : undefined,
    });
    this.#pending.set(session.id, entries);
    this.#timer ??= setTimeout(() => this.flush(), FLUSH_DELAY_MS).unref();
  }
}
