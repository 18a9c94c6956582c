// Packs the plugin, installs the real DSH, and adds the tarball to it as a user would.

import { execFileSync } from "node:child_process";
import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";

import manifest from "../package.json" with { type: "json" };
import { dshEnvironment } from "./support/environment.ts";
import { DSH_BIN, HOST, OUTPUT, PACKAGE, TEMPLATE_HOME } from "./support/places.ts";

function run(command: string, args: string[], cwd: string, env = process.env): void {
  execFileSync(command, args, { cwd, env, stdio: "inherit" });
}

rmSync(OUTPUT, { recursive: true, force: true });
mkdirSync(TEMPLATE_HOME, { recursive: true });
run("npm", ["pack", "--loglevel=error", "--pack-destination", OUTPUT], PACKAGE);

const install = ["install", "--frozen-lockfile", "--ignore-scripts", "--reporter=append-only", "--loglevel=error"];
run(join(PACKAGE, "node_modules/.bin/pnpm"), install, HOST, {
  ...process.env,
  CI: "true",
  npm_config_update_notifier: "false",
});

const tarball = join(OUTPUT, `${manifest.name}-${manifest.version}.tgz`);
for (const profile of ["web", "headless"]) {
  run(
    process.execPath,
    [DSH_BIN, "plugin", "--profile", profile, "add", tarball],
    OUTPUT,
    dshEnvironment(TEMPLATE_HOME),
  );
}
