// The nine clients, as far as `setup` can tell: where each keeps its servers, and how it starts one.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import vm from "node:vm";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { textOf } from "../support/scratch.js";

const APPS = process.platform === "darwin" ? "home/Library/Application Support" : "home/.config";
export const CLIENTS = {
  "claude-desktop": { file: `${APPS}/Claude/claude_desktop_config.json`, key: "mcpServers" },
  "claude-code": { file: "home/.claude.json", key: "mcpServers" },
  cursor: { file: "home/.cursor/mcp.json", key: "mcpServers" },
  vscode: { file: `${APPS}/Code/User/mcp.json`, key: "servers" },
  codex: { file: "home/.codex/config.toml", key: "mcp_servers" },
  gemini: { file: "home/.gemini/settings.json", key: "mcpServers" },
  windsurf: { file: "home/.codeium/windsurf/mcp_config.json", key: "mcpServers" },
  zed: { file: "home/.config/zed/settings.json", key: "context_servers" },
  opencode: { file: "home/.config/opencode/opencode.jsonc", key: "mcp" },
};

export const read = (box, file) => fs.readFileSync(path.resolve(box.root, file), "utf8");

// JSON with comments is JavaScript, and so are the TOML values in these tests once `=` is `:`.
const evaluate = (text) => JSON.parse(vm.runInNewContext(`JSON.stringify(${text}\n)`));
export const readJson = (box, file) => evaluate(read(box, file));

/** The entries in a client's user file, by name. */
export function entries(box, client) {
  const { file, key } = CLIENTS[client];
  if (client !== "codex") return readJson(box, file)[key];
  const tables = read(box, file).matchAll(/^\[mcp_servers\.([\w-]+)\]([^]*?)(?=^\[|$(?![^]))/gm);
  const fields = (body) => evaluate(`{${(body.match(/^\w+ = .*/gm) ?? []).join(",").replaceAll(" = ", ": ")}}`);
  return Object.fromEntries(tables.map(([, name, body]) => [name, fields(body)]));
}
export const names = (box, client) => Object.keys(entries(box, client)).sort();

/** Writes a JSON client's user file. */
export const install = (box, client, servers, others = {}) => box.write(CLIENTS[client].file, { ...others, [CLIENTS[client].key]: servers });

/** Every client file and the gateway's config, with their bytes. */
export function snapshot(box) {
  const files = [box.home, box.workspace].flatMap((folder) => fs.readdirSync(folder, { recursive: true }).map((file) => path.join(folder, file)));
  const existing = [...files, box.configFile].filter((file) => fs.statSync(file, { throwIfNoEntry: false })?.isFile());
  return Object.fromEntries(existing.map((file) => [file, fs.readFileSync(file, "latin1")]));
}

/** Runs `setup --yes`, which must succeed, and gives what it printed. */
export async function setup(box, args = [], options = {}) {
  const { code, stdout, stderr } = await box.run(["setup", "--yes", ...args], options);
  assert.equal(code, 0, stdout + stderr);
  return stdout;
}

/** Starts an entry as a desktop client does: with little environment, and not in the project's folder. */
export async function start(box, entry, { env = {}, cwd = box.home, approve } = {}) {
  const [command, ...args] = [entry.command, entry.args ?? []].flat().map((word) => word.replace("${workspaceFolder}", box.workspace));
  const client = new Client({ name: "client", version: "1" }, { capabilities: approve ? { elicitation: {} } : {} });
  if (approve) client.setRequestHandler("elicitation/create", approve);
  box.defer(() => client.close());
  const environment = { HOME: box.home, PATH: process.env.PATH, ...env, ...entry.env, ...entry.environment };
  await client.connect(new StdioClientTransport({ command, args, cwd, env: environment, stderr: "ignore" }), { timeout: 120_000 });
  const meta = (name, values) => client.callTool({ name, arguments: values }, { timeout: 180_000 });
  return {
    client,
    find: async (values) => textOf(await meta("find_tools", values)),
    call: (tool, values) => meta("call_tool", { tool_name: tool, arguments: values }),
  };
}

export const startClient = (box, client, options) => start(box, entries(box, client).toolgate, options);
