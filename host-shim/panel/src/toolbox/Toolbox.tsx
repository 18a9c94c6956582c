import { RotateCcw } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { useCommands } from "../data/commands";
import { useWords } from "../data/environment";
import { useListing } from "../data/queries";
import { Controls } from "../session/Controls";
import { Button } from "../ui/Button";
import { FormDialog } from "../ui/Dialog";
import { Loaded } from "../ui/states";
import { ToolList } from "./ToolList";

export function Toolbox({ session }: { session: string }): VNode {
  const words = useWords();
  const { run } = useCommands(session);
  const [resetting, setResetting] = useState(false);
  return (
    <Loaded from={useListing(session)}>
      {(all) => (
        <>
          <Controls session={session} state={all.state} />
          <ToolList session={session} all={all}>
            <span class="keys">{words.keys}</span>
            <Button kind="quiet" icon={RotateCcw} onClick={() => setResetting(true)}>
              {words.reset}
            </Button>
          </ToolList>
          {resetting && (
            <FormDialog
              title={words.resetTitle}
              action={words.reset}
              danger
              onSubmit={() => run("reset")}
              onClose={() => setResetting(false)}
            >
              <p>{words.resetHint}</p>
            </FormDialog>
          )}
        </>
      )}
    </Loaded>
  );
}
