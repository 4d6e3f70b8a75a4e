"""Orders the sources of a store for one question, so that what the best cannot answer goes to the others."""

import re
from dataclasses import dataclass

from evolve.answering.asker import Asker, Poll
from evolve.answering.confidence import Verdict
from evolve.answers import same_rows
from evolve.knowledge.statements import names_table
from evolve.sources.dialects import mentions
from evolve.sources.engines.repeats import without_repeats
from evolve.store.records import Note

_FIGURE_CUES = {"count", "sum", "avg", "share", "ratio", "max", "min", "each", "change"}
_PERIODS = {"year", "month", "date", "period"}
_WORTH_TRYING = 0.3
"""A source that knows less than this share of a question's words is searched only if it is the best."""


@dataclass(eq=False)
class Route:
    """One source's poll on a question."""

    asker: Asker
    poll: Poll
    familiarity: float = 1.0
    for_figure: bool = False
    """It is a document, and the question asks for a figure of the tables beside it."""

    def screen(self) -> None:
        """A document's words are no figure. A number in them may be one, or only a part of a definition."""
        best = self.poll.verdict.best
        if self.for_figure and best and best.rows and best.citations:
            cell = str(best.rows[0][0])
            if not re.search(r"\d", cell) or len(cell.split()) > 4:
                self.drop()
            else:
                self.poll.verdict.doubts.append(self.poll.say["answering.doubts.not_computed"])

    def drop(self) -> None:
        self.poll.candidates, self.poll.verdict = [], Verdict()


def routes(askers: list[Asker], question: str) -> list[Route]:
    """The sources that are worth a search, the best first."""
    with without_repeats():
        tried = [Route(asker, asker.poll(question)) for asker in askers]
    if len(tried) == 1:
        return tried
    for route in tried:
        route.familiarity = _familiarity(route.asker, question)
        if _is_for_a_lender(route, tried):
            route.drop()
    tried = _with_documents_in_place(tried, question)
    asks_meaning = _asks(tried[0].asker, "meaning", question)

    def rank(route: Route) -> tuple[object, ...]:
        verdict = route.poll.verdict
        explains = asks_meaning and bool(route.asker.env.catalog.kind.documents) and route.familiarity > 0.5
        return (
            verdict.is_final,
            explains,
            verdict.is_sure,
            not route.for_figure,
            bool(_own_terms(route.asker, question)),
            verdict.confidence + route.familiarity,
        )

    best, *others = sorted(tried, key=rank, reverse=True)
    for other in others if not (asks_meaning or best.poll.verdict.is_final) else []:
        if other.poll.verdict.is_sure and not same_rows(other.poll.verdict.rows, best.poll.verdict.rows):
            best.poll.doubts.append(best.poll.say.text("answering.doubts.source", name=other.asker.env.name))
    # Nothing is changed anywhere on the strength of a second choice.
    safe = (each for each in others if not each.asker.env.catalog.kind.has_side_effects)
    return [best, *(each for each in safe if each.familiarity >= _WORTH_TRYING)]


def _familiarity(asker: Asker, question: str) -> float:
    """The share of the question's words that the source knows. Borrowed tables do not count."""
    catalog = asker.env.catalog
    if catalog.kind.documents:
        passages = catalog.source.answer("search", [question, 1], {}).value
        known = {stem for row in passages for stem in catalog.lexicon.stems(row[0])}
        found = [stem in known for stem in catalog.lexicon.stems(question)]
    else:
        tables = [table for table in catalog.survey.tables if not table.lender]
        own = {f"{table.name}.{column.name}" for table in tables for column in table.columns}
        names = [*(table.name for table in tables), *(c.name for table in tables for c in table.columns)]
        stems = {word.key for name in names for word in catalog.names.words(name)}
        stems = stems.union(*(asker.doubter.glossary.stems(n.title) for n in _own_terms(asker, question)))
        values = [each for each in asker.matcher.linker.link(question).mentions if each.columns & own]
        terms = (term for term in catalog.lexicon.terms(question) if term.kind == "word")
        found = [term.key in stems or term.is_in(values) for term in terms]
    return sum(found) / max(1, len(found))


def _own_terms(asker: Asker, question: str) -> list[Note]:
    """The terms in the question that the owner has defined for this source."""
    return [note for note in asker.doubter.glossary.touched(question) if note.source == asker.env.name]


def _with_documents_in_place(tried: list[Route], question: str) -> list[Route]:
    """Documents beside tables explain them. A figure of something that they define comes from the tables."""
    kept = {route.asker.env.name: route for route in tried}
    for route in tried:
        catalog = route.asker.env.catalog
        if catalog.beside and _asks_figure(route.asker, question):
            defines = bool(_own_terms(route.asker, question))
            for name in catalog.beside.sources.keys() & kept.keys() - {catalog.name}:
                if kept[name].poll.verdict.is_final:
                    continue
                if defines and not kept[name].asker.env.catalog.kind.tables:
                    del kept[name]
                elif defines or any(names_table(catalog, question, t.name) for t in catalog.kind.tables):
                    kept[name].for_figure = True
                    kept[name].screen()
    return list(kept.values())


def _asks_figure(asker: Asker, question: str) -> bool:
    cues = {term.key for term in asker.env.catalog.lexicon.terms(question) if term.kind == "cue"}
    domains = {
        domain for mention in asker.matcher.linker.link(question).mentions for domain in mention.values
    }
    is_figure = cues & _FIGURE_CUES or domains & _PERIODS or _asks(asker, "figure", question)
    return bool(is_figure) and not _asks(asker, "meaning", question)


def _asks(asker: Asker, what: str, question: str) -> bool:
    return bool(re.search(asker.env.catalog.prompts[f"knowledge.asks.{what}"], question, re.IGNORECASE))


def _is_for_a_lender(route: Route, tried: list[Route]) -> bool:
    """Whether the guess is a lender's to make: its rules are wholly in force only on its own tables."""
    survey, best = route.asker.env.catalog.survey, route.poll.verdict.best
    asked = " ".join(best.result.queries) if best and not route.poll.verdict.is_final else ""
    lenders = {table.lender for table in survey.tables if mentions(asked, table.name, survey.dialect)}
    others = [each.asker for each in tried if each.asker.env.catalog.source.name in lenders]
    if "" not in lenders:
        return bool(others)
    name = route.asker.env.catalog.source.name
    return not route.asker.doubter.has_rules and any(
        other.doubter.has_rules and any(table.lender == name for table in other.env.catalog.survey.tables)
        for other in others
    )
