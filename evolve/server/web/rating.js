// A score from 1 to 5, or a correction.

import { exact, numberIn } from "./cells.js";
import { once } from "./dialogs.js";
import { button, fill, form, h } from "./dom.js";

export const SCORES = ["Wrong", "Mostly wrong", "Partly right", "Usable", "Right"];

/** A row a line. Digits stay text where the answer had text, as in a postcode. */
function rowsOf(text, like) {
  const value = (cell, place) => {
    const isText = typeof like[place] === "string" && (/^\d+$/.test(cell) || numberIn(like[place]) != null);
    return (isText ? null : numberIn(cell)) ?? (cell || null);
  };
  const lines = text.split("\n").filter((line) => line.trim());
  return lines.map((line) => line.split(/[|\t]/).map((cell, place) => value(cell.trim(), place)));
}

export function verdict({ usable, correction, score }) {
  return h(`span.badge.${usable ? "success" : "failure"}`, correction ? "Corrected" : `${score} ${SCORES[score - 1]}`);
}

/** A rating in a list: its question, any correction, and its verdict. */
export function ratingLine(rating, ...controls) {
  const corrected = rating.correction?.slice(0, 3).map((row) => row.map(exact).join(", ")).join("; ");
  return h("div.search", h("span", rating.question, corrected && h("span.note", ` → ${corrected}`)), h("span.row", verdict(rating), controls));
}

/** Calls `rate(score, correction)`. Gives its element, and `correct`, which opens the editor. */
export function rater({ rows, total_rows: total = rows.length, correction }, rate, withKeys = false) {
  const element = h("div.rater");
  const key = (name) => withKeys && h("kbd", name);
  function offer() {
    const scores = SCORES.map((label, at) => button([key(at + 1), label], once(() => rate(at + 1))));
    fill(element, h("div.scores", rows.length > 0 && scores, button([key("C"), "Correct it"], once(correct))));
  }
  function correct() {
    const onkeydown = (event) => {
      if (event.key === "Escape") offer();
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      input.form.requestSubmit();
    };
    const input = h("textarea", { rows: 3, required: true, "aria-label": "The right answer", onkeydown });
    const before = (correction ?? (total === rows.length ? rows : [])).map((row) => row.map(exact).join(" | ")).join("\n");
    input.value = before;
    // Saving the answer as it stands must not mark it wrong.
    const keep = () => (input.value.trim() === before.trim() ? offer() : rate(1, rowsOf(input.value, rows[0] ?? [])));
    const advice = h("span.note", "A row a line, with | between its values. Enter saves; Shift+Enter adds a line.");
    const controls = h("div.row", h("button.primary", "Save"), button("Cancel", offer), advice);
    fill(element, form("form.stack", keep, input, controls));
    input.focus();
    input.select();
  }
  offer();
  return { element, correct };
}
