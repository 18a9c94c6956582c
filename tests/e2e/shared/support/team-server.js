// The server behind a team's gateway. Its arguments are an era, and a folder through which a test watches and steers it.
import fs from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { form, said, serve, text } from "./mini-server.js";

const inFolder = (name) => path.join(process.argv[3], name);
const note = (event) => fs.appendFileSync(inFolder("events"), `${event}\n`);

/** Waits until the test releases `name`, if there is one. */
async function pause(name) {
  if (!name) return;
  note(`holding ${name}`);
  while (!fs.existsSync(inFolder(`release-${name}`))) await sleep(10);
}

const tool = (run) => ({
  async run(values, context) {
    await pause(values.hold);
    return run(values, context);
  },
});

const acting = (verb) =>
  tool(({ what }) => {
    note(`${verb} ${what}`);
    return said(`${verb} ${what}`);
  });

serve({
  tools: {
    echo: tool(({ what }) => said(`echo ${what}`)),
    deploy: acting("deployed"),
    erase: acting("erased"),
    long: tool(({ what }) => said(`${"x".repeat(1500)}${what}`)),
    report: tool(async ({ what, linger }, context) => {
      context.log(what);
      context.progress({ progress: 1, message: what });
      await pause(linger);
      return said("reported");
    }),
    interview: tool(async ({ what }, context) => {
      const { reply } = await context.ask({ reply: form(what, { name: { type: "string" } }) });
      return said(`${what}: ${reply.content.name}`);
    }),
  },
  prompts: { greeting: { run: () => ({ messages: [{ role: "user", content: text("Hello") }] }) } },
  resources: { "team://handbook": { run: () => ({ text: "the handbook" }) } },
});
