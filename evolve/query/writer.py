"""Writes a query as SQL, by building a sqlglot expression.

A table that is only tested is not joined, and totals that a join would repeat are worked out apart, so
that no row is counted twice.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from sqlglot import exp

from evolve.query import functions
from evolve.query.defaults import spelt_out
from evolve.query.functions import Sql
from evolve.query.schema import Schema
from evolve.query.scope import Scope, start_of
from evolve.query.tree import (
    Aggregate,
    AnyOf,
    Change,
    Compare,
    Condition,
    Conditions,
    Expression,
    Extreme,
    InGroup,
    Link,
    Name,
    Not,
    Order,
    Place,
    Query,
    Ratio,
    RecordHigh,
    Related,
    Value,
    admits_none,
    is_ranking,
    place_of,
    places,
)
from evolve.query.written import Slot, WrittenQuery

_COMPARISONS: dict[str, type[Sql]] = {
    "equals": exp.EQ, "differs": exp.NEQ, "above": exp.GT, "below": exp.LT, "at_least": exp.GTE,
    "at_most": exp.LTE,
}  # fmt: skip
_AGGREGATES: dict[str, type[Sql]] = {"sum": exp.Sum, "avg": exp.Avg, "max": exp.Max, "min": exp.Min}


def write(query: Query, schema: Schema, named: Collection[Place] = ()) -> WrittenQuery:
    """`named` holds the tables and columns that a question names, which decide between joins.

    Raises LookupError if the source lacks what the query names.
    """
    written = WrittenQuery(schema)
    written.sql = _Writer(written, named).select(query).sql(schema.dialect, copy=False)
    return written


class _Writer:
    """Builds the expression of one query, and notes its parameters and joins there."""

    def __init__(self, written: WrittenQuery, named: Collection[Place]) -> None:
        self._written, self._named = written, named
        self._schema, self._dialect = written.schema, written.schema.dialect

    def select(self, query: Query) -> exp.Select:
        query = spelt_out(query, self._schema)
        computed = [*(each.key for each in query.order), *(test.subject for test in query.having)]
        scope = self._scope(query.table, query.where, places(*query.select, *computed, *query.groups))
        scope.optional = _optional_link(query, scope)
        # A test of the rows that are counted must not remove a group that has none of them.
        scope.counted = tuple(each for each in query.where if scope.is_optional(place_of(each)))
        if aggregates := self._repeated(scope, query, [*query.select, *computed]):
            select = self._apart(scope, query, aggregates)
        else:
            select = scope.select(self._tests(scope, [c for c in query.where if c not in scope.counted]))
        if query.groups:
            select.set("group", exp.Group(expressions=[self._shown(scope, each) for each in query.groups]))
        tests = [test for test in query.having if not isinstance(test, RecordHigh)]
        for test in sorted(tests, key=is_ranking):
            select.having(self._group_test(scope, test, select), copy=False)
        select.set("expressions", [self._shown(scope, each) for each in query.select])
        select.set("distinct", exp.Distinct() if query.distinct else None)
        if records := [test for test in query.having if isinstance(test, RecordHigh)]:
            return self._record_highs(scope, records[0], select)
        if query.order:
            select.set(
                "order", exp.Order(expressions=[self._order(scope, query, key) for key in query.order])
            )
        if query.limit:
            select.set("limit", exp.Limit(expression=self._mark(Slot(None, value=query.limit.value))))
        return select

    def _repeated(self, scope: Scope, query: Query, used: Sequence[Expression]) -> list[Aggregate]:
        """All the aggregates, if the joins would repeat or lose the rows of one."""
        aggregates = list(dict.fromkeys(each for each in used if isinstance(each, Aggregate)))
        several = len({each.place.table for each in aggregates}) > 1
        if not any(
            scope.multiplies(each.place) and (several or self._schema.function_of(each) in ("sum", "avg"))
            for each in aggregates
        ):
            return []
        numeric = all(each.function == "count" or self._schema.is_amount(each.place) for each in aggregates)
        plain = all(isinstance(each, Aggregate) or each in query.groups for each in used)
        if numeric and plain and not scope.optional and not any(each.place.via for each in aggregates):
            return aggregates
        self._written.may_miscount = True
        return []

    def _apart(self, scope: Scope, query: Query, aggregates: list[Aggregate]) -> exp.Select:
        """A SELECT of nothing yet, from a table with a row for each group and aggregate."""
        names = {group: f"group_{at}" for at, group in enumerate(query.groups)}
        parts: list[exp.Select] = []
        for number, aggregate in enumerate(aggregates):
            part = self._once(aggregate, query.where, names)
            parts.append(part.select(exp.convert(number).as_("part"), copy=False))
            amount: Sql = exp.Max(this=functions.when(exp.column("part").eq(number), exp.column("amount")))
            if aggregate.function == "count":
                amount = exp.cast(functions.call("COALESCE", amount, 0), "BIGINT")
            scope.computed[aggregate] = amount
        scope.computed.update({group: exp.column(name) for group, name in names.items()})
        whole = exp.union(*parts, distinct=False, copy=False) if len(parts) > 1 else parts[0]
        return exp.Select().from_(whole.subquery("parts", copy=False), copy=False)

    def _once(self, aggregate: Aggregate, where: Conditions, names: Mapping[Place | Name, str]) -> exp.Select:
        """One aggregate for each group, in which each row of its table counts once."""
        place, function = aggregate.place, self._schema.function_of(aggregate)
        scope = self._scope(place.table, where, places(*names))
        rows = scope.select(self._tests(scope, where))
        groups = [self._shown(scope, group).as_(name) for group, name in names.items()]
        if function in ("sum", "avg") and scope.multiplies(place):
            table = self._schema.tables[place.table]
            keys = table.primary_key or [key.column for key in self._schema.keys(place.table)]
            if not (table.primary_key or self._schema.is_unique(Place(place.table))):
                keys, self._written.may_miscount = [column.name for column in table.columns], True
            own = [scope.column(Place(place.table, key)).as_(f"key_{at}") for at, key in enumerate(keys)]
            rows = rows.select(*groups, *own, self._value(scope, place).as_("amount"), copy=False).distinct()
            total = _AGGREGATES[function](this=exp.column("amount")).as_("amount")
            once = exp.select(*names.values(), total).from_(rows.subquery("once", copy=False), copy=False)
            return once.group_by(*names.values(), copy=False)
        rows = rows.select(*groups, self._aggregate(scope, aggregate).as_("amount"), copy=False)
        return rows.group_by(*(self._shown(scope, group) for group in names), copy=False)

    def _scope(self, table: str, conditions: Conditions, used: Sequence[Place] = ()) -> Scope:
        """Joins what is used, and each column that a comparison reads by a path of its own."""
        scope = Scope(self._schema, table, self._named)
        for place in used:
            self._written.chosen.update(scope.path(replace(place, table=start_of(place), via=())))
            scope.join(place)
        for place in _compared(conditions):
            if place.via and not scope.next_link(place):
                scope.join(place)
        self._written.links.update(path[-1] for path in scope.aliases if path)
        return scope

    def _group_test(self, scope: Scope, test: Compare | Extreme, groups: exp.Select) -> Sql:
        if isinstance(test, Compare):
            return self._compare(scope, test)
        amount = self._value(scope, test.subject)
        amounts = groups.select(amount.as_("amount")).subquery("amounts", copy=False)
        best = exp.select(_AGGREGATES[test.function](this=exp.column("amount"))).from_(amounts, copy=False)
        return exp.EQ(this=amount, expression=exp.Subquery(this=best))

    def _record_highs(self, scope: Scope, test: RecordHigh, groups: exp.Select) -> exp.Select:
        """Gives the groups in their own order. The first has nothing to beat, and is left out."""
        amount, keys = self._value(scope, test.subject), groups.args["group"].expressions
        before = exp.WindowSpec(
            kind="ROWS", start="UNBOUNDED", start_side="PRECEDING", end="1", end_side="PRECEDING"
        )
        order = exp.Order(
            expressions=[functions.ordered(key.copy(), False, False, self._dialect) for key in keys]
        )
        earlier = exp.Window(this=exp.Max(this=amount.copy()), order=order, spec=before)
        names = [functions.name(each.output_name or "period", self._dialect) for each in groups.selects]
        shown = [
            each if each.output_name else each.as_(name)
            for each, name in zip(groups.selects, names, strict=True)
        ]
        groups.set("expressions", [*shown, amount.as_("peak"), earlier.as_("earlier_peak")])
        select = exp.select(*map(exp.column, names)).from_(groups.subquery("series"))
        in_order = functions.ordered(exp.column(names[0]), False, False, self._dialect)
        return select.where(exp.column("peak") > exp.column("earlier_peak")).order_by(in_order)

    def _order(self, scope: Scope, query: Query, order: Order) -> exp.Ordered:
        columns = [place for place in places(order.key) if place.column]
        has_nulls = any(
            self._schema.column(place).may_be_null and Compare(place, "known", ()) not in query.where
            for place in columns
        )
        return functions.ordered(self._value(scope, order.key), order.descending, has_nulls, self._dialect)

    # Conditions.

    def _tests(self, scope: Scope, conditions: Sequence[Condition], negated: bool = False) -> list[Sql]:
        """Conditions that lie beyond the same link share one subquery, and so hold of the same row.

        `negated` says that the tests will stand under a NOT, where an unknown result is not a false one.
        """
        filters = tuple(each for each in conditions if not is_ranking(each))
        tests, beyond = [], defaultdict(list)
        for condition in (
            *filters,
            *(_ranked_among(each, filters) for each in conditions if is_ranking(each)),
        ):
            if link := scope.next_link(place_of(condition)):
                beyond[link].append(condition)
                self._written.chosen.add(link)
            else:
                tests += self._test(scope, condition, negated)
        for link, inner in beyond.items():
            tests += self._linked(scope, link, tuple(inner), negated)
        return tests

    def _test(self, scope: Scope, condition: Condition, negated: bool) -> list[Sql]:
        """The tests of a condition on a table that the scope has."""
        place = place_of(condition)
        match condition:
            case Compare(Place(), "differs", (Value(),)) if self._schema.column(place).may_be_null:
                equal = exp.EQ(**self._compare(scope, condition).args)
                return [functions.negation([functions.is_known(scope.column(place)), equal])]
            case Compare(subject, operator):
                # A row that has no value is not one of those that are denied.
                may_lack = isinstance(subject, Place) and self._schema.column(subject).may_be_null
                needs_value = negated and may_lack and operator not in ("known", "missing")
                known = [functions.is_known(scope.column(place))] if needs_value else []
                return [*known, self._compare(scope, condition)]
            case Extreme(subject, function, among):
                best = Query(start_of(place), (Aggregate(function, place),), among or ())
                return [self._compare(scope, Compare(subject, "equals", (best,)))]
            case InGroup(_, test, among):
                keys = [place] if place.column else self._schema.keys(place.table)
                groups = Query(place.table, tuple(keys), among or (), tuple(keys), (test,))
                own = functions.together([self._shown(scope, key) for key in keys])
                return [exp.In(this=own, query=exp.Subquery(this=self.select(groups)))]
            case AnyOf(_, options):
                each = (functions.all_of(self._tests(scope, [option], negated)) for option in options)
                return [exp.Paren(this=exp.or_(*each, copy=False))]
            case Not(_, inner):
                if not place.column and self._schema.repeats(start_of(place)):
                    place, inner = self._schema.key(start_of(place)), (Related(place, inner),)
                return [functions.negation(self._related(scope, place, inner, negated=True))]
        return self._related(scope, place, condition.conditions, negated)

    def _related(self, scope: Scope, place: Place, conditions: Conditions, negated: bool) -> list[Sql]:
        if place.via:
            first, *rest = place.via
            inner = (Related(replace(place, via=tuple(rest)), conditions),) if rest else conditions
            return self._linked(scope, first, inner, negated)
        if place.column:
            return self._among(
                scope, Link(place.table, place.column, place.table, place.column), conditions, negated
            )
        return self._tests(scope.only(place.table), conditions, negated)

    def _linked(self, scope: Scope, link: Link, conditions: Conditions, negated: bool) -> list[Sql]:
        """Some row at the other end of the link meets the conditions."""
        self._written.links.add(link)
        match conditions:
            case (Compare(subject, "equals", (Value(value),)),) if (
                subject == Place(link.other_table, link.other_column)
                and self._schema.joins.leads_to_one(link)
                and not link.also
            ):
                # The key holds that very value, so the other table need not be read.
                mark = self._mark(Slot(Place(link.other_table, link.other_column), "equals", 0, value))
                own = self._value(scope, Place(link.table, link.column))
                return [*self._known(scope, link, negated), exp.EQ(this=own, expression=mark)]
        return self._among(scope, link, conditions, negated)

    def _among(self, scope: Scope, link: Link, conditions: Conditions, negated: bool) -> list[Sql]:
        """The row's key is among those of the linked rows that meet the conditions."""
        inner = self._scope(link.other_table, conditions)
        others = [inner.column(Place(link.other_table, column)) for _, column in link.pairs]
        if negated and self._dialect in ("postgres", "mysql"):
            return [self._exists(scope, link, inner, self._tests(inner, conditions))]
        # One NULL in the list would make its negation hold of nothing.
        primary = self._schema.tables[link.other_table].primary_key
        known = [functions.is_known(each.copy()) for each in others if negated and each.name not in primary]
        select = inner.select([*self._tests(inner, conditions), *known]).select(*others, copy=False)
        own = functions.together([scope.column(Place(link.table, column)) for column, _ in link.pairs])
        return [*self._known(scope, link, negated), exp.In(this=own, query=exp.Subquery(this=select))]

    def _exists(self, scope: Scope, link: Link, inner: Scope, tests: list[Sql]) -> Sql:
        """For NOT IN, a server goes through a long list for each row. SQLite does so for NOT EXISTS."""
        own = [scope.qualified(Place(link.table, column)) for column, _ in link.pairs]
        others = [inner.qualified(Place(link.other_table, column)) for _, column in link.pairs]
        if own[0].table in inner.aliases.values():
            # The subquery would take the outer table's name for its own.
            keys = [each.as_(f"key_{at}") for at, each in enumerate(others)]
            rows = exp.Select().from_(inner.select(tests).select(*keys, copy=False).subquery("linked_rows"))
            others = [exp.column(key.alias) for key in keys]
        else:
            rows = inner.select(tests)
        equal = [one.eq(other) for one, other in zip(others, own, strict=True)]
        return exp.Exists(this=rows.select("1", copy=False).where(*equal, copy=False))

    def _known(self, scope: Scope, link: Link, negated: bool) -> list[Sql]:
        """A row whose key is NULL is linked to nothing, so the negation must hold of it."""
        own = [Place(link.table, column) for column, _ in link.pairs if negated]
        return [
            functions.is_known(scope.column(each)) for each in own if self._schema.column(each).may_be_null
        ]

    def _compare(self, scope: Scope, test: Compare) -> Sql:
        operator, place = test.operator, test.subject if isinstance(test.subject, Place) else None
        operands = [
            self._mark(Slot(place, operator if place else "", at, each.value))
            if isinstance(each, Value)
            else self._value(scope, each)
            for at, each in enumerate(test.operands)
        ]
        subject = self._value(scope, test.subject)
        by_day = place and not place.period and self._schema.column(place).type == "datetime"
        if by_day and any(isinstance(each, Value) for each in test.operands):
            subject = functions.period_of(subject, "day", self._dialect)
        match operator:
            case "known" | "missing":
                return exp.Is(this=subject, expression=exp.Null(), negate=operator == "known")
            case "between":
                return exp.Between(this=subject, low=operands[0], high=operands[1])
            case "either":
                return exp.In(this=subject, expressions=operands)
        if operator in functions.SEARCHES:
            return functions.search(subject, operator, operands[0])
        return _COMPARISONS[operator](this=subject, expression=operands[0])

    # Expressions.

    def _shown(self, scope: Scope, expression: Expression) -> Sql:
        """A column is shown as it is stored, even where it is compared as a number."""
        is_plain = isinstance(expression, Place) and not expression.period
        is_plain &= expression not in scope.computed
        return scope.column(places(expression)[0]) if is_plain else self._value(scope, expression)

    def _value(self, scope: Scope, expression: Expression) -> Sql:
        if expression in scope.computed:
            return scope.computed[expression].copy()
        match expression:
            case Place():
                column, spelt = self._schema.column(expression), scope.column(expression)
                if expression.period and column.role == "date":
                    return functions.period_of(spelt, expression.period, self._dialect)
                return functions.as_number(spelt, self._dialect) if column.stored_as_text else spelt
            case Aggregate():
                return self._aggregate(scope, expression)
            case Ratio(part, whole, percent):
                return functions.ratio(self._value(scope, part), self._value(scope, whole), percent)
            case Change():
                return self._change(scope, expression)
            case Query():
                return exp.Subquery(this=self.select(expression))
            case Value(value):
                return self._mark(Slot(None, value=value))
        raise TypeError("A name may be several columns, so it can only be selected or grouped by.")

    def _aggregate(self, scope: Scope, aggregate: Aggregate, *tests: Sql) -> Sql:
        """Over the rows that pass the tests."""
        function, place = self._schema.function_of(aggregate), aggregate.place
        if scope.is_optional(place):
            tests = (*tests, *self._tests(scope, scope.counted))
        value, distinct = (
            self._counted(scope, place) if function == "count" else (self._value(scope, place), False)
        )
        if tests:
            value = functions.when(functions.all_of(tests), exp.convert(1) if value.is_star else value)
        if function == "count":
            return exp.Count(this=exp.Distinct(expressions=[value]) if distinct else value)
        return _AGGREGATES[function](this=value)

    def _counted(self, scope: Scope, place: Place) -> tuple[Sql, bool]:
        """What COUNT takes so as to count each thing once, and whether it needs DISTINCT."""
        schema = self._schema
        if place.column:
            return self._value(scope, place), True
        if schema.repeats(place.table) or (scope.multiplies(place) and schema.is_unique(place)):
            keys = [scope.column(replace(key, via=place.via)) for key in schema.keys(place.table)]
            return functions.as_one_value(keys), True
        if scope.is_optional(place):
            return scope.column(replace(place, column=scope.path(place)[-1].other_column)), False
        return exp.Star(), False

    def _change(self, scope: Scope, change: Change) -> Sql:
        at = self._mark(Slot(change.time, "change", value=change.at.value))
        if change.time.period == "month":
            period, at = (
                functions.month_number(each, self._dialect) for each in (scope.column(change.time), at)
            )
        else:
            period = self._value(scope, change.time)
        earlier = exp.Sub(this=at.copy(), expression=exp.convert(change.back))
        now, before = (
            self._aggregate(scope, change.amount, exp.EQ(this=period.copy(), expression=each))
            for each in (at, earlier)
        )
        return exp.Sub(this=functions.ratio(now, before, percent=True), expression=exp.convert(100))

    def _mark(self, slot: Slot) -> Sql:
        # sqlglot would respell a placeholder for each engine, and `data.sql` takes `:name` for all.
        return exp.Var(this=":" + self._written.parameter(slot).name)


def _compared(conditions: Conditions) -> Iterator[Place]:
    """The columns that the conditions compare, short of any path of their own to other rows."""
    for condition in conditions:
        if isinstance(condition, Compare):
            yield from places(condition.subject, *condition.operands)
        elif isinstance(condition, Extreme):
            yield from places(condition.subject)
        elif isinstance(condition, AnyOf | Not | Related) and not condition.place.via:
            yield from _compared(condition.conditions)


def _ranked_among(ranking: Condition, filters: Conditions) -> Condition:
    """A ranking that does not say which rows compete takes those that the filters leave."""
    if isinstance(ranking, Extreme | InGroup) and ranking.among is None:
        return replace(ranking, among=filters)
    return ranking


def _optional_link(query: Query, scope: Scope) -> Link | None:
    """The link to the rows that are counted, where a group that has none of them may be the answer."""
    # The bottom few may have none, and a list that is only sorted by a count must be whole.
    keys = [
        o.key for o in query.order[:1] if (not o.descending if query.limit else o.key not in query.select)
    ]
    lowest = [Extreme(key, "min") for key in keys]
    counted = [scope.path(places(test.subject)[0]) for test in (*query.having, *lowest) if admits_none(test)]
    grouped = {link for place in places(*query.groups) for link in scope.path(place)}
    return next((path[0] for path in counted if path and path[0] not in grouped), None)
