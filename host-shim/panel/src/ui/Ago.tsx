import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { useEnvironment, useWords } from "../data/environment";

const MINUTE = 60_000;
const UNITS = [
  ["day", 24 * 60 * MINUTE],
  ["hour", 60 * MINUTE],
  ["minute", MINUTE],
] as const;
const FORMATS = { en: new Intl.RelativeTimeFormat("en"), zh: new Intl.RelativeTimeFormat("zh") };
const EXACT = { dateStyle: "medium", timeStyle: "medium" } as const;
const EXACT_FORMATS = { en: new Intl.DateTimeFormat("en", EXACT), zh: new Intl.DateTimeFormat("zh", EXACT) };

/** How long ago something was, kept current. */
export function Ago({ at }: { at: number }): VNode {
  const { language } = useEnvironment();
  const words = useWords();
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), MINUTE / 2);
    return () => clearInterval(timer);
  }, []);
  const unit = UNITS.find(([, length]) => now - at >= length);
  return (
    <time dateTime={new Date(at).toISOString()} title={EXACT_FORMATS[language].format(at)}>
      {unit ? FORMATS[language].format(-Math.floor((now - at) / unit[1]), unit[0]) : words.justNow}
    </time>
  );
}
