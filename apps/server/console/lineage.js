import { records } from "./api.js";
import { link, unspell } from "./catalog.js";
import { empty, h, icon } from "./dom.js";
import { time } from "./format.js";

const ICONS = { TABLE: "table", VOLUME: "volume", "EXTERNAL LOCATION": "cloud", PATH: "folder" };

function node(type, text, when) {
  const name = unspell(text);
  const hasPage = ["TABLE", "VOLUME"].includes(type) && name.length === 3 && !text.includes("/");
  const href = hasPage && link(ICONS[type], name, type === "TABLE" ? { tab: "lineage" } : {});
  const about = [type.toLowerCase(), when && time(when)].filter(Boolean).join(" · ");
  return h(
    hasPage ? "a.node" : "div.node",
    { href },
    icon(ICONS[type] ?? "file"),
    h("div", h("strong", text), h("small", about)),
  );
}

function side(look, title, nodes) {
  const items = nodes.length > 0 ? nodes : [h("div.node.absent", "Nothing")];
  return h(
    `ul.${look}`,
    { "aria-label": title },
    items.map((item) => h("li", item)),
  );
}

/** What feeds a table, and what it feeds. */
export async function lineage(name) {
  const bare = (column) => `replace(${column}, '\`', '')`;
  const edges = (condition) =>
    records(
      `SELECT source_type, source_name, target_name, last_time FROM information_schema.table_lineage
       WHERE ${condition} ORDER BY last_time DESC`,
      { name: name.join(".").replaceAll("`", "") },
    );
  const [sources, targets] = await Promise.all([
    edges(`${bare("target_name")} = :name`),
    edges(`source_type = 'TABLE' AND ${bare("source_name")} = :name`),
  ]);
  if (sources.length + targets.length === 0) {
    return empty(
      "schema",
      "No lineage yet",
      "It is recorded when a statement writes to this table, or from it to another.",
    );
  }
  return h(
    "div.lineage",
    h("h3", "Fed by"),
    h("span"),
    h("h3", "Feeds"),
    side(
      "sources",
      "Fed by",
      sources.map((edge) => node(edge.source_type, edge.source_name, edge.last_time)),
    ),
    h("div.centre", h("div.node", icon("table"), h("strong", name.at(-1)))),
    side(
      "targets",
      "Feeds",
      targets.map((edge) => node("TABLE", edge.target_name, edge.last_time)),
    ),
  );
}
