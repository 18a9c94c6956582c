{
  const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  const toBits = (width) => (value) => value.toString(2).padStart(width, "0");
  const toBytes = (binary) => Array.from(binary, (character) => character.codePointAt(0));
  const toBinary = (bytes) => Array.from(bytes, (byte) => String.fromCharCode(byte)).join("");

  globalThis.btoa = (binary) => {
    const bytes = toBytes(String(binary));
    if (bytes.some((byte) => byte > 255)) throw new RangeError("btoa takes only Latin-1 text");
    const groups = bytes.map(toBits(8)).join("").match(/.{1,6}/g) ?? [];
    const digits = groups.map((bits) => DIGITS[parseInt(bits.padEnd(6, "0"), 2)]).join("");
    return digits.padEnd(Math.ceil(digits.length / 4) * 4, "=");
  };
  globalThis.atob = (base64) => {
    const values = Array.from(String(base64).replace(/\s|=+\s*$/g, ""), (digit) => DIGITS.indexOf(digit));
    if (values.includes(-1)) throw new SyntaxError("atob takes only base64 text");
    return toBinary((values.map(toBits(6)).join("").match(/.{8}/g) ?? []).map((bits) => parseInt(bits, 2)));
  };
  globalThis.TextEncoder = class {
    encode(text = "") {
      return Uint8Array.from(toBytes(unescape(encodeURIComponent(String(text).toWellFormed()))));
    }
  };
  globalThis.TextDecoder = class {
    decode(bytes = []) {
      return decodeURIComponent(escape(toBinary(new Uint8Array(bytes))));
    }
  };
}
