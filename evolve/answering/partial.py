"""Doubts an answer that compares a partial period with a whole one, or whose period is not sure."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date

from evolve import clock
from evolve.catalog import Catalog
from evolve.linking.periods import Period, covered
from evolve.linking.values import longest
from evolve.sources.protocol import Column
from evolve.tools.queries import ParsedQuery
from evolve.tools.results import Result

# Rows come at intervals, so even a whole period has no row on its first and last days.
_USUAL_GAPS, _SHARE_OF_PERIOD = 1.5, 0.01


def period_doubts(catalog: Catalog, question: str, result: Result) -> list[str]:
    dated = {name: column for name, column in catalog.columns.items() if column.role == "date"}
    if not dated or result.read_prose:
        return []
    # A column may be called "change".
    terms = (term for term in catalog.lexicon.terms(question) if term.kind == "cue")
    cues = {term.key for term in terms if catalog.lexicon.stem(term.text) not in catalog.names.stems}
    said = [
        each
        for each in longest(catalog.values.mentions(question, catalog.names.stems))
        if "period" in each.values
    ]
    periods = [Period.of("period", each.values["period"]) for each in said]
    changes = bool(cues & {"change", "yearly", "monthly"})
    compares = changes or bool(re.search(catalog.prompts["words.periods.comparing"], question.casefold()))
    if not (periods or changes):
        return []
    read = set().union(*(ParsedQuery(query, catalog.survey).reads() for query in result.queries))
    # A stored tool that it called may have read any of them.
    calls = any(access.method == "call" for access in result.accesses)
    columns = [column for name, column in dated.items() if name in read or calls]
    spans = [(column, span) for column in columns if (span := covered(column))]
    doubts = [
        f'"{question[each.start : each.end]}" has no year, and was taken as {period}.'
        for each, period in zip(said, periods, strict=True)
        if each.lacks_year and any(span.first.year != span.last.year for _, span in spans)
    ]
    # A count of 0 would pass for a quiet month.
    if spans:
        end = max(span.last for _, span in spans)
        doubts += [
            f'The data ends on {end}, before "{question[each.start : each.end]}".'
            for each, period in zip(said, periods, strict=True)
            if each.reckoned and period.first > end
        ]
    for column, span in spans if changes or (compares and len(periods) > 1) else []:
        with suppress(ValueError, OverflowError):
            doubts += [d for each in _compared(periods, cues, span) for d in _gaps(each, column, span)]
    return list(dict.fromkeys(doubts))


def _compared(periods: list[Period], cues: set[str], span: Period) -> list[Period]:
    """A change in one period is against the one before. A change in none takes in the first and the last."""
    if not periods:
        unit = "year" if "yearly" in cues else "month" if "monthly" in cues else ""
        return [Period.around(day, unit) for day in (span.first, span.last) if unit]
    if len(periods) > 1 or not (unit := periods[0].unit):
        return periods
    first = periods[0].first
    back = {"month": 12, "quarter": 4, "half": 2}.get(unit, 1) if "yearly" in cues else 1
    return [periods[0], Period.around(first, unit, -back)]


def _gaps(period: Period, column: Column, span: Period) -> Iterator[str]:
    usual = max(1.0, (span.last - span.first).days / max(1, column.distinct - 1))
    slack = _USUAL_GAPS * usual + _SHARE_OF_PERIOD * (period.after - period.first).days

    def doubt(reason: str, day: date) -> str:
        return f"The period {period} is partial, since {reason} {day}. It is compared as it is."

    if period.first <= span.last and (period.last - span.last).days > slack:
        yield doubt("the data ends on", span.last)
    elif period.first <= (today := clock.today()) < period.last and span.last <= today:
        yield doubt("today is", today)
    if span.first <= period.last and (span.first - period.first).days > slack:
        yield doubt("the data starts on", span.first)
