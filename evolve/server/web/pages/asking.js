// Questions, typed or spoken, with their answers. Each may follow on from those before it.

import { post } from "../api.js";
import { once } from "../dialogs.js";
import { button, count, fill, form, h, link, show, warning } from "../dom.js";
import { historyOf, keepHistory } from "../history.js";
import { rater, SCORES } from "../rating.js";
import { callLink, result } from "../results.js";
import { microphone } from "../speech.js";
import { whereIs } from "./managing.js";

const SUGGESTIONS = 3;
const QUESTIONS_FOLLOWED = 6;

/** That of the source's latest campaign, if the server allows it. */
export function modelFor(server, source) {
  const models = server.models.filter((name) => name !== "none");
  return source.models.find((name) => models.includes(name)) ?? models[0];
}

export function asking({ server, source, sources, signal }) {
  const attributes = { "aria-label": "Question", maxlength: 2000, required: true, autocomplete: "off", enterkeyhint: "send" };
  const input = h("input", attributes);
  const [starters, messages, latest, earlier] = [h("div.chips"), h("div.messages"), h("div", { "aria-live": "polite" }), h("div")];
  const chip = (question) => button(question, once(() => ask(question, [])), ".chip");
  const model = modelFor(server, source);
  const entries = () => historyOf(source);
  const whole = (entry) => entry.answer?.rewritten || entry.question;
  const said = () => entries().slice(-QUESTIONS_FOLLOWED).map(whole);

  // Stored tools answer at once. A model may take a minute, so it is asked only on request.
  function ask(question, history, how = { mode: "fast" }, replaced = null) {
    show(messages, async () => {
      const answer = await post("ask", { question, history, source: source.name, suggest: SUGGESTIONS, ...how });
      keepHistory(source, [...entries().filter((entry) => entry !== replaced), { question, history, answer, revision: source.revision }]);
      if (input.value === question) input.value = "";
      draw();
    }, how.model ? "The model is searching. This can take a minute" : "Asking");
  }

  function draw() {
    const [last, ...others] = entries().toReversed();
    input.placeholder = last ? "Follow up, or ask anew" : `Ask about ${source.name}`;
    starters.hidden = Boolean(last);
    const forget = () => {
      keepHistory(source, []);
      draw();
    };
    const folded = (entry) => {
      const ontoggle = ({ target }) => target.children.length === 1 && target.append(card(entry, "past"));
      return h("details.part", { ontoggle }, h("summary", entry.question));
    };
    fill(latest, last && card(last, "answer"));
    const title = h("summary", "Earlier questions", h("span.note", others.length));
    fill(earlier, others.length > 0 && h("details.card.history", title, others.map(folded), button("Clear the history", forget, ".plain")));
  }

  function card(entry, kind) {
    const { answer, question } = entry;
    const again = button("Ask again", once(() => ask(whole(entry), [], undefined, entry)), ".plain");
    if (!answer) return h(`article.card.${kind}`, h("h2", question), h("p.note", "Its answer was too large to keep."), h("div.row", again));
    const { status, suggestions, understood, rewritten } = answer;
    const sure = `${Math.round(100 * answer.confidence)}% confident`;
    const verdict = { answered: sure, unsure: `A guess, ${sure}`, unanswered: "No answer" }[status];
    const search = () => ask(question, entry.history, { mode: "auto", model }, entry);
    const settle = (doubt) => source.proposals > 0 && doubt.includes("`evolve notes") && h("a", { href: link("knowledge", { source: source.name }) }, "Settle it");
    // A doubt that only names another reading is said by the list of readings.
    const doubts = answer.doubts.filter((doubt) => !answer.readings.some((each) => each.understood && doubt.endsWith(each.understood)));
    const { rate, element: rating } = ratingOf(entry);
    return h(
      `article.card.${kind}`,
      h("div.heading", h("h2", question), h(`span.badge.${status}`, verdict)),
      entry.revision !== source.revision && warning("The data, or what is known of it, has changed since this was asked.", again),
      status === "unanswered"
        ? h("p", source.tools ? "Nothing here fits that question. Try the words that the data uses." : "There are no tools yet. Auto-plan makes them.")
        : [
            h("p.understood", h("span.note", "Understood as "), understood || rewritten || question),
            result(answer, answer.calls.map((call) => callLink(source.name, call))),
          ],
      sources.length > 1 && status !== "unanswered" && h("p.note", `Answered from ${source.name}: ${whereIs(source)}`),
      doubts.map((doubt) => warning(doubt, settle(doubt))),
      answer.citations.map((each) => h("blockquote", each.text, h("cite", `${each.document}, passage ${each.passage}`))),
      answer.readings.length > 0 && h("div.stack.readings", h("p.note", "It could also mean"), answer.readings.map((each) => otherReading(each, rate))),
      status !== "answered" && answer.path === "fast" && model && h("div.row", button("Search with the model", once(search))),
      kind === "answer" && suggestions.length > 0 && h("div.chips", h("span.note", "Ask next"), suggestions.map(chip)),
      rating,
    );
  }

  function ratingOf(entry) {
    const { answer } = entry;
    const saved = () => entry.rated && h("p.saved", entry.rated);
    const outcome = h("div.messages", saved());
    const rate = (score, correction) =>
      show(outcome, async () => {
        const rating = await post("ratings", { answer, score, correction });
        entry.rated = rating.correction ? "Your correction is saved, and answers this question from now on." : `Rated ${score}: ${SCORES[score - 1]}.`;
        keepHistory(source, entries());
        details.open = false;
        return saved();
      }, "Saving");
    const cost = answer.path === "fast" ? "With no model" : `Searched, with ${count(answer.tokens, "token")}`;
    const title = answer.rows.length ? "Rate or correct this answer" : "Give the answer";
    const details = h("details.rate", h("summary", title, h("span.note", cost)), rater(answer, rate).element);
    return { rate, element: [details, outcome] };
  }

  const heard = (text) => {
    input.value = text;
    input.focus();
  };
  const speak = server.speech && microphone(heard, messages, signal);
  const box = form("form.ask", () => ask(input.value, said()), input, speak, h("button.primary", "Ask"));
  const offer = (questions) => fill(starters, questions.slice(0, SUGGESTIONS).map(chip));
  draw();
  return { element: h("section.stack", box, messages, starters, latest, earlier), offer };
}

function otherReading(reading, rate) {
  const choose = button("This is what I meant", once(() => rate(1, reading.rows)));
  return h("details.part", h("summary", reading.understood), result({ ...reading, title: reading.understood }), reading.rows.length > 0 && h("div.row", choose));
}
