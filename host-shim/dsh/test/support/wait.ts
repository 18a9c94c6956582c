import { setTimeout } from "node:timers/promises";

/** Long enough for a slow, busy machine. It only ends a test that would otherwise hang. */
export const PATIENCE_MS = Number(process.env.TOOLGATE_TEST_PATIENCE_MS ?? 120_000);

/** Resolves with the first truthy result. */
export async function until<T>(what: string, probe: () => T | Promise<T>): Promise<NonNullable<T>> {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await setTimeout(50)) {
    const result = await probe();
    if (result) return result;
  }
  throw new Error(`gave up waiting for ${what}`);
}
