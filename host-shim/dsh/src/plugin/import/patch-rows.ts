// Reads the other plugins' rows in a `cordis.patch.yml`, where dsh-tools-manager keeps its switches.

import { parse } from "yaml";
import * as z from "zod/mini";

import { Fields, type Reader } from "./migration.ts";

const Row = z.object({ id: z.optional(z.string()), name: z.optional(z.string()), config: Fields });
const Insert = z.object({ insert: z.array(z.unknown()) });
const PLUGIN = /^(?:@[^/]+\/)?(?:dsh-)?(?:plugin-)?(tools-manager|tool-gateway|optimized-tools)$/;

interface Configured {
  plugin: string;
  config: Record<string, unknown>;
}

export function configuredPlugins(text: string): Configured[] {
  // Most files name none of them, and are none of this plugin's business even if malformed.
  if (!/tools-manager|tool-gateway|optimized-tools/.test(text)) return [];
  // DSH evaluates `!!js` values. Here they stay opaque, so they are named as skipped.
  const expression = { tag: "tag:yaml.org,2002:js", resolve: (source: string) => ({ source }) };
  const patches = z.array(z.unknown()).parse(parse(text, { customTags: [expression] }) ?? []);
  return patches
    .flatMap((patch) => Insert.safeParse(patch).data?.insert ?? [patch])
    .flatMap((value) => {
      const row = Row.safeParse(value).data;
      const plugin = (PLUGIN.exec(row?.id ?? "") ?? PLUGIN.exec(row?.name ?? ""))?.[1];
      return row && plugin ? [{ plugin, config: row.config }] : [];
    });
}

export const readPatchRows: Reader = (text, skipped) => {
  const rows = configuredPlugins(text);
  if (rows.length === 0) return undefined;
  const disabled = rows.flatMap(({ plugin, config: { disabled, ...settings } }) => {
    skipped.settings.push(...Object.keys(settings).map((key) => `${plugin}.${key}`));
    // Until the user has copied a ban, its tools must not come back.
    const banned = Fields.safeParse(settings.ban).data?.deny;
    return [...skipped.names(disabled, `${plugin}.disabled`), ...skipped.names(banned, `${plugin}.ban.deny`)];
  });
  return { disabled };
};
