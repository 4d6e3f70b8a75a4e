// How a source was read.

import { exact } from "../cells.js";
import { count, h, warning } from "../dom.js";
import { table } from "../results.js";
import { mender } from "./mending.js";

const KINDS = {
  database: "Database", workbook: "Workbook", text: "Text", graph: "Graph", web: "Site", functions: "Functions",
};
const own = (survey) => survey.tables.filter((each) => !each.lender);

export function summary(survey) {
  const rows = own(survey).reduce((sum, each) => sum + each.rows, 0);
  const sizes = [[own(survey).length, "table"], [rows, "row"], [survey.documents.length, "document"], [survey.functions.length, "function"]];
  return [KINDS[survey.kind], ...sizes.filter(([size]) => size).map(([size, noun]) => count(size, noun))].join(" · ");
}

export function valuesOf(column) {
  if (column.low != null && column.type !== "text") return `${exact(column.low)} to ${exact(column.high)}`;
  return column.examples.slice(0, 4).map(exact).join(", ") + (column.distinct > 4 ? ", …" : "");
}

function tableOf({ name, rows, columns, sample, lender }, place, control) {
  const profile = columns.map((each) => [each.name, each.type, each.role, each.distinct, each.nulls, valuesOf(each)]);
  return h(
    "details.part",
    { open: place === 0 },
    h("summary", name, h("span.note", count(rows, "row"), lender && `, from ${lender}`)),
    table(["Column", "Type", "Read as", "Distinct", "Empty", "Values"], profile),
    sample.length > 0 && [h("p.note", "Sample rows"), table(columns.map((each) => each.name), sample)],
    control,
  );
}

function part(title, columns, rows) {
  return rows.length > 0 && h("details.part", { open: true }, h("summary", title), table(columns, rows));
}

export function reading(context, survey, howRead) {
  const [{ joins, documents, functions }, { remarks, sheets, chosen }] = [survey, howRead];
  const mend = (what, label) => what.sheet && mender(context, survey, howRead, what, label);
  const sheetOf = (name) => (Object.hasOwn(sheets, name) ? sheets[name] : "");
  // A sheet that is now left out has no table, and must still be within reach.
  const tableless = Object.keys(chosen).filter((sheet) => !Object.values(sheets).includes(sheet));
  const key = (table, columns) => columns.map((column) => `${table}.${column}`).join(", ");
  const join = (each) => [key(each.table, [each.column, ...each.also.map(([own]) => own)]), key(each.target_table, [each.target_column, ...each.also.map(([, target]) => target)]), each.declared ? "declared" : "inferred"];
  return h(
    "details.card.reading",
    { open: !context.source.tools },
    h("summary", "How it was read", remarks.length > 0 && h("span.badge.unsure", count(remarks.length, "remark"))),
    remarks.map((remark) => warning(remark.text, mend(remark, "Change"))),
    survey.tables.map((each, at) => tableOf(each, at, mend({ sheet: sheetOf(each.name) }, "Change how it is read"))),
    tableless.map((sheet) => mend({ sheet }, `Change how ${sheet} is read`)),
    part("Joins", ["Column", "Refers to", "How"], joins.map(join)),
    part("Documents", ["Name", "Title", "Passages", "Words"], documents.map((d) => [d.name, d.title, d.passages, d.words])),
    part("Functions", ["Name", "What it does"], functions.map((each) => [each.name, each.description])),
  );
}
