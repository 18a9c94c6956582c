// Other builds of the gateway component, made by editing the bytes of the real one.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";

import { capMemory, mapSections } from "../../src/loader/memory-cap.ts";
import { COMPONENTS } from "./places.ts";

const CORE_MODULE_SECTION = 1;

export function componentBytes(name: "gateway" | "script"): Buffer {
  return readFileSync(join(COMPONENTS, `${name}.wasm`));
}

/** A build that says `text` in capitals. */
export function shouting(component: Uint8Array, text: string): Buffer {
  const bytes = Buffer.from(component).toString("latin1");
  assert.ok(bytes.includes(text), `the component does not hold "${text}"`);
  return Buffer.from(bytes.replaceAll(text, text.toUpperCase()), "latin1");
}

/** A build that traps when it needs more memory than this. */
export function cramped(component: Uint8Array, bytes: number): Uint8Array {
  return mapSections(component, CORE_MODULE_SECTION, (module) => capMemory(module, bytes));
}
