import { hasToken, setToken, signOut, userName } from "./api.js";
import { containerPage, volumePage } from "./browse.js";
import { link } from "./catalog.js";
import { empty, field, fill, h, icon, iconButton, load, problem } from "./dom.js";
import { editorPage } from "./editor.js";
import { tablePage } from "./table.js";
import { catalogTree, reveal } from "./tree.js";
import { addPage } from "./upload.js";

const THEME = "lakeload.theme";
const PAGES = new Map(
  Object.entries({
    add: addPage,
    sql: editorPage,
    catalog: containerPage,
    schema: containerPage,
    table: tablePage,
    volume: volumePage,
  }),
);

const brand = () => [h("img", { src: "logo.svg", alt: "" }), "Lakeload"];

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem(THEME, dataset.theme);
}

async function route(shortcuts) {
  const [path, search] = location.hash.slice(2).split("?");
  const [first, ...name] = path.split("/").map(decodeURIComponent);
  const page = first || "add";
  for (const anchor of shortcuts) anchor.ariaCurrent = anchor.hash === link(page) ? "page" : null;
  reveal(page, name);
  return PAGES.get(page)?.(name, new URLSearchParams(search)) ?? empty("alert", "There is no such page");
}

function showConsole(user) {
  const shortcuts = [
    h("a", { href: link("add") }, icon("upload"), "Add data"),
    h("a", { href: link("sql") }, icon("sql"), "SQL editor"),
  ];
  const account = h(
    "footer",
    h("span.avatar", [...user][0]),
    h("span.value", { title: user }, user),
    iconButton("theme", "Switch between light and dark", switchTheme),
    iconButton("leave", "Sign out", signOut),
  );
  const main = h("main", { tabindex: -1 });
  const skip = h("button.button.skip", { onclick: () => main.focus() }, "Skip to the page");
  const menu = h("nav.menu", { "aria-label": "Pages" }, shortcuts);
  fill(
    document.body,
    h("div.shell", h("aside", skip, h("a.brand", { href: "#/" }, brand()), menu, catalogTree(), account), main),
  );
  const show = () =>
    fill(
      main,
      load(h("div.page.stack"), () => route(shortcuts)),
    );
  addEventListener("hashchange", show);
  // A link to the page that is shown starts it afresh.
  addEventListener("click", ({ target }) => target.closest("a")?.href === location.href && show());
  show();
}

function showSignIn(error) {
  const token = h("input", { type: "password", required: true, pattern: "\\s*[!-~]+\\s*", autocomplete: "off" });
  const status = h("div", error && problem(error));
  async function onsubmit(event) {
    event.preventDefault();
    try {
      const user = await userName(token.value.trim());
      setToken(token.value.trim());
      showConsole(user);
    } catch (refusal) {
      fill(status, problem(refusal));
    }
  }
  const form = h(
    "form.card.stack",
    { onsubmit },
    h("div.brand", brand()),
    h("h1", "Sign in"),
    field("Access token", token),
    status,
    h("button.button.primary", "Continue"),
    h(
      "p.note",
      "An administrator makes one with ",
      h("code", "lakeload token create NAME"),
      ". It is kept only in this tab.",
    ),
  );
  fill(document.body, h("main.sign-in", form));
  token.focus();
}

document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "";
// Else the browser would open a file that is dropped beside the mark.
for (const type of ["dragover", "drop"])
  addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
if (hasToken()) userName().then(showConsole, showSignIn);
else showSignIn();
