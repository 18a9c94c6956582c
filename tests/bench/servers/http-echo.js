// An `echo` tool over streamable HTTP on loopback, with the official SDK and plain JSON answers. It prints its URL.
import { randomUUID } from "node:crypto";
import http from "node:http";
import { json } from "node:stream/consumers";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";

const sessions = new Map();

async function newSession() {
  const server = new McpServer({ name: "echo", version: "1" });
  server.registerTool("echo", { description: "Echoes a message back", inputSchema: { message: z.string() } }, ({ message }) => ({
    content: [{ type: "text", text: `Echo: ${message}` }],
  }));
  const transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    enableJsonResponse: true,
    onsessioninitialized: (id) => sessions.set(id, transport),
  });
  await server.connect(transport);
  return transport;
}

async function answer(request, response) {
  const transport = sessions.get(request.headers["mcp-session-id"]) ?? (await newSession());
  await transport.handleRequest(request, response, request.method === "POST" ? await json(request) : undefined);
}

const listener = http.createServer({ keepAliveTimeout: 600_000 }, (request, response) => answer(request, response).catch(() => response.destroy()));
listener.listen({ host: "127.0.0.1", port: 0, backlog: 1024 }, () => console.log(`http://127.0.0.1:${listener.address().port}/mcp`));
