// The memory of the gateway's own process, with 50 English tools.
import { setTimeout as sleep } from "node:timers/promises";
import { official } from "../../e2e/support/scratch.js";
import { compressor, configured, direct, fastmcp, launchToSearch, toolgate } from "../support/contenders.js";
import { memoryOf } from "../support/processes.js";
import { atMost, size, table, times } from "../support/report.js";
import { inRounds, medianOf } from "../support/timing.js";
import { catalog } from "../support/upstreams.js";

const TOOLS = 50;
/** Long enough for work that follows a call, such as writing the log. */
const SETTLE_MS = 1500;

/** server-everything, and real tools from livemcp for the rest. */
async function servers(bench) {
  const [box, everything] = [bench.scratch(), official("everything")];
  const { tools, close } = await direct(box, everything);
  await close();
  const english = bench.data.tools("livemcp").filter((tool) => /^[ -~]*$/.test(JSON.stringify(tool)));
  return { everything, catalog: catalog(box, english, TOOLS - tools.length).server };
}

export async function memory(bench) {
  const fifty = await servers(bench);
  const box = configured(bench, () => fifty);
  await launchToSearch(() => toolgate(box));
  const contenders = { toolgate: () => toolgate(box), "mcp-compressor": () => compressor(box), FastMCP: () => fastmcp(box, bench.data) };
  const results = await inRounds(bench.quick ? 1 : 3, contenders, async (launch) => {
    const gateway = await launch();
    await gateway.search();
    await gateway.echo();
    await sleep(bench.quick ? 0 : SETTLE_MS);
    const used = memoryOf(gateway.pid);
    await gateway.close();
    return used;
  });

  const rows = Object.entries(results).map(([name, rounds]) => {
    const ratio = medianOf(rounds, "rss") / medianOf(results["mcp-compressor"], "rss");
    return [name, ...["anonymous", "rss"].map((field) => size(medianOf(rounds, field))), ...(name === "toolgate" ? atMost(ratio, 0.5) : [times(ratio)])];
  });
  table([`${TOOLS} tools`, "not backed by files", "RSS", "RSS against mcp-compressor", "target", "result"], rows);
}
