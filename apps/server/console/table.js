import { records, sql } from "./api.js";
import { link, spell } from "./catalog.js";
import { loadChart } from "./chart.js";
import { card, empty, h, heading, icon, load, parentsOf } from "./dom.js";
import { openInEditor } from "./editor.js";
import { ago, bytes, count, time } from "./format.js";
import { grid, limitNote, resultGrid } from "./grid.js";
import { lineage } from "./lineage.js";

const SAMPLE_ROWS = 100;
const KINDS = {
  MANAGED: "Managed table",
  EXTERNAL: "External table",
  VIEW: "View",
  MATERIALIZED_VIEW: "Materialized view",
  STREAMING_TABLE: "Streaming table",
};

async function describe(table) {
  const { rows } = await sql("DESCRIBE EXTENDED IDENTIFIER(:table)", { table });
  const end = rows.findIndex(([, type]) => !type);
  const details = rows.slice(rows.findIndex(([label, type]) => !type && label.startsWith("# Detailed")));
  return { columns: end < 0 ? rows : rows.slice(0, end), facts: Object.fromEntries(details) };
}

function figures(table, loads) {
  const figure = (label, value) => {
    const shown = h("dd", "…");
    value.then(
      (text) => (shown.textContent = text),
      (error) => Object.assign(shown, { textContent: "–", title: error.message }),
    );
    return h("div", h("dt", label), shown);
  };
  return h(
    "dl.figures",
    figure(
      "Rows",
      records("SELECT count(*) AS n FROM IDENTIFIER(:table)", { table }).then(([{ n }]) => count(n)),
    ),
    figure(
      "Size",
      records("DESCRIBE DETAIL IDENTIFIER(:table)", { table }).then(([detail]) => bytes(detail.sizeInBytes)),
    ),
    figure(
      "Files loaded",
      loads.then(({ files }) => count(files)),
    ),
    figure(
      "Rejected records",
      loads.then(({ rejected }) => count(rejected)),
    ),
    figure(
      "Last load",
      loads.then(({ latest }) => (latest ? ago(latest) : "Never")),
    ),
  );
}

function columnList(columns) {
  if (columns.length === 0) return empty("table", "No columns yet", "The first load with mergeSchema adds them.");
  const comments = columns.some((row) => row[2]) ? [{ title: "Comment", look: "prose", cell: (row) => row[2] }] : [];
  return grid(
    [
      { title: "Name", look: "strong", cell: (row) => row[0] },
      { title: "Type", cell: (row) => h("code.type", row[1]) },
      ...comments,
    ],
    columns,
  );
}

async function overview({ table, columns, facts, isView }) {
  const definition = facts["View Text"] && card("Definition", h("pre.definition", facts["View Text"]));
  if (isView) return [card("Columns", columnList(columns)), definition];
  const loads = records(
    `SELECT count(*) AS files, sum(rows_rejected) AS rejected, unix_millis(min(loaded_at)) AS earliest,
       unix_millis(max(loaded_at)) AS latest FROM load_history(:table)`,
    { table },
  ).then(([row]) => row);
  const chart = load(h("div"), () =>
    loads.then(({ earliest, latest }) => loadChart(table, Number(earliest), Number(latest))),
  );
  const shown = [
    "Created Time",
    facts.Type === "EXTERNAL" && "Location",
    "Refresh Schedule",
    "Table Properties",
  ].filter((label) => facts[label]);
  const details = h(
    "dl.details",
    shown.map((label) => [
      h("dt", label),
      h("dd", facts[label].replace(/^\[(.*)\]$/s, "$1").replace(/,(?=[\w.]+=)/g, "\n")),
    ]),
  );
  return [
    figures(table, loads),
    h(
      "div.pair",
      h("div.stack", card("Rows loaded", chart), card("Details", details)),
      card("Columns", columnList(columns)),
    ),
    definition,
  ];
}

async function sample({ table, columns }) {
  const result = columns.length > 0 && (await sql(`SELECT * FROM IDENTIFIER(:table) LIMIT ${SAMPLE_ROWS}`, { table }));
  return result.rows?.length > 0 ? resultGrid(result) : empty("table", "No rows");
}

/** A map's cell is `{key -> value, ...}`. */
function metrics(text) {
  const pairs = [...(text ?? "").matchAll(/(\w+) -> (\d+)/g)].filter(([, , value]) => value !== "0");
  const words = (name) =>
    name
      .replace(/^num/, "")
      .replace(/(?<=.)[A-Z]/g, " $&")
      .toLowerCase();
  return pairs.map(([, name, value]) => h("span.chip", words(name), " ", h("b", count(value))));
}

async function history({ table }) {
  const rows = await records("DESCRIBE HISTORY IDENTIFIER(:table) LIMIT 1000", { table });
  const columns = [
    { title: "Version", look: "number", cell: (row) => row.version },
    { title: "Time (UTC)", cell: (row) => time(row.timestamp) },
    { title: "Operation", look: "strong", cell: (row) => row.operation },
    rows.some((row) => row.userName) && { title: "User", cell: (row) => row.userName },
    { title: "Metrics", look: "prose", cell: (row) => metrics(row.operationMetrics) },
  ];
  return [grid(columns.filter(Boolean), rows), limitNote(rows, "newest")];
}

async function files({ table }) {
  const rows = await records("SELECT * FROM load_history(:table) ORDER BY version DESC, path LIMIT 1000", { table });
  if (rows.length === 0)
    return empty("file", "No files loaded", "Each file that COPY INTO or a stream loads is listed here.");
  const columns = [
    { title: "File", look: "prose", cell: (row) => row.path },
    { title: "Size", look: "number", cell: (row) => bytes(row.size) },
    { title: "Rows", look: "number", cell: (row) => count(row.rows_loaded) },
    {
      title: "Rejected",
      look: "number",
      cell: (row) => h(Number(row.rows_rejected) ? "b.warning" : "span", count(row.rows_rejected)),
    },
    { title: "Version", look: "number", cell: (row) => row.version },
    { title: "Loaded (UTC)", cell: (row) => time(row.loaded_at) },
  ];
  return [grid(columns, rows), limitNote(rows, "newest")];
}

async function rejects({ table }) {
  const rows = await records("SELECT * FROM load_rejects(:table) LIMIT 1000", { table });
  if (rows.length === 0)
    return empty("check", "No rejects", "Records that a load sets aside are kept here, with the reason.");
  const columns = [
    { title: "File", cell: (row) => h("span.value", { title: row.path }, row.path.split("/").at(-1)) },
    { title: "Line", look: "number", cell: (row) => row.line },
    { title: "Column", look: "strong", cell: (row) => row.column_name },
    { title: "Reason", look: "prose", cell: (row) => row.reason },
    { title: "Record", look: "prose", cell: (row) => h("code", row.record?.slice(0, 500)) },
  ];
  return [grid(columns, rows), limitNote(rows)];
}

async function grants({ table }) {
  const { rows } = await sql("SHOW GRANTS ON TABLE IDENTIFIER(:table)", { table });
  if (rows.length === 0)
    return empty("key", "No grants", "Share it with ", h("code", `GRANT SELECT ON TABLE ${table} TO someone`));
  const columns = [
    { title: "Principal", look: "strong", cell: (row) => row[0] },
    { title: "Privilege", cell: (row) => h("span.chip", row[1]) },
    { title: "Granted on", cell: (row) => `${row[2].toLowerCase()} ${row[3]}` },
  ];
  return grid(columns, rows);
}

const TABS = [
  { id: "overview", title: "Overview", render: overview, suitsViews: true },
  { id: "sample", title: "Sample", render: sample, suitsViews: true },
  { id: "history", title: "History", render: history },
  { id: "files", title: "Loaded files", render: files },
  { id: "rejects", title: "Rejects", render: rejects },
  { id: "lineage", title: "Lineage", render: ({ name }) => lineage(name), suitsViews: true },
  { id: "grants", title: "Grants", render: grants, suitsViews: true },
];

function tabbed(subject, chosen) {
  const tabs = TABS.filter((tab) => tab.suitsViews || !subject.isView);
  const panel = h("div", { role: "tabpanel" });
  const buttons = tabs.map((tab, i) => h("button", { role: "tab", onclick: () => open(i) }, tab.title));
  function open(index) {
    const { id, title, render } = tabs[index];
    buttons.forEach((button, i) => {
      Object.assign(button, { ariaSelected: i === index, tabIndex: i === index ? 0 : -1 });
    });
    Object.assign(panel, { className: id === "overview" ? "stack" : "card", ariaLabel: title });
    if (panel.isConnected) window.history.replaceState(null, "", link("table", subject.name, { tab: id }));
    load(panel, () => render(subject));
  }
  function onkeydown({ key, target }) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    const next = step && buttons.at((buttons.indexOf(target) + step) % buttons.length);
    next?.focus();
    next?.click();
  }
  open(
    Math.max(
      tabs.findIndex((tab) => tab.id === chosen),
      0,
    ),
  );
  return [h("div.tabs", { role: "tablist", onkeydown }, buttons), panel];
}

export async function tablePage(name, query) {
  const table = spell(name);
  const { columns, facts } = await describe(table);
  const actions = [
    h(
      "button.button",
      { onclick: () => openInEditor(`SELECT * FROM ${table} LIMIT ${SAMPLE_ROWS}`) },
      icon("sql"),
      "Query",
    ),
    ["MANAGED", "EXTERNAL"].includes(facts.Type) &&
      h("a.button.primary", { href: link("add", name.slice(0, 2), { table: name[2] }) }, icon("upload"), "Load a file"),
  ];
  const note = [KINDS[facts.Type], facts.Comment].filter(Boolean).join(" · ");
  return [
    heading({ kind: "table", title: name[2], steps: parentsOf(name), note, actions }),
    tabbed({ name, table, columns, facts, isView: facts.Type === "VIEW" }, query.get("tab")),
  ];
}
