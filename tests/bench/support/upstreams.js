// Config entries for the servers that stand behind the gateways.
import path from "node:path";
import { official } from "../../e2e/support/scratch.js";

/** One of the servers in ../servers. */
export const fixture = (name, ...args) => ({ command: process.execPath, args: [path.join(import.meta.dirname, `../servers/${name}.js`), ...args] });

export const officialServers = (box) => ({
  everything: official("everything"),
  filesystem: official("filesystem", box.workspace),
  memory: official("memory"),
});

/** A server that lists `count` tools: those given, over again if they are too few, under distinct names. */
export function catalog(box, tools, count) {
  const listed = Array.from({ length: count }, (_, index) => {
    const { name, description, inputSchema } = tools[index % tools.length];
    return { name: `${name.replace(/[^\w-]/g, "_").slice(0, 48)}_${index}`, description, inputSchema: { ...inputSchema, type: "object" } };
  });
  return { server: fixture("catalog", box.write("catalog.json", listed)), last: listed.at(-1).name };
}
