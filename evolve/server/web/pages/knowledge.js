// What is known of a source: proposals to settle, and columns, views, rules and definitions to correct.

import { get, path, post, put, remove } from "../api.js";
import { confirmed, noticed, notify, once, openDialog, submit } from "../dialogs.js";
import { button, count, field, form, h, link, warning } from "../dom.js";
import { inApp } from "../remedies.js";
import { code } from "../results.js";
import { modelFor } from "./asking.js";
import { valuesOf } from "./reading.js";

const KINDS = [
  ["Rules", "Every answer obeys them.", ["rule"]],
  ["Definitions", "Your terms, and the tools that work them out.", ["definition"]],
  ["Views", "They mend stored values as they are read. The source itself is never changed.", ["view"]],
  ["In your own words", "Your notes and documents, from which rules and definitions are made.", ["own", "document", "procedure"]],
];
const AUTHORS = new Map(Object.entries({ user: "You", probe: "Found in the data", survey: "Found in the data", comment: "The source's own comment" }));
const list = (text) => text.split(",").map((each) => each.trim()).filter(Boolean);
const kindOf = (note) => (note.kind === "fact" && note.author === "user" ? "own" : note.kind);

export async function knowledge(context) {
  const { source } = context;
  const route = path`sources/${source.name}`;
  const [{ notes, stale }, survey] = await Promise.all([get(`${route}/notes`), get(route)]);
  const having = (status) => notes.filter((note) => note.status === status);
  const entry = (note) => noteEntry(context, note, stale[note.id], notes);
  const of = (kinds) => having("holds").filter((note) => kinds.includes(kindOf(note)));
  const section = (title, about, content) => h("section.stack", h("div", h("h2", title), h("p.note", about)), content);
  const folded = (title, some) => some.length > 0 && h("details.card", h("summary", title, h("span.note", some.length)), h("div.list", some.map(entry)));
  const [proposed, tables] = [having("proposed"), survey.tables.filter((each) => !each.lender)];
  return h(
    "div.stack.knowledge",
    h("div", h("h1", "Knowledge"), h("p.note", `What Evolve has learnt of ${source.name}. What you change here holds from the next answer on.`)),
    teaching(context),
    !source.tools && !notes.length && h("p.note", h("a", { href: link("explore", { source: source.name }) }, "Auto-plan"), " learns more: joins, traps in values and, with a model, what columns mean."),
    proposed.length > 0 && section("Open proposals", "The data suggests these. None changes an answer until you accept it.", h("div.list.proposals", proposed.map(entry))),
    KINDS.map(([title, about, kinds]) => of(kinds).length > 0 && section(title, about, h("div.list", of(kinds).map(entry)))),
    tables.length > 0 && section("Columns", "What each holds, and the words by which a question can name it.", tables.map((each, at) => columns(context, each, at, of(["column"])))),
    folded("Notes on columns", of(["column"])),
    folded("Joins, lessons and other facts", of(["fact", "lesson", "principle"])),
    folded("Refused proposals", having("refused")),
  );
}

const changed = ({ reload }, otherwise) => (note) => {
  notify(note?.evidence || otherwise);
  reload();
};

function teaching(context) {
  const { server, source } = context;
  const input = h("input", { required: true, maxlength: 2000, autocomplete: "off", "aria-label": "A rule or a definition", placeholder: "Leave out test orders." });
  const model = modelFor(server, source);
  const controls = h("fieldset.ask", input, submit("Teach"));
  const teach = () =>
    noticed(async () => {
      controls.disabled = true;
      const note = await post(path`sources/${source.name}/notes`, { text: input.value, model }).finally(() => (controls.disabled = false));
      changed(context, "The note is kept.")(note);
    }, model ? "The model is reading it. This can take a minute" : "Saving");
  return form("form.stack", teach, h("p.note", "Give a rule or a definition, in plain words."), controls);
}

function noteEntry(context, note, staleBecause, notes) {
  const { source, signal } = context;
  const { form: how, citation, status } = note;
  const route = path`notes/${note.id}`;
  const settle = (label, action, outcome, kind) =>
    button(label, once(() => noticed(() => post(`${route}/${action}`).then(() => changed(context, outcome)()), "Saving")), kind);
  const removal = {
    title: "Remove this note?",
    says: [h("blockquote", note.text || note.title), h("p", "It is no longer obeyed, what was made from it goes with it, and no campaign brings it back.")],
    verb: "Remove it",
    work: () => remove(route),
    done: changed(context, "The note is removed."),
    signal,
  };
  const controls = {
    proposed: [settle("Refuse", "refuse", "It is refused, and will not be proposed again."), settle("Accept", "accept", "It is accepted, and every answer now obeys it.", ".primary")],
    refused: settle("Accept after all", "accept", "It is accepted, and every answer now obeys it.", ".plain"),
    holds: [note.kind !== "document" && editor(context, note), confirmed("Remove", removal, ".plain")],
  }[status];
  const origin = citation && (notes.some(({ id }) => id === citation.origin) ? "Your note" : citation.origin);
  const hasTitle = ["definition", "procedure", "document"].includes(note.kind) && note.title;
  return h(
    "article.entry",
    h("div.heading", h("div", hasTitle && h("h3", note.title), h("p.prose", note.text)), h("div.row", controls)),
    staleBecause && warning(`It no longer fits the source, and is not obeyed: ${staleBecause}.`),
    note.evidence && h("p.evidence", inApp(note.evidence)),
    citation && citation.sentence !== note.text && h("blockquote.note", citation.sentence),
    h(
      "div.foot",
      h("span", [AUTHORS.get(note.author) ?? `Read by ${note.author.split("/").at(-1)}`, origin && note.read_by && `from ${origin}`].filter(Boolean).join(", ")),
      note.tried > 0 && h("span", `Helped in ${note.helped} of ${count(note.tried, "search", "searches")}`),
      how?.tool && h("a.call", { href: link("tools", { source: source.name, tool: how.tool }) }, how.tool),
      how?.sql && h("details.working", h("summary", "Show the SQL"), code(how.sql)),
    ),
  );
}

/** A meaning is edited field by field, and SQL as it stands. Other notes are words, which a model reads. */
function editor(context, note) {
  const { server, source, signal } = context;
  const save = (written) => put(path`notes/${note.id}`, written);
  function content(act, cancel) {
    if (note.form?.form === "meaning") return meaningForm(note.form, save, act, cancel);
    const isSql = Boolean(note.form?.sql);
    const input = h(`textarea${isSql ? ".sql" : ""}`, { rows: 5, required: true, spellcheck: `${!isSql}` }, isSql ? note.form.sql : note.text);
    const written = () => (isSql ? { form: { ...note.form, sql: input.value } } : { text: input.value, model: modelFor(server, source) });
    const labels = { filter: `The condition that the rows of ${note.form?.table} must meet`, rewrite: `The value of ${note.form?.column}`, table: "The query" };
    const advice = h("p.note", "It is tried on the data first. If it fails, nothing changes.");
    return form("form.stack", () => act(() => save(written()), "Trying it"), field(isSql ? labels[note.form.form] : "The note", input), advice, h("div.row.ends", cancel, submit("Save")));
  }
  return button("Edit", once(() => openDialog("Edit this note", content, changed(context, "The note is changed."), signal)), ".plain");
}

function meaningForm(meaning, save, act, cancel) {
  const text = (value, placeholder) => h("input", { value, placeholder, maxlength: 500 });
  const [label, description, unit] = [text(meaning.label), text(meaning.description), text(meaning.unit, "kg, $ or %")];
  const synonyms = text(meaning.synonyms?.join(", "), "With commas between them");
  const codes = h("textarea", { rows: 2, placeholder: "1 = open\n2 = closed" }, Object.entries(meaning.codes ?? {}).map((pair) => pair.join(" = ")).join("\n"));
  async function keep() {
    const pairs = codes.value.split("\n").filter((line) => line.trim()).map((line) => /^\s*(.+?)\s*=\s*(\S.*?)\s*$/.exec(line)?.slice(1));
    if (pairs.includes(undefined)) throw new Error("Write each code on a line of its own, as in 1 = open.");
    const fields = { label: label.value.trim(), description: description.value.trim(), unit: unit.value.trim() };
    return save({ form: { ...meaning, ...fields, synonyms: list(synonyms.value), codes: Object.fromEntries(pairs) } });
  }
  const fields = [field("What people call it", label), field("What it holds", description), field("Other words for it", synonyms)];
  return form("form.stack", () => act(keep, "Saving"), fields, meaning.column && [field("Unit", unit), field("What its codes stand for", codes)], h("div.row.ends", cancel, submit("Save")));
}

function columns(context, { name, label, description, rows, columns: own }, place, meanings) {
  const { source, signal } = context;
  function row(column) {
    // The owner's note outranks the others, so that one is edited.
    const notes = meanings.filter(({ form: how }) => how?.table.toLowerCase() === name.toLowerCase() && how.column.toLowerCase() === column.name.toLowerCase());
    const note = notes.findLast(({ author }) => author === "user") ?? notes.at(-1);
    const save = (written) => (note ? put(path`notes/${note.id}`, written) : post(path`sources/${source.name}/notes`, written));
    const content = (act, cancel) => meaningForm(note?.form ?? { form: "meaning", table: name, column: column.name }, save, act, cancel);
    const edit = once(() => openDialog(`What is ${column.name}?`, content, changed(context, "The meaning is saved."), signal));
    const codes = Object.entries(column.codes).map((pair) => pair.join(" = ")).join(", ");
    const said = [column.label, column.description, column.unit && `in ${column.unit}`, column.synonyms.length > 0 && `also called ${column.synonyms.join(", ")}`, codes];
    const control = h("button.plain", { type: "button", onclick: edit, "aria-label": `Describe ${column.name}` }, note ? "Edit" : "Describe");
    return h("div.meaning", h("b", column.name), h("span", said.filter(Boolean).join(" · ")), h("span.note", valuesOf(column)), control);
  }
  const title = h("summary", name, h("span.note", [count(rows, "row"), label, description].filter(Boolean).join(" · ")));
  return h("details.card", { open: place < 3 }, title, own.map(row));
}
