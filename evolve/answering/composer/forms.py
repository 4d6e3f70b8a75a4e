"""Questions that are built on a plain one: yes or no, a share, a difference, and an extreme in each group.

The words of the form are taken out, the rest is composed as usual, and the figure is made of its query.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

from sqlglot import exp

from evolve.answering.composer.parses import Parse
from evolve.linking.linker import Linker
from evolve.prompts import Prompts
from evolve.query import functions
from evolve.query.functions import Sql
from evolve.query.schema import Schema
from evolve.query.tree import (
    Aggregate,
    AnyOf,
    Compare,
    Condition,
    Conditions,
    Expression,
    Extreme,
    InGroup,
    Place,
    Query,
    Related,
    Value,
    is_ranking,
    place_of,
)

_COMPARISONS: dict[str, type[Sql]] = {"above": exp.GT, "below": exp.LT, "from": exp.GTE, "until": exp.LTE}
_SECOND_READING = 0.6


@dataclass(frozen=True)
class Figure:
    """A query, with what must be done to its SQL to give the answer."""

    query: Query
    finish: Callable[[exp.Select], exp.Select] | None = None
    heading: str = ""
    """That of its one column, if it has only one."""
    is_yes_or_no: bool = False
    likelihood: float = 1.0
    """Below 1 for the less likely of two readings."""


@dataclass(frozen=True)
class Form:
    """One way to take a question: a plain question, and the figures that its query may stand for."""

    plain: str
    figures: Callable[[Query], Iterator[Figure]] = lambda query: iter([Figure(query)])


class Forms:
    """Tells the forms of a question by the patterns of `composing.forms`."""

    def __init__(self, prompts: Prompts, schema: Schema, linker: Linker) -> None:
        self._words, self._schema, self._linker = prompts["composing.forms"], schema, linker

    def of(self, question: str) -> Iterator[Form]:
        words = self._words
        if asked := re.fullmatch(words["yes_or_no"], question):
            yield from self._yes_or_no(asked["rest"], (asked["how"] or "").casefold())
            return
        yield Form(question)  # A column may be called "share" or "ratio".
        if asked := re.search(words["share"], question):
            before, after = question[: asked.start()], question[asked.end() :]
            is_percent, is_fronted = bool(asked["percent"]), "," in before
            figures = partial(
                _shares, self._schema, is_percent, is_fronted, bool(re.search(words["out_of"], after))
            )
            yield Form(f"{before}{words['count']}{after}", figures)
        for kind in ("difference", "ratio"):
            for pattern, plain in words[kind]:
                if (said := re.sub(pattern, plain, question, count=1)) != question:
                    yield Form(said, partial(self._compared, kind))
                    break

    def _yes_or_no(self, rest: str, how: str) -> Iterator[Form]:
        words, linked = self._words, self._linker.link(rest)
        counted = f"{words['count']} {rest}"
        if how in words["all"] or how in words["most"]:
            yield Form(counted, partial(_nearly_all, how in words["all"]))
            return
        terms, bounds = self._linker.terms(linked), []
        for cue, following in pairwise(terms):
            number = next((m for m in linked.mentions if following.is_in([m]) and "number" in m.values), None)
            if cue.kind == "cue" and cue.key in _COMPARISONS and number and not number.is_converted:
                figures = partial(_bounded, _COMPARISONS[cue.key], Value(number.values["number"]))
                if cue is terms[0]:
                    bounds.append(Form(f"{words['count']}{rest[number.end :]}", figures))
                elif terms[0].kind == "cue" and terms[-1].is_in([number]):
                    bounds.append(Form(f"{words['value']} {rest[: cue.start]}", figures))
        # "Is the average above 3?" compares one figure. "Is any width above 3?" looks for a row.
        yield from bounds or [Form(counted, _any)]

    def _compared(self, kind: str, query: Query) -> Iterator[Figure]:
        """Of two amounts, or of one amount under each of two conditions."""
        pairs = [each for each in query.where if isinstance(each, AnyOf) and len(each.conditions) == 2]
        amounts = [self._as_figure(each) for each in query.select]
        if query.groups or query.order or any(map(is_ranking, query.where)):
            return
        if len(amounts) == 2 and not pairs and amounts[0] != amounts[1]:
            sides = [Query(each.place.table, (each,), query.where) for each in amounts]
        elif len(set(amounts)) == len(pairs) == 1:
            rest = tuple(each for each in query.where if each is not pairs[0])
            sides = [Query(query.table, (amounts[0],), (*rest, each)) for each in pairs[0].conditions]
        else:
            return
        combine = partial(functions.ratio, percent=False) if kind == "ratio" else _minus
        yield _of_values(query, sides, combine, kind)

    def _as_figure(self, shown: Expression) -> Aggregate:
        """An amount stands for its total or its average, and any other column for a count of its things."""
        if isinstance(shown, Aggregate):
            return shown
        assert isinstance(shown, Place)
        is_amount = self._schema.is_amount(shown)
        return Aggregate("overall", shown) if is_amount else Aggregate("count", Place(shown.table))


def within_groups(schema: Schema, parse: Parse) -> Iterator[tuple[Parse, Form]]:
    """For "the widest shelf in each room": the parse without "each room", and the form that puts it back."""
    for each, name in pairwise(parse):
        is_ranked = any(part.kind in ("rank", "tally") for part in parse)
        if each.kind == "each" and name.kind in ("thing", "field") and name.place and is_ranked:
            groups = [name.place] if name.place.column else schema.identity(name.table)
            rest = tuple(part for part in parse if part is not each and part is not name)
            yield rest, Form("", partial(_best_of_each, tuple(groups)))


def _best_of_each(groups: tuple[Place, ...], query: Query) -> Iterator[Figure]:
    shown = tuple(each for each in query.select if each not in groups)
    where, most = tuple(each for each in query.where if not is_ranking(each)), 1
    match [each for each in query.where if is_ranking(each)], query.order, query.limit:
        case [Extreme(key, function) | InGroup(_, Extreme(key, function))], (), None:
            descending = function == "max"
        case [], (order,), Value(int(most)):
            key, descending = order.key, order.descending
        case _:
            return
    plain = tuple(each for each in shown if isinstance(each, Place))
    if not plain or any(each != key for each in shown if each not in plain):
        return
    if isinstance(key, Aggregate):
        inner = Query(
            query.table, (*groups, *shown, key), where, (*groups, *dict.fromkeys(plain + query.groups))
        )
    else:
        inner = Query(
            query.table, (*groups, *shown, key), (*where, Compare(key, "known", ())), distinct=False
        )
    yield Figure(inner, partial(_ranked, len(groups), descending, most))


def _ranked(groups: int, descending: bool, most: int, select: exp.Select) -> exp.Select:
    """The first columns are the groups, and the last is what is ranked. Ties are all kept."""
    *shown, key = select.selects
    order = exp.Order(expressions=[exp.Ordered(this=key, desc=descending)])
    place = exp.Window(this=exp.Rank(), partition_by=[each.copy() for each in shown[:groups]], order=order)
    names = [f"column_{at}" for at in range(len(shown))]
    select.set("expressions", [*map(exp.alias_, shown, names), exp.alias_(place, "place")])
    best = exp.select(*names).distinct().from_(select.subquery("ranked"))
    return best.where(exp.column("place") <= most).order_by(*names[:groups])


def _tests(query: Query, *wanted: str) -> list[Condition]:
    """The conditions of a lone count or total, in the question's order. Naming a table is no condition."""
    match query.select:
        case (Aggregate(function),) if function in wanted and not query.groups:
            return [each for each in query.where if not isinstance(each, Related) or each.conditions]
    return []


def _without(query: Query, tests: list[Condition]) -> Query:
    return replace(query, where=tuple(each for each in query.where if each not in tests))


def _shares(
    schema: Schema, is_percent: bool, is_fronted: bool, whole_last: bool, query: Query
) -> Iterator[Figure]:
    """The last condition picks the part, and those before it the whole. Or they may all pick the part."""
    if not (tests := _tests(query, "count", "sum")) or any(map(is_ranking, tests)):
        return
    # A period holds of the whole too, unless it is all that there is.
    if not is_fronted:
        tests = [t for t in tests if not (place_of(t).column and schema.is_time(place_of(t)))] or tests
    combine, heading = partial(functions.ratio, percent=is_percent), "percentage" if is_percent else "share"
    own = tests[:1] if whole_last and not is_fronted else tests[-1:]
    yield _of_values(query, [query, _without(query, own)], combine, heading)
    if len(tests) > 1 + is_fronted:
        other = _of_values(query, [query, _without(query, tests[is_fronted:])], combine, heading)
        yield replace(other, likelihood=_SECOND_READING)


def _any(query: Query) -> Iterator[Figure]:
    if not (tests := _tests(query, "count")):
        return
    # In "Is the widest shelf empty?", the widest is not sought among the empty ones.
    filters = [each for each in tests if not is_ranking(each)]
    where: Conditions = tuple(
        replace(each, among=tuple(c for c in each.among or () if c not in filters[-1:]))
        if isinstance(each, Extreme | InGroup) and is_ranking(each)
        else each
        for each in query.where
    )
    yield _of_values(query, [replace(query, where=where)], lambda count: count > 0, "")


def _nearly_all(is_all: bool, query: Query) -> Iterator[Figure]:
    if (tests := _tests(query, "count")) and not any(map(is_ranking, tests)):
        test = _equals if is_all else _is_over_half
        yield _of_values(query, [query, _without(query, tests[-1:])], test, "")


def _bounded(comparison: type[Sql], bound: Value, query: Query) -> Iterator[Figure]:
    if len(query.select) == 1 and isinstance(query.select[0], Aggregate) and not query.groups:
        yield _of_values(query, [query, bound], lambda one, other: comparison(this=one, expression=other), "")


def _of_values(
    query: Query, values: Sequence[Query | Value], combine: Callable[..., Sql], heading: str
) -> Figure:
    """One figure from queries that each give one value. With no heading, it is a yes or a no."""
    whole = Query(query.table, tuple(values))
    return Figure(
        whole, lambda select: exp.select(combine(*select.selects)), heading or "answer", not heading
    )


def _equals(part: Sql, whole: Sql) -> Sql:
    return exp.EQ(this=part, expression=whole)


def _is_over_half(part: Sql, whole: Sql) -> Sql:
    return exp.GT(this=exp.Mul(this=exp.convert(2), expression=part), expression=whole)


def _minus(one: Sql, other: Sql) -> Sql:
    return exp.Sub(this=one, expression=other)
