// Browse and search the tools, read one, and run it.

import { get, parse, path, post } from "../api.js";
import { exact } from "../cells.js";
import { confirmed, noticed, notify, once } from "../dialogs.js";
import { button, count, empty, field, form, h, link, paged, select, show, warning } from "../dom.js";
import { ratingLine } from "../rating.js";
import { code, result, table } from "../results.js";

const MAKERS = { owner: "Yours", knowledge: "From a definition", model: "Written by a model", drill: "A drill", builtin: "Built in" };

/** A description, with its parameters marked. */
const worded = (text) => text.split(/\{([\p{L}\p{N}_]+)\}/u).map((part, at) => (at % 2 ? h("var", part) : part));
const lastLevel = (group) => group.split("/").at(-1);

export const tools = (context) => (context.parameters.tool ? oneTool(context) : browse(context));

const origin = (maker) => h(`span.badge.${maker}`, MAKERS[maker]);

function ratedAs({ usable, unusable }) {
  return [usable > 0 && h("span.badge.success", `${usable} rated usable`), unusable > 0 && h("span.badge.failure", `${unusable} rated wrong`)];
}

async function browse({ source: { name: source, tools: size }, parameters }) {
  const { group = "", query = "", made_by: maker = "", retired = "" } = parameters;
  const withChanged = (changes) => link("tools", { ...parameters, ...changes });
  const input = h("input", { type: "search", value: query, maxlength: 2000, "aria-label": "Search the tools", placeholder: "What should it do?" });
  // A new search starts from all groups, and from every source that this one was explored with.
  const search = () => location.assign(withChanged({ query: input.value.trim(), group: "" }));
  const item = (tool) =>
    h(
      "a.search",
      { href: link("tools", { source: tool.source, tool: tool.name }) },
      h("span.lines", h("span", worded(tool.description)), h("code.note", tool.source !== source && `${tool.source}: `, tool.name), tool.retired && h("span.note", `Retired, as ${tool.retired.reason}`)),
      h("span.row", ratedAs(tool.evidence), origin(tool.made_by)),
    );
  let first = null;
  const [groups, list] = await Promise.all([
    retired ? [] : get("groups", { source, parent: group }),
    paged(async (offset) => {
      const page = await get("tools", { source, group, query, made_by: maker, retired, together: Boolean(query), offset, limit: 20 });
      first ??= page;
      return [page.tools.map(item), page.total];
    }),
  ]);
  const levels = group.split("/").filter(Boolean).map((_, at, all) => all.slice(0, at + 1).join("/"));
  const step = (name) => h("a.level", { href: withChanged({ group: name }), "aria-current": name === group && "true" }, lastLevel(name) || "All groups");
  const child = (each) => h("a", { href: withChanged({ group: each.name }), title: each.description }, h("span", lastLevel(each.name)), !query && !maker && h("span.note", each.tools));
  const chip = (label, changes, isChosen, number) => h("a.chip", { href: withChanged(changes), "aria-current": isChosen && "true" }, label, number > 0 && !query && h("span.note", ` ${number.toLocaleString("en")}`));
  const makers = Object.keys(MAKERS).filter((name) => first.makers[name] || name === maker);
  const plan = [h("a", { href: link("explore", { source }) }, "Auto-plan"), " makes them, with or without a model."];
  return [
    h("div", h("h1", retired ? "Retired tools" : "Tools"), h("p.note", query && !retired ? "The closest in meaning" : count(first.total, "tool"))),
    form("form.ask", search, input, h("button.primary", "Search")),
    h(
      "div.chips",
      chip("Any origin", { made_by: "" }, !maker),
      makers.map((name) => chip(MAKERS[name], { made_by: name }, name === maker, first.makers[name])),
      h("span.controls", chip("Retired", { retired: !retired, group: "", made_by: "" }, Boolean(retired))),
    ),
    h(
      retired ? "div" : "div.sides",
      !retired && h("aside.groups", ["", ...levels].map(step), groups.map(child)),
      h("div.stack", first.total ? list : size || retired ? empty("No such tools") : empty("No tools yet", plan)),
    ),
  ];
}

function retiring({ signal, reload }, tool) {
  const route = path`tools/${tool.name}`;
  const done = (news) => () => {
    notify(news);
    reload();
  };
  if (tool.retired) return button("Restore", once(() => noticed(() => post(`${route}/restore`).then(done("The tool is in use again.")), "Restoring")));
  const says = h("p", "It will answer no question, and its trajectories will not be exported. You can restore it at any time.");
  return confirmed("Retire", { title: "Retire this tool?", says, verb: "Retire it", work: () => post(`${route}/retire`), done: done("The tool is retired."), signal });
}

async function oneTool(context) {
  const { parameters } = context;
  const { tool, made_by: maker, ratings, score, score_parts: parts, versions } = await get(path`tools/${parameters.tool}`);
  const { source, evidence, composition } = tool;
  if (source !== context.source.name) return location.replace(link("tools", { ...parameters, source }));
  const related = (title, names) =>
    names.length > 0 && [h("h3", title), h("div.names", names.map((name) => h("a.call", { href: link("tools", { source, tool: name }) }, name)))];
  const texts = (title, lines) => lines.length > 0 && [h("h3", title), h("ul", lines.map((line) => h("li", worded(line))))];
  const earlier = Object.entries(versions).filter(([number]) => Number(number) !== tool.version);
  const grounds = [
    ["Accuracy", parts.accuracy, evidence.asked ? `Right on ${evidence.solved} of ${count(evidence.asked, "question")}` : "No question was put to it yet"],
    ["Ratings", evidence.usable / (evidence.usable + evidence.unusable || 1), evidence.usable + evidence.unusable ? `${evidence.usable} usable, ${evidence.unusable} wrong` : "Nobody has rated it"],
    ["Votes", parts.votes, `${evidence.votes_for} for, ${evidence.votes_against} against`],
    ["Brevity", parts.brevity, count(tool.code.length, "character")],
  ];
  const example = (each) => [each.question || JSON.stringify(each.arguments), each.rows.map((row) => row.map(exact).join(", ")).join("; ")];
  return [
    h(
      "div.heading.wrapping",
      h(
        "div",
        h("a.back", { href: link("tools", { source, group: tool.group }) }, tool.group || "All groups"),
        h("h1", worded(tool.description)),
        h("p.note", h("code", tool.name), ` · version ${tool.version}`, maker === "model" && ` · ${tool.origin}`),
      ),
      h("div.row", origin(maker), retiring(context, tool)),
    ),
    tool.retired && warning(`Retired, as ${tool.retired.reason}.`),
    h(
      "div.halves",
      h(
        "div.stack",
        !tool.retired && runner(tool, argumentsIn(parameters)),
        h("section.card", h("h2", "Code"), code(tool.code), earlier.map(([number, text]) => h("details", h("summary", `Version ${number}`), code(text)))),
      ),
      h(
        "section.card",
        h("div.heading", h("h2", "Evidence"), h("span.badge", `Score ${score.toFixed(2)}`)),
        h("div.grounds", grounds.map(([name, value, why]) => [h("span", name), h("progress", { value, "aria-label": name }), h("span.note", why)])),
        ratings.length > 0 && [h("h3", "Ratings"), h("div.list", ratings.map((rating) => ratingLine(rating)))],
        tool.examples.length > 0 && [h("h3", "Tried with"), table(["Question", "First rows"], tool.examples.map(example))],
        texts("It also answers", tool.phrasings.filter((text) => text !== tool.description).slice(0, 5)),
        texts("When it fails", tool.errors),
        related("It calls", tool.calls),
        related("Its arguments can come from", [...new Set(Object.values(composition.takes).flat())]),
        related("Its result can feed", composition.feeds),
        related("It is called by", composition.called_by),
      ),
    ),
  ];
}

/** Those of the call that was linked to. */
function argumentsIn(parameters) {
  try {
    return parse(parameters.arguments) ?? {};
  } catch {
    return {};
  }
}

function runner(tool, linked) {
  const outcome = h("div.stack", { "aria-live": "polite" });
  const inputs = tool.parameters.map((parameter) => {
    const value = linked[parameter.name] ?? tool.examples[0]?.arguments[parameter.name] ?? parameter.default;
    if (parameter.type === "bool") return select(["true", "false"], {}, exact(value));
    const choices = parameter.choices.map(exact);
    if (choices.includes(exact(value))) return select(parameter.required ? choices : ["", ...choices], {}, exact(value));
    const text = parameter.type === "any" && value != null && typeof value !== "string" ? JSON.stringify(value) : exact(value);
    return h("input", { value: text, required: parameter.required, placeholder: parameter.description });
  });
  // The server reads text as the parameter's type. One that has no type is JSON, or else text.
  function given({ type }, text) {
    try {
      return type === "any" ? JSON.parse(text) : text;
    } catch {
      return text;
    }
  }
  const run = () =>
    show(outcome, async () => {
      const pairs = tool.parameters.flatMap((each, at) => (inputs[at].value ? [[each.name, given(each, inputs[at].value)]] : []));
      return result({ ...(await post(path`tools/${tool.name}/call`, { arguments: Object.fromEntries(pairs) })), title: tool.name });
    }, "Running");
  const fields = tool.parameters.map((each, at) => field(`${each.name}: ${each.type}`, inputs[at]));
  return h("section.card", h("h2", "Try it"), form("form.row.plan", run, fields, h("button.primary", "Run")), outcome);
}
