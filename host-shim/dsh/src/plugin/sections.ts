// Matches the system prompt's `tool:*` sections to the tools that they describe.

import type { Assembly } from "./dsh.ts";

const PREFIX = "tool:";

type Section = Assembly["sections"][number];

/** A section that was taken out of the prompt. */
export interface Prose {
  tools: string[];
  text: string;
}

/** Most sections are named after a tool. Some are named after a family, as `tool:jobs` is after `job_list`. */
function toolsOf(topic: string, known: Set<string>): string[] {
  if (known.has(topic)) return [topic];
  const stem = topic.replace(/s$/, "");
  return [...known].filter((name) => name.split("_").some((word) => word === topic || word === stem));
}

/** Takes out the prose about tools outside `described`. Prose that matches no tool stays only if `keepUnmatched`. */
export function sortProse(
  sections: Section[],
  known: Set<string>,
  described: Set<string>,
  keepUnmatched: boolean,
): { kept: Section[]; dropped: Prose[] } {
  const dropped: Prose[] = [];
  const kept = sections.filter(({ name, text }) => {
    if (!name.startsWith(PREFIX)) return true;
    const tools = toolsOf(name.slice(PREFIX.length), known);
    const isKept = tools.length === 0 ? keepUnmatched : tools.some((tool) => described.has(tool));
    if (!isKept) dropped.push({ tools, text });
    return isKept;
  });
  return { kept, dropped };
}
