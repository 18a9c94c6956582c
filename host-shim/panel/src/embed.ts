import type { Language, Transport } from "./transport";

export * from "./transport";

export type View = "chip" | "picker" | "mode" | "toolbox" | "settings";
export type SettingsPage = "templates" | "groups" | "defaults" | "guest" | "judgments";

export interface MountOptions {
  view: View;
  /** Views that are given the same object share one poll for changes. */
  transport: Transport;
  /** Null where the host has no current session. */
  session: string | null;
  /** The browser's by default. */
  language?: Language;
  /** The system's by default. */
  theme?: "light" | "dark";
  /** Shows one page of `settings` alone, for a host that has its own navigation. */
  page?: SettingsPage;
}

export interface Mounted {
  update(options: Partial<MountOptions>): void;
  unmount(): void;
}

/** Renders a view into a shadow root of `element`. */
export function mount(element: HTMLElement, options: MountOptions): Mounted {
  const root = element.shadowRoot ?? element.attachShadow({ mode: "open" });
  root.textContent = options.view;
  return { update: () => undefined, unmount: () => root.replaceChildren() };
}
