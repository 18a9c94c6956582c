// The folder through which a test steers one server and sees what reached it.
import fs from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export function folder(root) {
  const file = (name) => path.join(root, name);
  fs.mkdirSync(root, { recursive: true });
  fs.appendFileSync(file("journal"), "");
  return {
    root,
    spec: () => JSON.parse(fs.readFileSync(file("spec"), "utf8")),
    set(spec) {
      fs.writeFileSync(file("next"), JSON.stringify(spec));
      fs.renameSync(file("next"), file("spec"));
    },
    note: (event, fields) => fs.appendFileSync(file("journal"), `${JSON.stringify({ event, pid: process.pid, ...fields })}\n`),
    /** The journal's entries for one event: `start`, `cancelled`, a method or a tool's name. */
    seen(event) {
      const lines = fs.readFileSync(file("journal"), "utf8").split("\n").slice(0, -1);
      return lines.map((line) => JSON.parse(line)).filter((entry) => entry.event === event);
    },
    open: (gate) => fs.writeFileSync(file(`gate-${gate}`), ""),
    /** Waits until the test opens `gate`, or ends. */
    async pass(gate, signal) {
      while (fs.existsSync(root) && !fs.existsSync(file(`gate-${gate}`)) && !signal?.aborted) await sleep(10);
    },
  };
}
