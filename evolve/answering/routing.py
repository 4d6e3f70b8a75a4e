"""Orders the sources of a store for one question, so that what the best cannot answer goes to the others."""

import re
from dataclasses import dataclass

from evolve.answering.answer import Answer, add_doubts, unanswered
from evolve.answering.asker import Asker
from evolve.answers import same_rows
from evolve.matching.fast import Guess
from evolve.sources.dialects import mentions

_FIGURE_CUES = {"count", "sum", "avg", "share", "ratio", "max", "min", "each", "change"}
_PERIODS = {"year", "month", "date", "period"}
_NOT_COMPUTED = "This is what a document says. It was not computed from the tables."
_WORTH_TRYING = 0.3
"""A source that knows less than this share of a question's words is searched only if it is the best."""


@dataclass
class Route:
    """One source's fast answer to a question."""

    asker: Asker
    answer: Answer
    guess: Guess | None
    familiarity: float = 1.0
    for_figure: bool = False
    """It is a document, and the question asks for a figure of the tables beside it."""

    def screened(self, answer: Answer) -> Answer:
        """A document's words are no figure. A number in them may be one, or only a part of a definition."""
        if self.for_figure and answer.rows and answer.citations:
            cell = str(answer.rows[0][0])
            if not re.search(r"\d", cell) or len(cell.split()) > 4:
                spent = answer.model_dump(include={"path", "tokens", "seconds"})
                return unanswered(self.asker.env.catalog, answer.question).model_copy(update=spent)
            add_doubts(answer, [] if _NOT_COMPUTED in answer.doubts else [_NOT_COMPUTED])
        return answer


def routes(askers: list[Asker], question: str) -> list[Route]:
    """The sources that are worth a search, the best first."""
    tried = [Route(asker, *asker.fast(question)) for asker in askers]
    if len(tried) == 1:
        return tried
    for route in tried:
        route.familiarity = route.asker.familiarity(question)
        if _is_for_a_lender(route, tried):
            route.answer, route.guess = unanswered(route.asker.env.catalog, question), None
    tried = _with_documents_in_place(tried, question)
    asks_meaning = _asks(tried[0].asker, "meaning", question)

    def rank(route: Route) -> tuple[object, ...]:
        explains = asks_meaning and bool(route.asker.env.catalog.kind.documents) and route.familiarity > 0.5
        is_sure = route.answer.status == "answered"
        return (
            explains,
            is_sure,
            not route.for_figure,
            route.asker.defines(question),
            route.answer.confidence + route.familiarity,
        )

    best, *others = sorted(tried, key=rank, reverse=True)
    for other in (each.answer for each in others):
        if other.status == "answered" and not same_rows(other.rows, best.answer.rows) and not asks_meaning:
            best.answer.doubts.append(f"The source {other.source} gives another answer.")
    # Nothing is changed anywhere on the strength of a second choice.
    safe = (each for each in others if not each.asker.env.catalog.kind.has_side_effects)
    return [best, *(each for each in safe if each.familiarity >= _WORTH_TRYING)]


def _with_documents_in_place(tried: list[Route], question: str) -> list[Route]:
    """Documents beside tables explain them. A figure of something that they define comes from the tables."""
    kept = {route.asker.env.name: route for route in tried}
    for route in tried:
        asker = route.asker
        if asker.env.catalog.beside and _asks_figure(asker, question):
            for name in asker.env.catalog.beside.sources.keys() & kept.keys():
                if asker.defines(question) and not kept[name].asker.env.catalog.kind.tables:
                    del kept[name]
                elif asker.defines(question) or asker.names_a_table(question):
                    kept[name].for_figure = True
                    kept[name].answer = kept[name].screened(kept[name].answer)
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
    survey, asked = (
        route.asker.env.catalog.survey,
        " ".join(route.guess.result.queries) if route.guess else "",
    )
    lenders = {table.lender for table in survey.tables if mentions(asked, table.name, survey.dialect)}
    others = [each.asker for each in tried if each.asker.env.catalog.source.name in lenders]
    if "" not in lenders:
        return bool(others)
    name = route.asker.env.catalog.source.name
    return not route.asker.has_rules and any(
        other.has_rules and any(table.lender == name for table in other.env.catalog.survey.tables)
        for other in others
    )
