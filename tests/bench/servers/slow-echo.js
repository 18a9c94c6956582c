// usage: node slow-echo.js NAME. Its `echo` answers after a random delay, so out of order, and says who answered.
import { setTimeout as sleep } from "node:timers/promises";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const MAX_DELAY_MS = 40;
const server = new McpServer({ name: "slow-echo", version: "1" });
server.registerTool("echo", { description: "Echoes a message back", inputSchema: { message: z.string() } }, async ({ message }) => {
  await sleep(Math.random() * MAX_DELAY_MS);
  return { content: [{ type: "text", text: JSON.stringify({ message, server: process.argv[2], pid: process.pid }) }] };
});
await server.connect(new StdioServerTransport());
