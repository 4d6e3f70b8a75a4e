// A question, typed or spoken, and its answer.

import { post } from "../api.js";
import { button, count, fill, form, h, show } from "../dom.js";
import { rater, SCORES } from "../rating.js";
import { callLink, result } from "../results.js";
import { microphone } from "../speech.js";
import { whereIs } from "./managing.js";

const SUGGESTIONS = 3;
// So that a look at the tool behind an answer does not lose the answer.
const lastAnswers = new Map();
// A name can pass to another file.
const keyOf = ({ name, location }) => JSON.stringify([name, location]);
export const forgetAnswer = (source) => lastAnswers.delete(keyOf(source));

export function asking({ server, source, sources, signal }) {
  const attributes = { "aria-label": "Question", maxlength: 2000, required: true, autocomplete: "off", enterkeyhint: "send" };
  const input = h("input", { ...attributes, placeholder: `Ask about ${source.name}` });
  const [starters, messages, slot] = [h("div.chips"), h("div.messages"), h("div", { "aria-live": "polite" })];
  const chip = (question) => button(question, () => ask(question), ".chip");
  const models = server.models.filter((name) => name !== "none");
  const model = source.models.find((name) => models.includes(name)) ?? models[0];

  // Stored tools answer at once. A model may take a minute, so it is asked only on request.
  function ask(question, how = { mode: "fast" }) {
    input.value = question;
    starters.hidden = true;
    show(slot, async () => {
      const answer = await post("ask", { question, source: source.name, suggest: SUGGESTIONS, ...how });
      lastAnswers.set(keyOf(source), answer);
      return card(answer);
    }, how.model ? "The model is searching. This can take a minute" : "Asking");
  }

  function card(answer) {
    const { status, rows, question, suggestions } = answer;
    const sure = `${Math.round(100 * answer.confidence)}% confident`;
    const verdict = { answered: sure, unsure: `A guess, ${sure}`, unanswered: "No answer" }[status];
    const cost = answer.path === "fast" ? "From stored tools" : `Searched, with ${count(answer.tokens, "token")}`;
    const maySearch = status !== "answered" && answer.path === "fast" && model;
    // A sentence shows how the question was understood, unless it only repeats the value.
    const saysMore = rows.length === 1 && rows[0].length === 1 && answer.sentence.length > String(rows[0][0]).length + 16;
    return h(
      "article.card.answer",
      h("div.heading", h("h2", question), h(`span.badge.${status}`, verdict)),
      status === "unanswered"
        ? h("p", source.tools ? "Nothing here fits that question. Try the words that the data uses." : "There are no tools yet. Auto-plan makes them.")
        : [
            saysMore && h("p.note", answer.sentence),
            result(answer, answer.calls.map((call) => callLink(source.name, call))),
          ],
      sources.length > 1 && status !== "unanswered" && h("p.note", `Answered from ${source.name}: ${whereIs(source)}`),
      answer.doubts.map((doubt) => h("p.warning", doubt)),
      answer.citations.map((each) => h("blockquote", each.text, h("cite", `${each.document}, passage ${each.passage}`))),
      maySearch && h("div.row", button("Search with the model", () => ask(question, { mode: "auto", model }))),
      suggestions.length > 0 && h("div.chips", h("span.note", "Ask next"), suggestions.map(chip)),
      rating(answer, cost),
    );
  }

  const heard = (text) => {
    input.value = text;
    input.focus();
  };
  const speak = server.speech && microphone(heard, messages, signal);
  const box = form("form.ask", () => ask(input.value), input, speak, h("button.primary", "Ask"));
  if (lastAnswers.has(keyOf(source))) {
    fill(slot, card(lastAnswers.get(keyOf(source))));
    starters.hidden = true;
  }
  function offer(questions) {
    const spread = questions.filter((_, place) => place % Math.ceil(questions.length / SUGGESTIONS) === 0);
    fill(starters, spread.map(chip));
  }
  return { element: h("section.stack", box, messages, starters, slot), offer };
}

function rating(answer, cost) {
  const outcome = h("div.messages");
  const rate = (score, correction) =>
    show(outcome, async () => {
      await post("ratings", { answer, score, correction });
      details.open = false;
      return h("p.saved", correction ? "Your correction is saved." : `Rated ${score}: ${SCORES[score - 1]}.`);
    }, "Saving");
  const details = h("details.rate", h("summary", "Rate this answer", h("span.note", cost)), rater(answer, rate).element);
  return [details, outcome];
}
