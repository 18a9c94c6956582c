// How search grows from 10,000 tools to 100,000.
import { measure } from "../support/commands.js";
import { atMost, count, duration, size, table, verdict } from "../support/report.js";
import { inRounds, medianOf } from "../support/timing.js";

export async function scale({ data, quick, scratch }) {
  const { toolsFile, queriesFile } = data.suite("livemcp-xl", scratch(), quick);
  const few = quick ? 100 : 10_000;
  const { small, large } = await inRounds(quick ? 1 : 3, { small: few, large: 10 * few }, (tools) => measure("scale", toolsFile, queriesFile, tools));

  const growth = (name, field, shown) => {
    const [before, after] = [medianOf(small, field), medianOf(large, field)];
    return [name, shown(before), shown(after), ...atMost(after / before, 15)];
  };
  const perTool = [medianOf(small, "indexBytes") / few, medianOf(large, "indexBytes") / few / 10];
  const addition = medianOf(small, "addMs") / medianOf(small, "buildMs");
  const stalls = [small, large].map((rounds) => Math.max(...rounds.map((round) => round.stallMs)));
  table(
    ["tools", count(few), count(10 * few), "ratio", "target", "result"],
    [
      growth("index build", "buildMs", duration),
      growth("catalog and index", "bytes", size),
      growth("query, p50", "queryMs", duration),
      ["index, for each tool", ...perTool.map(size), "", "at most 3 KB", verdict(Math.max(...perTool) <= 3000)],
      ["adding 50 tools", ...[small, large].map((rounds) => duration(medianOf(rounds, "addMs"))), `${(100 * addition).toFixed(1)}% of a build`, "under 5%", verdict(addition < 0.05)],
      ["longest verdict while indexing", ...stalls.map(duration), "", "at most 50 ms", verdict(Math.max(...stalls) <= 50)],
    ],
  );
}
