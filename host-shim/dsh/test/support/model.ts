// A scripted model on loopback, which keeps every request that it receives.

import { once } from "node:events";
import { type IncomingMessage, type ServerResponse, createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

export interface WireMessage {
  role: string;
  content: string | { type: string; text?: string }[] | null;
}

export interface WireRequest {
  model: string;
  messages: WireMessage[];
  tools?: { function: { name: string } }[];
}

export interface Call {
  tool: string;
  args: object;
}

/** What the model does in one step. A function runs when its step is reached. */
export type Step = Call | Call[] | (() => Promise<Call>);

/** An HTTP status makes the judge's request fail, and `SILENCE` leaves it unanswered. */
export type Verdict = object | string | number | typeof SILENCE;
export const SILENCE = Symbol("silence");

const MARKER = /\[script (\d+)\]/;

export function textOf({ content }: WireMessage): string {
  return typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("");
}

export const direct = (tool: string, args: object = {}): Call => ({ tool, args });
export const find = (args: object): Call => direct("find_tools", args);
export const call = (name: string, args: object = {}): Call =>
  direct("call_tool", { tool_name: name, arguments: args });
export const program = (code: string, more = {}): Call =>
  direct("call_tools", { code, description: "A test", ...more });

/** One turn, as the model saw it. */
export class Script {
  readonly requests: WireRequest[] = [];
  readonly prompt: string;
  readonly steps: Step[];

  constructor(prompt: string, steps: Step[]) {
    this.prompt = prompt;
    this.steps = steps;
  }

  get first(): WireRequest {
    return this.#request(0);
  }

  get last(): WireRequest {
    return this.#request(-1);
  }

  /** The names in the first request's `tools`. */
  get tools(): string[] {
    return this.first.tools?.map((tool) => tool.function.name) ?? [];
  }

  /** The first request's system prompt. */
  get system(): string {
    return this.first.messages
      .filter(({ role }) => role === "system")
      .map(textOf)
      .join("");
  }

  /** What followed the prompt, up to the last request. */
  get messages(): WireMessage[] {
    return this.since(this.last);
  }

  /** The tools' results, in order. */
  get results(): string[] {
    return this.messages.filter(({ role }) => role === "tool").map(textOf);
  }

  /** What the host and its plugins added as user messages. */
  get added(): string {
    return this.messages
      .filter(({ role }) => role === "user")
      .map(textOf)
      .join("\n");
  }

  result(index: number): string {
    const result = this.results[index];
    if (result === undefined) throw new Error(`the model received only ${this.results.length} results`);
    return result;
  }

  since({ messages }: WireRequest): WireMessage[] {
    return messages.slice(
      messages.findLastIndex((message) => message.role === "user" && textOf(message).includes(this.prompt)) + 1,
    );
  }

  #request(index: number): WireRequest {
    const request = this.requests.at(index);
    if (!request) throw new Error(`the model never received ${this.prompt}`);
    return request;
  }
}

export class Model {
  /** The requests without tools, which are the judge's. */
  readonly judged: WireRequest[] = [];
  verdict: Verdict = 400;
  readonly #scripts: Script[] = [];
  readonly #server = createServer((request, response) => void this.#serve(request, response));
  #calls = 0;

  static async start(): Promise<Model> {
    const model = new Model();
    await once(model.#server.listen(0, "127.0.0.1"), "listening");
    return model;
  }

  get url(): string {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  /** The model follows these steps when it is given the script's prompt, and then says "Done." */
  script(...steps: Step[]): Script {
    const script = new Script(`Please do the task [script ${this.#scripts.length}]`, steps);
    this.#scripts.push(script);
    return script;
  }

  stop(): void {
    this.#server.close().closeAllConnections();
  }

  async #serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const request = (await json(incoming)) as WireRequest;
    const delta = request.tools ? await this.#act(request) : this.#judge(request);
    if (delta === SILENCE) return;
    if (typeof delta === "number") return void response.writeHead(delta).end("{}");
    const usage = { prompt_tokens: 1, completion_tokens: 1, total_tokens: 2 };
    const chunks = [
      { choices: [{ index: 0, delta }] },
      { choices: [{ index: 0, delta: {}, finish_reason: "tool_calls" in delta ? "tool_calls" : "stop" }], usage },
    ];
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(
      [...chunks.map((chunk) => JSON.stringify(chunk)), "[DONE]"].map((data) => `data: ${data}\n\n`).join(""),
    );
  }

  #judge(request: WireRequest): object | number | typeof SILENCE {
    const { verdict } = this;
    this.judged.push(request);
    if (verdict === SILENCE || typeof verdict === "number") return verdict;
    return { content: typeof verdict === "string" ? verdict : JSON.stringify(verdict) };
  }

  async #act(request: WireRequest): Promise<object> {
    const markers = request.messages
      .filter(({ role }) => role === "user")
      .flatMap((message) => MARKER.exec(textOf(message))?.[1] ?? []);
    const script = this.#scripts[Number(markers.at(-1))];
    script?.requests.push(request);
    const step = script?.steps[script.since(request).filter(({ role }) => role === "assistant").length];
    if (!step) return { content: "Done." };
    const calls = [typeof step === "function" ? await step() : step].flat();
    return {
      tool_calls: calls.map(({ tool, args }, index) => {
        return {
          index,
          id: `call_${++this.#calls}`,
          type: "function",
          function: { name: tool, arguments: JSON.stringify(args) },
        };
      }),
    };
  }
}
