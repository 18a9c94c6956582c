// Puts every tool call, on every route and in every agent, to the component.

import { type Approval, type Gateway, messageOf } from "../loader/index.ts";
import type { Activity } from "./activity.ts";
import { ask, unasked } from "./approvals.ts";
import type { Execution } from "./dsh.ts";
import type { Plugin } from "./plugin.ts";
import type { Routes } from "./routes.ts";

export function installGuard(plugin: Plugin, routes: Routes, activity: Activity, ready: Promise<unknown>): void {
  const { ctx, gateway, sessions, reporter } = plugin;
  const answers = new WeakMap<Execution, Approval>();

  function check(exec: Execution, session: string, approval: Approval): ReturnType<Gateway["check"]> {
    const args = JSON.stringify(exec.arguments ?? {});
    return gateway.check({ session, tool: exec.name, arguments: args, route: routes.of(exec), approval });
  }

  // DSH's guard cannot wait for a person, so the question is asked here. Only the guard decides.
  ctx.on("tools/pre-execute", async (exec, next) => {
    await ready;
    const decision = await next();
    if (decision.kind === "deny") return decision;
    const verdict = reporter.attempt(() =>
      check(exec, sessions.current(exec.agent, exec.toolSet).id, unasked(ctx, exec)),
    );
    if (verdict?.tag === "need-approval") answers.set(exec, await ask(ctx, exec, verdict.val, exec.signal));
    return decision;
  });

  ctx.tools.guard((exec) => {
    try {
      const session = sessions.current(exec.agent, exec.toolSet);
      let verdict = check(exec, session.id, answers.get(exec) ?? { tag: "no-one" });
      // The definition changed while the person was deciding.
      if (verdict.tag === "need-approval") verdict = check(exec, session.id, { tag: "no-one" });
      activity.begin(exec, session, verdict.tag === "deny" ? verdict.val : undefined);
      return verdict.tag === "allow" ? undefined : verdict.val.message;
    } catch (error) {
      reporter.warn(messageOf(error));
      return `toolgate: ${messageOf(error)}`;
    }
  });
}
