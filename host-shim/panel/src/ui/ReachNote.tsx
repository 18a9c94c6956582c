import { Info } from "lucide-preact";
import type { VNode } from "preact";
import { useWords } from "../data/environment";

export function ReachNote(): VNode {
  return (
    <p class="reach">
      <Info />
      {useWords().reach}
    </p>
  );
}
