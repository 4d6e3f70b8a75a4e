// What stands over the page: dialogs, and notices that stay in view.

import { button, fill, h, problem, show, waiting } from "./dom.js";
import { inApp } from "./remedies.js";

// The second click of a double click would land on whatever the first has put under the pointer.
export const once = (action) => (event) => (event.detail > 1 ? event.preventDefault() : action(event));

/** `content` is given `act(work, meanwhile)`, which runs one request at a time, and gives `done` its result. */
export function openDialog(title, content, done, signal) {
  const messages = h("div.messages");
  const cancel = h("button", { type: "button", onclick: once(() => dialog.close()) }, "Cancel");
  const controls = h("fieldset.stack");
  const act = (work, meanwhile) =>
    show(messages, async () => {
      controls.disabled = true;
      const outcome = await work().finally(() => (controls.disabled = false));
      dialog.close();
      if (!signal.aborted) done(outcome);
    }, meanwhile);
  fill(controls, content(act, cancel));
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() }, h("div.stack", h("h2", title), controls, messages));
  signal.addEventListener("abort", () => dialog.close());
  document.body.append(dialog);
  dialog.showModal();
}

/** A button that says what will be lost, and does `work` only after a second, deliberate click. */
export function confirmed(label, { title, says, verb = label, work, done, signal }, kind = "") {
  const content = (act, cancel) => [says, h("div.row.ends", cancel, button(verb, once(() => act(work, "Working")), ".danger"))];
  return button(label, once(() => openDialog(title, content, done, signal)), kind);
}

export const submit = (label) => h("button.primary", { onclick: once(() => {}) }, label);

const notices = document.getElementById("notices");
const SECONDS_SHOWN = 10;

/** Good news goes by itself. A failure stays until it is dismissed, or the page changes. */
export function notify(news) {
  const isFailure = news instanceof Error;
  const notice = h("div.notice", isFailure ? problem(news) : h("p.saved", { role: "status" }, inApp(news)), button("Dismiss", () => notice.remove(), ".plain"));
  fill(notices, notice);
  if (!isFailure) setTimeout(() => notice.remove(), 1000 * SECONDS_SHOWN);
}

export const clearNotices = () => fill(notices);

/** Runs `work`, and tells of its progress and its failure wherever the page is scrolled to. */
export async function noticed(work, meanwhile) {
  const notice = h("div.notice", waiting(meanwhile));
  fill(notices, notice);
  await work().catch(notify);
  notice.remove();
}
