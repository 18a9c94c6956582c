// The workshop on stdio. Arguments: its folder and its era. With `held` in its spec, it starts once the gate `start` opens.
import { folder } from "./folder.js";
import { legacyServer, modernServer } from "./workshop.js";

const home = folder(process.argv[2]);
home.note("start");
if (home.spec().held) await home.pass("start");
if (process.argv[3] === "modern") {
  const { serveStdio } = await import("@modelcontextprotocol/server/stdio");
  serveStdio(() => modernServer(home), { legacy: "reject" });
} else {
  const { StdioServerTransport } = await import("@modelcontextprotocol/sdk/server/stdio.js");
  await (await legacyServer(home)).connect(new StdioServerTransport());
}
process.stdin.on("end", () => process.exit());
