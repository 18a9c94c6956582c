// usage: node catalog.js TOOLS.json. Lists those tools over stdio; none can be called.
import fs from "node:fs";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const PAGE = 1000;
const tools = JSON.parse(fs.readFileSync(process.argv[2], "utf8"));
const server = new Server({ name: "catalog", version: "1" }, { capabilities: { tools: {} } });
server.setRequestHandler(ListToolsRequestSchema, ({ params }) => {
  const from = Number(params?.cursor ?? 0);
  return { tools: tools.slice(from, from + PAGE), ...(from + PAGE < tools.length && { nextCursor: String(from + PAGE) }) };
});
await server.connect(new StdioServerTransport());
