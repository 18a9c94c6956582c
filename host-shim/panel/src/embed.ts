/** The entry for a host that puts the views in its own page, whatever framework that uses. */

import { h, render } from "preact";
import { Embedded, type MountOptions } from "./embedded/Embedded";
import { viewStyles } from "./styles/sheets";

export type { MountOptions, View } from "./embedded/Embedded";
export type { SettingsPage } from "./pages";
export * from "./transport";

export interface Mounted {
  update(options: Partial<MountOptions>): void;
  unmount(): void;
}

/** Renders a view into a shadow root of `element`. */
export function mount(element: HTMLElement, options: MountOptions): Mounted {
  const root = element.shadowRoot ?? element.attachShadow({ mode: "open" });
  root.adoptedStyleSheets = [viewStyles()];
  let current = options;
  function update(changed: Partial<MountOptions>): void {
    current = { ...current, ...changed };
    render(h(Embedded, current), root);
  }
  update({});
  return { update, unmount: () => render(null, root) };
}
