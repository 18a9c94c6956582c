import { Plug } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";
import { useWords } from "../data/environment";
import { Empty } from "../ui/states";

export function NoSessions({ children }: { children?: ComponentChildren }): VNode {
  const words = useWords();
  return (
    <Empty icon={Plug} title={words.noSessions} hint={words.noSessionsHint}>
      {children}
    </Empty>
  );
}
