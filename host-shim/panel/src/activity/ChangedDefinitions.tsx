import { Check } from "lucide-preact";
import type { VNode } from "preact";
import { useCommands } from "../data/commands";
import { useWords } from "../data/environment";
import { useReading } from "../data/queries";
import { Button } from "../ui/Button";
import { Card } from "../ui/Card";
import { plain } from "../ui/plain";
import { Failed } from "../ui/states";

const LINES: Record<string, "ins" | "del" | undefined> = { "+": "ins", "-": "del" };

/** Shown only while some tool says other than what was accepted. */
export function ChangedDefinitions({ session }: { session: string }): VNode | null {
  const words = useWords();
  const { run } = useCommands(session);
  const { value, error } = useReading(session, "changes");
  if (!value) return error ? <Failed error={error} /> : null;
  if (value.changes.length === 0) return null;
  return (
    <Card title={words.changedDefinitions} hint={words.changedDefinitionsHint}>
      {value.changes.map(({ tool, digest, diff, held }) => (
        <article key={tool} aria-label={plain(tool)}>
          <div class="strip">
            <code class="clip">{plain(tool)}</code>
            <span class="badge warning">{held ? words.held : words.stillInUse}</span>
            <Button icon={Check} onClick={() => run("accept", `${tool}@${digest}`)}>
              {words.accept}
            </Button>
          </div>
          <pre class="diff">
            {diff
              .trimEnd()
              .split("\n")
              .map((line, index) => {
                const Line = LINES[line.charAt(0)] ?? "span";
                return <Line key={index}>{plain(line)}</Line>;
              })}
          </pre>
        </article>
      ))}
    </Card>
  );
}
