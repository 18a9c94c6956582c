// Modes leave out skills and MCP tools, and each fails in its own direction.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { Home, fixture, mcpServer, settings } from "../support/home.ts";
import { Model, SILENCE, type Verdict, call, textOf } from "../support/model.ts";
import { until } from "../support/wait.ts";
import { type Conversation, Web } from "../support/web.ts";

const PATIENT = { judgeTimeoutMs: 600_000, inheritLastState: false, globalCircuitThreshold: 1000 };
const ROWS = [fixture("probe"), mcpServer("weather"), mcpServer("maps")];
const EVERYTHING = ["pdf", "sheets", "weather", "maps"];

const model = await Model.start();
const home = new Home(model, [...ROWS, settings(PATIENT)]);
home.addSkill("pdf", "Reads PDF files.");
home.addSkill("sheets", "Edits spreadsheets.");
const web = await Web.start(home);
after(async () => {
  await web.stop();
  model.stop();
});

async function sessionIn(mode: string): Promise<Conversation> {
  const session = await web.newSession();
  await session.tools("group save papers skill:pdf weather");
  await session.tools("group save travel maps");
  await session.tools(`mode ${mode}`);
  return session;
}

/** Runs a turn with this verdict, and names the skills and servers that the model could then use. */
async function usable(session: Conversation, verdict: Verdict = 400): Promise<string[]> {
  model.verdict = verdict;
  const turn = await session.turn([
    call("skill", { name: "pdf" }),
    call("skill", { name: "sheets" }),
    call("mcp__weather__lookup", { city: "Oslo" }),
    call("mcp__maps__lookup", { city: "Oslo" }),
    call("read", { file_path: "note.txt" }),
  ]);
  assert.match(turn.result(4), /The note inside/, "built-in tools are never left out");
  const worked = EVERYTHING.filter((_name, index) => !turn.result(index).startsWith("Error"));
  const offered = turn.first.messages.map(textOf).findLast((text) => text.includes("<available_skills>")) ?? "";
  for (const skill of ["pdf", "sheets"])
    assert.equal(offered.includes(`\`${skill}\``), worked.includes(skill), offered);
  return worked;
}

test("by default nothing is left out, and no judge is asked", async () => {
  assert.deepEqual(await usable(await web.newSession()), EVERYTHING);
  assert.equal(model.judged.length, 0);
});

test("groups select their union", async () => {
  const session = await sessionIn("groups papers");
  assert.deepEqual(await usable(session), ["pdf", "weather"]);
  await session.tools("mode groups papers travel");
  assert.deepEqual(await usable(session), ["pdf", "weather", "maps"]);
  await session.tools("mode default");
  assert.deepEqual(await usable(session), EVERYTHING);
});

test("auto asks the session's model once a turn, and can bring a hidden skill back", async () => {
  const session = await sessionIn("auto");
  model.judged.length = 0;
  assert.deepEqual(await usable(session, { skills: ["pdf"], servers: ["maps"] }), ["pdf", "maps"]);
  assert.deepEqual(await usable(session, { skills: ["sheets"], servers: [] }), ["sheets"]);
  assert.deepEqual(
    model.judged.map((request) => request.model),
    ["deepseek-v4-flash", "deepseek-v4-flash"],
  );
  assert.match(
    model.judged[1]?.messages.map(textOf).join() ?? "",
    /Edits spreadsheets[^]*weather[^]*Please do the task/,
  );
});

test("the judge sees no earlier turn, and has few tokens to answer in", async () => {
  const session = await sessionIn("auto");
  model.verdict = { skills: [], servers: [] };
  const earlier = await session.turn(call("read", { file_path: "note.txt" }));
  const latest = await session.turn();
  const request = JSON.stringify(model.judged.at(-1));
  assert.ok(request.includes(latest.prompt) && !request.includes(earlier.prompt), request);
  assert.doesNotMatch(request, /The note inside/);
  assert.match(request, /"max_tokens":512\b/);
});

test("a mode chosen in the middle of a turn binds the rest of it", async () => {
  const session = await sessionIn("default");
  const [lookup, skill] = [call("mcp__weather__lookup", { city: "Oslo" }), call("skill", { name: "pdf" })];
  const narrow = () => session.tools("mode groups travel").then(() => lookup);
  const { results } = await session.turn(lookup, skill, narrow, skill);
  assert.deepEqual(
    results.map((result) => result.startsWith("Error")),
    [false, false, true, true],
  );
});

test("a skill that cannot be hidden stays usable and is reported, and the others are hidden", async () => {
  const session = await sessionIn("groups travel");
  await web.probe("addSkill", session.id, "own");
  const turn = await session.turn([call("skill", { name: "own" }), call("skill", { name: "sheets" })]);
  assert.match(turn.result(0), /The body of own/);
  assert.match(turn.result(1), /^Error/);
  assert.match((await session.list()).state.warnings.join("\n"), /still shows: own$/m);
});

test("when its judge fails, auto keeps its last choice, or everything if it has none", async () => {
  const session = await sessionIn("auto");
  assert.deepEqual(await usable(session, 400), EVERYTHING);
  await usable(session, { skills: ["pdf"], servers: ["weather"] });
  assert.deepEqual(await usable(session, "I think the PDF one."), ["pdf", "weather"]);
  assert.deepEqual(await usable(session, 400), ["pdf", "weather"]);
});

test("when its judge fails, smart shows everything", async () => {
  const session = await sessionIn("smart");
  assert.deepEqual(await usable(session, { groups: ["travel"] }), ["maps"]);
  assert.deepEqual(await usable(session, 400), EVERYTHING);
  assert.deepEqual(await usable(session, { groups: ["papers"] }), ["pdf", "weather"]);
  assert.deepEqual(await usable(session, "{}"), EVERYTHING);
});

test("with the gateway off, a mode shortens the tool list itself", async () => {
  const session = await sessionIn("auto");
  await session.tools("gateway off");
  model.verdict = { skills: [], servers: ["maps"] };
  const { tools } = await session.turn();
  assert.deepEqual(
    tools.filter((name) => name.startsWith("mcp__")),
    ["mcp__maps__lookup", "mcp__maps__revise"],
  );
});

test("judgeModel chooses the model, and a judge that never answers does not hold up the turn", async () => {
  const judgeModel = { provider: "", model: "deepseek-v4-pro" };
  home.configure([...ROWS, settings({ ...PATIENT, judgeModel, defaultState: "auto" })]);
  const startsIn = (mode: string) =>
    until(`the default mode ${mode}`, async () => {
      const session = await web.newSession();
      return (await session.list().catch(() => undefined))?.state.mode === mode ? session : undefined;
    });
  assert.deepEqual(await usable(await startsIn("auto"), { skills: [], servers: ["maps"] }), ["maps"]);
  assert.equal(model.judged.at(-1)?.model, judgeModel.model);

  home.configure([...ROWS, settings({ ...PATIENT, judgeTimeoutMs: 200, defaultState: "smart" })]);
  const session = await startsIn("smart");
  assert.deepEqual(await usable(session, SILENCE), EVERYTHING);
  const { judgments } = (await session.tools<{ judgments: { outcome: string }[] }>("judgments")).data;
  assert.match(judgments.at(-1)?.outcome ?? "", /timeout|model-error/);
});
