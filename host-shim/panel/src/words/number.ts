const FORMAT = new Intl.NumberFormat("en");

/** Both languages group digits in threes. */
export function number(value: number): string {
  return FORMAT.format(value);
}
