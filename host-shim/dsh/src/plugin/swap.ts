import { unwatchFile, watchFile } from "node:fs";

import { Component, messageOf } from "../loader/index.ts";
import type { Plugin } from "./plugin.ts";

const POLL_INTERVAL_MS = 500;

/** Runs the component in `file`, now and whenever the file changes. It resolves after the first attempt. */
export function followComponent(plugin: Plugin, file: string, swapped: () => void): Promise<void> {
  const { ctx, gateway, sessions, reporter } = plugin;
  let isActive = true;
  let latest = Promise.resolve();

  async function swap(): Promise<void> {
    try {
      const component = await Component.fromFile(file);
      if (!isActive) return;
      gateway.swap(component);
    } catch (error) {
      if (isActive) reporter.warnOf("component-refused", `${file}: ${messageOf(error)}`);
      return;
    }
    sessions.reopen();
    reporter.attempt(swapped);
    reporter.tell(reporter.phrase("component-swapped", file));
  }

  // Polling also sees a file that is replaced by a rename, or that does not exist yet.
  const onChange = (): void => void (latest = latest.then(swap));
  ctx.effect(() => {
    watchFile(file, { interval: POLL_INTERVAL_MS, persistent: false }, onChange);
    return () => {
      isActive = false;
      unwatchFile(file, onChange);
    };
  });
  onChange();
  return latest;
}
