// The views in DSH's own page. Each test goes on from the one before, and leaves a screenshot in test/output.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";

import { launchChromium } from "../support/browser.ts";
import { Home, META_TOOLS, mcpServer, settings } from "../support/home.ts";
import { Model, type Script, type Step, call, find } from "../support/model.ts";
import { OUTPUT } from "../support/places.ts";
import { PATIENCE_MS, until } from "../support/wait.ts";
import { type Conversation, Web } from "../support/web.ts";

const model = await Model.start();
const home = new Home(model, [mcpServer("weather"), settings({ ask: { tools: ["mcp__weather__lookup"] } })]);
home.addSkill("pdf", "Reads PDF files.");
const web = await Web.start(home);
await web.rpc("api", "workspace.create", { path: home.workspace });

const browser = await launchChromium();
const page = await browser.newPage({ locale: "en-US", viewport: { width: 1280, height: 860 } });
page.setDefaultTimeout(PATIENCE_MS);
const pageErrors: Error[] = [];
page.on("pageerror", (error) => pageErrors.push(error));
after(async () => {
  await browser.close();
  await web.stop();
  model.stop();
});
await page.goto(web.url);
await page.getByRole("button", { name: "Continue" }).click();

const view = (name: string) => page.locator(`[data-toolgate="${name}"]`);
const shoot = (name: string) => page.screenshot({ path: join(OUTPUT, `${name}.png`), animations: "disabled" });

async function current(): Promise<Conversation> {
  const latest = async () =>
    (await web.panel<{ sessions: { id: string }[] }>(null, { op: "sessions" })).data.sessions[0];
  return web.session((await until("a session", latest)).id);
}

async function type(line: string): Promise<void> {
  await page.locator("textarea").fill(line);
  await page.locator("textarea").press("Enter");
}

async function turn(steps: Step[], meanwhile?: () => Promise<void>): Promise<Script> {
  const script = model.script(...steps);
  await type(script.prompt);
  await meanwhile?.();
  await (await current()).ending(script);
  return script;
}

test("the tools button switches a tool off before the first prompt", async () => {
  await view("picker").getByRole("button").first().click();
  await view("picker").getByRole("searchbox").fill("write");
  await view("picker").getByRole("switch", { name: "write", exact: true }).click();
  await until("the switch", async () => (await (await current()).off()).includes("write"));
  await shoot("picker");
  await page.keyboard.press("Escape");
  assert.match((await turn([call("write", { file_path: "a", content: "" })])).result(0), /^Error/);
});

test("a sub-call asks through DSH's own dialog, and shows its own card", async () => {
  const script = await turn([find({ query: "weather" }), call("mcp__weather__lookup", { city: "Oslo" })], async () => {
    await page.getByRole("button", { name: "Allow once" }).waitFor();
    await shoot("approval");
    await page.getByRole("button", { name: "Allow once" }).click();
  });
  assert.equal(script.result(1), "weather knows Oslo");
  await page.getByText("mcp__weather__lookup").first().waitFor();
  await shoot("chat");
});

test("the chip switches the gateway", async () => {
  const chip = view("chip").getByRole("switch");
  await chip.click();
  await until("the gateway to be off", async () => !(await (await current()).list()).state.gateway);
  assert.ok((await turn([])).tools.includes("read"));
  // It follows a change that was made elsewhere.
  await (await current()).tools("gateway on");
  await until("the chip to follow", () => chip.isChecked());
  assert.deepEqual((await turn([])).tools, META_TOOLS);
});

test("the mode switcher sets the mode", async () => {
  await view("mode").getByRole("button").first().click();
  await shoot("mode");
  await view("mode").getByRole("radio", { name: /^Auto/ }).click();
  await until("the mode", async () => (await (await current()).list()).state.mode === "auto");
  await page.keyboard.press("Escape");
  model.verdict = { skills: [], servers: [] };
  assert.match((await turn([call("mcp__weather__revise")])).result(0), /^Error/);
});

test("the toolbox tab shows tools by source, and switches them", async () => {
  await page.getByRole("tab", { name: "Toolbox" }).click();
  await view("toolbox").getByText("tool-bash").filter({ visible: true }).first().waitFor();
  await shoot("toolbox");
  await view("toolbox").getByRole("searchbox").fill("glob");
  await view("toolbox").getByRole("switch", { name: "glob", exact: true }).click();
  await until("the switch", async () => (await (await current()).off()).includes("glob"));
  await view("toolbox").getByRole("button", { name: "What the model sees" }).click();
  await view("toolbox").getByRole("searchbox").fill("read a file");
  await view("toolbox").getByText("file_path").first().waitFor();
  await shoot("preview");
  await page.getByRole("tab", { name: "Chat" }).click();
  assert.match((await turn([call("glob", { pattern: "*" })])).result(0), /^Error/);
});

test("the settings pages list the sidebar's sessions, and switch guest mode", async () => {
  await page.getByRole("button", { name: "Settings" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Tools", exact: true }).click();
  await view("settings").getByRole("button", { name: "Guest mode" }).click();
  await view("settings").locator("li", { hasText: "Please do the task" }).getByRole("switch").click();
  await until("guest mode", async () => (await (await current()).list()).state.guest);
  await shoot("settings");
  await page.emulateMedia({ colorScheme: "dark" });
  await shoot("settings-dark");
  assert.deepEqual(pageErrors, []);
});
