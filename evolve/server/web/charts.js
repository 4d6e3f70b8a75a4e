// The chart that fits some rows: a line over time, or bars. Other shapes are best as a table.

import { exact, isNumber, readable } from "./cells.js";
import { count, h, svg } from "./dom.js";

const MOST_BARS = 10;
const MOMENT = /^(1[5-9]|2[01])\d\d(-\d\d(-\d\d([T ][\d:.]+)?)?)?$/;
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });

export function chartOf(columns, rows) {
  const valued = rows.filter((row) => row.at(-1) != null);
  const points = valued.map((row) => ({ label: row.slice(0, -1).map(exact).join(" "), value: row.at(-1) }));
  const isIdentifier = /(^|_)id$|[a-z]Id$|year$/.test(columns.at(-1));
  if (columns.length < 2 || columns.length > 3 || points.length < 2 || isIdentifier) return null;
  if (!points.every((point) => isNumber(point.value))) return null;
  if (columns.length === 3 && valued.some((row) => isNumber(row[1]))) return null;
  if (new Set(points.map((point) => point.label)).size < points.length) return null;
  const timed = points.map((point) => ({ ...point, time: Date.parse(point.label.replace(" ", "T")) }));
  if (!timed.every((point) => MOMENT.test(point.label) && !Number.isNaN(point.time))) {
    return bars(points.sort((one, other) => other.value - one.value));
  }
  timed.sort((one, other) => one.time - other.time);
  return timed.length > 4 ? line(timed) : bars(timed);
}

function bars(points) {
  const shown = points.slice(0, MOST_BARS);
  const values = shown.map((point) => point.value);
  const low = Math.min(0, ...values);
  const span = Math.max(0, ...values) - low || 1;
  const bar = ({ label, value }) => {
    const style = {
      marginLeft: `${(100 * (Math.min(0, value) - low)) / span}%`,
      width: `${(100 * Math.abs(value)) / span}%`,
    };
    return [h("span.label", { title: label }, label || "(none)"), h("span", h("i", { style })), h("b", readable(value))];
  };
  const rest = points.length - shown.length;
  return h("div.chart", h("div.bars", shown.map(bar)), rest > 0 && h("p.note", `${count(rest, "more row")} in the table`));
}

function line(points) {
  const values = points.map((point) => point.value);
  const ticks = roundTicks(values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b)));
  const [first, last] = [points[0], points.at(-1)];
  const x = (point) => (100 * (point.time - first.time)) / (last.time - first.time || 1);
  const y = (value) => 100 - (100 * (value - ticks[0])) / (ticks.at(-1) - ticks[0]);
  const peak = points.reduce((best, point) => (point.value > best.value ? point : best));
  const [dot, reading] = [h("i.dot"), h("p.note")];
  function mark(point) {
    Object.assign(dot.style, { left: `${x(point)}%`, top: `${y(point.value)}%` });
    reading.textContent = `${point === peak ? "Highest, " : ""}${point.label}: ${readable(point.value)}`;
  }
  function onpointermove(event) {
    const box = event.currentTarget.getBoundingClientRect();
    const distance = (point) => Math.abs(x(point) - (100 * (event.clientX - box.left)) / box.width);
    mark(points.reduce((best, point) => (distance(point) < distance(best) ? point : best)));
  }
  mark(peak);
  const plot = svg(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": reading.textContent },
    ticks.map((tick) => svg("line", { x1: 0, x2: 100, y1: y(tick), y2: y(tick) })),
    svg("polyline", { points: points.map((point) => `${x(point)},${y(point.value)}`).join(" ") }),
  );
  return h(
    "div.chart.line",
    h("div.ticks", ticks.toReversed().map((tick) => h("span", compact.format(tick)))),
    h("div.plot", { onpointermove, onpointerleave: () => mark(peak) }, plot, dot),
    h("div.span", h("span", first.label), reading, h("span", last.label)),
  );
}

/** From zero, unless that would flatten the line. */
function roundTicks(least, most) {
  const low = least > 0 && least < most / 2 ? 0 : least;
  const rough = (most - low || Math.abs(most) || 1) / 3;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((factor) => factor * unit >= rough);
  const start = Math.floor(low / step);
  const length = Math.max(2, Math.ceil(most / step) - start + 1);
  return Array.from({ length }, (_, place) => (start + place) * step);
}
