// A source: add one, see how it was read, ask it, and have it analysed.

import { get, path, send } from "../api.js";
import { noticed, notify, once, openDialog } from "../dialogs.js";
import { button, count, fill, h, link, show, warning } from "../dom.js";
import { asking } from "./asking.js";
import { autoPlan } from "./auto-plan.js";
import { checkSize, fileOf, removal, replaceBy, replacing, whatIsKept, whereIs } from "./managing.js";
import { reading, summary } from "./reading.js";

export async function explore(context) {
  const { server, source, reload } = context;
  const choose = server.upload_bytes > 0 && uploading(context);
  if (!source) return welcome(choose, server);

  const route = path`sources/${source.name}`;
  const [about, details] = [h("p.note"), h("div")];
  show(details, async () => {
    const [survey, howRead] = await Promise.all([get(route), get(`${route}/reading`)]);
    fill(about, summary(survey));
    return reading(context, survey, howRead);
  }, "Reading the source");

  function afterRemoval() {
    history.replaceState(null, "", link("explore"));
    notify(`${source.name} is removed.`);
    reload();
  }
  function afterReplacing(now) {
    notify(`${now.name} now reads ${whereIs(now)}.`);
    reload();
  }
  const questions = asking(context);
  async function afterCampaign() {
    const now = (await get("sources").catch(() => [])).find((each) => each.name === source.name);
    if (now && (now.revision !== source.revision || now.proposals !== source.proposals) && !context.signal.aborted) reload();
  }
  const plan = autoPlan(context, questions.offer, afterCampaign);
  const heading = h(
    "div.heading.wrapping",
    h("div", h("h1", source.name), about, h("p.note", `Read from ${whereIs(source)}`)),
    h("div.row", replacing(context, afterReplacing), removal(context, afterRemoval), choose && button("Add a file", choose)),
  );
  const settle = h("a", { href: link("knowledge", { source: source.name }) }, "See the proposals");
  const waiting = source.proposals > 0 && warning(`${count(source.proposals, "open proposal")} may change the figures here.`, settle);
  return [heading, waiting, questions.element, h("div.panels", plan.controls, details), plan.findings];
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
    h("p.note", "A folder, a database server or a site is named when the server is started."),
  );
}

/** Takes a file that is dropped anywhere on the page. Gives the function that opens the file chooser. */
function uploading({ server, source, sources, signal, reload }) {
  const add = (file) => send("PUT", path`uploads/${file.name}`, file);
  function open({ name }) {
    if (name !== source?.name) history.pushState(null, "", link("explore", { source: name }));
    scrollTo(0, 0);
    reload();
  }
  // A file with the name of an earlier upload is most often its newer version.
  const askWhich = (file, namesake) => (act, cancel) => [
    h("p", `Is this a newer version of ${namesake.name}? ${whatIsKept(namesake)}`),
    h(
      "div.row.ends",
      cancel,
      button("Keep both", once(() => act(() => add(file), "Reading"))),
      button("Replace it", once(() => act(() => replaceBy(file, namesake), "Reading")), ".primary"),
    ),
  ];
  const upload = (files) =>
    noticed(async () => {
      const [file] = files;
      if (files.length > 1) throw new Error("Add one file at a time.");
      checkSize(file, server);
      const namesake = [source, ...sources].find((each) => each?.upload && fileOf(each) === file.name);
      if (namesake) return openDialog(`${file.name} is here already`, askWhich(file, namesake), open, signal);
      const added = await add(file);
      if (signal.aborted) notify(`${added.name} is added.`);
      else open(added);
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
