// Reads `storages/tool_gateway.json`, DSH's storage domain for dsh-tool-gateway.

import * as z from "zod/mini";

import { Fields, type Reader, requireVersion, switches } from "./migration.ts";

const Domain = z.object({ unit: z.object({ version: z.unknown() }), tables: Fields });

export const readToolGateway: Reader = (text, skipped) => {
  const { unit, tables } = Domain.parse(JSON.parse(text));
  requireVersion(unit.version, 1);
  const { sessions, ...otherTables } = tables;
  skipped.rest(otherTables);
  return {
    sessions: skipped.table(sessions, "sessions", ({ enabled, disabledTools, enabledTools, groups, ...rest }, path) => {
      skipped.rest(rest, path);
      return {
        gatewayOff: skipped.flag(enabled, `${path}.enabled`) === false,
        tools: {
          ...switches(skipped.names(enabledTools, `${path}.enabledTools`), true),
          ...switches(skipped.names(disabledTools, `${path}.disabledTools`), false),
        },
        groups: skipped.take(z.record(z.string(), z.boolean()), groups, `${path}.groups`),
      };
    }),
  };
};
