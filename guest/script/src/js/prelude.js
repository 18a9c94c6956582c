// The globals of a program. It is parsed for every program, so it stays short.
(function (host) {
  "use strict";
  const MAX_TIMERS = 1000;
  const { parse, stringify, rawJSON } = JSON;
  const calls = new Map();
  const timers = new Map();

  // Integers that a double would round are read as BigInts, and written back digit for digit.
  const exact = (value, source) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value;
  JSON.parse = (text, reviver) => {
    if (!/\d{16}/.test(text)) return parse(text, reviver);
    return parse(text, function (key, value, context) {
      const kept = exact(value, context.source);
      return typeof reviver === "function" ? reviver.call(this, key, kept, context) : kept;
    });
  };
  const parseExactly = JSON.parse;
  Object.defineProperty(BigInt.prototype, "toJSON", {
    value() {
      return rawJSON(String(this));
    },
  });

  const visible = (_, value) =>
    value instanceof Map
      ? Object.fromEntries(value)
      : value instanceof Set
        ? [...value]
        : value instanceof Error
          ? String(value)
          : value;
  const show = (value) => {
    if (typeof value !== "object" || value === null || value instanceof Error) return String(value);
    try {
      return stringify(value, visible);
    } catch {
      return "[circular object]";
    }
  };
  const log = (...values) => host.log(values.map(show).join(" "));
  const fail = (kind, error) => host.end(kind, `${show(error)}\0${error?.stack}`);

  class ToolCallError extends Error {}
  ToolCallError.prototype.name = "ToolCallError";
  const call = (kind, args) =>
    new Promise((resolve, reject) => {
      // Made now, so that its stack holds the line of the call.
      const error = new ToolCallError();
      error.toolName = args?.tool_name ?? kind;
      calls.set(host.request(kind, stringify(args ?? {})), { resolve, reject, error });
    });

  const misnamed = () => {
    throw new TypeError("tools has no such method; run a tool with tools.call_tool({tool_name, arguments})");
  };

  Object.assign(globalThis, {
    ToolCallError,
    tools: {
      __proto__: new Proxy({}, { get: (plain, name) => plain[name] ?? (typeof name === "string" && !/^(then|toJSON)$/.test(name) ? misnamed : undefined) }),
      find_tools: (args) => call("find_tools", typeof args === "string" ? { query: args } : args),
      call_tool: (args, rest) => call("call_tool", typeof args === "string" ? { tool_name: args, arguments: rest } : args),
    },
    console: { log, info: log, warn: log, error: log, debug: log, dir: log, table: log },
    performance: { now: Date.now },
    queueMicrotask: (action) => void Promise.resolve().then(action),
    clearTimeout: (id) => void timers.delete(id),
    setTimeout(action, delay, ...args) {
      if (timers.size >= MAX_TIMERS) throw new RangeError(`more than ${MAX_TIMERS} timers are pending`);
      const ms = Math.min(Math.max(Number(delay) || 0, 0), 2 ** 31 - 1);
      const id = host.request("sleep", ms);
      timers.set(id, { due: Date.now() + ms, run: () => action(...args) });
      return id;
    },
  });

  // The host may answer sleeps in any order, so one timer also fires those due before it.
  const fire = (last, { due }) => {
    const ready = [...timers].filter(([id, timer]) => timer.due < due || (timer.due === due && id <= last));
    for (const [id, timer] of ready.sort((a, b) => a[1].due - b[1].due)) {
      Promise.resolve()
        .then(() => timers.delete(id) && timer.run())
        .catch((error) => fail("exception", error));
    }
  };

  return {
    isWaiting: () => calls.size + timers.size > 0,
    watch: (promise) =>
      promise.then(
        (value) => {
          try {
            host.end(undefined, stringify(value, visible));
          } catch (error) {
            fail("invalid-output", error);
          }
        },
        (error) => fail("exception", error),
      ),
    settle(id, json) {
      if (timers.has(id)) fire(id, timers.get(id));
      if (!calls.has(id)) return;
      const { resolve, reject, error } = calls.get(id);
      calls.delete(id);
      const { content = [], structuredContent, isError } = parseExactly(json);
      const texts = content.map((block) => block.text ?? block.resource?.text);
      const text = texts.filter((part) => part !== undefined).join("\n");
      if (!isError) return resolve(structuredContent === undefined ? { text, content } : { text, content, structuredContent });
      reject(Object.assign(error, { message: `${error.toolName}: ${text}` }));
    },
  };
});
