// A person rates answers, or corrects them, without leaving the keyboard.

import { get, post } from "../api.js";
import { notify, once, openDialog } from "../dialogs.js";
import { button, empty, fill, h, link, paged, problem } from "../dom.js";
import { rater, ratingLine, SCORES, verdict } from "../rating.js";
import { callLink, result } from "../results.js";

// Nobody reads an answer this fast, so a rating that comes sooner was meant for the one before.
const MILLISECONDS_TO_SEE = 500;
const RATINGS_IN_A_PAGE = 10;

export async function review({ source: { name: source }, signal }) {
  const [stage, messages, history] = [h("div"), h("div.messages"), h("div.stack")];
  const [queue, given] = [[], new Map()];
  let [at, isBusy, correct] = [0, false, null];
  let hasRatings = false;

  async function listRatings() {
    const list = await paged(async (offset) => {
      const page = await get("ratings", { source, offset, limit: RATINGS_IN_A_PAGE + 1 });
      hasRatings ||= page.length > 0;
      return [page.slice(0, RATINGS_IN_A_PAGE).map((rating) => ratingLine(rating, changer(rating, changed, signal))), offset + page.length];
    });
    fill(history, hasRatings && [h("h2", "Your ratings"), list]);
  }

  function changed(rating) {
    given.set(rating.id, rating);
    oneAtATime(listRatings);
  }

  async function go(place) {
    if (place >= queue.length) {
      // Those that were skipped are still pending, and come first again.
      const pending = await get("ratings/pending", { source, limit: Math.min(200, 20 + queue.length - given.size) });
      queue.push(...pending.filter((item) => !queue.some((seen) => seen.id === item.id)));
    }
    at = Math.max(0, Math.min(place, queue.length));
    fill(stage, at < queue.length ? card(queue[at]) : finished());
  }

  async function oneAtATime(action) {
    if (isBusy) return;
    isBusy = true;
    fill(messages, await action().catch(problem));
    isBusy = false;
  }

  const move = (steps) => oneAtATime(() => go(at + steps));
  const rate = (score, correction) =>
    oneAtATime(async () => {
      const rating = await post("ratings", { id: queue[at].id, score, correction });
      given.set(rating.id, rating);
      await listRatings();
      await go(at + 1);
    });
  const back = () => at > 0 && button([h("kbd", "←"), "Back"], () => move(-1), ".plain");

  function card(item) {
    const scores = rater(item, rate, true);
    const controls = h("fieldset", { disabled: true }, scores.element);
    setTimeout(() => (controls.disabled = false), MILLISECONDS_TO_SEE);
    correct = scores.correct;
    return h(
      "article.card.review",
      h("div.heading", h("h2", item.question), given.has(item.id) && verdict(given.get(item.id))),
      result(item, item.calls.map((call) => callLink(source, call))),
      h("p.note", item.why),
      controls,
      h("div.foot", back(), h("span.controls", button([h("kbd", "→"), "Skip"], () => move(1), ".plain"))),
    );
  }

  function finished() {
    const plan = h("a", { href: link("explore", { source }) }, "Run auto-plan");
    const title = queue.length || hasRatings ? "That was the last one" : "Nothing to review yet";
    return empty(title, plan, " with a model for more questions. You can also rate any answer that you ask for.", h("br"), back());
  }

  function onkeydown(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || event.target.closest("textarea, select") || document.querySelector("dialog")) return;
    const keys = { ArrowLeft: () => move(-1), ArrowRight: () => move(1) };
    if (stage.querySelector("fieldset:enabled")) {
      keys.c = keys.C = correct;
      for (const score of SCORES.keys()) keys[score + 1] = () => rate(score + 1);
    }
    if (!keys[event.key]) return;
    event.preventDefault();
    keys[event.key]();
  }

  await listRatings();
  await go(0);
  addEventListener("keydown", onkeydown, { signal });
  const purpose = "4 and 5 are usable. Your ratings change the tools' scores, and what is exported for training.";
  return h("div.stack.column", h("div", h("h1", "Review"), h("p.note", purpose)), stage, messages, history);
}

/** A button that rates a stored answer anew. `answer` has its `id`, its `question` and its `rows`. */
export function changer(answer, done, signal, label = "Change") {
  const content = (act, cancel) => [
    h("p", answer.question),
    result(answer),
    rater(answer, (score, correction) => act(() => post("ratings", { id: answer.id, score, correction }), "Saving")).element,
    h("div.row.ends", cancel),
  ];
  function saved(rating) {
    notify("Your rating is saved.");
    done(rating);
  }
  return button(label, once(() => openDialog("Rate this answer", content, saved, signal)), ".plain");
}
