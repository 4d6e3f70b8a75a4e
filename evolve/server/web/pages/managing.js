// Repointing and removing a source, each in a dialog that names it.

import { path, post, remove, send } from "../api.js";
import { button, count, field, form, h, show } from "../dom.js";

/** Where a source is. An upload goes by its file's name, as its folder is the server's own. */
export const whereIs = ({ upload, location }) => (upload ? `the upload ${location.split("/").at(-1)}` : location);

// The second click of a double click would land on whatever the first has put under the pointer.
const once = (action) => (event) => (event.detail > 1 ? event.preventDefault() : action(event));

export function checkSize(file, server) {
  if (file.size > server.upload_bytes) throw new Error(`The limit is ${server.upload_bytes / 1e6} MB.`);
}

/** `content` is given `act(work, meanwhile)`, which runs one request at a time, and then calls `done`. */
function openDialog(title, content, done, signal) {
  const messages = h("div.messages");
  const cancel = h("button", { type: "button", autofocus: true, onclick: once(() => dialog.close()) }, "Cancel");
  const controls = h("fieldset.stack");
  const act = (work, meanwhile) =>
    show(messages, async () => {
      controls.disabled = true;
      await work().finally(() => (controls.disabled = false));
      dialog.close();
      if (!signal.aborted) done();
    }, meanwhile);
  controls.append(...content(act, cancel).filter(Boolean));
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() }, h("div.stack", h("h2", title), controls, messages));
  signal.addEventListener("abort", () => dialog.close());
  document.body.append(dialog);
  dialog.showModal();
}

export function removal({ source, signal }, done) {
  const content = (act, cancel) => [
    h("p", `Its ${count(source.tools, "tool")} and all its questions, ratings and campaigns are deleted. This cannot be undone.`),
    h("p.note", source.upload ? `The server's copy of ${whereIs(source)} is deleted too.` : `Nothing changes at ${whereIs(source)}.`),
    h("div.row.ends", cancel, button("Remove for good", once(() => act(() => remove(path`sources/${source.name}`, { confirm: true }), "Removing")), ".danger")),
  ];
  return button("Remove", once(() => openDialog(`Remove ${source.name}?`, content, done, signal)));
}

export function repointing({ server, source, signal }, done) {
  function content(act, cancel) {
    const file = h("input", { type: "file" });
    const place = h("input", { autocomplete: "off", placeholder: server.repoint_in[0] });
    async function repoint() {
      const [chosen, location] = [file.files[0], place.value.trim()];
      if (Boolean(chosen) === Boolean(location)) throw new Error(chosen ? "Give a file or a place, not both." : "Say where the data is now.");
      if (location) return post(path`sources/${source.name}/repoint`, { location });
      checkSize(chosen, server);
      return send("PUT", path`uploads/${chosen.name}`, chosen, { source: source.name });
    }
    const byCommand = ["For any other place, run ", h("code", `evolve sources repoint ${source.name} LOCATION`), "."];
    return [
      h("p", `It reads ${whereIs(source)}${source.upload ? ", which will be deleted" : ""}. Its tools and questions are kept.`),
      form(
        "form.stack",
        () => act(repoint, "Reading"),
        server.upload_bytes > 0 && field("A new file", file),
        server.repoint_in.length > 0 && field(`A path in ${server.repoint_in.join(" or ")}`, place),
        h("p.note", byCommand),
        h("div.row.ends", cancel, h("button.primary", { onclick: once(() => {}) }, "Read from there")),
      ),
    ];
  }
  return button("Repoint", once(() => openDialog(`Repoint ${source.name}`, content, done, signal)));
}
