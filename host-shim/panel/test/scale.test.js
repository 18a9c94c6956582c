import assert from "node:assert/strict";
import { test } from "node:test";
import { button, flip, search, settled, shows } from "./support/browser.js";
import { LARGE_CATALOGS } from "./support/large-catalog.js";
import { suite } from "./support/suite.js";

const world = suite({ catalogs: LARGE_CATALOGS });
const nameOf = (server, index) => `${server}__${LARGE_CATALOGS[server].at(index).name}`;

test("10,000 tools are all within reach, while few are loaded or drawn", async (t) => {
  const model = await world.gate.connect("large");
  const page = await world.open(t, { session: "large" });
  const offsets = new Set();
  page.on("request", (request) => offsets.add(request.postDataJSON()?.body?.offset));
  const tree = page.getByRole("treegrid");
  await page.getByText("10,000 of 10,000 tools on").waitFor();
  assert.equal(await tree.getAttribute("aria-rowcount"), "10004");

  await tree.evaluate((element) => element.scrollTo(0, element.scrollHeight / 2));
  await settled(page, nameOf("delta", 0), true);
  await settled(page, nameOf("beta", -1), true);

  await page.keyboard.press("/");
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("End");
  await shows(page.locator(":focus"), new RegExp(nameOf("gamma", -1)));
  await flip(page, nameOf("gamma", -1), false);
  await page.getByText("9,999 of 10,000 tools on").waitFor();
  assert.equal((await model.call(nameOf("gamma", -1))).isError, true);
  assert.ok((await page.getByRole("row").count()) < 40);
  assert.ok(offsets.size < 10);

  await button(page, "Collapse all").click();
  await page.getByRole("row").getByText("delta").click();
  await settled(page, nameOf("delta", 0), true);

  // The count is of all matches, which are more than a page.
  await search(page, "invoice");
  const invoices = Object.values(LARGE_CATALOGS)
    .flat()
    .filter(({ name }) => name.includes("invoice")).length;
  await page.getByText(`of ${invoices.toLocaleString("en")} matching tools on`).waitFor();
});
