// Transpiling takes about a second, which the host's own thread cannot spare.

import { parentPort, workerData } from "node:worker_threads";

import { messageOf } from "./errors.ts";
import { type Transpiled, transpile } from "./transpile.ts";

export type TranspileReply = Transpiled | string;

const reply: TranspileReply = await transpile(workerData as Uint8Array).catch(messageOf);
parentPort?.postMessage(reply);
