// Runs a campaign on the source, and shows findings as they come.

import { get, path, post } from "../api.js";
import { button, count, empty, field, fill, form, h, problem, select, show, waiting, warning } from "../dom.js";
import { inApp } from "../remedies.js";
import { result, toolLink, working } from "../results.js";

const TOPICS = {
  totals: "At a glance",
  trends: "Over time",
  breakdowns: "Breakdowns",
  leaders: "What stands out",
  questions: "Asked and solved",
  examples: "Examples",
};
const POLL_MILLISECONDS = 1500;
const isActive = (campaign) => ["queued", "running"].includes(campaign?.state);
const modelName = (name) => (name === "none" ? "None: charts only" : name.split("/").at(-1));

export function autoPlan({ server, source, signal }, found, onEnd) {
  const [status, messages, findings] = [h("div.stack"), h("div.messages"), h("div.findings")];
  let [cards, campaigns, timer, turn, shownFindings] = [new Map(), [], null, 0, ""];

  const model = select(server.models.map((name) => [name, modelName(name)]), { onchange: () => offerBudget() });
  const questions = h("input", { type: "number", min: 1, max: 100_000, value: 12, required: true });
  const goal = h("input", { maxlength: 2000, placeholder: "Anything" });
  const budget = [field("Questions", questions), field("About", goal)];
  const offerBudget = () => budget.forEach((each) => (each.hidden = model.value === "none"));
  const starter = form("form.row.plan", start, field("Model", model), budget, h("button.primary", "Auto-plan"));
  const purpose = h("p.note", "No question needed: Evolve builds tools and draws the main charts. A capable model also plans an analysis, follows up on what it finds, and says what matters.");
  const controls = h("details.card", { open: !source.tools }, h("summary", "Auto-plan"), purpose, starter, status, messages);
  offerBudget();

  function act(request) {
    show(messages, async () => {
      await request();
      refresh();
    }, "");
  }

  function start() {
    const order = { source: source.name, model: model.value, analyse: true };
    if (model.value !== "none") {
      order.goal = goal.value.trim();
      // A campaign's budget covers all its runs, so more questions are added to it.
      const earlier = campaigns.find((each) => each.goal === order.goal && `${each.models}` === order.model && !each.seed);
      order.questions = questions.valueAsNumber + (earlier?.state === "done" ? earlier.questions : 0);
    }
    act(() => post("campaigns", order).then(() => (wasActive = true)));
  }

  function progress(campaign) {
    const { state, counts, news, error } = campaign;
    const control = (label, action) => button(label, () => act(() => post(path`campaigns/${campaign.id}/${action}`)));
    const doing = campaign.progress >= 1 && counts.tokens ? "Writing the analysis" : counts.tokens ? "Asking and solving" : "Probing the data";
    const words = { queued: "Waiting for its turn", running: doing, stopped: "Stopped", done: "Finished", failed: "Failed" }[state];
    const made = [count(counts.tools, "tool"), ...(counts.tokens ? [count(counts.questions, "question"), count(counts.tokens, "token")] : [])];
    return [
      h(
        "div.heading",
        h("div.state", isActive(campaign) ? waiting(words) : h("b", words), h("span.note", made.join(" · "))),
        isActive(campaign) ? control("Stop", "stop") : state !== "done" && control("Resume", "resume"),
      ),
      state === "running" && h("progress", { value: campaign.progress > 0.02 && campaign.progress }),
      state === "running" && news.length > 0 && h("p.note.news", inApp(news.at(-1))),
      error && (state === "failed" ? problem(error) : h("p.note", inApp(error))),
    ];
  }

  function showFindings(list, summary) {
    if (shownFindings === (shownFindings = JSON.stringify([list, summary]))) return;
    // Cards are kept, so that a table that someone has opened stays open.
    const keys = new Map(list.map((finding) => [finding, JSON.stringify(finding)]));
    cards = new Map([...keys].map(([finding, key]) => [key, cards.get(key) ?? card(finding)]));
    const section = (title, own, kind) => {
      const isFigure = (finding) => finding.total_rows === 1 && finding.labels.length === 1;
      const grid = (some, size) => some.length > 0 && h(`div.grid.${size}`, some.map((finding) => cards.get(keys.get(finding))));
      return own.length > 0 && h(`section.${kind}`, h("h2", title), grid(own.filter(isFigure), "figures"), grid(own.filter((each) => !isFigure(each)), "charts"));
    };
    const on = (topic) => list.filter((finding) => finding.topic === topic);
    const planned = [...Map.groupBy(on("analysis"), (finding) => finding.section)].map(([title, own]) => section(title, own, "analysis"));
    const [totals, ...others] = Object.entries(TOPICS).map(([topic, title]) => section(title, on(topic), topic));
    fill(findings, opening(summary), totals, planned, others);
    // A model's questions are the most natural. A sheet's rows, one by one, are no question at all.
    const starters = [...on("analysis"), ...on("questions"), ...on("trends").filter(({ note }) => note).slice(0, 1), ...on("breakdowns"), ...on("examples")];
    found(starters.map((finding) => finding.question));
  }

  function opening({ model: author, sentences, outdated }) {
    let cited = 0;
    const proof = (call) => h("a.proof", { href: toolLink(source.name, call), title: `The tool ${call.tool}` }, ++cited);
    return (
      sentences.length + outdated > 0 &&
      h(
        "section.card.summary",
        h("h2", "What matters"),
        h("ul", sentences.map(({ text, calls }) => h("li", text, " ", calls.map(proof)))),
        outdated > 0 && warning(`The results behind ${count(outdated, "sentence")} have changed, so ${outdated > 1 ? "they are" : "it is"} not shown. Run auto-plan for a new analysis.`),
        sentences.length > 0 && h("p.note", `Written by ${modelName(author)}. Each figure was checked against the results of the tools that are linked.`),
      )
    );
  }

  function card(finding) {
    const note = finding.note && h("p.note", finding.note);
    const { call } = finding;
    const behind = call ? h("a.its-tool", { href: toolLink(source.name, call), title: call.tool }, "Its tool") : working(finding.code);
    return h("article.card.finding", h("h3", finding.title), note, result(finding, behind));
  }

  let [shownStatus, wasActive] = ["", false];
  async function refresh() {
    clearTimeout(timer);
    const mine = ++turn;
    const isCurrent = () => mine === turn && !signal.aborted;
    try {
      campaigns = (await get("campaigns")).filter((each) => each.source === source.name);
      const latest = campaigns.find((each) => each.state === "running") ?? campaigns[0];
      const campaign = latest && (await get(path`campaigns/${latest.id}`));
      if (!isCurrent()) return;
      starter.hidden = purpose.hidden = isActive(campaign);
      if (campaign && shownStatus !== JSON.stringify(campaign)) {
        controls.open ||= !shownStatus && campaign.state !== "done";
        shownStatus = JSON.stringify(campaign);
        source.tools = campaign.counts.tools;
        fill(status, progress(campaign));
      }
      const [list, summary] = await Promise.all(["findings", "summary"].map((part) => get(path`sources/${source.name}/${part}`)));
      if (!isCurrent()) return;
      // Once there are findings, they matter more than the columns.
      if (list.length && !cards.size) document.querySelector(".reading")?.removeAttribute("open");
      showFindings(list, summary);
      if (!list.length) {
        const advice = "There is little to chart here. Ask a question, or run auto-plan with a model.";
        fill(findings, source.tools > 0 && !isActive(campaign) && empty("No findings yet", advice));
      }
      // A campaign may have learnt views and made proposals, which the rest of the page shows.
      if (wasActive && !isActive(campaign)) {
        controls.open = campaign?.state !== "done" || Boolean(campaign.error) || !list.length;
        onEnd();
      }
      if (!(wasActive = isActive(campaign))) return;
    } catch (error) {
      if (!isCurrent()) return;
      // The server may be restarting, and its campaign then goes on.
      shownStatus = "";
      fill(status, problem(error));
      controls.open = true;
      if (error.status < 500) return;
    }
    timer = setTimeout(refresh, POLL_MILLISECONDS);
  }

  if (source.tools) fill(findings, waiting("Gathering findings"));
  signal.addEventListener("abort", () => clearTimeout(timer));
  refresh();
  return { controls, findings };
}
