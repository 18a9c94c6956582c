// Matches the system prompt's `tool:*` sections to the tools that they describe.

import type { Assembly } from "./dsh.ts";

const PREFIX = "tool:";

/** Most sections are named after a tool. Some are named after a family, as `tool:jobs` is after `job_list`. */
function toolsOf(topic: string, known: Set<string>): string[] {
  if (known.has(topic)) return [topic];
  const stem = topic.replace(/s$/, "");
  return [...known].filter((name) => name.split("_").some((word) => word === topic || word === stem));
}

/** Drops the prose about tools outside `kept`. Prose that matches no tool stays only if `keepUnmatched`. */
export function dropHiddenProse(
  sections: Assembly["sections"],
  known: Set<string>,
  kept: Set<string>,
  keepUnmatched: boolean,
): Assembly["sections"] {
  return sections.filter(({ name }) => {
    if (!name.startsWith(PREFIX)) return true;
    const tools = toolsOf(name.slice(PREFIX.length), known);
    return tools.length === 0 ? keepUnmatched : tools.some((tool) => kept.has(tool));
  });
}
