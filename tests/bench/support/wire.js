// Bare JSON-RPC to `toolgate serve`. Unlike a client, it counts answers that never come, come twice or were not asked for.
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { BIN } from "../../e2e/support/scratch.js";

const PATIENCE_MS = 60_000;

export async function openWire(box, args, env) {
  const transport = new StdioClientTransport({ command: BIN, args: ["serve", ...args], cwd: box.workspace, env: { ...box.env, ...env }, stderr: "pipe" });
  const waiting = new Map();
  let lastId = 0;
  const wire = {
    stderr: "",
    unanswered: 0,
    surplus: 0,
    close: () => transport.close(),
    /** The whole answer, or undefined if none came. */
    async request(method, params) {
      const [id, { promise, resolve }] = [++lastId, Promise.withResolvers()];
      waiting.set(id, resolve);
      const timer = setTimeout(resolve, PATIENCE_MS);
      transport.send({ jsonrpc: "2.0", id, method, params }).catch(() => resolve());
      const answer = await promise;
      clearTimeout(timer);
      waiting.delete(id);
      if (!answer) wire.unanswered++;
      return answer;
    },
  };
  transport.stderr.on("data", (chunk) => (wire.stderr += chunk));
  transport.onclose = () => waiting.forEach((resolve) => resolve());
  transport.onerror = () => wire.surplus++;
  transport.onmessage = (message) => {
    if (message.method) return;
    waiting.get(message.id)?.(message);
    if (!waiting.delete(message.id)) wire.surplus++;
  };
  box.defer(wire.close);
  await transport.start();
  wire.pid = transport.pid;
  const opened = await wire.request("initialize", { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "bench", version: "1" } });
  if (!opened?.result) throw new Error(`toolgate did not start: ${wire.stderr}`);
  await transport.send({ jsonrpc: "2.0", method: "notifications/initialized" });
  return wire;
}
