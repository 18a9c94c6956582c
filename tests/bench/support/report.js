// Markdown tables, and the cells in them.

export const count = (value) => Math.round(value).toLocaleString("en");
const figure = (value) => (Math.abs(value) >= 100 ? count(value) : value.toPrecision(3));

export const times = (ratio) => `${figure(ratio)}x`;
export const duration = (ms) => (Math.abs(ms) < 1 ? `${figure(ms * 1000)} µs` : `${figure(ms)} ms`);
export const size = (bytes) => (Math.abs(bytes) < 1e6 ? `${figure(bytes / 1e3)} KB` : `${figure(bytes / 1e6)} MB`);
export const verdict = (isMet) => (isMet ? "met" : "**missed**");

/** Three cells: the ratio, its target and the verdict. */
export const atMost = (ratio, limit) => [times(ratio), `at most ${limit}x`, verdict(ratio <= limit)];
export const atLeast = (ratio, limit) => [times(ratio), `at least ${limit}x`, verdict(ratio >= limit)];

/** Short rows are filled with empty cells. */
export function table(head, rows) {
  const line = (cells) => `| ${head.map((_, column) => cells[column] ?? "").join(" | ")} |`;
  console.log([line(head), `|${"---|".repeat(head.length)}`, ...rows.map(line)].join("\n"));
}
