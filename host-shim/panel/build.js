// Writes dist/panel.js. With --check, fails instead if that file is not what the source gives.
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { build, transform } from "esbuild";

const here = import.meta.dirname;
const bundle = join(here, "dist/panel.js");

/** Stylesheets are imported as text, which esbuild would leave as written. */
const minifiedCss = {
  name: "minified-css",
  setup({ onLoad }) {
    onLoad({ filter: /\.css$/ }, async ({ path }) => {
      const { code } = await transform(await readFile(path, "utf8"), { loader: "css", minify: true });
      return { contents: code, loader: "text" };
    });
  },
};

/** The licences of the libraries in the bundle, which ask to travel with every copy. */
async function licences() {
  const { dependencies } = JSON.parse(await readFile(join(here, "package.json"), "utf8"));
  const texts = Object.keys(dependencies).map(
    async (name) => `/*! ${name}\n\n${await readFile(join(here, "node_modules", name, "LICENSE"), "utf8")}*/`,
  );
  return (await Promise.all(texts)).join("\n");
}

const { outputFiles } = await build({
  absWorkingDir: here,
  entryPoints: ["src/main.tsx"],
  bundle: true,
  minify: true,
  format: "iife",
  target: "es2023",
  legalComments: "none",
  banner: { js: "// @generated from host-shim/panel/src by `npm run build`. Do not edit." },
  footer: { js: await licences() },
  plugins: [minifiedCss],
  write: false,
});
const [{ text }] = outputFiles;

if (!process.argv.includes("--check")) {
  await mkdir(dirname(bundle), { recursive: true });
  await writeFile(bundle, text);
} else if (text !== (await readFile(bundle, "utf8").catch(() => null))) {
  console.error("dist/panel.js is out of date. Run `npm run build` and commit it.");
  process.exitCode = 1;
}
