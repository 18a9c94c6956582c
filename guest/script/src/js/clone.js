globalThis.structuredClone = (root) => {
  const copies = new Map();
  const clone = (value) => {
    if (typeof value === "function") throw new TypeError("a function cannot be cloned");
    if (typeof value !== "object" || value === null) return value;
    if (copies.has(value)) return copies.get(value);
    if (value instanceof Date || value instanceof RegExp || ArrayBuffer.isView(value)) return new value.constructor(value);
    const copy = value instanceof Map ? new Map() : value instanceof Set ? new Set() : Array.isArray(value) ? [] : {};
    copies.set(value, copy);
    if (value instanceof Map) value.forEach((item, key) => copy.set(clone(key), clone(item)));
    else if (value instanceof Set) value.forEach((item) => copy.add(clone(item)));
    else for (const [key, item] of Object.entries(value)) copy[key] = clone(item);
    return copy;
  };
  return clone(root);
};
