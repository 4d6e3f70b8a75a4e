// A source: add one, see how it was read, ask it, and have it analysed.

import { get, path, send } from "../api.js";
import { button, count, fill, h, link, show } from "../dom.js";
import { asking, forgetAnswer } from "./asking.js";
import { autoPlan } from "./auto-plan.js";
import { checkSize, removal, repointing, whereIs } from "./managing.js";
import { reading, summary } from "./reading.js";

export async function explore(context) {
  const { server, source, reload } = context;
  const messages = h("div.messages");
  const choose = server.upload_bytes > 0 && uploading(context, messages);
  if (!source) return [welcome(choose, server), messages];

  const route = path`sources/${source.name}`;
  const showAnew = (name) => () => {
    forgetAnswer(source);
    history.replaceState(null, "", link("explore", { source: name }));
    reload();
  };
  const [about, details] = [h("p.note"), h("div")];
  show(details, async () => {
    const survey = await get(route);
    fill(about, summary(survey));
    return reading(survey, !source.tools);
  }, "Reading the source");

  const questions = asking(context);
  const plan = autoPlan(context, (findings) => questions.offer(findings.map((finding) => finding.question)));
  const heading = h(
    "div.heading.wrapping",
    h("div", h("h1", source.name), about, h("p.note", `Read from ${whereIs(source)}`)),
    h("div.row", repointing(context, showAnew(source.name)), removal(context, showAnew()), choose && button("Add a file", choose)),
  );
  return [heading, messages, questions.element, h("div.panels", plan.controls, details), plan.findings];
}

function welcome(choose, server) {
  const formats = "CSV, Excel, SQLite, DuckDB, PDF, Word, Markdown, logs or RDF";
  return h(
    "div.welcome",
    h("h1", "What is in your data?"),
    h("p", "Evolve reads it, plans an analysis, and builds tested tools that answer your questions."),
    choose &&
      h(
        "div.drop",
        h("h2", "Drop a file here"),
        h("p.note", `${formats}, of up to ${count(server.upload_bytes / 1e6, "MB", "MB")}`),
        button("Choose a file", choose, ".primary"),
      ),
    h("p.note", "For a folder, a database server or a site, start with ", h("code", "evolve serve SOURCE"), "."),
  );
}

/** Takes a file that is dropped anywhere on the page. Gives the function that opens the file chooser. */
function uploading({ server, signal, reload }, messages) {
  const upload = (files) =>
    show(messages, async () => {
      const [file] = files;
      if (files.length > 1) throw new Error("Add one file at a time.");
      checkSize(file, server);
      const added = await send("PUT", path`uploads/${file.name}`, file);
      history.pushState(null, "", link("explore", { source: added.name }));
      reload();
    }, `Reading ${files[0].name}`);
  for (const type of ["dragover", "dragleave", "drop"]) {
    const listener = (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dropping", type === "dragover");
      if (type === "drop" && event.dataTransfer.files.length) upload(event.dataTransfer.files);
    };
    addEventListener(type, listener, { signal });
  }
  return () => h("input", { type: "file", onchange: (event) => upload(event.target.files) }).click();
}
