// Adds the component's notices to the next model request.

import { isDeepStrictEqual } from "node:util";

import * as z from "zod/mini";

import { pluginMessage, textBlock } from "./messages.ts";
import type { Plugin } from "./plugin.ts";
import { type Session, leaderOf } from "./sessions.ts";

/** How far a session's model has been told. It is stored, so that a restart loses no notice. */
const Told = z.object({ version: z.literal(1), cursor: z.unknown() });

export function installNotices({ ctx, gateway, store, sessions, reporter }: Plugin): void {
  // Sub-agents are many and brief, so theirs are not stored.
  const unstored = new WeakMap<Session, unknown>();

  function take(session: Session): string {
    const key = `host/told/${session.id}`;
    const [record] = store.read({ tag: "key", val: key });
    const cursor = unstored.get(session) ?? decode(record?.value);
    const { data, text } = gateway.request<{ cursor: unknown }>(session.id, { op: "notices", cursor });
    if (leaderOf(session.header) !== undefined) {
      unstored.set(session, data.cursor);
    } else if (!isDeepStrictEqual(cursor, data.cursor)) {
      const value = Buffer.from(JSON.stringify({ version: 1, cursor: data.cursor }));
      store.commit([{ key, revision: record?.revision ?? 0n, value }]);
    }
    return text;
  }

  sessions.hook({
    opened(session) {
      const hasCursor = unstored.has(session) || store.read({ tag: "key", val: `host/told/${session.id}` }).length > 0;
      if (!hasCursor && session.opened !== "scratch") reporter.attempt(() => take(session));
    },
  });

  // `agent.inject` would do for an idle agent, but in a turn's last step it costs one more model request.
  ctx.on("agent/pre-step", async ({ agent }, next) => {
    const decision = await next();
    const text = decision.messages && reporter.attempt(() => take(sessions.current(agent)));
    if (!text) return decision;
    return { ...decision, messages: [...(decision.messages ?? []), pluginMessage([textBlock(text)], text)] };
  });
}

function decode(value: Uint8Array | undefined): unknown {
  try {
    return value && Told.parse(JSON.parse(Buffer.from(value).toString())).cursor;
  } catch {
    // Notices then start from now, which loses no restriction.
    return undefined;
  }
}
