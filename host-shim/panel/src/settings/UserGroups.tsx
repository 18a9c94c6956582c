import { Layers, Plus, Trash2 } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { useCommands } from "../data/commands";
import { useWords } from "../data/environment";
import { useReading } from "../data/queries";
import { Button, IconButton } from "../ui/Button";
import { Card } from "../ui/Card";
import { FormDialog } from "../ui/Dialog";
import { Names } from "../ui/Names";
import { plain } from "../ui/plain";
import { Empty, Loaded } from "../ui/states";
import { GroupEditor, membersOf } from "./GroupEditor";

/** Groups belong to all sessions. This one supplies the servers and skills to choose from. */
export function UserGroups({ session }: { session: string }): VNode {
  const words = useWords();
  const { set } = useCommands(session);
  const reading = useReading(session, "groups");
  const [editing, setEditing] = useState<{ name: string | null } | null>(null);
  const [deleting, setDeleting] = useState<string | null>(null);
  const add = (
    <Button kind="primary" icon={Plus} disabled={!reading.value} onClick={() => setEditing({ name: null })}>
      {words.newGroup}
    </Button>
  );
  return (
    <Card title={words.pages.groups} hint={words.groupsHint} actions={add}>
      <Loaded from={reading}>
        {({ userGroups }) =>
          Object.keys(userGroups).length === 0 ? (
            <Empty icon={Layers} title={words.noGroups} hint={words.noGroupsHint} />
          ) : (
            <ul class="items">
              {Object.entries(userGroups).map(([name, group]) => (
                <li key={name}>
                  <div>
                    <strong>{plain(name)}</strong>
                    <p class="hint">
                      {membersOf(group).length === 0 ? words.noMembers : <Names names={membersOf(group)} />}
                    </p>
                  </div>
                  <Button onClick={() => setEditing({ name })}>{words.edit}</Button>
                  <IconButton icon={Trash2} label={words.deleteNamed(plain(name))} onClick={() => setDeleting(name)} />
                </li>
              ))}
            </ul>
          )
        }
      </Loaded>
      {editing && reading.value && (
        <GroupEditor session={session} known={reading.value} name={editing.name} onClose={() => setEditing(null)} />
      )}
      {deleting !== null && (
        <FormDialog
          title={words.deleteNamed(deleting)}
          action={words.delete}
          danger
          onSubmit={() => set("group", "delete", deleting)}
          onClose={() => setDeleting(null)}
        >
          <p>{words.deleteGroupHint}</p>
        </FormDialog>
      )}
    </Card>
  );
}
