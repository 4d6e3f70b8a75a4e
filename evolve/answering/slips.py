"""The slips by which a weak model's query runs, and answers another question than the one asked."""

from collections.abc import Iterator

from sqlglot import exp

from evolve.catalog import Catalog
from evolve.language.words import COMPARISONS, Term, locate
from evolve.linking.cues import check_cues, operations
from evolve.linking.linker import Linked
from evolve.linking.names import names_of
from evolve.linking.values import Mention
from evolve.prompts import Prompts
from evolve.tools.queries import ParsedQuery

_OFTEN_UNSAID = ("sum", "count", *COMPARISONS)
"""Operations for which people have many words, or none."""


def slips(catalog: Catalog, question: Linked, query: ParsedQuery, say: Prompts) -> Iterator[str]:
    """Each as a sentence. The matcher and the composer count the same faults in their own scores."""
    terms = [term for term in catalog.names.terms(question.text) if not term.is_in(_sure(question))]
    if value := next(_unsaid_values(catalog, question, query), ""):
        yield say.text("answering.doubts.unsaid_value", value=value)
    if word := next(_unread_names(catalog, terms, query), ""):
        yield say.text("answering.doubts.no_place", words=[word])
    unsaid = check_cues(catalog.lexicon, terms, operations(query.operations()), is_code=True).unsaid
    if any(each.key not in _OFTEN_UNSAID for each in unsaid):
        yield say["answering.doubts.unasked"]
    if name := next(_unasked_columns(catalog, terms, query), ""):
        yield say.text("answering.doubts.unasked_column", name=name)


def _sure(question: Linked) -> list[Mention]:
    return [each for each in question.mentions if each.columns and not each.doubt]


def _unsaid_values(catalog: Catalog, question: Linked, query: ParsedQuery) -> Iterator[str]:
    """Values that it tests and that the question does not give. They are copied, or made up."""
    meant = " ".join(str(value) for each in question.mentions for value in each.values.values())
    for node, place, _ in query.compared():
        value = node.name.strip("%")
        is_flag = place is not None and place[1].distinct == 2
        if node.is_string or (node.is_number and value not in ("0", "1")):
            is_said = (
                locate(value, f"{question.text} {meant}") or value.casefold() in question.text.casefold()
            )
            if not (is_said or is_flag or "period" in {key for m in question.mentions for key in m.values}):
                yield value


def _unread_names(catalog: Catalog, terms: list[Term], query: ParsedQuery) -> Iterator[str]:
    """Words that name a table or a column, of which it reads none. A key stands for its table."""
    reads = query.reads()
    columns = [catalog.columns[name] for name in reads & catalog.columns.keys()]
    tables = [
        t for t in catalog.survey.tables if t.name in reads | {c.domain.partition(".")[0] for c in columns}
    ]
    named = [*map(names_of, columns), *map(names_of, tables)]
    read = catalog.names.stems_of(name for names in named for name in names)
    if not any(each.is_star for each in query.tree.selects):
        idle = catalog.names.stems_of(catalog.prompts["composing"].get("light", "").split())
        yield from (
            t.text for t in terms if t.kind == "word" and t.key in catalog.names.kinds.keys() - read - idle
        )


def _unasked_columns(catalog: Catalog, terms: list[Term], query: ParsedQuery) -> Iterator[str]:
    """Of several columns that it shows, those that the question does not name."""
    said = {term.key for term in terms}
    shown = [each.unalias() for each in query.tree.selects]
    for column in (each for each in shown if isinstance(each, exp.Column) and len(shown) > 1):
        _, known = query.place(column) or (None, None)
        if known and known.role != "label" and said.isdisjoint(catalog.names.stems_of(names_of(known))):
            yield known.name
