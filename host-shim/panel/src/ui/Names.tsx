import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { useWords } from "../data/environment";
import { plain } from "./plain";

const FIRST_SHOWN = 8;
const STEP = 200;

/** Names as tags: the first few, and more on request. */
export function Names({ names }: { names: string[] }): VNode {
  const words = useWords();
  const [shown, setShown] = useState(FIRST_SHOWN);
  return (
    <span class="names">
      {names.slice(0, shown).map((name) => (
        <code key={name}>{plain(name)}</code>
      ))}
      {names.length > shown && (
        <button type="button" class="link" onClick={() => setShown(shown + STEP)}>
          {words.more(names.length - shown)}
        </button>
      )}
    </span>
  );
}
