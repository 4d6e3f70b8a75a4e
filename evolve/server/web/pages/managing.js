// Replacing a source's file and removing a source, each in a dialog that names it.

import { path, post, remove, send } from "../api.js";
import { confirmed, once, openDialog, submit } from "../dialogs.js";
import { button, count, field, form, h } from "../dom.js";
import { historyOf, keepHistory } from "../history.js";

/** Where a source is. An upload goes by its file's name, as its folder is the server's own. */
export const whereIs = ({ upload, location }) => (upload ? `the upload ${fileOf({ location })}` : location);
export const fileOf = ({ location }) => location.split("/").at(-1);

export function checkSize(file, server) {
  if (file.size > server.upload_bytes) throw new Error(`${file.name} is too large. The limit is ${server.upload_bytes / 1e6} MB.`);
}

export function removal({ source, signal }, done) {
  const says = [
    h("p", `Its ${count(source.tools, "tool")} and all its knowledge, questions, ratings and campaigns are deleted. This cannot be undone.`),
    h("p.note", source.upload ? `The server's copy of ${whereIs(source)} is deleted too.` : `Nothing changes at ${whereIs(source)}.`),
  ];
  async function work() {
    await remove(path`sources/${source.name}`, { confirm: true });
    keepHistory(source, []);
  }
  return confirmed("Remove", { title: `Remove ${source.name}?`, says, verb: "Remove for good", work, done, signal });
}

/** The questions that were asked of the old version pass to the new one. */
async function replaced(source, request) {
  const [entries, now] = [historyOf(source), await request];
  keepHistory(source, []);
  keepHistory(now, entries);
  return now;
}

export const replaceBy = (file, source) => replaced(source, send("PUT", path`uploads/${file.name}`, file, { source: source.name }));
export const whatIsKept = (source) =>
  `It now reads ${whereIs(source)}${source.upload ? ", which will be deleted" : ""}. Its knowledge, tools and ratings are kept, and answers come from the new data.`;

export function replacing({ server, source, signal }, done) {
  function content(act, cancel) {
    const file = h("input", { type: "file" });
    const place = h("input", { autocomplete: "off", placeholder: server.repoint_in[0] });
    async function replace() {
      const [chosen, location] = [file.files[0], place.value.trim()];
      if (Boolean(chosen) === Boolean(location)) throw new Error(chosen ? "Give a file or a place, not both." : "Choose the newer version.");
      if (location) return replaced(source, post(path`sources/${source.name}/repoint`, { location }));
      checkSize(chosen, server);
      return replaceBy(chosen, source);
    }
    return [
      h("p", whatIsKept(source)),
      form(
        "form.stack",
        () => act(replace, "Reading"),
        server.upload_bytes > 0 && field("The newer version", file),
        server.repoint_in.length > 0 && field(`A path in ${server.repoint_in.join(" or ")}`, place),
        h("div.row.ends", cancel, submit("Replace it")),
      ),
    ];
  }
  const isPossible = server.upload_bytes > 0 || server.repoint_in.length > 0;
  return isPossible && button("Replace", once(() => openDialog(`Replace the data of ${source.name}`, content, done, signal)));
}
