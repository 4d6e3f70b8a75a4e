// Rows as a figure, a chart or a table, with the calls behind them.

import { csv, exact, isNumber, mayBeYear, readable } from "./cells.js";
import { chartOf } from "./charts.js";
import { button, count, fill, h, link, save } from "./dom.js";

const ROWS_SHOWN = 200;
const LONGEST_FIGURE = 60;
const PYTHON = /("""[^]*?"""|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|#.*|\b(?:def|return|import|from|for|in|if|elif|else|while|not|and|or|lambda|None|True|False)\b)/;

export function table(columns, rows) {
  const numeric = columns.map((_, place) => rows.some((row) => isNumber(row[place])));
  // Identifiers and codes are whole numbers too, so a table gives those as they are.
  const text = (cell) => (Number.isInteger(cell) ? exact(cell) : readable(cell));
  const cell = (tag) => (value, place) =>
    h(`${tag}${numeric[place] ? ".number" : ""}`, { title: isNumber(value) && exact(value) }, text(value));
  const body = rows.slice(0, ROWS_SHOWN).map((row) => h("tr", row.map(cell("td"))));
  return h("div.scroll", { tabindex: 0 }, h("table", h("thead", h("tr", columns.map(cell("th")))), h("tbody", body)));
}

export function result({ columns, rows, total_rows: total = rows.length }, ...foot) {
  if (!rows.length) return [h("p.note", "It found nothing."), h("div.foot", foot)];
  if (rows.length === 1 && rows[0].length === 1) {
    const [[cell]] = rows;
    const text = cell == null ? "No value" : mayBeYear(cell) ? exact(cell) : readable(cell);
    const kind = text.length > LONGEST_FIGURE ? "p.prose" : isNumber(cell) && text.length <= 10 ? "p.figure" : "p.figure.words";
    return [h(kind, { title: isNumber(cell) && exact(cell) }, text), h("div.foot", foot)];
  }
  const chart = total === rows.length && chartOf(columns, rows);
  const view = h("div.view", chart || table(columns, rows));
  function turn({ target }) {
    target.textContent = chart.isConnected ? "Chart" : "Table";
    fill(view, chart.isConnected ? table(columns, rows) : chart);
  }
  const keep = () => save("rows.csv", new Blob([csv(columns, rows)], { type: "text/csv" }));
  const shown = Math.min(rows.length, ROWS_SHOWN);
  const controls = h(
    "span.controls",
    !chart && total > 1 && h("span", shown < total && `${shown} of `, count(total, "row")),
    chart && button("Table", turn, ".plain"),
    button(rows.length < total ? `CSV of ${rows.length}` : "CSV", keep, ".plain"),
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

export function callLink(source, call) {
  const text = callText(call);
  if (call.code) return h("details.call", h("summary", text), code(call.code));
  return h("a.call", { href: link("tools", { source, tool: call.tool }), title: text }, text);
}
