// A value as text, for reading and for a CSV file, and typed text as a value.

export const isNumber = (cell) => typeof cell === "number";
export const mayBeYear = (cell) => Number.isInteger(cell) && cell >= 1500 && cell < 2200;

const CURRENCY = /^\p{Lu}{0,2}\p{Sc}$/u;
const MOST_DECIMALS = 6;

/** Adding binary fractions leaves a tail, as in 3169.4700000000003, that no data holds. */
function tidy(number) {
  if (Number.isInteger(number)) return number;
  const [near, nearer] = [11, 14].map((digits) => Number(number.toPrecision(digits)));
  return near === nearer ? near : Number(number.toPrecision(15));
}

export const exact = (cell) => (cell == null ? "" : String(isNumber(cell) ? tidy(cell) : (cell.rawJSON ?? cell)));

/** All the decimals of a value that has few. One that goes on, as a mean does, keeps at least three digits. */
function decimalsOf(number, unit, fewest) {
  const value = tidy(number);
  const own = [...Array(MOST_DECIMALS + 1).keys()].find((places) => Number(value.toFixed(places)) === value);
  const whole = Math.floor(Math.log10(Math.abs(value))) + 1;
  const wanted = own ?? Math.min(20, unit === "%" && whole > 0 ? 1 : Math.max(fewest, 3 - whole));
  return wanted === 1 && CURRENCY.test(unit) ? 2 : wanted;
}

export function withUnit(text, unit = "") {
  if (CURRENCY.test(unit)) return text.startsWith("-") ? `-${unit}${text.slice(1)}` : unit + text;
  return unit === "%" ? `${text}%` : text;
}

/** Gives the function that writes a column's cells, all with the same decimals. */
export function formatter(cells, { unit = "", amount, decimals = 2 } = {}) {
  const places = cells.filter(isNumber).reduce((most, cell) => Math.max(most, decimalsOf(cell, unit, decimals)), 0);
  const digits = new Intl.NumberFormat("en", { minimumFractionDigits: places, maximumFractionDigits: places });
  // Identifiers and years are numbers too, and are given as they are.
  const isPlain = amount === false || (amount == null && !places);
  return (cell) => (isNumber(cell) && !isPlain ? withUnit(digits.format(cell), unit) : exact(cell));
}

/** A unit that is not written with each value goes in the heading. */
export const headingOf = ({ text, unit }, always = false) =>
  unit && !text.includes(unit) && (always || withUnit("1", unit) === "1") ? `${text} (${unit})` : text;

/** `64,833.33`, `$1,200`, `1.200,50` and `16%` as numbers. Null for any other text, and for `007`. */
export function numberIn(text) {
  const [, sign, later, digits] = /^([-−+]?)(?:\p{Lu}{0,2}\p{Sc} ?)?([-−]?)([\d.,' \u00a0\u202f]*\d) ?(?:%|\p{Sc})?$/u.exec(text) ?? [];
  let plain = null;
  if (/^((0|[1-9]\d{0,14}|[1-9]\d{0,2}([,' \u00a0\u202f]\d{3}){1,4})(\.\d+)?|\.\d+)$/.test(digits)) plain = digits.replace(/[^\d.]/g, "");
  else if (/^[1-9]\d{0,2}([. \u00a0\u202f]\d{3}){1,4},\d+$/.test(digits)) plain = digits.replace(/[^\d,]/g, "").replace(",", ".");
  return plain && (/[-−]/.test(sign + later) ? -1 : 1) * Number(plain);
}

// Quotes do not stop a spreadsheet from running a formula, and where the separator is a semicolon it
// starts a new cell in the middle of ours. An apostrophe makes it text.
const FORMULA = /(?<=^|[;\t\r\n])(?=[\s\p{C}"]*[=+\-@＝＋－＠])/gu;

export function csv(columns, rows) {
  const quoted = (cell) =>
    typeof cell === "string" ? `"${cell.replace(FORMULA, "'").replaceAll('"', '""')}"` : exact(cell);
  return `\ufeff${[columns, ...rows].map((row) => row.map(quoted).join(",")).join("\r\n")}\r\n`;
}
