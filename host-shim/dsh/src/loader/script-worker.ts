// Runs the steps of one program. The thread that started it enforces the deadlines, by ending it.

import { randomBytes } from "node:crypto";
import { parentPort, workerData } from "node:worker_threads";

import { messageOf } from "./errors.ts";
import { type Bindings, type Compiled, Instance } from "./instance.ts";
import type { Interfaces, Program, Step } from "./wit.ts";

export type Order = { program: Program } | { id: number; reply: string };

const compiled = workerData as Compiled;
const instance = new Instance((await import(compiled.bindingsUrl)) as Bindings, compiled);

function faultKind(error: unknown): string {
  if (error instanceof Error && error.cause instanceof RangeError) return "stack-overflow";
  // A failed `memory.grow` leaves no trace but the trap that follows. A buffer that doubles fails past a third of the limit.
  return instance.memoryBytes > compiled.memoryBytes / 3 ? "memory-limit" : "crashed";
}

function run(engine: Interfaces["engine"], order: Order): Step {
  const now = BigInt(Date.now());
  return "program" in order
    ? engine.start(order.program, now, randomBytes(8).readBigUInt64LE())
    : engine.resume(order.id, order.reply, now);
}

parentPort?.on("message", (order: Order) => {
  let step: Step;
  try {
    step = instance.call("engine", (engine) => run(engine, order));
  } catch (error) {
    step = {
      logs: [],
      requests: [],
      outcome: { tag: "err", val: { kind: faultKind(error), detail: messageOf(error) } },
    };
  }
  parentPort?.postMessage(step);
});
// An empty step says that it is ready.
parentPort?.postMessage({ logs: [], requests: [] } satisfies Step);
