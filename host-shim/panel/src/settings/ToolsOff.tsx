import type { VNode } from "preact";
import { useWords } from "../data/environment";
import { Names } from "../ui/Names";

/** The tools that a template, or the defaults, switch off. */
export function ToolsOff({ tools }: { tools: string[] }): VNode {
  const words = useWords();
  return (
    <p class="hint">
      {words.toolsOff(tools.length)} <Names names={tools} />
    </p>
  );
}
