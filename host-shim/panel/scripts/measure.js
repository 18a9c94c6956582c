// Times the panel with 10,000 tools, against the binary in TOOLGATE_BIN. docs/panel.md holds the figures.
import { launch, openTab } from "../test/support/browser.js";
import { LARGE_CATALOGS } from "../test/support/large-catalog.js";
import { Toolgate } from "../test/support/toolgate.js";

/** Runs in the page. Each result is a list of milliseconds. */
async function measure() {
  const frame = () => new Promise(requestAnimationFrame);
  const find = (selector) => document.querySelector(selector);
  async function until(done) {
    const start = performance.now();
    do await frame();
    while (!done());
    return performance.now() - start;
  }
  const results = { frame: [], jump: [], shown: [], saved: [], search: [] };

  const tree = find(".tree");
  for (let step = 0; step < 300; step++) {
    tree.scrollTop += 100;
    results.frame.push(await until(() => true));
  }
  for (let step = 1; step <= 20; step++) {
    tree.scrollTop = (tree.scrollHeight * step) / 21;
    await frame();
    results.jump.push(await until(() => !find(".skeleton")));
  }
  tree.scrollTop = 0;
  await until(() => find('[aria-rowindex="2"] .switch'));
  const toggle = find('[aria-rowindex="2"] .switch');
  for (let step = 0; step < 20; step++) {
    const before = toggle.ariaChecked;
    toggle.click();
    const [shown, saved] = await Promise.all([
      until(() => toggle.ariaChecked !== before),
      until(() => toggle.ariaBusy === "false"),
    ]);
    results.shown.push(shown);
    results.saved.push(saved);
  }
  for (let step = 0; step < 20; step++) {
    const field = Object.assign(find('[type="search"]'), { value: ["invoice", "branch", "ticket"][step % 3] });
    field.dispatchEvent(new Event("input"));
    results.search.push(
      await until(() => find(".row.source") === null && find(".row")?.textContent.includes(field.value)),
    );
  }
  return results;
}

const LABELS = {
  frame: "Frame, scrolling 100 px each",
  jump: "Jump of the scroll bar, to rows",
  shown: "Click on a switch, to its moving",
  saved: "Click on a switch, to new counts",
  search: "Key in the search, to results",
};

const gate = await Toolgate.create({ catalogs: LARGE_CATALOGS });
const browser = await launch();
try {
  await gate.connect("large");
  const { page } = await openTab(browser, (await gate.panel()).url);
  await page.getByText("10,000 of 10,000 tools on").waitFor();
  const rows = Object.entries(await page.evaluate(measure)).map(([name, times]) => {
    const at = (share) => Math.round(times.toSorted((a, b) => a - b)[Math.ceil(share * times.length) - 1]);
    return [LABELS[name], { "median ms": at(0.5), "p95 ms": at(0.95) }];
  });
  console.table(Object.fromEntries(rows));
} finally {
  await Promise.all([browser.close(), gate.close()]);
}
