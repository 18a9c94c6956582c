// The `toolGateway` service, through which other plugins declare provider groups.

import type { Event, Group } from "../loader/index.ts";

export interface GroupSpec {
  id: string;
  title?: string;
  origin?: string;
  /** False by default. */
  defaultEnabled?: boolean;
  /** The first members. */
  names?: string[];
}

export interface GroupHandle {
  /** Throws if the tool is in another group, or this one was disposed. */
  add(name: string): void;
  remove(name: string): void;
  setDefaultEnabled(enabled: boolean): void;
  dispose(): void;
}

export interface GroupSummary {
  id: string;
  title: string;
  origin: string;
  defaultEnabled: boolean;
  size: number;
}

export interface ToolGateway {
  /** Throws if the id is taken, or a member is in another group. */
  registerGroup(spec: GroupSpec): GroupHandle;
  listGroups(): GroupSummary[];
}

/** Passes an event to the component, and throws if it is rejected. */
type Sink = (event: Event) => void;

/** Callers are plain JavaScript, so anything may stand where text should. */
function textOf(value: unknown): string {
  return typeof value === "string" ? value.trim() : "";
}

export class ProviderGroups {
  /** Rises with each change. */
  changes = 0;
  /** By registration. */
  readonly #groups = new Map<string, Group>();
  #registrations = 0;
  #sink?: Sink;

  readonly service: ToolGateway = Object.freeze({
    registerGroup: (spec: GroupSpec) => this.#register(spec),
    listGroups: () =>
      [...this.#groups.values()].map(({ id, title, origin, defaultEnabled, tools }) => {
        return { id, title, origin, defaultEnabled, size: tools.length };
      }),
  });

  /** What a new component must be told. */
  events(): Event[] {
    return [...this.#groups.values()].map((val) => ({ tag: "group-set", val }));
  }

  /** Sends every later change to `sink`, until the result is called. */
  attach(sink: Sink): () => void {
    this.#sink = sink;
    return () => {
      if (this.#sink === sink) this.#sink = undefined;
    };
  }

  #set(group: Group): void {
    this.#sink?.({ tag: "group-set", val: group });
    this.#groups.set(group.registration, group);
    this.changes++;
  }

  #register(spec: GroupSpec): GroupHandle {
    const [id, registration] = [textOf(spec.id), String(++this.#registrations)];
    const tools = [...new Set(Array.isArray(spec.names) ? spec.names.map(textOf) : [])].filter(Boolean);
    const [title, origin] = [textOf(spec.title) || id, textOf(spec.origin)];
    this.#set({ id, registration, title, origin, defaultEnabled: spec.defaultEnabled === true, tools });

    const change = (edit: (group: Group) => Partial<Group>): void => {
      const group = this.#groups.get(registration);
      if (group) this.#set({ ...group, ...edit(group) });
    };
    return Object.freeze({
      add: (name: string) => {
        if (!this.#groups.has(registration)) throw new Error(`the group ${id} was disposed`);
        const added = textOf(name);
        if (added) change(({ tools }) => (tools.includes(added) ? {} : { tools: [...tools, added] }));
      },
      remove: (name: string) => change(({ tools }) => ({ tools: tools.filter((tool) => tool !== textOf(name)) })),
      setDefaultEnabled: (enabled: boolean) => change(() => ({ defaultEnabled: enabled === true })),
      dispose: () => {
        if (!this.#groups.delete(registration)) return;
        this.#sink?.({ tag: "group-removed", val: id });
        this.changes++;
      },
    });
  }
}
