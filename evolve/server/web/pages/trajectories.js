// The solver's searches, each as a tree.

import { get, path } from "../api.js";
import { count, empty, fill, h, link, paged, svg, warning } from "../dom.js";
import { SCORES, verdict as ratingOf } from "../rating.js";
import { callLink, callText, code, result } from "../results.js";
import { changer } from "./review.js";

const [COLUMN, LEVEL, RADIUS] = [84, 76, 15];
const OUTCOMES = { "": "All", success: "With a success", failure: "With a failure" };
const ACTIONS = new Map([["write_tool", "Writes code"], ["finish", "Answers"], ["give_up", "Gives up"]]);

const actionOf = ({ step }) => (step ? (ACTIONS.get(step.action) ?? "Calls a tool") : "No step");
const tally = ({ success, failure, withheld }) => [
  withheld && h("span.badge", { title: withheld }, "Not counted"),
  success > 0 && h("span.badge.success", `✓ ${count(success, "success", "successes")}`),
  failure > 0 && h("span.badge.failure", `✕ ${count(failure, "failure")}`),
];

export const trajectories = (context) => (context.parameters.id ? oneSearch(context) : searches(context));

async function searches({ source: { name: source }, parameters: { outcome = "" } }) {
  let [found, paths] = [0, null];
  const list = await paged(async (offset) => {
    const page = await get("trajectories", { source, outcome, offset, limit: 25 });
    [found, paths] = [page.total, page];
    const item = (each) => h("a.search", { href: link("trajectories", { source, id: each.id }) }, h("span", each.question), h("span.row", tally(each)));
    return [page.searches.map(item), page.total];
  });
  if (!found && !outcome) {
    const plan = h("a", { href: link("explore", { source }) }, "Run auto-plan");
    return empty("No trajectories yet", plan, " with a model. Each question that it works on leaves a search tree here.");
  }
  const filter = ([value, label]) => h("a.chip", { href: link("trajectories", { source, outcome: value }), "aria-current": value === outcome && "true" }, label);
  return [
    h(
      "div.heading.wrapping",
      h("div", h("h1", "Trajectories"), h("p.note", `${count(found, "search", "searches")}. Each path counts as your ratings stand now, here as in the report and the downloads.`)),
      h("div.row.paths", tally(paths)),
    ),
    h("div.chips", Object.entries(OUTCOMES).map(filter)),
    found > 0 && list,
  ];
}

async function oneSearch(context) {
  const search = await get(path`trajectories/${context.parameters.id}`);
  const { nodes, source } = search;
  if (source !== context.source.name) return location.replace(link("trajectories", { ...context.parameters, source }));
  const prompt = h(
    "details.card.prompt",
    h("summary", "Prompt", h("span.note", count(search.prompt.length, "message"))),
    search.prompt.map(({ role, content }) => h("div", h("p.note", role), h("pre", content))),
  );
  const [picture, steps] = [h("div.scroll.tree"), h("div.stack")];
  function choose(chosen) {
    const way = [];
    for (let at = chosen; at != null; at = nodes[at].parent) way.unshift(at);
    fill(picture, tree(nodes, way, (at) => {
      choose(at);
      picture.querySelector("[aria-pressed=true]").focus();
    }));
    fill(steps, prompt, search.plan && h("div.card", h("h3", "Plan"), h("p.prose", search.plan)), way.map((at, depth) => step(nodes[at], depth)));
  }
  const success = nodes.findIndex((node) => node.verdict === "success");
  if (nodes.length) choose(success < 0 ? nodes.length - 1 : success);
  return [
    h(
      "div",
      h("a.back", { href: link("trajectories", { source }) }, "Trajectories"),
      h("h1", search.question),
      h("p.note", [search.model, count(search.steps, "step"), count(search.tokens, "token")].join(" · ")),
    ),
    search.withheld && warning(`None of its paths is counted or exported, since ${search.withheld}.`),
    accepted(context, search),
    h("div.halves.lean", h("div.card.sticky", h("div.row", tally(search)), picture, h("p.note", "Choose a step to read the path to it.")), steps),
  ];
}

function accepted({ signal, reload }, search) {
  const { source, call, rating, rows, score } = search;
  const rated = rating ? ratingOf(rating) : h("span.badge", score ? `${SCORES[score - 1]}, in other words` : "Not rated");
  const answer = rating ?? { ...search, id: search.question_id };
  return h(
    "section.card.accepted",
    h("div.heading", h("h2", "Accepted answer"), rated, changer(answer, reload, signal, rating ? "Change" : "Rate")),
    rows.length ? result(search, call && callLink(source, call)) : [h("p.note", "None was accepted."), call && h("div.foot", callLink(source, call))],
  );
}

/** Leaves stand side by side, and a parent above the middle of its children. */
function layout(nodes) {
  const places = new Map();
  let [leaves, levels] = [0, 0];
  function place(parent, depth) {
    const below = [...nodes.keys()].filter((at) => nodes[at].parent === parent).map((at) => place(at, depth + 1));
    const x = below.length ? (below[0] + below.at(-1)) / 2 : COLUMN * (leaves++ + 0.5);
    places.set(parent, { x, y: LEVEL * depth + 2 * RADIUS });
    levels = Math.max(levels, depth + 1);
    return x;
  }
  place(null, 0);
  return { places, width: COLUMN * leaves, height: LEVEL * levels };
}

function tree(nodes, way, choose) {
  const { places, width, height } = layout(nodes);
  const edge = (node, at) => {
    const [from, to] = [places.get(node.parent), places.get(at)];
    const [start, end] = [from.y + (node.parent == null ? 5 : RADIUS + 19), to.y - RADIUS];
    const middle = (start + end) / 2;
    return svg(way.includes(at) ? "path.taken" : "path", { d: `M${from.x},${start} C${from.x},${middle} ${to.x},${middle} ${to.x},${end}` });
  };
  const mark = (node, at) => {
    const { x, y } = places.get(at);
    const onkeydown = (event) => {
      if (!["Enter", " "].includes(event.key)) return;
      event.preventDefault();
      choose(at);
    };
    const label = `Step ${at + 1}: ${actionOf(node)}${node.verdict ? `, a ${node.verdict}` : ""}`;
    return svg(
      `g.node.${node.verdict ?? "inner"}`,
      { role: "button", tabindex: 0, "aria-label": label, "aria-pressed": `${at === way.at(-1)}`, onclick: () => choose(at), onkeydown },
      svg("circle", { cx: x, cy: y, r: RADIUS }),
      svg("text.sign", { x, y: y + 5 }, { success: "✓", failure: "✕" }[node.verdict] ?? "·"),
      svg("text", { x, y: y + RADIUS + 15 }, actionOf(node)),
    );
  };
  const { x, y } = places.get(null);
  const root = [svg("circle.root", { cx: x, cy: y, r: 5 }), svg("text", { x, y: y - 12 }, "Question")];
  return svg("svg", { width, height }, nodes.map(edge), root, nodes.map(mark));
}

function step(node, depth) {
  const { step: move, observation, cause, verdict, hint } = node;
  const labelled = (label, content) => h("div", h("p.note", label), content);
  const deed = () => {
    if (!move) return labelled("Reply", h("pre", node.reply));
    if (move.action === "write_tool") return labelled("Code", code(String(move.arguments.code)));
    if (move.action === "finish") return h("p.prose", String(move.arguments.answer ?? ""));
    return move.action !== "give_up" && labelled("Call", code(callText({ tool: move.action, arguments: move.arguments })));
  };
  return h(
    "article.card.step",
    h("div.heading", h("h3", `${depth + 1}. ${actionOf(node)}`), verdict && h(`span.badge.${verdict}`, verdict)),
    hint && h("details", h("summary", "What it was told of earlier tries"), h("pre", hint)),
    Boolean(move?.thought) && labelled("Thought", h("p.prose", move.thought)),
    deed(),
    observation && labelled("Observation", h("pre", observation)),
    cause && h("p.problem", cause === observation ? "This is where it failed." : cause),
  );
}
