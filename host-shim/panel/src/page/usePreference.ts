import { useState } from "preact/hooks";

/** One of `allowed`, remembered by the browser if it permits that. Undefined until the person chooses. */
export function usePreference<T extends string>(
  name: string,
  allowed: readonly T[],
): [T | undefined, (value: T) => void] {
  const key = `toolgate.${name}`;
  const [value, setValue] = useState(() => {
    try {
      return allowed.find((own) => own === localStorage.getItem(key));
    } catch {
      return undefined;
    }
  });
  function choose(chosen: T): void {
    setValue(chosen);
    try {
      localStorage.setItem(key, chosen);
    } catch {
      // Storage is blocked, so the choice lasts until the page closes.
    }
  }
  return [value, choose];
}
