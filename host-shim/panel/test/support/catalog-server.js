// An MCP server whose tools are those in a JSON file. It announces each change to the file.
import { readFileSync, watchFile } from "node:fs";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const file = process.argv[2];
const server = new Server({ name: "catalog", version: "1.0.0" }, { capabilities: { tools: { listChanged: true } } });

server.setRequestHandler(ListToolsRequestSchema, () => ({
  tools: JSON.parse(readFileSync(file, "utf8")).map((tool) => ({ inputSchema: { type: "object" }, ...tool })),
}));
server.setRequestHandler(CallToolRequestSchema, ({ params }) => ({
  content: [{ type: "text", text: `ran ${params.name}` }],
}));
watchFile(file, { interval: 100, persistent: false }, () => server.sendToolListChanged());
await server.connect(new StdioServerTransport());
