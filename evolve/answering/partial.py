"""Doubts an answer that compares a partial period with a whole one, or whose period is not sure."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date

from evolve import clock
from evolve.catalog import Catalog
from evolve.linking.periods import Period, covered
from evolve.linking.values import longest
from evolve.prompts import Prompts
from evolve.sources.protocol import Cell, Column
from evolve.tools.queries import ParsedQuery
from evolve.tools.results import Result

# Rows come at intervals, so even a whole period has no row on its first and last days.
_USUAL_GAPS, _SHARE_OF_PERIOD = 1.5, 0.01


def period_doubts(catalog: Catalog, question: str, result: Result, say: Prompts) -> list[str]:
    if result.read_prose or all(column.role != "date" for column in catalog.columns.values()):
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
    spans = _spans(catalog, result)
    doubts = [
        say.text("answering.doubts.no_year", said=question[each.start : each.end], period=period)
        for each, period in zip(said, periods, strict=True)
        if each.lacks_year and any(span.first.year != span.last.year for _, span in spans)
    ]
    # A count of 0 would pass for a quiet month.
    if spans:
        end = max(span.last for _, span in spans)
        doubts += [
            say.text("answering.doubts.after_the_end", said=question[each.start : each.end], end=end)
            for each, period in zip(said, periods, strict=True)
            if each.reckoned and period.first > end
        ]
    for column, span in spans if changes or (compares and len(periods) > 1) else []:
        with suppress(ValueError, OverflowError):
            doubts += [
                say.text("answering.doubts.partial", period=each, reason=reason)
                for each in _compared(periods, cues, span)
                for reason in _gaps(each, column, span, say)
            ]
    return list(dict.fromkeys(doubts))


def partial_periods(catalog: Catalog, result: Result, say: Prompts) -> list[str]:
    """For a breakdown by period, a remark on each period that the data covers only in part."""
    if len(result.rows) < 2 or not any("GROUP BY" in query.upper() for query in result.queries):
        return []
    remarks = []
    for cells in zip(*result.rows, strict=False):
        periods = {cell: _period_of(cell) for cell in cells if cell is not None}
        for column, span in _spans(catalog, result) if all(periods.values()) else []:
            remarks += [
                say.text("answering.partial", period=cell, reason=reason)
                for cell, period in periods.items()
                if period
                for reason in _gaps(period, column, span, say)
            ]
    return list(dict.fromkeys(remarks))


def _period_of(cell: Cell) -> Period | None:
    """The year, quarter or month that a cell names, as in 2031, 2031-Q2 and 2031-05."""
    if not (said := re.fullmatch(r"([12]\d{3})(?:-Q([1-4])|-(0[1-9]|1[0-2]))?", str(cell))):
        return None
    year, quarter, month = (int(each or 0) for each in said.groups())
    unit = "quarter" if quarter else "month" if month else "year"
    return Period.around(date(year, 3 * quarter or month or 1, 1), unit)


def _spans(catalog: Catalog, result: Result) -> list[tuple[Column, Period]]:
    """Each column of dates that it read, with the days that it covers."""
    read = set().union(*(ParsedQuery(query, catalog.survey).reads() for query in result.queries))
    # A stored tool that it called may have read any of them.
    calls = any(access.method == "call" for access in result.accesses)
    columns = [column for name, column in catalog.columns.items() if name in read or calls]
    return [(column, span) for column in columns if (span := covered(column))]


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


def _gaps(period: Period, column: Column, span: Period, say: Prompts) -> Iterator[str]:
    """The reasons why the period is partial."""
    usual = max(1.0, (span.last - span.first).days / max(1, column.distinct - 1))
    slack = _USUAL_GAPS * usual + _SHARE_OF_PERIOD * (period.after - period.first).days

    if period.first <= span.last and (period.last - span.last).days > slack:
        yield say.text("answering.gaps.ends", day=span.last)
    elif period.first <= (today := clock.today()) < period.last and span.last <= today:
        yield say.text("answering.gaps.today", day=today)
    if span.first <= period.last and (span.first - period.first).days > slack:
        yield say.text("answering.gaps.starts", day=span.first)
