import { sql } from "./api.js";
import { allSchemas, announceChange, link } from "./catalog.js";
import { empty, fill, h, heading, icon, notices, problem, setChoices, spinner } from "./dom.js";
import { plural } from "./format.js";
import { limitNote, resultGrid } from "./grid.js";
import { tokens } from "./sql-text.js";

const DRAFT = "lakeload.draft";
const MOST_COLOURED = 100_000;

const colours = h("pre", { "aria-hidden": "true" });
const input = h("textarea", {
  "aria-label": "SQL",
  spellcheck: "false",
  wrap: "off",
  placeholder: "SELECT * FROM …",
  oninput,
  onscroll,
  onkeydown,
});
const schema = h("select", { "aria-label": "Current schema" });
const runButton = h("button.button.primary", { onclick: run }, icon("run"), "Run", h("kbd", "Ctrl ↵"));
const cancelButton = h(
  "button.button",
  { hidden: true, onclick: () => running.abort() },
  icon("stop"),
  "Cancel",
  h("kbd", "Esc"),
);
const output = h(
  "div.stack",
  h(
    "div.card",
    empty("sql", "Results show here", "Run the selection, or else all of the text. A script shows its last result."),
  ),
);
let running;

function oninput() {
  const text = input.value;
  const isSmall = text.length <= MOST_COLOURED;
  fill(
    colours,
    isSmall ? tokens(text).map((token) => (token.kind ? h(`span.${token.kind}`, token.text) : token.text)) : text,
    "\n\n",
  );
  if (isSmall) sessionStorage.setItem(DRAFT, text);
  onscroll();
}

function onscroll() {
  colours.scrollTo(input.scrollLeft, input.scrollTop);
}

function onkeydown(event) {
  if (event.key === "Escape") running?.abort();
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  run();
}

function resultCard(result, millis) {
  const hasRows = result.columns.length > 0;
  const took = millis < 1000 ? `${Math.round(millis)} ms` : `${(millis / 1000).toFixed(1)} s`;
  const summary = h(
    "header",
    icon("check"),
    h("h2", hasRows ? plural(result.rows.length, "row") : "Done"),
    h("span.note", took),
  );
  return h("section.card.result", summary, hasRows && resultGrid(result), result.isTruncated && limitNote(result.rows));
}

async function run() {
  const script = input.value.slice(input.selectionStart, input.selectionEnd).trim() || input.value;
  if (running || !script.trim()) return;
  running = new AbortController();
  const { signal } = running;
  const started = performance.now();
  fill(output, h("div.card", spinner("Running")));
  [runButton.disabled, cancelButton.hidden] = [true, false];
  try {
    const result = await sql(
      script,
      {},
      { schema: schema.value ? schema.value.split(".") : undefined, signal, isTyped: true },
    );
    fill(output, notices(result.notices), resultCard(result, performance.now() - started));
  } catch (error) {
    fill(output, notices(error.notices), error.code === "CANCELLED" ? notices([error.message]) : problem(error));
  }
  [runButton.disabled, cancelButton.hidden] = [false, true];
  running = undefined;
  if (/\b(create|drop|alter|grant|revoke)\b/i.test(script)) announceChange();
}

async function listSchemas() {
  setChoices(schema, await allSchemas().catch(() => []), schema.value || "main.default");
}

/** Adds a statement to the draft, and runs it. */
export function openInEditor(statement) {
  const draft = input.value.trim() ? `${input.value.replace(/[;\s]+$/, "")};\n\n` : "";
  input.value = draft + statement;
  input.setSelectionRange(draft.length, input.value.length);
  location.hash = link("sql");
  run();
}

export async function editorPage() {
  await listSchemas();
  oninput();
  setTimeout(() => input.focus());
  return [
    heading({
      kind: "sql",
      title: "SQL editor",
      note: "Databricks SQL. Each run is a new session, which starts in the chosen schema.",
    }),
    h("div.card", h("div.toolbar", runButton, cancelButton, schema), h("div.editor", colours, input)),
    output,
  ];
}

input.value = sessionStorage.getItem(DRAFT) ?? "";
addEventListener("catalogchange", () => schema.isConnected && listSchemas());
