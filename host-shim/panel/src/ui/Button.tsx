import type { LucideIcon } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";

interface Shared {
  onClick?: () => unknown;
  disabled?: boolean;
}

interface ButtonProps extends Shared {
  icon?: LucideIcon;
  kind?: "primary" | "danger" | "quiet";
  submit?: boolean;
  children: ComponentChildren;
}

export function Button({ icon: Icon, kind, submit, children, ...rest }: ButtonProps): VNode {
  return (
    <button type={submit ? "submit" : "button"} class={`button ${kind ?? ""}`} {...rest}>
      {Icon && <Icon />}
      {children}
    </button>
  );
}

interface IconButtonProps extends Shared {
  icon: LucideIcon;
  label: string;
  tabIndex?: number;
}

export function IconButton({ icon: Icon, label, ...rest }: IconButtonProps): VNode {
  return (
    <button type="button" class="icon-button" aria-label={label} title={label} {...rest}>
      <Icon />
    </button>
  );
}
