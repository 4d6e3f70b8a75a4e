// The questions that were asked of each source. They hold its data, so they end with the tab.

import { parse } from "./api.js";

const MOST_ENTRIES = 30;
const LONGEST_ENTRY = 200_000;

// A name can pass to another file.
const keyOf = ({ name, location }) => `history ${JSON.stringify([name, location])}`;
const whole = new Map();

/** The oldest first. */
export function historyOf(source) {
  const key = keyOf(source);
  if (!whole.has(key)) whole.set(key, parse(sessionStorage.getItem(key) ?? "[]"));
  return whole.get(key);
}

export function keepHistory(source, entries) {
  let kept = entries.slice(-MOST_ENTRIES);
  whole.set(keyOf(source), kept);
  // The browser's store is small, so a very large answer outlasts a reload only as its question.
  const isLarge = (entry) => JSON.stringify(entry).length > LONGEST_ENTRY;
  kept = kept.map((entry) => (isLarge(entry) ? { question: entry.question } : entry));
  for (; kept.length; kept.shift()) {
    try {
      return sessionStorage.setItem(keyOf(source), JSON.stringify(kept));
    } catch {
      // It is full, and the oldest makes room.
    }
  }
  sessionStorage.removeItem(keyOf(source));
}
