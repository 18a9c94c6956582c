import { Hand } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { useEnvironment, useWords } from "../data/environment";
import { useFeed } from "../data/queries";
import { asError } from "../data/resource";
import type { PendingApproval } from "../transport";
import { Ago } from "../ui/Ago";
import { Button } from "../ui/Button";
import { plain } from "../ui/plain";
import { useToast } from "../ui/Toasts";

/** Calls of any session that wait for a person. The oldest is first, so a new one moves no button. */
export function PendingApprovals(): VNode {
  return (
    <div class="approvals" aria-live="polite">
      {useFeed()
        .approvals.toSorted((a, b) => a.at - b.at)
        .map((approval) => (
          <Question key={approval.id} {...approval} />
        ))}
    </div>
  );
}

function Question({ id, session, at, message, choices }: PendingApproval): VNode {
  const words = useWords();
  const { transport } = useEnvironment().store;
  const toast = useToast();
  const [answered, setAnswered] = useState(false);
  async function answer(choice: string | null): Promise<void> {
    setAnswered(true);
    try {
      await transport.answer(id, choice);
    } catch (thrown) {
      setAnswered(false);
      toast({ tone: "bad", title: words.notAnswered, text: asError(thrown).message });
    }
  }
  const [question = "", ...args] = plain(message).split("\n");
  return (
    <section class="approval" aria-label={words.approvalNeeded}>
      <header>
        <Hand />
        <strong>{question}</strong>
        <span class="hint">
          {plain(session)} · <Ago at={at} />
        </span>
      </header>
      {args.length > 0 && (
        <pre class="code" tabIndex={0}>
          {args.join("\n")}
        </pre>
      )}
      <div class="actions">
        {choices.map((choice, index) => (
          <Button
            key={choice.id}
            kind={index === 0 ? "primary" : undefined}
            disabled={answered}
            onClick={() => answer(choice.id)}
          >
            {choice.label}
          </Button>
        ))}
        <Button kind="danger" disabled={answered} onClick={() => answer(null)}>
          {words.decline}
        </Button>
      </div>
    </section>
  );
}
