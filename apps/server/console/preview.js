// The second half of "Add data": a volume's file goes to a table.

import { sql, StatementError } from "./api.js";
import { allSchemas, announceChange, link, quote, spell, tablesIn, volumePath } from "./catalog.js";
import { card, field, fill, h, heading, icon, notices, parentsOf, problem, setChoices, spinner } from "./dom.js";
import { plural } from "./format.js";
import { resultGrid } from "./grid.js";

const PREVIEW_ROWS = 50;
const ENDINGS = {
  CSV: ["csv", "tsv", "psv"],
  JSON: ["json", "jsonl", "ndjson", "geojson"],
  XML: ["xml"],
  EXCEL: ["xlsx", "xlsm"],
  PARQUET: ["parquet", "parq", "pq"],
  ORC: ["orc"],
  AVRO: ["avro"],
  TEXT: ["log"],
};
const TYPES = ["string", "boolean", "int", "bigint", "double", "decimal(18,2)", "date", "timestamp", "timestamp_ntz"];

export function progressSteps(current) {
  const step = (text, i) =>
    h("li", { "aria-current": i === current && "step" }, h("span", i < current ? icon("check") : i + 1), text);
  return h("ol.steps", ["Upload", "Check the columns", "Load"].map(step));
}

function formatOfName(file) {
  const ending = file
    .toLowerCase()
    .replace(/\.(gz|zst|bz2|xz)$/, "")
    .split(".")
    .at(-1);
  return Object.keys(ENDINGS).find((each) => ENDINGS[each].includes(ending));
}

/** Only the server can look into an archive or a compressed file. It names what it finds in a notice. */
async function formatOfContent(path) {
  const query = "SELECT 1 FROM read_files(:path, schema => 'x STRING') LIMIT 0";
  const outcome = await sql(query, { path }).catch((error) => error);
  return /^The content shows the format (\w+)\./m.exec((outcome.notices ?? []).join("\n"))?.[1];
}

/** The controls for how a file is read. `options()` gives what they say as format options. */
async function readerControls(file, path, onchange) {
  const formats = Object.keys(ENDINGS);
  const named = formatOfName(file);
  const format = setChoices(h("select"), formats, named ?? (await formatOfContent(path)));
  const select = (...choices) => setChoices(h("select"), choices);
  const controls = [
    ["header", "First row", ["CSV", "EXCEL"], select(["", "Detect"], ["true", "Header"], ["false", "Data"])],
    ["archivePathFilter", "Members of an archive", named ? [] : formats, h("input", { placeholder: "All" })],
    ["dataAddress", "Sheet", ["EXCEL"], h("input", { placeholder: "Detect, or * for all" })],
    ["skipRows", "Lines above the table", ["CSV", "EXCEL"], h("input", { placeholder: "Detect" })],
    ["skipFooter", "Rows below the table", ["CSV", "EXCEL"], h("input", { placeholder: "None" })],
    [
      "sep",
      "Separator",
      ["CSV"],
      select(["", "Detect"], [",", "Comma"], [";", "Semicolon"], ["\t", "Tab"], ["|", "Bar"]),
    ],
    ["rowTag", "Row element", ["XML"], h("input", { placeholder: "Required" })],
    ["encoding", "Encoding", ["CSV", "JSON", "XML", "TEXT"], h("input", { placeholder: "UTF-8" })],
    ["nullValue", "Text for NULL", ["CSV", "XML", "EXCEL"], h("input", { placeholder: "None" })],
    ["dateFormat", "Date format", ["CSV", "JSON", "XML"], h("input", { placeholder: "yyyy-MM-dd" })],
    ["locale", "Locale of numbers", ["CSV", "EXCEL"], h("input", { placeholder: "Detect" })],
    ["mode", "Bad rows", formats, select(["", "Fail"], ["DROPMALFORMED", "Set aside"])],
  ].map(([name, label, suits, control]) => ({ name, suits, control, element: field(label, control) }));
  const showSuitable = () => {
    for (const { element, suits } of controls) element.hidden = !suits.includes(format.value);
  };
  format.addEventListener("change", showSuitable);
  showSuitable();
  const given = () => controls.filter(({ element, control }) => !element.hidden && control.value);
  return {
    element: h(
      "div.fields.padded",
      { onchange },
      field("Format", format),
      controls.map(({ element }) => element),
    ),
    format: () => format.value,
    options: () => Object.fromEntries(given().map(({ name, control }) => [name, control.value])),
  };
}

/** The file as a relation, with the parameters that it needs. Only the options' names, which are ours, are in the SQL. */
function relationOf(path, reader, types) {
  const options = { format: reader.format(), schemaEvolutionMode: "none", ...reader.options() };
  if (types.size > 0) options.schemaHints = [...types].map(([name, type]) => `${quote(name)} ${type}`).join(", ");
  const named = Object.keys(options).map((name) => `${name} => :${name}`);
  return [`read_files(:path, ${named.join(", ")})`, { path, ...options }];
}

async function loadFile({ path, reader, types, table, isNew, signal }) {
  const [relation, parameters] = relationOf(path, reader, types);
  const options = reader.options();
  const pairs = Object.keys(options).map((name) => `'${name}' = :${name}`);
  const formatOptions = pairs.length > 0 ? `FORMAT_OPTIONS (${pairs.join(", ")})` : "";
  if (isNew)
    await sql(
      `CREATE TABLE IDENTIFIER(:table) AS SELECT * FROM ${relation} LIMIT 0`,
      { ...parameters, table },
      { signal },
    );
  try {
    const copy = `COPY INTO IDENTIFIER(:table) FROM :path FILEFORMAT = ${reader.format()} ${formatOptions}`;
    return await sql(copy, { table, path, ...options }, { signal });
  } catch (error) {
    // So that the next try can have other types.
    if (isNew && error instanceof StatementError) await sql("DROP TABLE IDENTIFIER(:table) PURGE", { table });
    throw error;
  } finally {
    announceChange();
  }
}

/** The choice of a new table or one that exists. */
async function destinationControls(volume, file, wanted, onchange) {
  const schema = setChoices(h("select", { onchange: listTables }), await allSchemas(), volume.slice(0, 2).join("."));
  const existing = h("select", { onchange: update });
  const stem = file
    .split(".")[0]
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]+/gu, "_")
    .replace(/^_|_$/g, "");
  const name = h("input", {
    value: stem,
    required: true,
    pattern: "[^ .\\/]+",
    title: "No space, dot or slash",
    spellcheck: "false",
  });
  const nameField = field("Table name", name);
  function update() {
    nameField.hidden = name.disabled = existing.value !== "";
    onchange(existing.value === "");
  }
  async function listTables() {
    const tables = await tablesIn(schema.value.split(".")).catch(() => []);
    setChoices(existing, [["", "A new table"], ...tables.map((table) => table[2])], wanted);
    update();
  }
  await listTables();
  return {
    fields: [field("Schema", schema), field("Load into", existing), nameField],
    isNew: () => existing.value === "",
    name: () => [...schema.value.split("."), existing.value || name.value.toLowerCase()],
  };
}

/** Shows rows with an input for each column's type, which keeps `types` up to date. */
function showRows(element, result, types, onChange) {
  function typeInput({ name, type_text: type }) {
    function onchange({ target }) {
      if (target.value.trim()) types.set(name, target.value);
      else types.delete(name);
      onChange();
    }
    const label = `Type of ${name}`;
    return h("input.type", {
      list: "types",
      value: types.get(name),
      placeholder: type.toLowerCase(),
      "aria-label": label,
      spellcheck: "false",
      onchange,
    });
  }
  const fresh = resultGrid(result, typeInput);
  const [before, after] = [element, fresh].map((root) => [...root.querySelectorAll("input")]);
  if (
    before.length === 0 ||
    before.length !== after.length ||
    before.some((input, i) => input.ariaLabel !== after[i].ariaLabel)
  ) {
    fill(element, fresh);
    return;
  }
  // The inputs stay, as someone may be typing in one.
  for (const [i, input] of before.entries()) input.placeholder = after[i].placeholder;
  element.querySelector("tbody").replaceWith(fresh.querySelector("tbody"));
}

function outcome(name, result) {
  const rows = Number(result.rows[0][1]);
  const open = h("a.button.primary", { href: link("table", name) }, "Open the table");
  const title = rows > 0 ? `Loaded ${plural(rows, "row")} into ${name[2]}` : `No new rows for ${name[2]}`;
  const done = h(
    "div.empty.done",
    h("span.emblem", icon("check")),
    h("h2", title),
    "The table remembers each file, and does not load one twice.",
    notices(result.notices),
    h(
      "div.actions",
      h("a.button", { href: link("add", name.slice(0, 2), { table: name[2] }) }, "Add another file"),
      open,
    ),
  );
  queueMicrotask(() => open.focus());
  return [progressSteps(3), h("div.card", done)];
}

export async function previewPage(volume, query) {
  const [folder, file] = [query.get("folder"), query.get("file")];
  const path = volumePath(volume, folder, file);
  const types = new Map();
  const [rows, status, body] = [h("div.preview", spinner("Reading the file")), h("div"), h("div.stack")];
  const submit = h("button.button.primary");
  const reader = await readerControls(file, path, refresh);
  const destination = await destinationControls(volume, file, query.get("table"), (isNew) => {
    submit.textContent = isNew ? "Create table and load" : "Load";
    rows.classList.toggle("fixed", !isNew);
  });
  let reading;

  async function refresh() {
    reading?.abort();
    reading = new AbortController();
    const { signal } = reading;
    const [relation, parameters] = relationOf(path, reader, types);
    rows.ariaBusy = true;
    const result = await sql(`SELECT * FROM ${relation} LIMIT ${PREVIEW_ROWS}`, parameters, { signal }).catch(
      (error) => ({ error }),
    );
    if (signal.aborted) return;
    rows.ariaBusy = false;
    if (!result.error) showRows(rows, result, types, refresh);
    // After an error the last rows stay, as their inputs are the way to mend it.
    rows.querySelector(".waiting")?.remove();
    const reset = types.size > 0 && h("button.button.small", { onclick: resetTypes }, "Reset the types");
    fill(status, result.error ? problem(result.error, reset) : notices(result.notices));
  }

  function resetTypes() {
    types.clear();
    fill(rows, spinner());
    refresh();
  }

  async function onsubmit(event) {
    event.preventDefault();
    reading.abort();
    rows.ariaBusy = false;
    const loading = new AbortController();
    const [name, isNew] = [destination.name(), destination.isNew()];
    submit.disabled = true;
    fill(
      status,
      h(
        "div.actions",
        spinner("Loading the file"),
        h("button.button.small", { onclick: () => loading.abort() }, "Cancel"),
      ),
    );
    try {
      fill(
        body,
        outcome(name, await loadFile({ path, reader, types, table: spell(name), isNew, signal: loading.signal })),
      );
    } catch (error) {
      fill(status, problem(error));
    }
    submit.disabled = false;
  }

  refresh();
  const hint = h("span.note", `The first ${PREVIEW_ROWS} rows. Each column's type can be changed under its name.`);
  fill(
    body,
    progressSteps(1),
    h("form.card.fields.padded", { onsubmit }, destination.fields, submit),
    status,
    card("Preview", [reader.element, rows], hint),
    h(
      "datalist",
      { id: "types" },
      TYPES.map((value) => h("option", { value })),
    ),
  );
  const steps = [...parentsOf(volume), [volume[2], link("volume", volume, { folder })]];
  return [heading({ kind: "file", title: file, steps }), body];
}
