// A person rates answers, or corrects them, without leaving the keyboard.

import { get, post } from "../api.js";
import { exact } from "../cells.js";
import { button, empty, fill, h, link, problem } from "../dom.js";
import { rater, SCORES } from "../rating.js";
import { callLink, result } from "../results.js";

export async function review({ source: { name: source }, signal }) {
  const [stage, messages, history] = [h("div"), h("div.messages"), h("div.stack")];
  const [queue, given] = [[], new Map()];
  let [at, isBusy, correct] = [0, false, null];
  let ratings = await get("ratings", { source, limit: 8 });

  async function go(place) {
    if (place >= queue.length) {
      // Those that were skipped are still pending, and come first again.
      const pending = await get("ratings/pending", { source, limit: Math.min(200, 20 + queue.length - given.size) });
      queue.push(...pending.filter((item) => !queue.some((seen) => seen.id === item.id)));
    }
    at = Math.max(0, Math.min(place, queue.length));
    fill(stage, at < queue.length ? card(queue[at]) : finished());
    fill(history, ratings.length > 0 && [h("h2", "Latest ratings"), h("div.list", ratings.map(rated))]);
  }

  // A key that is pressed twice must not rate an answer that nobody has seen.
  async function once(action) {
    if (isBusy) return;
    isBusy = true;
    fill(messages, await action().catch(problem));
    isBusy = false;
  }

  const move = (steps) => once(() => go(at + steps));
  const rate = (score, correction) =>
    once(async () => {
      const rating = await post("ratings", { id: queue[at].id, score, correction });
      given.set(rating.id, rating);
      ratings = [rating, ...ratings.filter((each) => each.id !== rating.id)].slice(0, 8);
      await go(at + 1);
    });
  const back = () => at > 0 && button([h("kbd", "←"), "Back"], () => move(-1), ".plain");

  function card(item) {
    const scores = rater(item, rate);
    correct = scores.correct;
    return h(
      "article.card.review",
      h("div.heading", h("h2", item.question), given.has(item.id) && verdict(given.get(item.id))),
      result(item, item.calls.map((call) => callLink(source, call))),
      h("p.note", item.why),
      scores.element,
      h("div.foot", back(), h("span.controls", button([h("kbd", "→"), "Skip"], () => move(1), ".plain"))),
    );
  }

  function finished() {
    const plan = h("a", { href: link("explore", { source }) }, "Run auto-plan");
    const title = queue.length || ratings.length ? "That was the last one" : "Nothing to review yet";
    return empty(title, plan, " with a model for more questions. You can also rate any answer that you ask for.", h("br"), back());
  }

  function onkeydown(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || event.target.closest("textarea, select")) return;
    const keys = { ArrowLeft: () => move(-1), ArrowRight: () => move(1) };
    if (at < queue.length) {
      keys.c = keys.C = correct;
      for (const score of SCORES.keys()) keys[score + 1] = () => rate(score + 1);
    }
    if (!keys[event.key]) return;
    event.preventDefault();
    keys[event.key]();
  }

  await go(0);
  addEventListener("keydown", onkeydown, { signal });
  const purpose = "4 and 5 are usable. Your ratings change the tools' scores, and what is exported for training.";
  return h("div.stack.column", h("div", h("h1", "Review"), h("p.note", purpose)), stage, messages, history);
}

function verdict({ usable, correction, score }) {
  return h(`span.badge.${usable ? "success" : "failure"}`, correction ? "Corrected" : `${score} ${SCORES[score - 1]}`);
}

function rated(rating) {
  const corrected = rating.correction?.slice(0, 3).map((row) => row.map(exact).join(", ")).join("; ");
  return h("div.search", h("span", rating.question, corrected && h("span.note", ` → ${corrected}`)), verdict(rating));
}
