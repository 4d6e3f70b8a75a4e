// The frame of the app: signing in, the choice of source, and which page is shown.

import { get, hasTypedToken, setToken, takeLinkedToken } from "./api.js";
import { clearNotices } from "./dialogs.js";
import { button, empty, field, fill, form, h, link, problem, select, show } from "./dom.js";
import { explore } from "./pages/explore.js";
import { exports } from "./pages/exports.js";
import { knowledge } from "./pages/knowledge.js";
import { review } from "./pages/review.js";
import { tools } from "./pages/tools.js";
import { trajectories } from "./pages/trajectories.js";

const PAGES = new Map(Object.entries({ explore, knowledge, tools, trajectories, review, exports }));
const [top, main] = ["top", "page"].map((id) => document.getElementById(id));
const titled = (name) => name[0].toUpperCase() + name.slice(1);
let visit = new AbortController();

function header(current, source, sources = []) {
  const waiting = (name) => name === "knowledge" && source.proposals > 0 && h("span.count", { title: "Open proposals" }, source.proposals);
  const tab = (name) => h("a", { href: link(name, { source: source.name }), "aria-current": name === current && "page" }, titled(name), waiting(name));
  const onchange = (event) => location.assign(link(current, { source: event.target.value }));
  fill(
    top,
    h("a.brand", { href: link("explore", { source: source?.name }) }, h("img", { src: "app/icon.svg", alt: "" }), "Evolve"),
    source && h("nav", [...PAGES.keys()].map(tab)),
    source && select(sources.map((each) => each.name), { "aria-label": "Source", autocomplete: "off", onchange }, source.name),
  );
}

function noSuchSource(name, sources) {
  const others = sources.map((each) => h("a.chip", { href: link("explore", { source: each.name }) }, each.name));
  const start = h("a", { href: link("explore") }, "Add a file");
  return h("div.empty", h("h2", `There is no source called ${name}`), h("p", "It may have been removed."), h("div.chips", others.length ? others : start));
}

function signIn(error) {
  const input = h("input", { type: "password", required: true, pattern: "\\s*[!-~]+\\s*", autocomplete: "off" });
  const enter = () => {
    setToken(input.value.trim());
    route();
  };
  return form(
    "form.card.narrow",
    enter,
    h("h1", "Sign in"),
    h("p.note", "Open the link that ", h("code", "evolve serve"), " printed, or enter the server's token, which is kept until you close the tab."),
    field("Token", input),
    hasTypedToken() && problem(error.status === 401 ? "That is not this server's token." : error),
    h("button.primary", "Sign in"),
  );
}

/** With `inPlace`, the page is drawn again where it stands, after a change that was made on it. */
function route(inPlace = false) {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const [, named, query] = /^#\/(\w+)\??(.*)/.exec(location.hash) ?? [];
  const parameters = Object.fromEntries(new URLSearchParams(query));
  if (!inPlace) {
    scrollTo(0, 0);
    clearNotices();
  }
  return show(main, async () => {
    let server, sources;
    try {
      await takeLinkedToken();
      [server, sources] = await Promise.all([get("server"), get("sources")]);
    } catch (error) {
      header();
      if (error.status === 401 || (error.status === 403 && hasTypedToken())) return signIn(error);
      return empty("Something went wrong", error.message, h("br"), button("Try again", () => route()));
    }
    if (signal.aborted) return null;
    const source = parameters.source ? sources.find((each) => each.name === parameters.source) : sources.at(-1);
    const name = source && PAGES.has(named) ? named : "explore";
    header(name, source, sources);
    if (parameters.source && !source) return noSuchSource(parameters.source, sources);
    // The address names the source, so that Back shows this one after another has been added.
    if (source) history.replaceState(null, "", link(name, { ...parameters, source: source.name }));
    document.title = [titled(name), source?.name, "Evolve"].filter(Boolean).join(" · ");
    return PAGES.get(name)({ server, source, sources, parameters, signal, reload: () => route(true) });
  }, inPlace ? "" : "Loading");
}

addEventListener("hashchange", () => route());
header();
route();
