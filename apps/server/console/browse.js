// The pages of a catalog, a schema and a volume.

import { listFolder } from "./api.js";
import { childrenOf, link, volumePath } from "./catalog.js";
import { empty, h, heading, icon, load, parentsOf } from "./dom.js";
import { bytes, timeOfMillis } from "./format.js";
import { grid } from "./grid.js";

export async function containerPage(name) {
  const kind = name.length === 1 ? "catalog" : "schema";
  const tiles = (await childrenOf(name)).map((child) =>
    h(
      "a.node",
      { href: link(child.kind, child.name) },
      icon(child.kind),
      h("div", h("strong", child.name.at(-1)), h("small", child.kind)),
    ),
  );
  const actions = kind === "schema" && h("a.button.primary", { href: link("add", name) }, icon("upload"), "Add data");
  return [
    heading({
      kind,
      title: name.at(-1),
      steps: parentsOf(name),
      note: kind === "schema" ? "Schema" : "Catalog",
      actions,
    }),
    tiles.length > 0
      ? h("div.tiles", tiles)
      : h("div.card", empty(kind, "Nothing here", `This ${kind} holds nothing that you may see.`)),
  ];
}

async function listing(element, volume, folder, earlier = [], page = undefined) {
  const { contents = [], next_page_token: next } = await listFolder(volumePath(volume, folder), page);
  const entries = [...earlier, ...contents];
  if (entries.length === 0) return empty("folder", "No files", "Upload one to load it into a table.");
  const entry = ({ name, is_directory: isFolder }) =>
    isFolder
      ? h(
          "a.entry",
          { href: link("volume", volume, { folder: folder ? `${folder}/${name}` : name }) },
          icon("folder"),
          name,
        )
      : h("span.entry", icon("file"), name);
  const loadLink = ({ name }) => h("a", { href: link("add", volume, { folder, file: name }) }, "Load into a table");
  const columns = [
    { title: "Name", look: "prose", cell: entry },
    { title: "Size", look: "number", cell: (row) => !row.is_directory && bytes(row.file_size) },
    { title: "Modified (UTC)", cell: (row) => !row.is_directory && timeOfMillis(row.last_modified) },
    { title: "", look: "number", cell: (row) => !row.is_directory && loadLink(row) },
  ];
  const more = () => load(element, () => listing(element, volume, folder, entries, next));
  return [
    grid(
      columns,
      entries.toSorted((a, b) => b.is_directory - a.is_directory),
    ),
    next && h("p.footnote", h("button.button.small", { onclick: more }, "Show more")),
  ];
}

export async function volumePage(volume, query) {
  const folder = query.get("folder") ?? "";
  const parts = [volume[2], ...folder.split("/").filter(Boolean)];
  const above = parts
    .slice(0, -1)
    .map((part, i) => [part, link("volume", volume, { folder: parts.slice(1, i + 1).join("/") })]);
  const actions = h("a.button.primary", { href: link("add", volume, { folder }) }, icon("upload"), "Upload a file");
  const steps = [...parentsOf(volume), ...above];
  const files = h("div.card");
  return [
    heading({
      kind: folder ? "folder" : "volume",
      title: parts.at(-1),
      steps,
      note: volumePath(volume, folder),
      actions,
    }),
    load(files, () => listing(files, volume, folder)),
  ];
}
