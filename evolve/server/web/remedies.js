// The server's messages also serve the command line. Here they name the app's own controls instead.

const IN_THE_APP = [
  [/`evolve notes(?: list)?` shows/g, "the Knowledge page shows"],
  [/[Rr]un `evolve sources repoint [^`]*`/g, "replace its file"],
  [/[Rr]un `evolve sources remove [^`]*`/g, "remove it"],
  [/`evolve explore` is running/g, "Another campaign is running"],
  [/([Rr]un|next) `evolve explore`/g, "$1 auto-plan"],
  [/, or add --demonstrations/g, ", or ask for demonstrations"],
  [/, which \w+ under \[\w+\] overrides| \(override: [^()]*\)/g, ""],
  [/^[\w.]+: Value error, /g, ""],
  [/^This server may not read that place\..*/g, "This server may not read that place. Upload the file instead."],
  [/^the Knowledge|(?<=\. )the Knowledge/g, "The Knowledge"],
];
const FOR_OPERATORS = /`evolve |(?:^|[\s`])--[a-z]{2}|`[a-z_]+ = (?:true|false)|\b(?:hidden|shown)_columns\b|\b(?:base_url|own_endpoints|solver\.[a-z])|\b[A-Z]+_(?:API_KEY|BASE_URL|TOKEN|DATABASE_PASSWORD)\b/;

/** What is wrong is kept, and a remedy that only the server's operator can apply is left to them. */
export function inApp(message) {
  const text = IN_THE_APP.reduce((said, [pattern, words]) => said.replace(pattern, words), message);
  if (!FOR_OPERATORS.test(text)) return text;
  const [first, ...others] = text.split(/(?<=[.?!])\s+(?=[A-Z`])/);
  const clauses = first.split(/(?=[:;,] )/);
  const cut = clauses.findIndex((clause) => FOR_OPERATORS.test(clause));
  const opening = cut < 0 ? first : `${clauses.slice(0, cut).join("") || "The server is not set up for this"}.`;
  return [opening, ...others.filter((sentence) => !FOR_OPERATORS.test(sentence)), "Whoever runs this server can change that."].join(" ");
}
