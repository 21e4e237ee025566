// The first half of "Add data": a file goes to a volume.

import { sql, upload } from "./api.js";
import { allSchemas, announceChange, link, spell, volumePath, volumesIn } from "./catalog.js";
import { empty, field, fill, h, heading, icon, problem, setChoices } from "./dom.js";
import { bytes } from "./format.js";
import { previewPage, progressSteps } from "./preview.js";

const NEW_VOLUME = "uploads";

function dropZone(onFile) {
  const take = (file) => file && onFile(file);
  const input = h("input.unseen", { type: "file", "aria-label": "File to upload" });
  input.addEventListener("change", () => {
    take(input.files[0]);
    input.value = "";
  });
  const zone = h(
    "label.drop",
    {
      ondragover: () => zone.classList.add("over"),
      ondragleave: () => zone.classList.remove("over"),
      ondrop: ({ dataTransfer }) => {
        zone.classList.remove("over");
        take(dataTransfer.files[0]);
      },
    },
    input,
    h("span.emblem", icon("upload")),
    h("strong", "Drop a file here, or ", h("u", "choose one")),
    h("span", "CSV, JSON, XML, Excel, Parquet, ORC, Avro or text. Text may be compressed."),
  );
  return zone;
}

async function uploadPage(name, query) {
  const title = heading({
    kind: "upload",
    title: "Add data",
    note: "Upload a file, check its columns, and load it into a Delta table.",
  });
  const schemas = await allSchemas();
  if (schemas.length === 0)
    return [
      title,
      h("div.card", empty("key", "No schema to load into", "Ask an administrator for USE CATALOG and USE SCHEMA.")),
    ];
  const schema = setChoices(
    h("select", { onchange: listVolumes }),
    schemas,
    name.slice(0, 2).join(".") || "main.default",
  );
  const volume = h("select");
  const folder = h("input", { value: query.get("folder") ?? "", placeholder: "Optional", spellcheck: "false" });
  const status = h("div");
  const form = h(
    "fieldset.stack",
    h("div.fields", field("Schema", schema), field("Volume", volume), field("Folder", folder)),
    dropZone(send),
  );

  async function listVolumes() {
    form.disabled = true;
    const found = await volumesIn(schema.value.split(".")).catch((error) => void fill(status, problem(error)));
    setChoices(volume, found?.length > 0 ? found.map((each) => each[2]) : [["", `${NEW_VOLUME} (new)`]], name[2]);
    form.disabled = false;
  }

  async function send(file, overwrite = false) {
    if (form.disabled) return;
    const target = [...schema.value.split("."), volume.value || NEW_VOLUME];
    const below = folder.value.split("/").filter(Boolean).join("/");
    const next = link("add", target, { folder: below, file: file.name, table: query.get("table") });
    const bar = h("progress", { value: 0, "aria-label": "Upload" });
    fill(status, h("div.sending", icon("file"), h("strong", file.name), bytes(file.size), bar));
    form.disabled = true;
    try {
      if (!volume.value)
        await sql("CREATE VOLUME IF NOT EXISTS IDENTIFIER(:name)", { name: spell(target) }).then(announceChange);
      await upload(volumePath(target, below, file.name), file, {
        overwrite,
        onProgress: (share) => (bar.value = share),
      });
      if (form.isConnected) location.hash = next;
    } catch (error) {
      const replace = h("button.button.small", { onclick: () => send(file, true) }, "Replace it");
      const choices = h("div.actions", replace, h("a.button.small", { href: next }, "Use the file that is there"));
      fill(status, problem(error, error.status === 409 && choices));
    }
    form.disabled = false;
  }

  await listVolumes();
  return [title, progressSteps(0), h("div.card.padded.stack", form, status)];
}

export const addPage = (name, query) => (query.has("file") ? previewPage : uploadPage)(name, query);
