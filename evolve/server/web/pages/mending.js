// The dialog in which a sheet's reading is changed.

import { path, put } from "../api.js";
import { notify, once, openDialog, submit } from "../dialogs.js";
import { button, field, form, h, select } from "../dom.js";

const GUESS = "Let Evolve decide";
const TYPES = [["text", "Text"], ["number", "Numbers"], ["date", "Dates"], ["hours", "Durations, in hours"], ["minutes", "Durations, in minutes"]];
const list = (text) => text.split(",").map((each) => each.trim()).filter(Boolean);

// Each is a question for the owner, with its choices or the way to read what is typed.
const SETTINGS = {
  dates: { label: "What is 2/1/2024?", choices: [["day-first", "2 January: the day comes first"], ["month-first", "1 February: the month comes first"]] },
  decimal: { label: "How are numbers written?", choices: [[".", "1,234.5: with a decimal point"], [",", "1.234,5: with a decimal comma"]] },
  missing: { label: "Which texts stand for an empty cell?", example: "N/A, TBD", read: list },
  totals: { label: "Rows that look like totals", choices: [["drop", "Leave them out"], ["keep", "Keep them as data"]] },
  hidden_rows: { label: "Hidden rows", choices: [["skip", "Leave them out"], ["read", "Read them"]] },
  hidden_sheets: { label: "If the sheet is hidden", choices: [["skip", "Leave it out"], ["read", "Read it"]] },
  merged: { label: "A merged cell's value", choices: [["fill", "Belongs to each of its rows"], ["once", "Counts once"]] },
  header_rows: { label: "How many rows are the header?", type: "number", read: Number },
  ranges: { label: "Which cells hold the tables?", example: "A3:F20, H3:K", read: list },
  delimiter: { label: "What stands between values?", choices: [[",", "A comma"], [";", "A semicolon"], ["\t", "A tab"], ["|", "A bar"]] },
  encoding: { label: "The text's encoding", example: "utf-8, cp1252 or gb18030", read: (text) => text },
};

/** A button for one remark's `settings`, or, with none named, for all of the sheet's. */
export function mender({ source, signal, reload }, survey, howRead, { sheet, column = "", settings = null }, label) {
  const chosen = howRead.chosen[sheet] ?? {};
  const tables = survey.tables.filter((table) => howRead.sheets[table.name] === sheet);
  const own = new Set([...tables.flatMap((table) => table.columns.map((each) => each.name)), ...Object.keys(chosen.types ?? {})]);
  const typed = settings ? (settings.includes("types") && column ? [column] : []) : [...own];
  const asked = Object.entries(SETTINGS).filter(([name]) => !settings || settings.includes(name));

  function content(act, cancel) {
    const choose = (choices, value) => select([["", GUESS], ...choices], {}, value);
    const inputs = asked.map(([name, { choices, type, example }]) =>
      choices ? choose(choices, chosen[name]) : h("input", { type, min: 0, max: 20, placeholder: example ?? GUESS, value: [chosen[name] ?? []].flat().join(", ") }),
    );
    const types = typed.map((name) => choose(TYPES, chosen.types?.[name]));
    function save() {
      const given = asked.map(([name, { read }], at) => [name, inputs[at].value ? (read?.(inputs[at].value.trim()) ?? inputs[at].value) : undefined]);
      const kinds = Object.entries({ ...chosen.types, ...Object.fromEntries(typed.map((name, at) => [name, types[at].value])) }).filter(([, kind]) => kind);
      const reading = { ...chosen, ...Object.fromEntries(given), types: kinds.length ? Object.fromEntries(kinds) : undefined };
      return put(path`sources/${source.name}/reading/${sheet}`, reading);
    }
    const fields = [...typed.map((name, at) => field(`${name} holds`, types[at])), ...asked.map(([, { label: text }], at) => field(text, inputs[at]))];
    return form("form.stack", () => act(save, "Reading"), h(settings ? "div.stack" : "div.pairs", fields), h("div.row.ends", cancel, submit("Read it again")));
  }
  function done() {
    notify(`${sheet} was read again.`);
    reload();
  }
  const open = once(() => openDialog(`How to read ${sheet}`, content, done, signal));
  return typed.length + asked.length > 0 && button(label, open, ".plain");
}
