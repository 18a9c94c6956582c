// Takes docs/panel.png, against the binary in TOOLGATE_BIN.
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { launch, openTab, settled } from "../test/support/browser.js";
import { PACKAGE, Toolgate } from "../test/support/toolgate.js";

const gate = await Toolgate.create({
  servers: ["everything", "filesystem", "memory"],
  settings: { ask: { tools: ["filesystem__edit_file"] }, ban: { deny: ["filesystem__move_file"] } },
});
const browser = await launch();
try {
  gate.workspace = join(gate.root, "home/me/code/web-shop");
  await mkdir(gate.workspace, { recursive: true });
  await gate.connect("refactoring", { client: "my-editor" });
  await gate.tools("refactoring", "off", "everything", "filesystem__create_directory");
  const { page } = await openTab(browser, (await gate.panel()).url, { viewport: { width: 1200, height: 819 } });
  await page.getByRole("row").getByText("everything", { exact: true }).click();
  await settled(page, "filesystem__edit_file", true);
  await page.mouse.move(0, 0);
  await page.screenshot({ path: join(PACKAGE, "../../docs/panel.png") });
} finally {
  await Promise.all([browser.close(), gate.close()]);
}
