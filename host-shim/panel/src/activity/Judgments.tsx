import type { VNode } from "preact";
import { useWords } from "../data/environment";
import { useReading } from "../data/queries";
import { Ago } from "../ui/Ago";
import { Card } from "../ui/Card";
import { plain } from "../ui/plain";
import { Loaded } from "../ui/states";

export function Judgments(): VNode {
  const words = useWords();
  const reading = useReading(null, "judgments");
  return (
    <Card title={words.pages.judgments} hint={words.judgmentsHint}>
      <Loaded from={reading}>
        {({ judgments }) => (
          <ul class="items">
            {judgments.length === 0 && <li class="hint">{words.noJudgments}</li>}
            {judgments.toReversed().map(({ at, session, mode, outcome, detail }, index) => (
              <li key={index}>
                <div>
                  {plain(detail)}
                  <p class="hint">
                    {words.modes[mode]} · {plain(session)} · <Ago at={at} />
                  </p>
                </div>
                <span class={outcome === "ok" ? "badge accent" : "badge warning"}>
                  {words.outcomes[outcome] ?? outcome}
                </span>
              </li>
            ))}
          </ul>
        )}
      </Loaded>
    </Card>
  );
}
