// The parts of DSH's browser half that the client uses.

import type { ComponentType } from "react";

export interface Observable<T> {
  getSnapshot(): T;
  subscribe(listener: () => void): () => void;
}

export interface SessionList {
  /** Most recent first. */
  ids: string[];
  byId: Record<string, { displayTitle: string; origin?: string; blank: boolean } | undefined>;
  current?: string;
}

export interface SlotProps {
  sessionId?: string;
}

interface OptionalServices {
  locale: { getLocale(): { active: string } };
  theme: { getTheme(): { active: { colorScheme: "light" | "dark" } } };
  sessions: { list: Observable<SessionList> };
  workspaces: { list: Observable<{ archivedSessionIds?: string[] }> };
}

export interface ClientContext {
  slots: {
    inject(slot: string, register: () => () => void): void;
    register(
      entry: { name: string; id: string; order: number; label: () => string },
      view: ComponentType<SlotProps>,
    ): () => void;
  };
  connection: {
    rpc: {
      call(
        channel: string,
        endpoint: string,
        payload: unknown,
        signal?: AbortSignal,
      ): Promise<{ ok: true; value: unknown } | { ok: false; error: { code: string; message: string } }>;
    };
  };
  get<Name extends keyof OptionalServices>(name: Name): OptionalServices[Name] | undefined;
  on(event: "locale/change" | "theme/change", listener: () => void): () => void;
}
