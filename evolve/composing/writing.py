"""Writes a plan as SQL. A table that is only tested is not joined, so that no row is counted twice."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from evolve.composing.parts import Place
from evolve.composing.plans import Among, Condition, Either, Output, Plan, Related, Tallied, Test, Versus
from evolve.composing.schema import Schema, Step
from evolve.grammar.sql import COMPARISONS
from evolve.linking.words import EXTREMES
from evolve.sources.dialects import as_number, joined, period_of, quote
from evolve.sources.protocol import Cell
from evolve.tools.programs import identifier

_SIGNS = {**COMPARISONS, "from": ">=", "until": "<="}
_AROUND = {"like": ("%", "%"), "starts": ("", "%"), "ends": ("%", "")}


class Writer:
    """After `write`, `arguments` holds the query's values, and `steps` the joins that it follows."""

    def __init__(self, schema: Schema, said: Collection[Place]) -> None:
        self._schema, self._said = schema, said
        self.arguments: dict[str, Cell] = {}
        self.steps: set[Step] = set()

    def write(self, plan: Plan) -> str:
        keys = [(plan.order, plan.descending), *plan.then] if plan.order else []
        used = [*(output.place for output in (*plan.outputs, *dict(keys))), *plan.groups]
        tables = [place.table for place in used]
        shown = ", ".join(self._output(output, True, tables) for output in plan.outputs)
        rows = self._rows(tables, plan.conditions)
        sql = f"SELECT {'DISTINCT ' * plan.distinct}{shown} {rows}"
        if plan.groups:
            sql += (
                f" GROUP BY {', '.join(self._output(Output(each), as_stored=True) for each in plan.groups)}"
            )
        if order := ", ".join(self._output(key, beside=tables) + " DESC" * down for key, down in keys):
            sql += f" ORDER BY {order}"
        return sql + (f" LIMIT {plan.limit}" if plan.limit else "")

    def _rows(self, tables: Iterable[str], conditions: Sequence[Condition], *tests: str) -> str:
        first, *others = dict.fromkeys(tables)
        reached, sql = {first}, f"FROM {self._name(first)}"
        for table in others:
            for near, far in self._path(reached, table):
                reached.add(far.table)
                sql += f" JOIN {self._name(far.table)} ON {self._column(near)} = {self._column(far)}"
        where = " AND ".join([*self._tests(reached, conditions), *tests])
        return f"{sql} WHERE {where}" if where else sql

    def _tests(self, reached: Collection[str], conditions: Sequence[Condition]) -> list[str]:
        tests, beyond = [], defaultdict(list)
        for condition in conditions:
            if path := self._path(reached, condition.place.table):
                beyond[path[0]].append(condition)
            elif not isinstance(condition, Related):
                tests.append(self._test(reached, condition))
        return [*tests, *(self._among(near, far, inner) for (near, far), inner in beyond.items())]

    def _test(self, reached: Collection[str], condition: Condition) -> str:
        place = condition.place
        match condition:
            case Test(_, operator, _, Place() as other):
                return f"{self._value(place)} {_SIGNS[operator]} {self._value(other)}"
            case Test(_, operator, values):
                return self._compared(place, operator, values)
            case Either(_, options):
                return f"({' OR '.join(test for each in options for test in self._tests(reached, [each]))})"
            case Among(_, inner, negated):
                tests = (
                    [self._among(place, place, inner)] if place.column else self._tests([place.table], inner)
                )
                return f"{'NOT ' * negated}({' AND '.join(tests or ['1 = 1'])})"
            case Versus(_, operator, function, inner):
                mark = f"SELECT {self._output(Output(place, function))} {self._rows([place.table], inner)}"
                return f"{self._value(place)} {_SIGNS[operator]} ({mark})"
        assert isinstance(condition, Tallied)
        key = self._output(Output(place), as_stored=True)
        amount = self._output(condition.amount, beside=[place.table])
        rows = self._rows(
            [place.table, condition.amount.place.table], condition.conditions, self._known(place)
        )
        rows += f" GROUP BY {key}"
        if condition.operator in EXTREMES:
            amounts = f"(SELECT {amount} AS amount {rows}) AS amounts"
            passing = f"= (SELECT {condition.operator.upper()}(amount) FROM {amounts})"
        else:
            passing = f"{_SIGNS[condition.operator]} {self._slot(Place('', 'n'), condition.values[0])}"
        return f"{key} IN (SELECT {key} {rows} HAVING {amount} {passing})"

    def _compared(self, place: Place, operator: str, values: tuple[Cell, ...]) -> str:
        if operator in ("known", "missing"):
            return f"{self._value(place)} IS {'NOT ' * (operator == 'known')}NULL"
        if around := _AROUND.get(operator.removeprefix("un")):
            text = self._slot(place, re.sub(r"[!%_]", r"!\g<0>", str(values[0])))
            pattern = joined([f"'{around[0]}'", f"LOWER({text})", f"'{around[1]}'"], self._schema.dialect)
            sign = "NOT LIKE" if operator.startswith("un") else "LIKE"
            return f"LOWER({self._column(place)}) {sign} {pattern} ESCAPE '!'"
        slots = [self._slot(place, value) for value in values]
        value = self._value(place)
        if self._schema.column(place).type == "datetime" and not place.period:
            value = period_of(value, "day", self._schema.dialect)
        return f"{value} {_SIGNS.get(operator, 'BETWEEN')} {' AND '.join(slots)}"

    def _among(self, near: Place, far: Place, conditions: Sequence[Condition]) -> str:
        # One NULL in the list would make its negation hold of nothing.
        known = [self._known(far)] if self._schema.column(far).nulls else []
        rows = self._rows([far.table], conditions, *known)
        return f"{self._column(near)} IN (SELECT {self._column(far)} {rows})"

    def _output(self, output: Output, as_stored: bool = False, beside: Iterable[str] = ()) -> str:
        place, function = output.place, output.function
        if function == "count":
            if not place.column and not self._schema.is_repeated(place.table, beside):
                return "COUNT(*)"
            return f"COUNT(DISTINCT {self._value(place if place.column else self._schema.key(place.table))})"
        if function:
            return f"{function.upper()}({self._value(place)})"
        return self._column(place) if as_stored and not place.period else self._value(place)

    def _value(self, place: Place) -> str:
        name, dialect = self._column(place), self._schema.dialect
        if place.period:
            return period_of(name, place.period, dialect)
        return as_number(name, dialect) if self._schema.column(place).stored_as_text else name

    def _known(self, place: Place) -> str:
        return f"{self._column(place)} IS NOT NULL"

    def _slot(self, place: Place, value: Cell) -> str:
        name = next((name for name, known in self.arguments.items() if repr(known) == repr(value)), None)
        name = name or identifier(place.period or place.column, self.arguments)
        self.arguments[name] = value
        return f":{name}"

    def _path(self, reached: Collection[str], table: str) -> list[Step]:
        path = [] if table in reached else self._schema.path(reached, table, self._said)
        self.steps.update(path)
        return path

    def _column(self, place: Place) -> str:
        owner = f"{self._name(place.table)}." if len(self._schema.tables) > 1 else ""
        return owner + self._name(place.column)

    def _name(self, name: str) -> str:
        return quote(name, self._schema.dialect)
