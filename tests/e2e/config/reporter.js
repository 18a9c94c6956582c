// An MCP server whose tools all answer with how it was started. It has no dependencies, so it starts quickly.
import fs from "node:fs";
import readline from "node:readline";

const TOOLS = [
  { name: "report", annotations: { readOnlyHint: true } },
  { name: "write", annotations: { destructiveHint: false } },
  { name: "erase", annotations: { destructiveHint: true } },
  { name: "db.drop", annotations: { destructiveHint: true } },
  { name: "hang", annotations: { readOnlyHint: true } },
].map((tool) => ({ ...tool, description: `The ${tool.name} tool`, inputSchema: { type: "object" } }));

/** The reply to one message, if it gets one. */
export function answer({ id, method, params }, facts) {
  if (id === undefined || params?.name === "hang") return undefined;
  const result = {
    initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "reporter", version: "1" } },
    "tools/list": { tools: TOOLS },
    "tools/call": { content: [{ type: "text", text: JSON.stringify(facts) }] },
  }[method];
  return JSON.stringify({ jsonrpc: "2.0", id, ...(result ? { result } : { error: { code: -32601, message: "Method not found" } }) });
}

if (import.meta.main) {
  if (process.env.MARK_START) fs.writeFileSync(process.env.MARK_START, "");
  const facts = { args: process.argv.slice(2), env: process.env, cwd: process.cwd(), pid: process.pid };
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const reply = answer(JSON.parse(line), facts);
    if (reply) console.log(reply);
  }
}
