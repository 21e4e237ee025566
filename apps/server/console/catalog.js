// Names, and what lies below them. A name is an array of its parts, which hold no dot or slash.

import { sql } from "./api.js";

export const quote = (part) => `\`${part.replaceAll("`", "``")}\``;
/** As SQL spells it. */
export const spell = (name) => name.map((part) => (/^[a-z_]\w*$/i.test(part) ? part : quote(part))).join(".");
export const unspell = (text) => text.split(".").map((part) => part.replace(/^`(.*)`$/s, "$1").replaceAll("``", "`"));
export const volumePath = (volume, ...rest) => ["/Volumes", ...volume, ...rest.filter(Boolean)].join("/");

export function link(page, name = [], query = {}) {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return `#/${[page, ...name.map(encodeURIComponent)].join("/")}${search && "?"}${search}`;
}

async function show(what, parent, column) {
  const { rows } = await sql(`SHOW ${what} IN IDENTIFIER(:parent)`, { parent: spell(parent) });
  return rows.map((row) => [...parent, row[column]]);
}

export const tablesIn = (schema) => show("TABLES", schema, 1);
export const volumesIn = (schema) => show("VOLUMES", schema, 1);

/** The catalogs, a catalog's schemas, or a schema's tables and volumes, each as {kind, name}. */
export async function childrenOf(parent) {
  const as = (kind, names) => names.map((name) => ({ kind, name }));
  if (parent.length === 0) return as("catalog", (await sql("SHOW CATALOGS")).rows);
  if (parent.length === 1) return as("schema", await show("SCHEMAS", parent, 0));
  const [tables, volumes] = await Promise.all([tablesIn(parent), volumesIn(parent)]);
  return [...as("table", tables), ...as("volume", volumes)];
}

/** Those of all the catalogs that the user may look into, as `catalog.schema`. */
export async function allSchemas() {
  const lists = await Promise.allSettled((await childrenOf([])).map(({ name }) => childrenOf(name)));
  const names = lists.flatMap((list) => list.value ?? []).map(({ name }) => name);
  return names.filter((name) => name[1] !== "information_schema").map((name) => name.join("."));
}

export const announceChange = () => dispatchEvent(new Event("catalogchange"));
