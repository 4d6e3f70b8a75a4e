// Browse and search the tools, read one, and run it.

import { get, path, post } from "../api.js";
import { exact } from "../cells.js";
import { count, empty, field, form, h, link, paged, select, show } from "../dom.js";
import { code, result, table } from "../results.js";

/** A description, with its parameters marked. */
const worded = (text) => text.split(/\{([\p{L}\p{N}_]+)\}/u).map((part, at) => (at % 2 ? h("var", part) : part));
const lastLevel = (group) => group.split("/").at(-1);

export const tools = (context) => (context.parameters.tool ? oneTool(context) : browse(context));

async function browse({ source: { name: source, tools: size }, parameters: { group = "", query = "" } }) {
  if (!size) return empty("No tools yet", h("a", { href: link("explore", { source }) }, "Auto-plan"), " makes them, with or without a model.");
  const input = h("input", { type: "search", value: query, maxlength: 2000, "aria-label": "Search the tools", placeholder: "What should it do?" });
  const search = () => location.assign(link("tools", { source, group, query: input.value.trim() }));
  const about = h("p.note");
  const [groups, list] = await Promise.all([
    get("groups", { source, parent: group }),
    paged(async (offset) => {
      const page = await get("tools", { source, group, query, offset, limit: 20 });
      about.textContent = query ? "The closest in meaning" : count(page.total, "tool");
      const item = (tool) => h("a", { href: link("tools", { source, tool: tool.name }) }, h("span", worded(tool.description)), h("code.note", tool.name));
      return [page.tools.map(item), page.total];
    }),
  ]);
  const levels = group.split("/").filter(Boolean).map((_, at, all) => all.slice(0, at + 1).join("/"));
  const step = (name) => h("a.level", { href: link("tools", { source, group: name }), "aria-current": name === group && "true" }, lastLevel(name) || "All groups");
  const child = (each) => h("a", { href: link("tools", { source, group: each.name }), title: each.description }, h("span", lastLevel(each.name)), h("span.note", each.tools));
  return [
    h("div", h("h1", "Tools"), about),
    form("form.ask", search, input, h("button.primary", "Search")),
    h("div.sides", h("aside.groups", ["", ...levels].map(step), groups.map(child)), h("div.stack", list)),
  ];
}

async function oneTool({ parameters }) {
  const { tool, score, score_parts: parts, versions } = await get(path`tools/${parameters.tool}`);
  const { source, evidence, composition } = tool;
  const related = (title, names) =>
    names.length > 0 && [h("h3", title), h("div.names", names.map((name) => h("a.call", { href: link("tools", { source, tool: name }) }, name)))];
  const texts = (title, lines) => lines.length > 0 && [h("h3", title), h("ul", lines.map((line) => h("li", worded(line))))];
  const earlier = Object.entries(versions).filter(([number]) => Number(number) !== tool.version);
  const grounds = [
    ["Accuracy", parts.accuracy, evidence.asked ? `Right on ${evidence.solved} of ${count(evidence.asked, "question")}` : "No question was put to it yet"],
    ["Votes", parts.votes, `${evidence.votes_for} for, ${evidence.votes_against} against`],
    ["Brevity", parts.brevity, count(tool.code.length, "character")],
  ];
  const example = (each) => [each.question || JSON.stringify(each.arguments), each.rows.map((row) => row.map(exact).join(", ")).join("; ")];
  return [
    h(
      "div",
      h("a.back", { href: link("tools", { source, group: tool.group }) }, tool.group || "All groups"),
      h("h1", worded(tool.description)),
      h("p.note", h("code", tool.name), ` · version ${tool.version} · made by ${{ builtin: "a built-in probe", user: "a user", chain: "chaining" }[tool.origin] ?? tool.origin}`),
    ),
    tool.retired && h("p.warning", `Retired: ${tool.retired.reason}`),
    h(
      "div.halves",
      h(
        "div.stack",
        runner(tool),
        h("section.card", h("h2", "Code"), code(tool.code), earlier.map(([number, text]) => h("details", h("summary", `Version ${number}`), code(text)))),
      ),
      h(
        "section.card",
        h("div.heading", h("h2", "Evidence"), h("span.badge", `Score ${score.toFixed(2)}`)),
        h("div.grounds", grounds.map(([name, value, why]) => [h("span", name), h("progress", { value, "aria-label": name }), h("span.note", why)])),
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

function runner(tool) {
  const outcome = h("div.stack", { "aria-live": "polite" });
  const inputs = tool.parameters.map((parameter) => {
    const value = tool.examples[0]?.arguments[parameter.name] ?? parameter.default;
    if (parameter.type === "bool") return select(["true", "false"], {}, exact(value));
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
      return result(await post(path`tools/${tool.name}/call`, { arguments: Object.fromEntries(pairs) }));
    }, "Running");
  const fields = tool.parameters.map((each, at) => field(`${each.name}: ${each.type}`, inputs[at]));
  return h("section.card", h("h2", "Try it"), form("form.row.plan", run, fields, h("button.primary", "Run")), outcome);
}
