// How a source was read.

import { exact } from "../cells.js";
import { count, h } from "../dom.js";
import { table } from "../results.js";

const KINDS = {
  database: "Database", workbook: "Workbook", text: "Text", graph: "Graph", web: "Site", functions: "Functions",
};
const own = (survey) => survey.tables.filter((each) => !each.lender);

export function summary(survey) {
  const rows = own(survey).reduce((sum, each) => sum + each.rows, 0);
  const sizes = [[own(survey).length, "table"], [rows, "row"], [survey.documents.length, "document"], [survey.functions.length, "function"]];
  return [KINDS[survey.kind], ...sizes.filter(([size]) => size).map(([size, noun]) => count(size, noun))].join(" · ");
}

function tableOf({ name, rows, columns, sample, lender }, place) {
  const values = (column) =>
    column.low != null && column.type !== "text"
      ? `${exact(column.low)} to ${exact(column.high)}`
      : column.examples.slice(0, 4).map(exact).join(", ") + (column.distinct > 4 ? ", …" : "");
  const profile = columns.map((each) => [each.name, each.type, each.role, each.distinct, each.nulls, values(each)]);
  return h(
    "details.part",
    { open: place === 0 },
    h("summary", name, h("span.note", count(rows, "row"), lender && `, from ${lender}`)),
    table(["Column", "Type", "Read as", "Distinct", "Empty", "Values"], profile),
    sample.length > 0 && [h("p.note", "Sample rows"), table(columns.map((each) => each.name), sample)],
  );
}

function part(title, columns, rows) {
  return rows.length > 0 && h("details.part", { open: true }, h("summary", title), table(columns, rows));
}

export function reading(survey, open) {
  const { joins, documents, functions, warnings } = survey;
  const key = (table, columns) => columns.map((column) => `${table}.${column}`).join(", ");
  const join = (each) => [key(each.table, [each.column, ...each.also.map(([own]) => own)]), key(each.target_table, [each.target_column, ...each.also.map(([, target]) => target)]), each.declared ? "declared" : "inferred"];
  return h(
    "details.card.reading",
    { open },
    h("summary", "How it was read", warnings.length > 0 && h("span.badge.unsure", count(warnings.length, "warning"))),
    warnings.map((warning) => h("p.warning", warning)),
    survey.tables.map(tableOf),
    part("Joins", ["Column", "Refers to", "How"], joins.map(join)),
    part("Documents", ["Name", "Title", "Passages", "Words"], documents.map((d) => [d.name, d.title, d.passages, d.words])),
    part("Functions", ["Name", "What it does"], functions.map((each) => [each.name, each.description])),
  );
}
