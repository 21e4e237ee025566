import { childrenOf, link } from "./catalog.js";
import { fill, h, icon, iconButton, spinner } from "./dom.js";

const opened = new Set(["main", "main.default"]);
const root = h("ul");
let current = "";

function markCurrent() {
  for (const anchor of root.querySelectorAll("a"))
    anchor.ariaCurrent = anchor.getAttribute("href") === current ? "page" : null;
}

async function list(element, parent) {
  if (!element.firstChild) fill(element, h("li", spinner()));
  try {
    const items = await Promise.all((await childrenOf(parent)).map(item));
    fill(element, items.length > 0 ? items : h("li.note", "Empty"));
  } catch (error) {
    fill(
      element,
      h("li.note", { title: error.message }, error.code === "PERMISSION_DENIED" ? "No access" : "Cannot be listed"),
    );
  }
  markCurrent();
}

async function item({ kind, name }) {
  const anchor = h("a", { href: link(kind, name), title: name.at(-1) }, icon(kind), h("span", name.at(-1)));
  if (name.length === 3) return h("li", h("div.branch", anchor));
  const key = name.join(".");
  const children = h("ul");
  const toggle = iconButton("chevron", `Contents of ${name.at(-1)}`, () => show(children.hidden));
  async function show(isOpen) {
    opened[isOpen ? "add" : "delete"](key);
    [children.hidden, toggle.ariaExpanded] = [!isOpen, isOpen];
    if (isOpen) await list(children, name);
  }
  anchor.addEventListener("click", () => children.hidden && show(true));
  await show(opened.has(key));
  return h("li", h("div.branch", toggle, anchor), children);
}

function onkeydown(event) {
  const anchors = [...root.querySelectorAll("a")].filter((anchor) => anchor.offsetParent);
  const branch = event.target.closest(".branch");
  const toggle = branch?.querySelector("button");
  const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (step) anchors[anchors.indexOf(branch?.querySelector("a")) + step]?.focus();
  else if (toggle && event.key === (toggle.ariaExpanded === "true" ? "ArrowLeft" : "ArrowRight")) toggle.click();
  else return;
  event.preventDefault();
}

let refreshes = Promise.resolve();
let isRefreshDue = false;

/** One at a time, so that an old listing never replaces a newer one. */
function refresh() {
  if (isRefreshDue) return;
  isRefreshDue = true;
  refreshes = refreshes.then(() => {
    isRefreshDue = false;
    return list(root, []);
  });
}

/** Marks the page that is shown, and opens the branches that lead to it. */
export function reveal(page, name) {
  current = link(page, name);
  const closed = [name.slice(0, 1), name.slice(0, 2)].filter(
    (above) => above.length < name.length && !opened.has(above.join(".")),
  );
  for (const above of closed) opened.add(above.join("."));
  if (closed.length > 0) refresh();
  markCurrent();
}

export function catalogTree() {
  addEventListener("catalogchange", refresh);
  refresh();
  const title = h("header", h("h2", "Catalogs"), iconButton("refresh", "Refresh the catalogs", refresh));
  return h("nav.tree", { "aria-label": "Catalogs", onkeydown }, title, root);
}
