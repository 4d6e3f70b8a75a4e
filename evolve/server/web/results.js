// Rows as a figure, a chart or a table, with the calls behind them.

import { csv, exact, formatter, headingOf, isNumber, mayBeYear, withUnit } from "./cells.js";
import { BLANK, chartOf } from "./charts.js";
import { button, count, fill, h, link, save } from "./dom.js";
import { inOrder } from "./periods.js";

const ROWS_SHOWN = 200;
const LONGEST_FIGURE = 60;
const PYTHON = /("""[^]*?"""|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|#.*|\b(?:def|return|import|from|for|in|if|elif|else|while|not|and|or|lambda|None|True|False)\b)/;

/** A heading is a text, or a label with its unit. A cell may be an element. */
export function table(headings, rows) {
  const labels = headings.map((each) => (typeof each === "string" ? { text: each } : each));
  const shown = rows.slice(0, ROWS_SHOWN);
  const formats = labels.map((label, at) => formatter(shown.map((row) => row[at]), label));
  const kind = labels.map((_, at) => (shown.some((row) => isNumber(row[at])) ? ".number" : ""));
  const isGrouped = labels.length > 1 && labels.at(-1).amount;
  function cell(value, at) {
    if (value instanceof Node) return h("td", value);
    const text = formats[at]?.(value) || (isGrouped && !at && h("span.note", BLANK));
    return h(`td${kind[at] ?? ""}`, { title: isNumber(value) && exact(value) }, text);
  }
  const head = labels.some(({ text }) => text) && h("thead", h("tr", labels.map((label, at) => h(`th${kind[at]}`, headingOf(label)))));
  return h("div.scroll", { tabindex: 0 }, h("table", head, h("tbody", shown.map((row) => h("tr", row.map(cell))))));
}

function figure(cell, label) {
  const isKnown = label.amount && !/^(value|result)?$/i.test(label.text);
  const isAmount = isNumber(cell) && label.amount !== false && (isKnown || !mayBeYear(cell));
  const text = cell == null ? "No value" : formatter([cell], { ...label, amount: Boolean(isAmount) })(cell);
  const kind = text.length > LONGEST_FIGURE ? "p.prose" : isNumber(cell) && text.length <= 11 ? "p.figure" : "p.figure.words";
  const unit = isAmount && label.unit && withUnit("1", label.unit) === "1" && h("small", ` ${label.unit}`);
  return h(kind, { title: isNumber(cell) && exact(cell) }, text, unit);
}

/** For rows that come with no labels, as another reading's do. A column may be named by its SQL. */
function labelOf(column) {
  const [, total, of] = /^(sum|avg|count)[(_]"?(?:\w+\.)?([\w ]*)/i.exec(column) ?? [];
  if (total) return { text: `${{ sum: "Total", avg: "Average", count: "Count" }[total.toLowerCase()]} ${of.replaceAll("_", " ")}`, amount: true };
  return { text: column.includes("(") ? "" : column.replaceAll("_", " ") };
}

/** `title` names its CSV file. */
export function result({ columns = [], labels: given, rows: found, total_rows: total = found.length, title, question, topic }, ...foot) {
  if (!found.length) return [h("p.note", "It found nothing."), h("div.foot", foot)];
  const labels = found[0].map((_, at) => given?.[at] ?? labelOf(columns[at] ?? ""));
  if (found.length === 1 && labels.length === 1) return [figure(found[0][0], labels[0]), h("div.foot", foot)];
  const rows = inOrder(found);
  const chart = total === rows.length && chartOf(labels, rows, topic === "trends");
  const view = h("div.view", chart || table(labels, rows));
  function turn({ target }) {
    target.textContent = chart.isConnected ? "Chart" : "Table";
    fill(view, chart.isConnected ? table(labels, rows) : chart);
  }
  const name = (title ?? question ?? "result").toLowerCase().match(/[\p{L}\p{N}]+/gu)?.join("-").slice(0, 60) ?? "result";
  const text = () => csv(labels.map((label) => headingOf(label, true)), rows);
  const keep = () => save(`${name}-${rows.length}-rows.csv`, new Blob([text()], { type: "text/csv" }));
  const controls = h(
    "span.controls",
    !chart && rows.length > ROWS_SHOWN && h("span", `First ${ROWS_SHOWN} shown`),
    chart && button("Table", turn, ".plain"),
    button(`CSV, ${rows.length < total ? `${rows.length} of ` : ""}${count(total, "row")}`, keep, ".plain"),
  );
  return [view, h("div.foot", foot, controls)];
}

export function code(text) {
  const coloured = (part, place) => (place % 2 ? h(/^\w/.test(part) ? "b" : "i", part) : part);
  return h("pre.code", text.trimEnd().split(PYTHON).map(coloured));
}

export function callText({ tool, arguments: given }) {
  const values = Object.entries(given).map(([name, value]) => `${name}=${JSON.stringify(value)}`);
  return `${tool}(${values.join(", ")})`;
}

export const toolLink = (source, call) =>
  link("tools", { source, tool: call.tool, arguments: Object.keys(call.arguments).length > 0 && JSON.stringify(call.arguments) });

/** A stored tool is linked to. Code that was written for one answer has no name worth showing. */
export function callLink(source, call) {
  if (!call.code) return h("a.call", { href: toolLink(source, call), title: callText(call) }, callText(call));
  return working(call.code, call.arguments);
}

export function working(text, given = {}) {
  const values = Object.entries(given).map(([name, value]) => `${name} = ${JSON.stringify(value)}\n`);
  return h("details.working", h("summary", "Show the query"), code(values.join("") + queryIn(text)));
}

/** The SQL alone, if the code does no more than run it. */
function queryIn(text) {
  const [, sql] = /^def .*\n(?: +""".*"""\n)? +return data\.sql\(("(?:\\.|[^"\\])*")(?:, \w+=\w+)*\)\s*$/.exec(text) ?? [];
  try {
    return JSON.parse(sql);
  } catch {
    return text.replace(/^def \w+/m, "def answer");
  }
}
