// Boa reads little but the strict ISO form. Tools also write these.
{
  const { parse } = Date;
  const MONTHS = "janfebmaraprmayjunjulaugsepoctnovdec";
  const CLOCK = /[T ,]+(\d\d?):(\d\d)(?::(\d\d)(\.\d+)?)? ?(am|pm)? ?(?:z|utc?|gmt)?(?:([+-]\d\d):?(\d\d)?)?(?: utc| \(.*\))?$/i;
  const YEAR_AFTER_CLOCK = /( \d\d:\d\d:\d\d)( \d{4})/;
  const DAYS = [
    /^(?<year>\d{4})[-/](?<month>\d\d?)[-/](?<day>\d\d?)$/,
    /^(?<month>\d\d?)\/(?<day>\d\d?)\/(?<year>\d{4})$/,
    /^(?:[a-z]{3,9},? )?(?<day>\d\d?) (?<month>[a-z]{3})[a-z]*,? (?<year>\d{4})$/i,
    /^(?:[a-z]{3,9},? )?(?<month>[a-z]{3})[a-z]* (?<day>\d\d?),? (?<year>\d{4})$/i,
  ];
  const two = (number) => String(number).padStart(2, "0");

  const strict = (text) => {
    const [clock = "", hour = 0, minute = 0, second = 0, fraction = ".", half, zone = "+00", zoneMinute = 0] = CLOCK.exec(text) ?? [];
    const date = text.slice(0, text.length - clock.length);
    const { year, month = "", day } = DAYS.map((form) => form.exec(date)).find(Boolean)?.groups ?? {};
    const monthNumber = Number(month) || MONTHS.indexOf(month.toLowerCase()) / 3 + 1;
    const fullHour = half ? (hour % 12) + (/p/i.test(half) ? 12 : 0) : hour;
    return `${year}-${two(monthNumber)}-${two(day)}T${two(fullHour)}:${two(minute)}:${two(second)}${fraction.padEnd(4, "0").slice(0, 4)}${zone}:${two(zoneMinute)}`;
  };

  Date.parse = (text) => (Number.isNaN(parse(text)) ? parse(strict(String(text).trim().replace(YEAR_AFTER_CLOCK, "$2$1"))) : parse(text));
  const read = (values) => (values.length === 1 && typeof values[0] === "string" ? [Date.parse(values[0])] : values);
  globalThis.Date = Date.prototype.constructor = new Proxy(Date, {
    construct: (original, values, target) => Reflect.construct(original, read(values), target),
  });
}
