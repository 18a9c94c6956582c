import type { VNode } from "preact";
import { switchWord, useCommands } from "../data/commands";
import { useWords } from "../data/environment";
import { useReading } from "../data/queries";
import { Button } from "../ui/Button";
import { Card } from "../ui/Card";
import { Loaded } from "../ui/states";
import { Switch } from "../ui/Switch";
import { ToolsOff } from "./ToolsOff";

export function Defaults({ session }: { session: string | null }): VNode {
  const words = useWords();
  const here = useCommands(session);
  const shared = useCommands(null);
  const reading = useReading(null, "templates");
  const defaults = reading.value?.defaults;
  const actions = (
    <>
      <Button disabled={session === null} onClick={() => here.run("default", "save")}>
        {words.copySession}
      </Button>
      <Button disabled={!defaults?.guest && !defaults?.tools.length} onClick={() => shared.run("default", "clear")}>
        {words.clear}
      </Button>
    </>
  );
  return (
    <Card title={words.defaultsTitle} hint={words.defaultsHint} actions={actions}>
      <Loaded from={reading}>
        {({ defaults: { guest, tools } }) => (
          <ul class="items">
            <DefaultGuest on={guest} />
            <li>
              <div>
                <strong>{words.tools}</strong>
                <ToolsOff tools={tools} />
              </div>
            </li>
          </ul>
        )}
      </Loaded>
    </Card>
  );
}

export function DefaultGuest({ on }: { on: boolean }): VNode {
  const words = useWords();
  const { set } = useCommands(null);
  return (
    <li>
      <div>
        <strong>{words.startAsGuest}</strong>
        <p class="hint">{words.startAsGuestHint}</p>
      </div>
      <Switch label={words.startAsGuest} on={on} onChange={(wanted) => set("default", switchWord(wanted))} />
    </li>
  );
}
