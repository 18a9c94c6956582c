import type { ComponentChildren, VNode } from "preact";

interface Props {
  title: string;
  hint?: string;
  actions?: ComponentChildren;
  children?: ComponentChildren;
}

export function Card({ title, hint, actions, children }: Props): VNode {
  return (
    <section class="card" aria-label={title}>
      <header>
        <div>
          <h2>{title}</h2>
          {hint && <p class="hint">{hint}</p>}
        </div>
        {actions && <div class="actions">{actions}</div>}
      </header>
      {children}
    </section>
  );
}
