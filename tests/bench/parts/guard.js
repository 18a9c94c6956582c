// A verdict under 100 glob rules, groups and a sub-agent, beside a call that does nothing.
import { measure } from "../support/commands.js";
import { atMost, count, table } from "../support/report.js";

export async function guard({ data, quick, scratch }) {
  const { toolsFile } = data.suite("livemcp-xl", scratch(), quick);
  const rows = (quick ? [100] : [100, 10_000, 100_000]).map((tools) => {
    const { verdictNs, emptyNs, storeNs } = measure("guard", toolsFile, tools);
    return [count(tools), ...[storeNs, emptyNs, verdictNs].map((nanos) => `${count(nanos)} ns`), ...atMost(verdictNs / emptyNs, 15)];
  });
  table(["tools", "SQLite check", "empty call", "verdict", "verdict against empty", "target", "result"], rows);
}
