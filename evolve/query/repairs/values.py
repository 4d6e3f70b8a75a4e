"""Mends the values that rows are tested against."""

import re
from contextlib import suppress
from typing import Any

from sqlglot import exp

from evolve.language.words import locate
from evolve.linking.periods import Period
from evolve.linking.values import Mention
from evolve.query.repairs.case import TYPO, Case
from evolve.sources.dialects import quote
from evolve.sources.protocol import Column, QueryError, Table

_PERIODS = {"year": r"\d{4}", "month": r"\d{4}-\d\d", "date": r"\d{4}-\d\d-\d\d"}


def respell_values(case: Case) -> None:
    """A text that its column lacks is spelt as the column has it, or tested in the column that has it."""
    for literal in case.all(exp.Literal):
        test = literal.parent
        is_test = isinstance(test, exp.EQ | exp.NEQ | exp.In) and isinstance(test.this, exp.Column)
        if not (literal.is_string and is_test and (place := case.query.place(test.this))):
            continue
        name, column = f"{place[0].name}.{place[1].name}", place[1]
        if name in case.catalog.values.columns_holding(literal.name) or column.type in ("date", "datetime"):
            continue
        if not (meant := _meant(case, literal.name)):
            if whole := _in_full(case, literal.name, *place):
                literal.replace(exp.Literal.string(whole))
        elif held := next((key for key in (name, column.domain) if key in meant.values), ""):
            literal.replace(exp.convert(meant.values[held]))
        elif isinstance(test, exp.EQ) and (other := _other_column(case, column, meant)):
            test.set("this", case.column(test.parent_select, *case.place(other)))
            literal.replace(exp.convert(meant.values[other]))


def cover_whole_periods(case: Case) -> None:
    """A year, a month or a day that is compared with a finer time stands for all of that period."""
    for test in case.all(exp.EQ, exp.LTE, exp.GT, exp.Between):
        if not (isinstance(test.this, exp.Column) and (place := case.query.place(test.this))):
            continue
        last = test.args.get("high") or test.expression
        if not (period := _coarser(last, place[1])):
            continue
        start = _coarser(low := test.args.get("low") or last, place[1])
        first = exp.Literal.string(str(start.first)) if start else low
        after, time = exp.Literal.string(str(period.after)), test.this
        if isinstance(test, exp.GT):
            test.replace(exp.GTE(this=time, expression=after))
        elif isinstance(test, exp.LTE):
            test.replace(exp.LT(this=time, expression=after))
        else:
            bounds = exp.GTE(this=time.copy(), expression=first), exp.LT(this=time, expression=after)
            test.replace(exp.paren(exp.and_(*bounds)))


def _meant(case: Case, text: str) -> Mention | None:
    """The stored value that the whole text spells, or else the question's value that it is a part of."""
    found = (each for each in case.catalog.values.mentions(text) if each.columns and each.doubt < TYPO)
    whole = (each for each in found if not re.search(r"[\w+#-]", text[: each.start] + text[each.end :]))
    longer = (
        each
        for each in case.mentions
        if each.columns
        and text.strip()
        and text.casefold() in case.question[each.start : each.end].casefold()
    )
    return next(whole, None) or next(longer, None)


def _in_full(case: Case, text: str, table: Table, column: Column) -> str:
    """The one value that starts with these words of the question, as a long title is cut short in speech."""
    if (
        column.type != "text"
        or re.search(r"[\d%_]", text)
        or not (text.strip() and locate(text, case.question))
    ):
        return ""
    name, rows = (quote(each.name, case.schema.dialect) for each in (column, table))
    query = f"SELECT DISTINCT {name} FROM {rows} WHERE LOWER({name}) LIKE :start LIMIT 2"
    with suppress(QueryError):
        found = case.catalog.source.answer("sql", [query], {"start": f"{text.lower()}%"}).value
        if len(found) == 1 and re.match(r"[ :,(]", found[0][0][len(text) :]):
            return str(found[0][0])
    return ""


def _other_column(case: Case, column: Column, meant: Mention) -> str:
    """The one column that holds the value. One with things of the same kind would only be a stand-in."""
    domains = {case.catalog.columns[name].domain for name in meant.columns}
    alike = {name for each in column.examples for name in case.catalog.values.columns_holding(str(each))}
    if len(domains) != 1 or alike & meant.columns:
        return ""
    return min(meant.columns, key=lambda name: (name not in domains, name))


def _coarser(value: Any, column: Column) -> Period | None:
    kinds = {"date": ("year", "month"), "datetime": ("year", "month", "date")}.get(column.type, ())
    for kind in kinds if isinstance(value, exp.Literal) else ():
        if re.fullmatch(_PERIODS[kind], value.name):
            with suppress(ValueError, OverflowError):
                return Period.of(kind, int(value.name) if kind == "year" else value.name)
    return None
