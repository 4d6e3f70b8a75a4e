// Builds elements. Strings become text nodes, so nothing from data or a model is ever read as markup.

import { inApp } from "./remedies.js";

function build(element, classes, parts) {
  if (classes.length) element.setAttribute("class", classes.join(" "));
  const attributes = parts[0]?.constructor === Object ? parts.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, parts);
}

/** `h("p.note", {title: "A tip"}, "text", child)`. */
export function h(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag), classes, parts);
}

export function svg(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, parts);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child !== false && child != null && child !== ""));
  return element;
}

export const button = (label, onclick, kind = "") => h(`button${kind}`, { type: "button", onclick }, label);
export const field = (label, input) => h("label.field", h("span", label), input);
export const empty = (title, ...advice) => h("div.empty", h("h2", title), h("p", advice));
export const problem = (error) => h("p.problem", { role: "alert" }, inApp(error.message ?? error));
export const warning = (text, ...controls) => h("div.warning", h("span", inApp(text)), controls);
export const waiting = (text) => h("p.waiting", { role: "status" }, text);
export const count = (number, noun, many = `${noun}s`) =>
  `${number.toLocaleString("en")} ${number === 1 ? noun : many}`;

export function select(choices, attributes = {}, chosen = null) {
  const options = choices.map((choice) => {
    const [value, label] = Array.isArray(choice) ? choice : [choice, choice];
    return h("option", { value, selected: value === chosen }, label);
  });
  return h("select", attributes, options);
}

export function form(selector, submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return h(selector, { onsubmit }, children);
}

const latest = new WeakMap();

/** Shows what `load` gives, or its failure. A slow earlier load never replaces a later one. */
export async function show(element, load, meanwhile = "Loading") {
  latest.set(element, load);
  if (meanwhile) fill(element, waiting(meanwhile));
  const content = await load().catch(problem);
  if (latest.get(element) === load) fill(element, content);
}

export function link(page, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value);
  return `#/${page}?${new URLSearchParams(given)}`;
}

/** A list that grows a page at a time. `load(offset)` gives `[items, total]`. */
export async function paged(load) {
  const [items, total] = await load(0);
  const list = h("div.list", items);
  const foot = h("div.row");
  const more = () => list.children.length < total && button("Show more", () => show(foot, next));
  async function next() {
    list.append(...(await load(list.children.length))[0]);
    return more();
  }
  return [list, fill(foot, more())];
}

export function save(name, blob) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
