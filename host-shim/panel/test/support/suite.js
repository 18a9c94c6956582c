import assert from "node:assert/strict";
import { after, before } from "node:test";
import { launch, openTab } from "./browser.js";
import { Toolgate } from "./toolgate.js";

/** Gives a file's tests one scratch home, one panel and one browser. `prepare` runs before them. */
export function suite(config, prepare) {
  const world = {
    /** Opens the panel for the length of the test `t`, which fails if the page throws or breaks its policy. */
    async open(t, { session, page: name = "toolbox", url = world.panel.url, ...options } = {}) {
      const hash = session ? `#${new URLSearchParams({ page: name, session })}` : "";
      const { page, problems } = await openTab(world.browser, `${url}${hash}`, options);
      t.after(async () => {
        await page.close();
        assert.deepEqual(problems, []);
      });
      return page;
    },
  };
  before(async () => {
    world.gate = await Toolgate.create(config);
    world.panel = await world.gate.panel();
    world.browser = await launch();
    await prepare?.();
  });
  after(() => Promise.all([world.browser?.close(), world.gate?.close()]));
  return world;
}
