/** Controls and format characters, but for tabs, line ends, and the joiners that emoji and some scripts need. */
const INVISIBLE = /(?![\t\n\r]|\u200c|\u200d)[\p{Cc}\p{Cf}]/gu;

/** Third-party text, with the characters that could hide or reorder part of it spelled out. */
export function plain(text: string): string {
  return text.replace(INVISIBLE, (character) => {
    const hex = (character.codePointAt(0) ?? 0).toString(16).toUpperCase();
    return `‹U+${hex.padStart(4, "0")}›`;
  });
}
