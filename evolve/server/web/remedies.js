// The server's messages also serve the command line. Here they name the app's own controls instead.

const IN_THE_APP = [
  [/`evolve notes(?: list)?` shows/g, "the Knowledge page shows"],
  [/[Rr]un `evolve sources repoint [^`]*`/g, "replace its file"],
  [/[Rr]un `evolve sources remove [^`]*`/g, "remove it"],
  [/`evolve explore` is running/g, "Another campaign is running"],
  [/([Rr]un|next) `evolve explore`/g, "$1 auto-plan"],
  [/, or add --demonstrations/g, ", or ask for demonstrations"],
  [/, which \w+ under \[\w+\] overrides| \(override: [^()]*\)/g, ""],
  [/^This server may not read that place\..*/g, "This server may not read that place. Upload the file instead."],
  [/^the Knowledge|(?<=\. )the Knowledge/g, "The Knowledge"],
];
const FOR_OPERATORS = /`evolve |(?:^|[\s`])--[a-z]{2}|\b[a-z]+(?:_[a-z]+)+ = [["]|`[a-z_]+ = (?:true|false)|\b(?:hidden|shown)_columns\b|\b(?:solver|explorer|reading|sandbox)\.[a-z_]{4}|\b[A-Z]+_(?:API_KEY|BASE_URL|TOKEN|DATABASE_PASSWORD)\b/;

/** A sentence that only the server's operator can act on gives way to one that says so. */
export function inApp(message) {
  const text = IN_THE_APP.reduce((said, [pattern, words]) => said.replace(pattern, words), message);
  const sentences = text.split(/(?<=[.?!])\s+(?=[A-Z`])/);
  const kept = sentences.filter((sentence) => !FOR_OPERATORS.test(sentence));
  if (kept.length === sentences.length) return text;
  return kept.length ? `${kept.join(" ")} Whoever runs this server can change that.` : "The server is not set up for this. Whoever runs it can change that.";
}
