// Numbers and times for people. Times are in UTC, as in SQL.

export const count = (number) => BigInt(number ?? 0).toLocaleString("en");
export const compact = (number) => number.toLocaleString("en", { notation: "compact", maximumFractionDigits: 1 });
export const plural = (number, noun) => `${count(number)} ${noun}${Number(number) === 1 ? "" : "s"}`;

export function bytes(size) {
  const units = ["B", "KB", "MB", "GB", "TB"];
  const power = Math.min(Math.floor(Math.log10(Math.max(size, 1)) / 3), units.length - 1);
  return `${Number((size / 1000 ** power).toFixed(1))} ${units[power]}`;
}

/** Of a TIMESTAMP cell. */
export const time = (text) => text.slice(0, 19).replace("T", " ");
export const timeOfMillis = (millis) => time(new Date(Number(millis)).toISOString());

export function ago(millis) {
  const seconds = (Date.now() - millis) / 1000;
  const [unit, length] =
    [
      ["day", 86400],
      ["hour", 3600],
      ["minute", 60],
    ].find(([, each]) => seconds >= each) ?? [];
  return unit ? `${plural(Math.floor(seconds / length), unit)} ago` : "Just now";
}
