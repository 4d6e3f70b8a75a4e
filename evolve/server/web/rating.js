// A score from 1 to 5, or a correction.

import { exact } from "./cells.js";
import { button, fill, form, h } from "./dom.js";

export const SCORES = ["Wrong", "Mostly wrong", "Partly right", "Usable", "Right"];

/** A row a line. Digits stay text where the answer had text, as in a postcode. */
function rowsOf(text, like) {
  const value = (cell, place) => {
    const isNumber = /^-?(0|[1-9]\d{0,14})(\.\d+)?$/.test(cell) && typeof like[place] !== "string";
    return isNumber ? Number(cell) : cell || null;
  };
  const lines = text.split("\n").filter((line) => line.trim());
  return lines.map((line) => line.split(/[|\t]/).map((cell, place) => value(cell.trim(), place)));
}

/** Calls `rate(score, correction)`. Gives its element, and `correct`, which opens the editor. */
export function rater({ rows, total_rows: total = rows.length }, rate) {
  const element = h("div.rater");
  function offer() {
    const scores = SCORES.map((label, at) => button([h("kbd", at + 1), label], () => rate(at + 1)));
    fill(element, h("div.scores", scores, button([h("kbd", "C"), "Correct it"], correct)));
  }
  function correct() {
    const onkeydown = (event) => {
      if (event.key === "Escape") offer();
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      input.form.requestSubmit();
    };
    const input = h("textarea", { rows: 3, required: true, "aria-label": "The right answer", onkeydown });
    const before = total === rows.length ? rows.map((row) => row.map(exact).join(" | ")).join("\n") : "";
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
