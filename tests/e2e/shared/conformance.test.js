// The official conformance suite, against a fixture server behind a gateway that is switched off.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { ROOT, scratch } from "../support/scratch.js";
import { fixture, serve } from "./support/team.js";

const SUITE = path.join(ROOT, "tests/node_modules/@modelcontextprotocol/conformance/dist/index.js");
const REVISIONS = [
  { revision: "2025-11-25", era: "legacy", scenarios: 33 },
  { revision: "2026-07-28", era: "modern", scenarios: 50 },
];
/** This scenario gives some streams only half a second, which a busy machine can miss. */
const HASTY = "server-stateless";
const HASTY_RETRIES = 5;

/** The server has a short name, since long tool names are shortened when listed. */
async function switchedOff(t, era) {
  const box = scratch(t, { mcpServers: { fx: fixture("conformance-server.js", era) }, toolgate: { searchWaitMs: 60_000 } });
  assert.equal((await box.run(["tools", "--session", "suite", "gateway", "off"])).code, 0);
  const gateway = await serve(box, ["--session", "suite"]);
  assert.equal((await gateway.call(undefined, "test_simple_text")).isError ?? false, false);
  return { box, gateway };
}

/** The failed checks of each scenario that ran. The suite's exit code would overlook those that it does not score, such as headers. */
async function runSuite(box, gateway, ...selection) {
  const folder = fs.mkdtempSync(path.join(box.root, "results-"));
  const args = [SUITE, "server", "--url", gateway.url.href, "--timeout", "120000", "--output-dir", folder, ...selection];
  await new Promise((resolve) => execFile(process.execPath, args, { cwd: box.root, env: box.env, maxBuffer: 1 << 28 }, resolve));
  const results = fs.readdirSync(folder).map((name) => {
    const checks = JSON.parse(fs.readFileSync(path.join(folder, name, "checks.json"), "utf8"));
    return [name.match(/^server-(.+)-\d{4}-\d\d-\d\dT/)[1], checks.filter((check) => check.status === "FAILURE")];
  });
  return Object.fromEntries(results);
}

for (const { revision, era, scenarios } of REVISIONS) {
  test(`the gateway conforms to ${revision}`, async (t) => {
    const { box, gateway } = await switchedOff(t, era);
    const failed = await runSuite(box, gateway, "--requirements", revision);
    for (let retries = 0; retries < HASTY_RETRIES && failed[HASTY]?.length > 0; retries++) {
      Object.assign(failed, await runSuite(box, gateway, "--scenario", HASTY, "--spec-version", revision));
    }
    assert.equal(Object.keys(failed).length, scenarios);

    const baseline = fs.readFileSync(path.join(import.meta.dirname, `expected-failures-${revision}.yaml`), "utf8");
    const expected = [...baseline.matchAll(/^ +- (\S+)/gm)].map((match) => match[1]);
    const describe = (scenario, { id, errorMessage }) => expected.find((entry) => [scenario, `${scenario}:${id}`].includes(entry)) ?? `${scenario}:${id}: ${errorMessage}`;
    const actual = Object.entries(failed).flatMap(([scenario, checks]) => checks.map((check) => describe(scenario, check)));
    assert.deepEqual([...new Set(actual)].sort(), expected.sort());
  });

  test(`a ${revision} client is given every tool's schema unchanged`, async (t) => {
    const { box, gateway } = await switchedOff(t, era);
    const direct = new Client({ name: "test", version: "1" });
    box.defer(() => direct.close());
    await direct.connect(new StdioClientTransport(fixture("conformance-server.js", "legacy")));
    const schemas = async (client, prefix) => {
      const tools = (await client.listTools()).tools.filter(({ name }) => name.startsWith(prefix));
      return Object.fromEntries(tools.map(({ name, inputSchema }) => [name.slice(prefix.length), inputSchema]));
    };
    const listed = await schemas((await gateway.connect(era)).client, "fx__");
    assert.equal(listed.json_schema_2020_12_tool.$defs.address.$anchor, "addressDef");
    assert.deepEqual(listed, await schemas(direct, ""));
  });
}
