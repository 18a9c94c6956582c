// The folder with the data sets and the peers' code, which are not part of this project.
import fs from "node:fs";
import path from "node:path";

export const ENGLISH_SUITES = ["livemcp", "livemcp-xl", "metatool", "bfcl-live"];
export const SUITES = [...ENGLISH_SUITES, "acebench-zh", "acebench-zh2en", "pinyin"];
const QUICK_QUERIES = 25;

export const parseLines = (text) =>
  text
    .split("\n")
    .filter((line) => line.trim())
    .map((line) => JSON.parse(line));

export const asLines = (values) => values.map((value) => `${JSON.stringify(value)}\n`).join("");

export function openData(folder) {
  const filesOf = (suite) => ["tools.jsonl", "queries.jsonl"].map((name) => path.join(folder, "retrieval", suite, name));
  const peers = { minisearch: path.join(folder, "peers/minisearch.mjs"), fastmcp: path.join(folder, "peers/fastmcp_proxy.py") };
  const missing = [...SUITES.flatMap(filesOf), ...Object.values(peers)].find((file) => !fs.existsSync(file));
  if (missing) throw new Error(`${missing} is missing. Name the folder that holds retrieval/ and peers/ with --data DIR.`);

  const read = (suite) => filesOf(suite).map((file) => parseLines(fs.readFileSync(file, "utf8")));
  return {
    peers,
    tools: (suite) => read(suite)[0],
    /** A suite's files and queries. A quick one has a few queries, and only the tools that answer them. */
    suite(name, box, quick) {
      const [[toolsFile, queriesFile], [tools, queries]] = [filesOf(name), read(name)];
      if (!quick) return { toolsFile, queriesFile, queries };
      const few = queries.slice(0, QUICK_QUERIES);
      const relevant = new Set(few.flatMap((query) => query.relevant));
      return {
        toolsFile: box.write(`${name}/tools.jsonl`, asLines(tools.filter((tool) => relevant.has(tool.name)))),
        queriesFile: box.write(`${name}/queries.jsonl`, asLines(few)),
        queries: few,
      };
    },
  };
}
