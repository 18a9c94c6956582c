import { Search } from "lucide-preact";
import type { VNode } from "preact";

interface Props {
  label: string;
  placeholder?: string;
  value: string;
  onInput: (value: string) => void;
  onArrowDown?: () => void;
  autofocus?: boolean;
}

export function SearchField({ label, placeholder = label, value, onInput, onArrowDown, autofocus }: Props): VNode {
  return (
    <div class="search">
      <Search />
      <input
        type="search"
        aria-label={label}
        placeholder={placeholder}
        value={value}
        autofocus={autofocus}
        autocomplete="off"
        spellcheck={false}
        onInput={(event) => onInput(event.currentTarget.value)}
        onKeyDown={(event) => {
          // While an input method composes, the arrows choose among its candidates.
          if (event.key !== "ArrowDown" || event.isComposing || !onArrowDown) return;
          event.preventDefault();
          onArrowDown();
        }}
      />
    </div>
  );
}
