// Many calls at once, while servers are killed and the component reloads.
import { randomInt } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { output } from "../support/commands.js";
import { configured } from "../support/contenders.js";
import { memoryOf, parentOf } from "../support/processes.js";
import { count, size, table, times, verdict } from "../support/report.js";
import { inParallel, median } from "../support/timing.js";
import { fixture } from "../support/upstreams.js";
import { openWire } from "../support/wire.js";

const AT_ONCE = 64;
const VICTIMS = ["a", "b", "c", "d", "e"];
/** It is never killed, so neither a reload nor another server's death may fail a call to it. */
const SPARED = "spared";
const SERVERS = [...VICTIMS, SPARED];
const MEMORY_SAMPLES = 200;
const MAX_GROWTH = 1.1;

const pick = (values) => values[randomInt(values.length)];

/** Makes one call and judges its answer. `pids` learns which process each server is. */
async function call(wire, pids, index, caller) {
  const [server, message] = [pick(SERVERS), `call-${index}`];
  const values = { tool_name: `${server}__echo`, arguments: { message } };
  const answer = await wire.request("tools/call", { name: "call_tool", arguments: values, _meta: { threadId: `caller-${caller}` } });
  if (!answer) return "unanswered";
  if (answer.error || answer.result.isError) return server === SPARED ? "failed without cause" : "failed";
  const echoed = JSON.parse(answer.result.content[0].text);
  pids.set(echoed.server, echoed.pid);
  return echoed.message === message && echoed.server === server ? "right" : "wrong";
}

/** Kills servers and touches the component until the function it returns is called, which gives the number killed. */
function disturb(box, wire, pids, component, period) {
  let killed = 0;
  const kill = () => {
    const pid = pids.get(pick(VICTIMS));
    // The id of a process that has ended may now be a stranger's.
    if (parentOf(pid) === wire.pid && process.kill(pid, "SIGKILL")) killed++;
  };
  const timers = [setInterval(kill, period), setInterval(() => fs.utimesSync(component, new Date(), new Date()), 1.3 * period)];
  const stop = () => {
    timers.forEach(clearInterval);
    return killed;
  };
  box.defer(stop);
  return stop;
}

export async function soak(bench) {
  const [calls, period] = bench.quick ? [1000, 400] : [100_000, 1500];
  const box = configured(bench, () => Object.fromEntries(SERVERS.map((name) => [name, fixture("slow-echo", name)])));
  const component = path.join(box.root, "gateway.wasm");
  await output(box, ["component", "export", component]);
  const wire = await openWire(box, ["--component", component], { TOOLGATE_LOG: "info" });
  await wire.request("tools/call", { name: "find_tools", arguments: { query: "echo" } });

  const [pids, samples] = [new Map(), []];
  const stop = disturb(box, wire, pids, component, period);
  const outcomes = await inParallel(calls, AT_ONCE, (index, caller) => {
    if (wire.unanswered > 0) throw new Error(`a call got no answer. The gateway's last words:\n${wire.stderr.slice(-2000)}`);
    if (index % (calls / MEMORY_SAMPLES) === 0) samples.push(memoryOf(wire.pid).rss);
    return call(wire, pids, index, caller);
  });
  const killed = stop();
  await wire.close();

  const total = (kind) => outcomes.filter((outcome) => outcome === kind).length;
  const reloads = wire.stderr.match(/reloaded the component/g)?.length ?? 0;
  const [early, late] = [1, 3].map((quarter) => median(samples.slice((quarter * MEMORY_SAMPLES) / 4, ((quarter + 1) * MEMORY_SAMPLES) / 4)));
  // A quick run ends before memory has levelled off.
  const flat = bench.quick ? [] : [`at most ${MAX_GROWTH}x`, late / early <= MAX_GROWTH];
  const none = (name, number) => [name, count(number), "none", number === 0];
  const checks = [
    ["servers killed", count(killed), "some", killed > 0],
    ["reloads of the component", count(reloads), "some", reloads > 0],
    ["right answers", count(total("right")), "most", total("right") > calls / 2],
    ["errors from killed servers", count(total("failed"))],
    none("errors from the server never killed", total("failed without cause")),
    none("calls without an answer", total("unanswered")),
    none("second or stray answers", wire.surplus),
    none("answers to the wrong caller", total("wrong")),
    ["RSS, second quarter to last", `${size(early)} to ${size(late)}, ${times(late / early)}`, ...flat],
  ];
  const rows = checks.map(([name, measured, target, isMet]) => [name, measured, target, target && verdict(isMet)]);
  table([`${count(calls)} calls, ${AT_ONCE} at a time`, "measured", "target", "result"], rows);
  if (checks.some(([, , target, isMet]) => target && !isMet)) throw new Error("the soak missed a target");
}
