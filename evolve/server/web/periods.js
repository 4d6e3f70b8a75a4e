// Reads labels such as 2031-04, Q2 2031 and April as places on a line of time.

import { exact } from "./cells.js";

const MONTHS = "january february march april may june july august september october november december".split(" ");
const YEAR = "((?:1[5-9]|2[01])\\d\\d)";
const DAY = 86_400_000;
const monthOf = (name) => MONTHS.findIndex((month) => name.length >= 3 && month.startsWith(name.toLowerCase()));

// Each gives the number of its period, so that periods that follow each other differ by one.
const FORMS = [
  ["year", `${YEAR}`, (year) => +year],
  ["month", `${YEAR}-(0[1-9]|1[0-2])(?:-01(?:[T ]00:00:00)?)?`, (year, month) => 12 * year + +month],
  ["day", `(${YEAR}-\\d\\d-\\d\\d)(?:[T ]00:00:00)?`, (day) => Date.parse(day) / DAY],
  ["moment", `(${YEAR}-\\d\\d-\\d\\d[T ][\\d:.]+)`, (moment) => Date.parse(`${moment.replace(" ", "T")}Z`)],
  ["quarter", `${YEAR}[- ]?Q([1-4])`, (year, quarter) => 4 * year + +quarter],
  ["quarter", `Q([1-4])[- ]${YEAR}`, (quarter, year) => 4 * year + +quarter],
  ["month", `([a-z]{3,9})[- ]${YEAR}`, (name, year) => (monthOf(name) < 0 ? NaN : 12 * year + monthOf(name))],
].map(([period, pattern, place]) => ({ period, pattern: new RegExp(`^${pattern}$`, "i"), place }));

/** Gives `{period, places}`, or null unless every label is a period of one kind. */
export function timeline(labels) {
  const texts = labels.map(exact);
  for (const { period, pattern, place } of FORMS) {
    if (!texts.every((text) => pattern.test(text))) continue;
    const places = texts.map((text) => place(...pattern.exec(text).slice(1)));
    if (!places.some(Number.isNaN)) return { period, places };
  }
  const months = texts.map(monthOf);
  if (texts.length < 2 || months.includes(-1)) return null;
  // A year that starts in April stays in its own order.
  const fromFirst = months.map((month) => (month - months[0] + 12) % 12);
  return { period: "month", places: fromFirst.every((place, at) => place === at) ? fromFirst : months };
}

/** Periods in their order, unless the rows are ranked by their amounts. */
export function inOrder(rows) {
  const dated = rows.filter((row) => row[0] != null);
  const time = dated.length > 1 && rows[0].length > 1 && timeline(dated.map((row) => row[0]));
  const runs = (test) => rows.every((row, at) => !at || test(rows[at - 1].at(-1), row.at(-1)));
  if (!time || runs((a, b) => a >= b) || runs((a, b) => a <= b)) return rows;
  const sorted = [...dated.keys()].sort((a, b) => time.places[a] - time.places[b]).map((at) => dated[at]);
  return [...sorted, ...rows.filter((row) => row[0] == null)];
}
