import { messageOf } from "../loader/index.ts";
import type { Control } from "./control.ts";
import type { Plugin } from "./plugin.ts";

/** The `/tools` slash command. */
export function installCommand({ ctx, reporter }: Plugin, control: Control): void {
  ctx.inject(["commands"], ({ commands }) => {
    reporter.attempt(() =>
      commands.register({
        name: "tools",
        description: reporter.phrase("command-summary"),
        input: { hint: "[help]" },
        handler: ({ agent, rawInput }) =>
          control.request(agent, { op: "command", line: rawInput }).then(
            ({ text }) => ({ kind: "success", text }),
            (error) => ({ kind: "error", text: messageOf(error) }),
          ),
      }),
    );
  });
}
