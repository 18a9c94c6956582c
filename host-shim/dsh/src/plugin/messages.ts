import { randomUUID } from "node:crypto";

import type { Block, Message } from "./dsh.ts";

const MAX_SUMMARY_LENGTH = 120;

/** A message from this plugin. Newer hosts accept only this form of source. */
export function pluginMessage(content: Block[], summary: string): Message {
  const source = {
    kind: "plugin:toolgate",
    form: "notice",
    summary: summary.slice(0, MAX_SUMMARY_LENGTH).toWellFormed(),
  };
  return { id: randomUUID(), role: "user", content, source };
}

export function textBlock(text: string): Block {
  return { type: "text", text };
}

export function textOf(content: Block[]): string {
  return content.flatMap((block) => (block.type === "text" ? (block.text ?? []) : [])).join("\n");
}
