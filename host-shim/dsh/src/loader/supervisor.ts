import type { Component } from "./component.ts";
import { InvalidComponent, Trap } from "./errors.ts";
import type { Instance } from "./instance.ts";
import { Journal } from "./journal.ts";
import type { Call, Event, Interfaces, Problem } from "./wit.ts";

/** Events in one call, which bounds the memory that passing them takes. */
const SLICE = 256;
/** If more events of one slice than this make it trap, the fault is the component's. */
const MAX_SET_ASIDE = 4;

/** Keeps one live instance that knows every accepted event, across traps and swaps. */
export class Supervisor {
  readonly #journal = new Journal();
  readonly #memoryBytes: number;
  #component: Component;
  #instance: Instance;

  constructor(component: Component, memoryBytes: number) {
    this.#memoryBytes = memoryBytes;
    this.#component = component;
    this.#instance = this.#start(component);
  }

  has(name: keyof Interfaces): boolean {
    return this.#instance.interfaces.includes(name);
  }

  call<Name extends keyof Interfaces, T>(name: Name, call: (functions: Interfaces[Name]) => T): T {
    return this.#live().call(name, call);
  }

  apply(events: Event[]): Problem[] {
    const problems: Problem[] = [];
    for (let first = 0; first < events.length; first += SLICE) {
      const slice = events.slice(first, first + SLICE);
      const instance = this.#live();
      let found: Problem[];
      try {
        found = this.#applyTo(instance, slice);
      } catch {
        found = this.#applySingly(slice);
      }
      problems.push(...found.map((problem) => ({ ...problem, index: problem.index + first })));
    }
    return problems;
  }

  /** Replaces the component once a new instance holds the state and has given a verdict. */
  swap(component: Component): void {
    const next = this.#start(component);
    for (const name of this.#instance.interfaces) if (name !== "semantic") next.require(name);
    if (this.has("call-guard")) {
      const session = this.#journal.events().find((event) => event.tag === "session-opened")?.val.id ?? "";
      const probe: Call = {
        session,
        tool: "",
        arguments: "{}",
        route: "nested",
        paths: [],
        approval: { tag: "no-one" },
      };
      next.call("call-guard", (guard) => guard.check(probe));
    }
    this.#component = component;
    this.#instance = next;
  }

  #live(): Instance {
    if (this.#instance.dead) this.#instance = this.#start(this.#component);
    return this.#instance;
  }

  #start(component: Component): Instance {
    const instance = component.instantiate(this.#memoryBytes);
    instance.require("registry");
    instance.require("control");
    const events = this.#journal.events();
    for (let first = 0; first < events.length; first += SLICE) {
      const problems = instance.call("registry", (registry) => registry.apply(events.slice(first, first + SLICE)));
      const rejection = problems.find((problem) => problem.rejected);
      if (rejection) throw new InvalidComponent(`it rejects part of the current state: ${rejection.message}`);
    }
    return instance;
  }

  #applyTo(instance: Instance, events: Event[]): Problem[] {
    const problems = instance.call("registry", (registry) => registry.apply(events));
    const rejected = new Set(problems.filter((problem) => problem.rejected).map((problem) => problem.index));
    for (const [index, event] of events.entries()) if (!rejected.has(index)) this.#journal.record(event);
    return problems;
  }

  /** After a slice trapped: tries each event alone, and sets aside those that trap again. */
  #applySingly(events: Event[]): Problem[] {
    let setAside = 0;
    return events.flatMap((event, index) => {
      const instance = this.#live();
      try {
        return this.#applyTo(instance, [event]).map((problem) => ({ ...problem, index }));
      } catch (error) {
        if (!(error instanceof Trap) || ++setAside > MAX_SET_ASIDE) throw error;
        // The older value may allow more, so it must not stay in force.
        if (event.tag === "record-set") this.#journal.record({ tag: "record-dropped", val: event.val.key });
        const message = `An event was set aside, because ${error.message}.`;
        return [{ index, rejected: true, code: "event-trapped", message }];
      }
    });
  }
}
