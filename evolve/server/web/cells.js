// A value as text: for reading, and for a CSV file.

export const exact = (cell) => (cell == null ? "" : String(cell.rawJSON ?? cell));
export const isNumber = (cell) => typeof cell === "number";

export const mayBeYear = (cell) => Number.isInteger(cell) && cell >= 1500 && cell < 2200;

export function readable(cell) {
  if (!isNumber(cell)) return exact(cell);
  const digits = Math.abs(cell) < 1 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 2 };
  return cell.toLocaleString("en", digits);
}

// Quotes do not stop a spreadsheet from running a formula, and where the separator is a semicolon it
// starts a new cell in the middle of ours. An apostrophe makes it text.
const FORMULA = /(?<=^|[;\t\r\n])(?=[\s\p{C}"]*[=+\-@＝＋－＠])/gu;

export function csv(columns, rows) {
  const quoted = (cell) =>
    typeof cell === "string" ? `"${cell.replace(FORMULA, "'").replaceAll('"', '""')}"` : exact(cell);
  return `\ufeff${[columns, ...rows].map((row) => row.map(quoted).join(",")).join("\r\n")}\r\n`;
}
