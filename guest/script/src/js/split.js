// Boa tries the pattern anew at every character, which takes time in the square of the text's length.
RegExp.prototype[Symbol.split] = function (input, limit = -1) {
  const text = String(input);
  const scanner = new RegExp(this, `${this.flags.replace(/[gy]/g, "")}g`);
  if (text === "" && scanner.test("")) return [];
  const parts = [];
  let start = 0;
  for (const match of text.matchAll(scanner)) {
    const end = match.index + match[0].length;
    if (end === start || match.index === text.length) continue;
    parts.push(text.slice(start, match.index), ...match.slice(1));
    start = end;
  }
  parts.push(text.slice(start));
  return parts.slice(0, limit >>> 0);
};
