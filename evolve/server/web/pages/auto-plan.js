// Runs a campaign on the source, and shows findings as they come.

import { get, path, post } from "../api.js";
import { button, count, empty, field, fill, form, h, problem, select, show, waiting } from "../dom.js";
import { callLink, result } from "../results.js";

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
const modelName = (name) => (name === "none" ? "None: built-in probes only" : name.split("/").at(-1));

export function autoPlan({ server, source, signal }, found) {
  const [status, messages, findings] = [h("div.stack"), h("div.messages"), h("div.findings")];
  let [cards, campaigns, timer, turn] = [new Map(), [], null, 0];

  const model = select(server.models.map((name) => [name, modelName(name)]), { onchange: () => offerBudget() });
  const questions = h("input", { type: "number", min: 1, max: 100_000, value: 12, required: true });
  const goal = h("input", { maxlength: 2000, placeholder: "Anything" });
  const budget = [field("Questions", questions), field("About", goal)];
  const offerBudget = () => budget.forEach((each) => (each.hidden = model.value === "none"));
  const starter = form("form.row.plan", start, field("Model", model), budget, h("button.primary", "Auto-plan"));
  const purpose = h("p.note", "No question needed: Evolve probes the data and builds tools. A model then asks and solves questions of its own.");
  const controls = h("details.card", { open: !source.tools }, h("summary", "Auto-plan"), purpose, starter, status, messages);
  offerBudget();

  function act(request) {
    show(messages, async () => {
      await request();
      refresh();
    }, "");
  }

  function start() {
    const order = { source: source.name, model: model.value };
    if (model.value !== "none") {
      order.goal = goal.value.trim();
      // A campaign's budget covers all its runs, so more questions are added to it.
      const earlier = campaigns.find((each) => each.goal === order.goal && `${each.models}` === order.model && !each.seed);
      order.questions = questions.valueAsNumber + (earlier?.state === "done" ? earlier.questions : 0);
    }
    act(() => post("campaigns", order));
  }

  function progress(campaign) {
    const { state, counts, news, error } = campaign;
    const control = (label, action) => button(label, () => act(() => post(path`campaigns/${campaign.id}/${action}`)));
    const doing = counts.tokens ? "Asking and solving" : "Probing the data";
    const words = { queued: "Waiting for its turn", running: doing, stopped: "Stopped", done: "Finished", failed: "Failed" }[state];
    const made = [count(counts.tools, "tool"), ...(counts.tokens ? [count(counts.questions, "question"), count(counts.tokens, "token")] : [])];
    return [
      h(
        "div.heading",
        h("div.state", isActive(campaign) ? waiting(words) : h("b", words), h("span.note", made.join(" · "))),
        isActive(campaign) ? control("Stop", "stop") : state !== "done" && control("Resume", "resume"),
      ),
      state === "running" && h("progress", { value: campaign.progress > 0.02 && campaign.progress }),
      state === "running" && news.length > 0 && h("p.note.news", news.at(-1)),
      error && (state === "failed" ? problem(error) : h("p.note", error)),
    ];
  }

  function showFindings(list) {
    // Cards are kept, so that a table that someone has opened stays open.
    const keys = list.map((finding) => JSON.stringify(finding));
    if (`${keys}` === `${[...cards.keys()]}`) return;
    cards = new Map(list.map((finding, at) => [keys[at], cards.get(keys[at]) ?? card(finding)]));
    const sections = Object.entries(TOPICS).map(([topic, title]) => {
      const own = keys.filter((_, at) => list[at].topic === topic).map((key) => cards.get(key));
      return own.length > 0 && h("section", h("h2", title), h(`div.grid.${topic}`, own));
    });
    fill(findings, sections);
    found(list);
  }

  function card(finding) {
    return h("article.card.finding", h("h3", finding.question), result(finding, finding.call && callLink(source.name, finding.call)));
  }

  let shownStatus = "";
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
      const list = await get(path`sources/${source.name}/findings`);
      if (!isCurrent()) return;
      // Once there are findings, they matter more than the columns.
      if (list.length && !cards.size) document.querySelector(".reading")?.removeAttribute("open");
      showFindings(list);
      if (!list.length) {
        const advice = "Built-in probes found little to chart here. Ask a question, or run auto-plan with a model.";
        fill(findings, source.tools > 0 && !isActive(campaign) && empty("No findings yet", advice));
      }
      if (!isActive(campaign)) return;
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
