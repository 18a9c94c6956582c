import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useMemo } from "preact/hooks";
import { EnvironmentContext } from "../data/environment";
import { Store } from "../data/store";
import type { Language, Transport } from "../transport";
import { ToastProvider } from "./Toasts";

interface Props {
  transport: Transport;
  language: Language;
  theme: "light" | "dark" | undefined;
  /** Whether it sits in a line of the host's controls, or fills its element. */
  inline?: boolean;
  children: ComponentChildren;
}

/** What every view stands in: the store, the language, the theme and toasts. */
export function Root({ transport, language, theme, inline, children }: Props): VNode {
  const environment = useMemo(() => ({ store: Store.of(transport), language }), [transport, language]);
  useLayoutEffect(() => environment.store.feed.listen(() => undefined), [environment.store]);
  return (
    <EnvironmentContext.Provider value={environment}>
      <div class={inline ? "root inline" : "root"} data-theme={theme} lang={languageTag(language)}>
        <ToastProvider>{children}</ToastProvider>
      </div>
    </EnvironmentContext.Provider>
  );
}

export function languageTag(language: Language): string {
  return language === "zh" ? "zh-Hans" : "en";
}
