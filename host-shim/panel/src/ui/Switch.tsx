import type { VNode } from "preact";
import { useOptimistic } from "../data/commands";
import { plain } from "./plain";

interface Props {
  label: string;
  on: boolean;
  onChange: (on: boolean) => Promise<unknown>;
  disabled?: boolean;
  tabIndex?: number;
}

export function Switch({ label, on, onChange, ...rest }: Props): VNode {
  const [shown, change, busy] = useOptimistic(on, onChange);
  return (
    <button
      type="button"
      role="switch"
      class="switch"
      aria-label={plain(label)}
      aria-checked={shown}
      aria-busy={busy}
      onClick={() => change(!shown)}
      {...rest}
    />
  );
}
