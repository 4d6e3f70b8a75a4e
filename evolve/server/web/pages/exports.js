// What can be taken away: trajectories, tools and the report, and the address for chat clients.

import { download, get } from "../api.js";
import { count, field, form, h, select, show, warning } from "../dom.js";
import { code } from "../results.js";

export async function exports({ server, source: { name: source } }) {
  const { success, failure } = await get("trajectories", { source, limit: 1 });
  function offer(title, about, kind, fields = [], query = () => ({})) {
    const messages = h("div.messages");
    const start = () =>
      show(messages, async () => {
        const { name, rows } = await download(`exports/${kind}`, { source, ...query() });
        const holds = rows == null ? "" : `, with ${count(rows, kind === "tools" ? "tool" : "row")}`;
        return rows === 0 ? warning("There is nothing of this kind yet, so no file was saved.") : h("p.saved", `Saved ${name}${holds}.`);
      }, "Writing");
    const controls = form("form.row.plan", start, fields, h("button", `Download ${kind}`));
    return h("section.card", h("h2", title), h("p.note", about), controls, messages);
  }
  const format = select(server.formats);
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
      `The solver's trajectories, for a trainer: ${count(success, "success", "successes")} and ${count(failure, "failure")}. Demonstrations are made from the tools, and need no model.`,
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
