const VERBS = ["create", "delete", "export", "list", "update"];
const NOUNS = ["invoice", "branch", "ticket", "contact", "bucket", "calendar", "report", "channel"];

/** Four servers of 2,500 tools each. */
export const LARGE_CATALOGS = Object.fromEntries(
  ["alpha", "beta", "delta", "gamma"].map((server) => [
    server,
    Array.from({ length: 2500 }, (_, index) => {
      const [verb, noun] = [VERBS[index % VERBS.length], NOUNS[index % NOUNS.length]];
      return {
        name: `t${String(index).padStart(4, "0")}_${verb}_${noun}`,
        description: `Will ${verb} one ${noun} in the ${server} account.`,
        inputSchema: { type: "object", properties: { id: { type: "string", description: `Which ${noun}` } } },
      };
    }),
  ]),
);
