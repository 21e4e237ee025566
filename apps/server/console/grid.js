import { MOST_ROWS } from "./api.js";
import { h } from "./dom.js";
import { count } from "./format.js";

const NUMBERS = ["BYTE", "SHORT", "INT", "LONG", "FLOAT", "DOUBLE", "DECIMAL"];
const LONGEST_CELL = 2000;

const clipped = (text) => (text.length > LONGEST_CELL ? `${text.slice(0, LONGEST_CELL)}…` : text);

/** Each column is {title, look, cell}: `look` is a class, and `cell` gives the content for a row. */
export function grid(columns, rows) {
  const head = columns.map(({ title, look }) => h("th", { scope: "col", class: look }, title));
  const line = (row, i) =>
    h(
      "tr",
      columns.map(({ look, cell }) => h("td", { class: look }, cell(row, i))),
    );
  return h("div.grid", { tabindex: 0 }, h("table", h("thead", h("tr", head)), h("tbody", rows.map(line))));
}

/** A statement's result. `below` gives what stands under a column's name. */
export function resultGrid({ columns, rows }, below = (column) => h("small", column.type_text.toLowerCase())) {
  const cell = (text) =>
    text === null
      ? h("span.null", "NULL")
      : h("span.value", { title: text.length > 40 && clipped(text) }, clipped(text));
  const described = columns.map((column, i) => ({
    title: [column.name, below(column)],
    look: NUMBERS.includes(column.type_name) && "number",
    cell: (row) => cell(row[i]),
  }));
  return grid([{ title: "", look: "ordinal", cell: (_, i) => i + 1 }, ...described], rows);
}

export const limitNote = (rows, which = "first") =>
  rows.length >= MOST_ROWS && h("p.footnote", `Only the ${which} ${count(MOST_ROWS)} are shown.`);
