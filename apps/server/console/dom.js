// Builds the page. Strings become text nodes or attributes' values, and are never parsed as markup.

import { link } from "./catalog.js";

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function build(element, classes, children) {
  if (classes.length > 0) element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** h("a.button.primary", {href, onclick}, children...), where the attributes may be left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag), classes, children);
}

export function svg(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, children);
}

export function fill(element, ...children) {
  const content = new DocumentFragment();
  for (const child of present(children)) content.append(child);
  element.replaceChildren(content);
  return element;
}

const ICONS = {
  catalog: "M4 6c0-4 16-4 16 0s-16 4-16 0v12c0 4 16 4 16 0V6M4 12c0 4 16 4 16 0",
  schema: "M12 3l9 5-9 5-9-5zM3 12.5l9 5 9-5M3 17l9 5 9-5",
  table: "M5 4h14a2 2 0 012 2v12a2 2 0 01-2 2H5a2 2 0 01-2-2V6a2 2 0 012-2zM3 10h18M10 10v10",
  volume: "M3 13l3-8h12l3 8v5a1 1 0 01-1 1H4a1 1 0 01-1-1zM3 13h18M7 16h3",
  folder: "M3 7a2 2 0 012-2h4l2 3h8a2 2 0 012 2v7a2 2 0 01-2 2H5a2 2 0 01-2-2z",
  file: "M7 3h7l5 5v11a2 2 0 01-2 2H7a2 2 0 01-2-2V5a2 2 0 012-2zM14 3v5h5",
  cloud: "M7 19a5 5 0 01-1-9.9 6 6 0 0111.8 1A4.5 4.5 0 0117 19z",
  upload: "M12 15V4M7 9l5-5 5 5M4 15v3a2 2 0 002 2h12a2 2 0 002-2v-3",
  sql: "M5 7l5 5-5 5M13 18h6",
  run: "M7 5l12 7-12 7z",
  stop: "M6 6h12v12H6z",
  chevron: "M9 6l6 6-6 6",
  refresh: "M20 12a8 8 0 11-3-6.2L20 8M20 3v5h-5",
  theme: "M20 14A8.5 8.5 0 1110 4a7 7 0 0010 10z",
  leave: "M10 4H6a2 2 0 00-2 2v12a2 2 0 002 2h4M15 8l4 4-4 4M19 12H9",
  check: "M5 13l4 4L19 7",
  alert: "M12 3a9 9 0 100 18 9 9 0 000-18zM12 8v5M12 16v.1",
  info: "M12 3a9 9 0 100 18 9 9 0 000-18zM12 11v5M12 8v.1",
  chart: "M4 4v16h16M9 16v-4M13 16V8M17 16v-6",
  key: "M7 11V8a5 5 0 0110 0v3M5 11h14v10H5z",
};

export const icon = (name) =>
  svg(`svg.icon.icon-${name}`, { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: ICONS[name] }));

export const iconButton = (name, label, onclick) =>
  h("button.icon-button", { type: "button", title: label, "aria-label": label, onclick }, icon(name));

export const field = (label, control) => h("label.field", h("span", label), control);

/** `choices` are values, or pairs of a value and its label. */
export function setChoices(select, choices, chosen) {
  const pairs = choices.map((choice) => (Array.isArray(choice) ? choice : [choice, choice]));
  return fill(
    select,
    pairs.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );
}

export const spinner = (text = "Loading") => h("div.waiting", { role: "status" }, h("span.spinner"), text);
export const empty = (name, title, ...rest) => h("div.empty", icon(name), h("strong", title), rest);
export const notices = (texts = []) => texts.map((text) => h("div.message", icon("info"), h("div", text)));

export const problem = (error, ...actions) =>
  h(
    "div.message.error",
    { role: "alert" },
    icon("alert"),
    h("div", h("strong", error.code ?? "Error"), h("pre", error.message), actions),
  );

const latestLoads = new WeakMap();

/** Shows in `element` a spinner, then what `render` resolves to, or its error. The latest call wins. */
export function load(element, render) {
  const mark = Symbol();
  latestLoads.set(element, mark);
  const retry = h("button.button.small", { type: "button", onclick: () => load(element, render) }, "Try again");
  render()
    .catch((error) => problem(error, retry))
    .then((content) => latestLoads.get(element) === mark && fill(element, content));
  return fill(element, spinner());
}

export const card = (title, body, ...aside) => h("section.card", h("header", h("h2", title), aside), body);

export function crumbs(steps) {
  const items = steps.map(([text, href]) => [h("a", { href }, text), icon("chevron")]);
  return h("nav.crumbs", { "aria-label": "Breadcrumb" }, items);
}

/** The steps that lead to a catalog object. */
export const parentsOf = (name) =>
  name.slice(0, -1).map((part, i) => [part, link(["catalog", "schema"][i], name.slice(0, i + 1))]);

export function heading({ kind, title, steps = [], note, actions }) {
  document.title = `${title} · Lakeload`;
  const text = h("div", steps.length > 0 && crumbs(steps), h("h1", title), note && h("p.note", note));
  return h("header.heading", h("span.emblem", icon(kind)), text, h("div.actions", actions));
}
