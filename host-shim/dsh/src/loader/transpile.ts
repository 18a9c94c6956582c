// Turns a component into core modules and JavaScript bindings, with jco.

import { callBindgen, generate } from "@bytecodealliance/jco-transpile/component";

/** `component.js` and the core modules that it names. */
export type Transpiled = Map<string, Uint8Array>;

export async function transpile(component: Uint8Array): Promise<Transpiled> {
  const { files, imports } = await callBindgen(() =>
    generate(component, {
      name: "component",
      instantiation: { tag: "sync" },
      noTypescript: true,
      noComponentErrorWrapping: true,
      base64Cutoff: 0,
      perfSyncFastPath: true,
    }),
  );
  if (imports.length > 0) throw new Error(`it imports ${imports.join(", ")}`);
  return new Map(files);
}
