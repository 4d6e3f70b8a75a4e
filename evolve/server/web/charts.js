// The chart that fits some rows: lines or columns over time, or bars. Other shapes are best as a table.

import { exact, formatter, isNumber, withUnit } from "./cells.js";
import { count, h, svg } from "./dom.js";
import { timeline } from "./periods.js";

const [MOST_BARS, MOST_LINES, MOST_COLUMNS, FEWEST_IN_A_LINE, LONGEST_LABEL] = [10, 5, 62, 5, 80];
export const BLANK = "(blank)";
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });
const named = (cells) => cells.map((cell) => exact(cell).trim() || BLANK).join(" · ");

/** `isSeries` says that the rows follow each other in time, whatever their labels look like. */
export function chartOf(labels, rows, isSeries = false) {
  const first = labels.findIndex((label, at) => at > 0 && label.amount);
  const amounts = labels.slice(first);
  const valued = rows.filter((row) => row.slice(first).some(isNumber));
  if (first < 1 || first > 2 || valued.length < 2 || !amounts.every((label) => label.amount)) return null;
  const names = valued.map((row) => named(row.slice(0, first)));
  if (new Set(names).size < names.length || names.some((name) => name.length > LONGEST_LABEL)) return null;
  const format = formatter(valued.flatMap((row) => row.slice(first)), amounts[0]);
  const dated = valued.filter((row) => row[0] != null);
  const time = dated.length > 1 && (timeline(dated.map((row) => row[0])) ?? (isSeries && { places: [...dated.keys()] }));
  const series = time && seriesOf(dated, time.places, first, amounts);
  if (series) return overTime(series, time.period, format, amounts[0].unit, valued.length - dated.length);
  if (amounts.length > 1) return null;
  return bars(valued.map((row, at) => ({ label: names[at], value: row[first] })), format);
}

/** A line for each amount, or for each value of the second column. Null if they cannot share one axis. */
function seriesOf(rows, places, first, amounts) {
  if (first > 1 && amounts.length > 1) return null;
  const all = rows.flatMap((row, at) =>
    amounts.map(({ text }, which) => ({ name: first > 1 ? named([row[1]]) : text, label: exact(row[0]), place: places[at], value: row[first + which] })),
  );
  const series = [...Map.groupBy(all.filter((point) => isNumber(point.value)), (point) => point.name).values()];
  const sizes = series.map((points) => points.reduce((most, point) => Math.max(most, Math.abs(point.value)), 0));
  const differ = amounts.some(({ unit }) => unit !== amounts[0].unit) || Math.max(...sizes) > 20 * Math.min(...sizes);
  if (series.length > MOST_LINES || (amounts.length > 1 && differ)) return null;
  return series.map((points) => points.sort((one, other) => one.place - other.place));
}

function bars(points, format) {
  // The largest are shown whatever their sign, so that a large outgoing is not among those left out.
  const largest = points.toSorted((one, other) => Math.abs(other.value) - Math.abs(one.value)).slice(0, MOST_BARS);
  const shown = largest.sort((one, other) => other.value - one.value);
  const values = shown.map((point) => point.value);
  const low = Math.min(0, ...values);
  const span = Math.max(0, ...values) - low || 1;
  const bar = ({ label, value }) => {
    const style = {
      marginLeft: `${(100 * (Math.min(0, value) - low)) / span}%`,
      width: `${(100 * Math.abs(value)) / span}%`,
    };
    const kind = label === BLANK ? ".blank" : value < 0 ? ".negative" : "";
    return [h("span.label", { title: label }, label), h("span", h(`i${kind}`, { style })), h("b", format(value))];
  };
  const rest = points.length - shown.length;
  return h("div.chart", h("div.bars", shown.map(bar)), rest > 0 && h("p.note", `${count(rest, "more row")} in the table`));
}

/** The usual distance between two points: one period, or a week among days. */
function stepOf(places, period) {
  const steps = places.slice(1).map((place, at) => place - places[at]).sort((a, b) => a - b);
  if (period === "moment") return 1.5 * steps[steps.length >> 1];
  return period === "day" && steps.every((step) => step % 7 === 0) ? 7 : 1;
}

/** A line stops where a period has no rows, so that it never shows a value that the data lacks. */
function unbroken(points, step) {
  const runs = [];
  points.forEach((point, at) => (at && point.place - points[at - 1].place <= step ? runs.at(-1).push(point) : runs.push([point])));
  return runs;
}

function overTime(series, period, format, unit, undated) {
  const points = series.flat().sort((one, other) => one.place - other.place);
  const [first, last] = [points[0], points.at(-1)];
  const places = [...new Set(points.map((point) => point.place))];
  const step = stepOf(places, period);
  const slots = Math.round((last.place - first.place) / step) + 1;
  const lacking = period && period !== "moment" ? slots - places.length : 0;
  const asColumns = series.length === 1 && period !== "moment" && slots <= MOST_COLUMNS && (lacking > 0 || slots < FEWEST_IN_A_LINE);
  const values = [...points.map((point) => point.value), ...(asColumns ? [0] : [])];
  const ticks = roundTicks(values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b)));
  const margin = asColumns ? step / 2 : 0;
  const x = (point) => (100 * (point.place - first.place + margin)) / (last.place - first.place + 2 * margin || 1);
  const y = (value) => 100 - (100 * (value - ticks[0])) / (ticks.at(-1) - ticks[0]);
  const peak = points.reduce((best, point) => (point.value > best.value ? point : best));
  const [dot, reading] = [h("i.dot"), h("p.note")];
  function mark(point) {
    Object.assign(dot.style, { left: `${x(point)}%`, top: `${y(point.value)}%` });
    reading.textContent = `${point === peak ? "Highest, " : ""}${series.length > 1 ? `${point.name}, ` : ""}${point.label}: ${format(point.value)}`;
  }
  function onpointermove(event) {
    const box = event.currentTarget.getBoundingClientRect();
    const [across, down] = [(100 * (event.clientX - box.left)) / box.width, (100 * (event.clientY - box.top)) / box.height];
    const distance = (point) => 1000 * Math.abs(x(point) - across) + Math.abs(y(point.value) - down);
    mark(points.reduce((best, point) => (distance(point) < distance(best) ? point : best)));
  }
  mark(peak);
  const width = 70 / slots;
  const column = (point) =>
    svg("rect", { x: x(point) - width / 2, width, y: y(Math.max(0, point.value)), height: Math.abs(y(point.value) - y(0)) });
  // A lone point is drawn twice, as a line of no length, which its round ends make a dot.
  const line = (run, at) =>
    svg(`polyline.series-${at}${run.length > 1 ? "" : ".lone"}`, { points: [run[0], ...run].map((point) => `${x(point)},${y(point.value)}`).join(" ") });
  const plot = svg(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": reading.textContent },
    ticks.map((tick) => svg("line", { x1: 0, x2: 100, y1: y(tick), y2: y(tick) })),
    asColumns ? points.map(column) : series.map((each, at) => unbroken(each, step).map((run) => line(run, at))),
  );
  const remarks = [
    lacking > 0 && `No rows in ${count(lacking, step === 7 ? "week" : period)}.`,
    undated > 0 && "Rows with no date are in the table.",
  ].filter(Boolean);
  return h(
    "div.chart.line",
    h("div.ticks", ticks.toReversed().map((tick) => h("span", withUnit(compact.format(tick), unit)))),
    h("div.plot", { onpointermove, onpointerleave: () => mark(peak) }, plot, dot),
    h("div.span", h("span", first.label), reading, h("span", last.label)),
    series.length > 1 && h("div.legend", series.map(([{ name }], at) => h(`span.series-${at}`, name))),
    remarks.length > 0 && h("p.legend.gaps", remarks.join(" ")),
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
