// A legacy server on stdio that misbehaves as its spec says. Its argument is its folder.
//
//   replies       by method or tool name: "exit", or the raw lines to write, in which
//                 $ID and $TOKEN are filled in, and $FLOOD becomes 65 MB
//   capabilities  in place of {tools: {}}
//   noise         written to stdout before every reply
//   stderr        written at start
//   dies          it exits at start
//   helper        it starts a child, with this `stdio`, that ignores end of input and SIGTERM
//   stubborn      it ignores those itself
import { spawn } from "node:child_process";
import fs from "node:fs";
import readline from "node:readline";
import { folder } from "./folder.js";

const home = folder(process.argv[2]);
const isHelper = process.argv[3] === "helper";
const { stderr = "", dies, helper, stubborn } = home.spec();

function defaultResult({ method, params }, { capabilities = { tools: {} } }) {
  if (method === "initialize") return { protocolVersion: params.protocolVersion, capabilities, serverInfo: { name: "rogue", version: "1" } };
  if (method === "tools/call") return { content: [{ type: "text", text: `ran ${params.name}` }] };
  if (method !== "tools/list") return undefined;
  const named = Object.keys(home.spec().replies ?? {}).filter((name) => name !== "initialize" && !name.includes("/"));
  return { tools: ["work", ...named].map((name) => ({ name, description: `Does ${name}`, inputSchema: { type: "object" } })) };
}

function answer(line) {
  const [message, spec] = [JSON.parse(line), home.spec()];
  const event = message.method === "tools/call" ? message.params.name : (message.method ?? "response");
  home.note(event, { line });
  if (message.id === undefined || !message.method) return;
  const result = defaultResult(message, spec);
  const usual = { jsonrpc: "2.0", id: message.id, ...(result ? { result } : { error: { code: -32601, message: "Method not found" } }) };
  const lines = spec.replies?.[event] ?? [JSON.stringify(usual)];
  if (lines === "exit") process.exit(1);
  const values = { $ID: message.id, $TOKEN: message.params?._meta?.progressToken };
  const fill = (name) => (name === "$FLOOD" ? "x".repeat(65 << 20) : JSON.stringify(values[name]));
  const filled = lines.map((own) => `${own.replace(/\$(ID|TOKEN|FLOOD)/g, fill)}\n`);
  process.stdout.write(Buffer.concat([Buffer.from(spec.noise ?? "", "latin1"), Buffer.from(filled.join(""))]));
}

if (isHelper || stubborn) {
  process.on("SIGTERM", () => {});
  setInterval(() => fs.existsSync(home.root) || process.exit(), 200);
}
home.note(isHelper ? "helper" : "start");
if (!isHelper) {
  process.stderr.write(stderr, () => dies && process.exit(1));
  if (helper) spawn(process.execPath, [import.meta.filename, home.root, "helper"], { stdio: ["ignore", helper, "ignore"] }).unref();
  if (!dies) readline.createInterface({ input: process.stdin }).on("line", answer);
}
