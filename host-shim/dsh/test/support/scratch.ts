import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

const folders: string[] = [];
process.on("exit", () => folders.forEach((folder) => rmSync(folder, { recursive: true, force: true })));

/** An empty folder that lasts as long as this process. */
export function scratch(): string {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "toolgate-dsh-")));
  folders.push(folder);
  return folder;
}

/** Writes text as it is and anything else as JSON, which is YAML too. */
export function put(file: string, content: unknown): string {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, typeof content === "string" ? content : JSON.stringify(content));
  return file;
}
