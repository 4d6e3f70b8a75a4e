// What can be taken away: trajectories, tools and the report, and the address for chat clients.

import { download } from "../api.js";
import { field, form, h, select, show } from "../dom.js";
import { code } from "../results.js";

const FORMATS = ["messages", "openai", "mistral", "mixtral", "sharegpt", "toolbench", "dpo", "openai-dpo", "kto", "retriever"];

export function exports({ source: { name: source } }) {
  function offer(title, about, kind, fields = [], query = () => ({})) {
    const messages = h("div.messages");
    const start = () =>
      show(messages, async () => h("p.saved", `Saved ${await download(`exports/${kind}`, { source, ...query() })}.`), "Writing");
    const controls = form("form.row.plan", start, fields, h("button", `Download ${kind}`));
    return h("section.card", h("h2", title), h("p.note", about), controls, messages);
  }
  const format = select(FORMATS);
  const outcome = select([["success", "Successes"], ["failure", "Failures"], ["all", "Both"]]);
  const demonstrations = h("input", { type: "number", min: 0, max: 2000, value: 0 });
  const client = [
    `client = OpenAI(base_url="${new URL("v1", location.href)}", api_key=TOKEN)`,
    `client.chat.completions.create(model="evolve/${source}", messages=[...])`,
  ];
  return h(
    "div.stack.column",
    h("div", h("h1", "Exports"), h("p.note", "These files hold values from the source. Guard them as you do the source.")),
    offer(
      "Training data",
      "The solver's trajectories, for a trainer. Demonstrations are made from the tools, and need no model.",
      "trajectories",
      [field("Format", format), field("Outcome", outcome), field("Demonstrations", demonstrations)],
      () => ({ format: format.value, outcome: outcome.value, demonstrations: demonstrations.value }),
    ),
    offer("Tools", "OpenAI function schemas, for an agent of your own.", "tools"),
    offer("Report", "One HTML file on what the campaigns made and cost.", "report"),
    h(
      "section.card",
      h("h2", "From other programs"),
      h("p.note", "Any OpenAI-compatible chat client can ask this source. The whole API is in ", h("a", { href: "openapi.json" }, "openapi.json"), "."),
      code(client.join("\n")),
    ),
  );
}
