// How far an approval or a switch reaches, and that the user is told.
import assert from "node:assert/strict";
import { test } from "node:test";
import { allow, person, refused, succeeded, tools, toolsData, withApp } from "../support/user.js";

test("always allowing one tool behind call_tool allows no other, in a program either", async (t) => {
  const { box, app } = await withApp(t, ["read", "delete"], { ask: { tools: ["*"] } });
  const user = person(allow("always"));
  const gateway = await box.connect(user.options);
  succeeded(await gateway.call("read"));
  user.answer = () => ({ action: "decline" });
  refused(await gateway.call("delete"), /declined/);
  refused(await gateway.program('await tools.call_tool({ tool_name: "read" }); await tools.call_tool({ tool_name: "delete" })'), /declined/);
  assert.deepEqual(user.asked.map(({ message }) => message.match(/app__\w+/)[0]), ["app__read", "app__delete", "app__delete"]);
  assert.deepEqual(app.called(), ["read", "read"]);
});

test("a switch made in a conversation says whether it is the conversation's or the whole scope's", async (t) => {
  const { box } = await withApp(t, ["deploy"]);
  succeeded(await (await box.connect()).call("deploy", {}, { _meta: { threadId: "a" } }));
  const [scope, chat] = [`test@${box.workspace}`, `test@${box.workspace}#a`];
  assert.partialDeepStrictEqual((await toolsData(box, "--session", chat, "list")).state, { session: chat, scope });
  assert.ok((await tools(box, "--session", chat, "off", "deploy")).includes(`Saved for ${chat}.`));
  assert.ok((await tools(box, "--session", chat, "gateway", "off")).includes(`Saved for ${scope}.`));
});
