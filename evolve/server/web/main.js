// The frame of the app: signing in, the choice of source, and which page is shown.

import { get, hasTypedToken, setToken, takeLinkedToken } from "./api.js";
import { button, empty, field, fill, form, h, link, problem, select, show } from "./dom.js";
import { explore } from "./pages/explore.js";
import { exports } from "./pages/exports.js";
import { review } from "./pages/review.js";
import { tools } from "./pages/tools.js";
import { trajectories } from "./pages/trajectories.js";

const PAGES = new Map(Object.entries({ explore, tools, trajectories, review, exports }));
const [top, main] = ["top", "page"].map((id) => document.getElementById(id));
const titled = (name) => name[0].toUpperCase() + name.slice(1);
let visit = new AbortController();

function header(current, source, sources = []) {
  const tab = (name) =>
    h("a", { href: link(name, { source: source?.name }), "aria-current": name === current && "page" }, titled(name));
  const onchange = (event) => location.assign(link(current, { source: event.target.value }));
  fill(
    top,
    h("span.brand", h("img", { src: "app/icon.svg", alt: "" }), "Evolve"),
    source && h("nav", [...PAGES.keys()].map(tab)),
    source && select(sources.map((each) => each.name), { "aria-label": "Source", onchange }, source.name),
  );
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
    h("p.note", "Open the link that ", h("code", "evolve serve"), " printed, or enter its EVOLVE_TOKEN, which is kept until you close the tab."),
    field("Token", input),
    hasTypedToken() && problem(error.status === 401 ? "That is not this server's token." : error),
    h("button.primary", "Sign in"),
  );
}

function route() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const [, named, query] = /^#\/(\w+)\??(.*)/.exec(location.hash) ?? [];
  const parameters = Object.fromEntries(new URLSearchParams(query));
  scrollTo(0, 0);
  return show(main, async () => {
    let server, sources;
    try {
      await takeLinkedToken();
      [server, sources] = await Promise.all([get("server"), get("sources")]);
    } catch (error) {
      header();
      if (error.status === 401 || (error.status === 403 && hasTypedToken())) return signIn(error);
      return empty("Something went wrong", error.message, h("br"), button("Try again", route));
    }
    if (signal.aborted) return null;
    const source = sources.find((each) => each.name === parameters.source) ?? sources.at(-1);
    const name = source && PAGES.has(named) ? named : "explore";
    header(name, source, sources);
    document.title = `${titled(name)} · Evolve`;
    return PAGES.get(name)({ server, source, sources, parameters, signal, reload: route });
  });
}

addEventListener("hashchange", route);
header();
route();
