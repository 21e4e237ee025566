import { records } from "./api.js";
import { empty, h, svg } from "./dom.js";
import { compact, plural, timeOfMillis } from "./format.js";

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
const STEPS = [
  [1000, "a second"],
  [10_000, "10 seconds"],
  [MINUTE, "a minute"],
  [10 * MINUTE, "10 minutes"],
  [HOUR, "an hour"],
  [6 * HOUR, "6 hours"],
  [DAY, "a day"],
  [7 * DAY, "a week"],
  [30 * DAY, "30 days"],
  [365 * DAY, "a year"],
];
const [LEAST_BARS, MOST_BARS] = [16, 60];
const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [640, 250, 44, 12, 26];

function tick(millis, step) {
  const text = timeOfMillis(millis);
  if (step >= DAY) return text.slice(0, 10);
  return step >= HOUR ? text.slice(5, 16) : text.slice(11, step >= MINUTE ? 16 : 19);
}

function draw(bars, step) {
  const most = Math.max(...bars.map((bar) => bar.rows), 4);
  const magnitude = 10 ** Math.floor(Math.log10(most / 4));
  const spacing = magnitude * [1, 2, 5, 10].find((factor) => factor * magnitude * 4 >= most);
  const lines = Math.ceil(most / spacing);
  const floor = HEIGHT - BOTTOM;
  const y = (rows) => floor - (rows / (lines * spacing)) * (floor - TOP);
  const width = (WIDTH - LEFT) / bars.length;
  const rules = Array.from({ length: lines + 1 }, (_, i) => [
    svg("line", { x1: LEFT, x2: WIDTH, y1: y(i * spacing), y2: y(i * spacing) }),
    svg("text", { x: LEFT - 8, y: y(i * spacing) + 4, "text-anchor": "end" }, compact(i * spacing)),
  ]);
  const every = Math.ceil(bars.length / 5);
  const columns = bars.map(({ start, rows }, i) => {
    const height = Math.max(floor - y(rows), 2);
    const place = { x: LEFT + (i + 0.15) * width, y: floor - height, width: width * 0.7, height, rx: 2 };
    const isLabelled = i % every === 1 && i < bars.length * 0.93;
    return [
      rows > 0 && svg("rect", place, svg("title", `${timeOfMillis(start)}: ${plural(rows, "row")}`)),
      isLabelled &&
        svg("text", { x: LEFT + (i + 0.5) * width, y: HEIGHT - 6, "text-anchor": "middle" }, tick(start, step)),
    ];
  });
  const label = "Rows loaded over time";
  return svg("svg.chart", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label }, rules, columns);
}

/** Bars for the rows that a table loaded between two times, in milliseconds. */
export async function loadChart(table, first, last) {
  if (!last) return empty("chart", "Nothing loaded yet", "The rows of COPY INTO and of streams show here.");
  const [step, unit] = STEPS.find(([length]) => (last - first) / length < MOST_BARS) ?? STEPS.at(-1);
  const sums = await records(
    `SELECT unix_millis(loaded_at) DIV CAST(:step AS BIGINT) AS slot, sum(rows_loaded) AS total
     FROM load_history(:table) GROUP BY ALL`,
    { table, step },
  );
  const totals = new Map(sums.map(({ slot, total }) => [Number(slot), Number(total)]));
  const end = Math.floor(last / step);
  const length = Math.max(end - Math.floor(first / step) + 1, LEAST_BARS);
  const slots = Array.from({ length }, (_, i) => end - length + 1 + i);
  const bars = slots.map((slot) => ({ start: slot * step, rows: totals.get(slot) ?? 0 }));
  return h("figure", draw(bars, step), h("figcaption", `Each bar is ${unit}. Times are in UTC.`));
}
