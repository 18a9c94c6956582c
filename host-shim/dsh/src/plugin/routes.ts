import type { Route } from "../loader/index.ts";
import type { Agent, Context, Execution } from "./dsh.ts";
import type { Reporter } from "./reporter.ts";

/**
 * Says how a call arrived. A model that was shown the unfiltered list must be able to use it, so its calls count as
 * nested: that lifts the route rule and no other.
 */
export class Routes {
  readonly #reporter: Reporter;
  /** The names that each agent's latest request was meant to list; null if it was left unfiltered. */
  readonly #listed = new WeakMap<Agent, Set<string> | null>();

  constructor(ctx: Context, reporter: Reporter) {
    this.#reporter = reporter;
    ctx.on("agent/inbox/claimed", ({ agent }) => {
      if (!this.#listed.has(agent)) this.#listed.set(agent, new Set());
    });
  }

  assembled(agent: Agent, listed: Set<string> | null): void {
    this.#listed.set(agent, listed);
  }

  of({ agent, parent, name }: Execution): Route {
    if (parent !== undefined || !agent) return "nested";
    const listed = this.#listed.get(agent);
    if (listed === null) return "nested";
    if (listed?.has(name) || !agent.session.requestHeader()?.tools?.some((tool) => tool.name === name)) return "direct";
    // The host sent a tool that had been taken out, or never asked. Without a list, the request predates the plugin.
    if (listed) this.#reporter.warnOf("filter-unavailable", "system-prompt/assemble");
    return "nested";
  }
}
