"""What the owner wrote, in a note or a document: its sentences, its terms and the names that it says."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from evolve.catalog import Catalog
from evolve.language.words import HAN, spoken
from evolve.prompts import Prompts
from evolve.sources.protocol import Table
from evolve.sources.text.prose import sentences
from evolve.store.forms import Citation, Filter, Form, Key, Meaning, Reference, Rewrite
from evolve.store.records import Note, NoteKind, key_of

_LONGEST_TERM, _LONGEST_ENTRY = 5, 3
_BULLET = re.compile(r"(?m)^\s*(?:[-*+•]|\d+[.)])\s+")
_ALSO_ENDS = re.compile(r"(?<= [A-Z]\.) (?=[A-Z])|(?:(?<=[\d)]\.)|(?<=[a-z]{4}\.)|(?<= [A-Z]\.)) (?=[`a-z])")
"""Unlike in other prose, a sentence may end on a code of one capital, or start on a name in lower case."""
_KINDS: dict[type, NoteKind] = {
    Filter: "rule", Rewrite: "rule", Meaning: "column", Key: "view", Reference: "view",
}  # fmt: skip


@dataclass(frozen=True)
class Statement:
    """A note of the owner's, or one passage of a document."""

    origin: str
    """The note's id, or the document's name."""
    text: str
    heading: str = ""

    @property
    def sentences(self) -> list[str]:
        """Without their bullets."""
        whole = (_BULLET.sub("", each) for each in sentences(self.text))
        return [part for each in whole for part in _ALSO_ENDS.split(each)]

    def cite(self, quoted: str) -> Citation | None:
        """The whole sentences that hold these words. None if the owner did not write them."""
        parts = [bare(each) for each in self.sentences]
        if not (wanted := bare(quoted)) or (start := "".join(parts).find(wanted)) < 0:
            return None
        cited, at = [], 0
        for sentence, part in zip(self.sentences, parts, strict=True):
            if at < start + len(wanted) and start < at + len(part):
                cited.append(sentence)
            at += len(part)
        return Citation(origin=self.origin, sentence=" ".join(cited))


def bare(text: str) -> str:
    """The text without its spaces, its case, and the marks of Markdown and of quotation."""
    return re.sub(r"[\s*_`\"'“”‘’]+", "", _BULLET.sub("", text)).casefold()


def says(text: str, words: str) -> re.Match[str] | None:
    """Where the text has exactly these words, and not only a part of a longer word or number."""
    edge = rf"[^\W{HAN}]"
    return re.search(rf"(?i)(?<!{edge})(?<!\d[.,]){re.escape(words)}(?!{edge})(?![.,]\d)", text)


def note_for(catalog: Catalog, form: Form | None, citation: Citation, author: str, term: str = "") -> Note:
    """A definition is known by its term, and any other note by what it does."""
    kind = _KINDS.get(type(form), "definition")
    if isinstance(form, Key | Reference):
        identity: object = form.model_dump()
    elif kind == "definition":
        identity = (term.casefold(), getattr(form, "tool", ""))
    else:
        identity = form and form.model_dump(include={"form", "table", "column", "sql"})
    return Note(
        id=key_of(catalog.name, citation.origin, identity)[:8], source=catalog.name, kind=kind, title=term,
        text=citation.sentence if kind == "definition" else in_words(catalog.prompts, form), author=author,
        form=form, citation=citation,
    )  # fmt: skip


def in_words(prompts: Prompts, form: Form | None) -> str:
    if not isinstance(form, Filter | Rewrite | Meaning | Key | Reference):
        return ""
    return prompts.text(f"knowledge.says.{form.form}", **form.model_dump())


def stems_of(catalog: Catalog, text: str) -> set[str]:
    return {term.key for term in catalog.names.terms(text.replace("_", " ")) if term.kind == "word"}


def names_table(catalog: Catalog, text: str, table: str) -> bool:
    own = stems_of(catalog, spoken(table))
    return bool(says(text, table) or (own and own <= stems_of(catalog, text)))


def bearing(catalog: Catalog, text: str, tables: Iterable[Table]) -> int:
    """How much the text says of these tables. A table's name, or a column's as it is spelt, counts double."""
    tables = list(tables)
    columns = {column.name for table in tables for column in table.columns}
    values = {
        v for t in tables for c in t.columns if c.role == "category" for v in c.examples if isinstance(v, str)
    }
    named = sum(names_table(catalog, text, table.name) for table in tables)
    named += sum(bool(says(text, name)) for name in columns if spoken(name) != name.lower())
    words = stems_of(catalog, text) & catalog.names.stems_of(columns)
    return 2 * named + len(words) + any(len(value) > 2 and says(text, value) for value in values)


def terms(catalog: Catalog, statement: Statement) -> Iterator[tuple[str, str]]:
    """Each term that the statement defines, with its sentences. A column's or a table's name is none."""
    tables, found = catalog.survey.tables, dict[frozenset[str], tuple[str, list[str]]]()
    spelt = [*(table.name for table in tables), *(column.name for column in catalog.columns.values())]
    names = [stems_of(catalog, spoken(name)) for name in spelt]
    heading = stems_of(catalog, statement.heading)
    for sentence in statement.sentences:
        matches = (
            re.match(pattern, sentence, re.IGNORECASE)
            for pattern in catalog.prompts["knowledge.text.defines"]
        )
        term = next((match[1].strip() for match in matches if match), "")
        term = term or _kind_of_thing(catalog, sentence)
        # Under a heading, a sentence that starts on the heading's words is about that term.
        opening = " ".join(sentence.split()[: len(heading) + 2])
        term = term or (statement.heading if heading and heading <= stems_of(catalog, opening) else "")
        computed = re.search(catalog.prompts["knowledge.text.computes"], sentence, re.IGNORECASE)
        own = stems_of(catalog, term)
        if 0 < len(own) <= _LONGEST_TERM and (computed or own not in names):
            found.setdefault(frozenset(own), (term, []))[1].append(sentence)
    # A glossary's entry need not say its own heading again.
    computed = re.search(catalog.prompts["knowledge.text.computes"], statement.text, re.IGNORECASE)
    is_entry = computed and not found and len(statement.sentences) <= _LONGEST_ENTRY
    if is_entry and heading not in names and 0 < len(heading) <= _LONGEST_TERM:
        yield statement.heading, " ".join(statement.sentences)
    for term, said in found.values():
        yield term, said[0]


def _kind_of_thing(catalog: Catalog, sentence: str) -> str:
    """A subject such as "a live loan": a table's noun, after a word that the data does not explain."""
    match = re.match(catalog.prompts["knowledge.text.subject"], sentence, re.IGNORECASE)
    *before, noun = match[1].split() if match else [""]
    is_new = before and not stems_of(catalog, " ".join(before)) & catalog.names.stems
    names = (table.name for table in catalog.survey.tables)
    return match[1] if match and is_new and any(names_table(catalog, noun, name) for name in names) else ""
