"""Plans, with no model, the totals and charts that a person would draw first of a source's tables."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Literal

from sqlglot import parse_one

from evolve.analysis.labels import amount_in_words, as_heading, in_words, period_in_words
from evolve.catalog import Catalog
from evolve.language.plurals import plural, singular
from evolve.language.words import spoken
from evolve.query.entities import Entity
from evolve.query.functions import as_number
from evolve.query.schema import Schema
from evolve.query.tree import Link, Place
from evolve.sources.dialects import as_text, quote
from evolve.sources.protocol import Column

Kind = Literal["totals", "trends", "breakdowns", "leaders"]

_TABLES, _MEASURES, _DATES, _GROUPS = 4, 4, 2, 6
_READABLE_GROUPS, _LEADERS = 40, 10
_ENDS = {"from": "origin", "to": "destination"}
_LENGTHS = {"day": 10, "month": 7, "year": 4}
_MOST_DAYS = {"day": 62, "month": 8 * 366}
_LIKE_A_TIME = re.compile(r"(?i)\d+[-/.]\d+([-/.]\d+)?|(q[1-4]|[a-z]{3,9})[ -]\d{4}|\d{4}[ -]?[qw]\d+")


@dataclass(frozen=True)
class Chart:
    """A query that may be worth showing. Of one kind, the cheapest are tried first."""

    kind: Kind
    title: str
    question: str
    sql: str
    cost: float
    subjects: tuple[str, ...]
    """What it is about. A plan avoids saying much of one thing."""
    note: str = ""


@dataclass(frozen=True)
class _Term:
    """An amount, or what rows are grouped by."""

    words: str
    sql: str
    cost: float = 0.0
    link: Link | None = None
    """The key that leads to its table, if that is not the chart's own."""
    key: str = ""
    """Keeps namesakes apart."""
    note: str = ""


def plan_charts(catalog: Catalog) -> list[Chart]:
    """Large tables come first, as they hold the events."""
    if not catalog.survey.dialect:
        return []
    schema = Schema(catalog)
    lists = {column.split_into for column in catalog.columns.values()}
    own = [each for each in schema.entities.values() if not each.table.lender]
    own = [each for each in own if each.table.name not in lists]
    own.sort(key=lambda each: -each.table.rows * (3 if each.having("measure") else 1))
    tables = own[:_TABLES]
    return [
        chart
        for rank, entity in enumerate(tables)
        for chart in _TableCharts(catalog, schema, entity, rank, len(tables) == 1)
    ]


def varied(charts: list[Chart]) -> Iterator[Chart]:
    """The cheapest first, where each subject costs more once it has been used."""
    used, left = Counter[str](), list(charts)
    while left:
        best = min(left, key=lambda each: each.cost + sum(used[name] for name in each.subjects))
        left.remove(best)
        used.update(best.subjects)
        yield best


class _TableCharts:
    """Lists the charts of one table. Its rows may also be grouped by those that they refer to."""

    def __init__(self, catalog: Catalog, schema: Schema, entity: Entity, rank: int, alone: bool) -> None:
        self._catalog, self._schema, self._entity, self._table = catalog, schema, entity, entity.table
        self._rank, self._alone, self._say = rank, alone, catalog.prompts.text
        self._things = things_of(catalog, entity)
        measures = [each for each in entity.having("measure") if not each.codes]
        # The main figure of a table is one that adds up, and is usually money.
        measures.sort(key=lambda each: (not self._adds_up(each), not self._is_named(each, "money")))
        varying = [each for each in self._table.columns if each.distinct > 1]
        self._currency = next((each for each in varying if self._is_named(each, "currency")), None)
        # Amounts in several currencies can only be totalled for each currency.
        self._mixed = [each for each in measures if self._currency and self._is_named(each, "money")]
        self._measures = [each for each in measures if each not in self._mixed][:_MEASURES]

    def __iter__(self) -> Iterator[Chart]:
        amounts = [self._amount(each, at / 2) for at, each in enumerate(self._measures)]
        counted = _Term(self._say("analysis.amounts.count", of=self._things), "COUNT(*)", 0.75)
        for amount in (counted, *amounts):
            cost = 0.0 if amount is counted else amount.cost + 0.1
            yield self._chart("totals", amount, None, f"SELECT {amount.sql} FROM {self._from(None)}", cost)
        for kind, groups in (("trends", self._times()), ("breakdowns", self._groups())):
            for group in groups:
                for amount in (*amounts, counted):
                    yield self._grouped("trends" if kind == "trends" else "breakdowns", amount, group)
        yield from self._row_by_row()
        if currency := self._currency:
            group = _Term(in_words(currency), self._column(currency))
            yield from (self._grouped("breakdowns", self._amount(each, 0), group) for each in self._mixed)

    def _grouped(self, kind: Kind, amount: _Term, group: _Term) -> Chart:
        known = f" WHERE {group.sql} IS NOT NULL" if kind == "trends" else ""
        keys = ", ".join(filter(None, [group.key, group.sql]))
        order = "1" if kind == "trends" else "2 DESC, 1"
        sql = f"SELECT {group.sql}, {amount.sql} FROM {self._from(group.link)}{known} GROUP BY {keys}"
        return self._chart(kind, amount, group, f"{sql} ORDER BY {order}", amount.cost + group.cost)

    def _row_by_row(self) -> Iterator[Chart]:
        """Where each row has a name of its own, as a month or a product, the rows are the chart."""
        table = self._table
        unique = [each for each in table.columns if each.type == "text" and each.distinct == table.rows]
        times = [each for each in unique if self._is_time_in_words(each) and table.rows <= 500]
        names = times or [each for each in unique if each in self._entity.labels]
        for at, measure in enumerate(self._measures if names else []):
            group = _Term(in_words(names[0]), self._column(names[0]))
            amount = _Term(in_words(measure), self._number(measure))
            sql = f"SELECT {group.sql}, {amount.sql} FROM {self._from(None)} WHERE {amount.sql} IS NOT NULL"
            if times:
                yield self._chart("trends", amount, group, sql, at / 2)
            elif table.rows <= _LEADERS:
                yield self._chart("breakdowns", amount, group, f"{sql} ORDER BY 2 DESC, 1", at / 2)
            else:
                group = _Term(self._say("analysis.top", count=_LEADERS, things=self._things), group.sql)
                sql += f" ORDER BY 2 DESC, 1 LIMIT {_LEADERS}"
                yield self._chart("leaders", amount, group, sql, at / 2)

    def _chart(self, kind: Kind, amount: _Term, group: _Term | None, sql: str, cost: float) -> Chart:
        is_count = amount.sql == "COUNT(*)"
        words = {
            "amount": amount.words,
            "by": group.words if group else "",
            "of": "" if self._alone or is_count or kind == "leaders" else self._things,
        }
        form = "leaders" if kind == "leaders" else "grouped" if group else "totals"
        return Chart(
            kind=kind,
            title=as_heading(self._say(f"analysis.titles.{form}", **words)),
            question=self._say(f"analysis.questions.{form}", **words),
            sql=sql,
            cost=cost + 1.2 * self._rank,
            subjects=(f"{self._table.name} {amount.sql}", *([group.sql] if group else [])),
            note=group.note if group else "",
        )

    def _amount(self, measure: Column, cost: float) -> _Term:
        function = "sum" if self._adds_up(measure) else "avg"
        words = amount_in_words(self._catalog, function, in_words(measure))
        return _Term(words, f"{function.upper()}({self._number(measure)})", cost)

    def _times(self) -> Iterator[_Term]:
        found = [(link, each) for link, entity in self._near() for each in entity.having("date", "year")]
        # The date of a row that is only referred to, such as a customer's birth, says little of this one.
        own = [pair for pair in found if pair[0] is None]
        events = [
            (link, each) for link, each in found if link and not self._schema.is_named(link.other_table)
        ]
        dates = own or events
        for at, (link, column) in enumerate(dates[:_DATES]):
            sql, words = self._column(column, link), in_words(column)
            note = self._say("analysis.dated", date=column.label or column.name, lacking=column.nulls)
            if column.role == "date":
                period = _period_for(column)
                sql = f"SUBSTR({as_text(sql, self._schema.dialect)}, 1, {_LENGTHS[period]})"
                words = period_in_words(self._catalog, period, column if len(dates) > 1 else None)
            yield _Term(words, sql, 1.5 * at, link, note=note)

    def _groups(self) -> list[_Term]:
        groups = []
        for link, entity in self._near():
            keys = {key.column for key in self._schema.joins.keys_of(entity.table.name)}
            for column in entity.table.columns:
                is_name = entity.labels == [column]
                repeats = 1 < column.distinct + bool(column.nulls) < self._table.rows
                is_word = column.name not in keys or not self._is_named_by(entity, column)
                if (column.role == "category" or is_name) and repeats and is_word:
                    groups.append(self._group(link, entity, column, is_name))
        return sorted(groups, key=lambda each: each.cost)[:_GROUPS]

    def _group(self, link: Link | None, entity: Entity, column: Column, is_name: bool) -> _Term:
        words, key = in_words(column), ""
        if link:
            noun = self._entity.parents[link.column].role or entity.noun
            noun = re.sub(r"^(to|from) ", lambda role: f"{_ENDS[role[1]]} ", noun)
            words = noun if is_name else words if noun in words else f"{noun} {words}"
            key = self._column(entity.table.column(link.other_column), link) if is_name else ""
        is_numbered = column.type in ("integer", "real") and not column.codes
        cost = 0.4 * bool(link) + (column.distinct > _READABLE_GROUPS) + 1.5 * is_numbered
        return _Term(words, self._column(column, link), cost + (column.type == "boolean"), link, key)

    def _is_named_by(self, entity: Entity, key: Column) -> bool:
        """Whether the key is a number, or leads to a name that is better shown in its place."""
        parent = entity.parents.get(key.name)
        return key.type != "text" or bool(parent and self._schema.is_named(parent.place.table))

    def _near(self) -> list[tuple[Link | None, Entity]]:
        links = [relation.path[0] for relation in self._entity.parents.values()]
        single = [link for link in links if self._schema.joins.leads_to_one(link)]
        others = [link for link in single if link.other_table != link.table]
        return [(None, self._entity), *((link, self._schema.entities[link.other_table]) for link in others)]

    def _from(self, link: Link | None) -> str:
        """The join is an outer one, so rows that refer to nothing stay, as the blank group."""
        own = self._quoted(self._table.name)
        if link is None:
            return own
        other = self._quoted(link.other_table)
        equal = (f"{own}.{self._quoted(a)} = {other}.{self._quoted(b)}" for a, b in link.pairs)
        return f"{own} LEFT JOIN {other} ON {' AND '.join(equal)}"

    def _column(self, column: Column, link: Link | None = None) -> str:
        name = self._quoted(column.name)
        is_alone = len(self._near()) == 1
        return name if is_alone else f"{self._quoted(link.other_table if link else self._table.name)}.{name}"

    def _number(self, column: Column) -> str:
        if not column.stored_as_text:
            return self._column(column)
        dialect = self._schema.dialect
        return as_number(parse_one(self._column(column), dialect=dialect), dialect).sql(dialect)

    def _quoted(self, name: str) -> str:
        return quote(name, self._schema.dialect)

    def _adds_up(self, measure: Column) -> bool:
        is_level = self._is_named(measure, "averaged") and not self._is_named(measure, "total")
        if measure.unit == "%" or is_level:
            return False
        return self._is_named(measure, "summed") or self._schema.adds_up(
            Place(self._table.name, measure.name)
        )

    def _is_named(self, column: Column, kind: str) -> bool:
        return bool(re.search(self._catalog.prompts[f"analysis.names.{kind}"], in_words(column).lower()))

    def _is_time_in_words(self, column: Column) -> bool:
        months = self._catalog.prompts["analysis.names.months"]
        values = [str(value) for value in column.examples]
        return all(_LIKE_A_TIME.fullmatch(each) or re.fullmatch(months, each.lower()) for each in values)


def things_of(catalog: Catalog, entity: Entity) -> str:
    """What its rows are, in the plural. A file is often named after its subject instead, as `bank.csv` is."""
    table, name = entity.table, spoken(entity.table.name)
    if catalog.survey.kind != "workbook" or table.label or singular(name) != name:
        return plural(entity.noun)
    named = [each for each in entity.labels if each.distinct == table.rows]
    noun = in_words(named[0]) if len(named) == 1 else ""
    return plural(noun) if noun and "name" not in noun else catalog.prompts.text("analysis.rows")


def _period_for(column: Column) -> str:
    try:
        first, last = (date.fromisoformat(str(end)[:10]) for end in (column.low, column.high))
    except ValueError:
        return "month"
    return next((period for period, most in _MOST_DAYS.items() if (last - first).days <= most), "year")
