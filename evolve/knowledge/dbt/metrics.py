"""Writes the query of a dbt metric: a simple one, a ratio, or a formula of others."""

import re
from collections.abc import Callable, Sequence

import sqlglot
from sqlglot import exp

from evolve.knowledge.dbt.manifest import Condition, Input, Manifest, SemanticModel
from evolve.sources.protocol import QueryError

_AGGREGATES = {
    "sum": "SUM({})", "min": "MIN({})", "max": "MAX({})", "average": "AVG({})", "count": "COUNT({})",
    "count_distinct": "COUNT(DISTINCT {})", "sum_boolean": "SUM(CASE WHEN {} THEN 1 ELSE 0 END)",
}  # fmt: skip
_DIMENSION = re.compile(r"""\{\{\s*Dimension\(\s*['"](\w+?)__(\w+)['"]\s*\)\s*\}\}""")
_DEEPEST = 8


class MetricWriter:
    """Its queries are in the project's dialect. One for a period takes `:start` and `:end`."""

    def __init__(self, manifest: Manifest, dialect: str, table_of: Callable[[str], str]) -> None:
        """`table_of` gives a node's table, as a query spells it."""
        self._metrics = {metric.name: metric for metric in manifest.metrics.values()}
        self._models = list(manifest.semantic_models.values())
        self._dialect, self._table_of = dialect, table_of

    def query(self, name: str, for_period: bool) -> str:
        value = self._value(Input(name=name), [], for_period, 0)
        return value[1:-1] if self._metrics[name].type == "simple" else f"SELECT {value}"

    def _value(self, used: Input, outer: Sequence[Condition], for_period: bool, depth: int) -> str:
        if not (metric := self._metrics.get(used.name)) or depth > _DEEPEST:
            raise QueryError(f"the metric {used.name} cannot be worked out")
        if used.offset_window or used.offset_to_grain:
            raise QueryError("it compares periods")
        conditions = [*outer, *used.filter.where_filters, *metric.filter.where_filters]
        formula = metric.type_params

        def value(part: Input) -> str:
            return self._value(part, conditions, for_period, depth + 1)

        if metric.type == "simple" and formula.measure:
            return self._measured(formula.measure, conditions, for_period)
        if metric.type == "ratio" and formula.numerator and formula.denominator:
            return f"(1.0 * {value(formula.numerator)} / NULLIF({value(formula.denominator)}, 0))"
        if metric.type != "derived":
            raise QueryError(f"a metric of type {metric.type or 'unknown'} is not read in this form")
        parts = {(each.alias or each.name).lower(): value(each) for each in formula.metrics}
        tree = sqlglot.parse_one(f"({formula.expr})", read=self._dialect)
        for column in list(tree.find_all(exp.Column)):
            column.replace(exp.var(parts.get(column.name.lower(), column.name)))
        return tree.sql(self._dialect)

    def _measured(self, used: Input, conditions: Sequence[Condition], for_period: bool) -> str:
        found = [(model, each) for model in self._models for each in model.measures if each.name == used.name]
        if not found or not found[0][0].depends_on.nodes:
            raise QueryError(f"no semantic model has the measure {used.name}")
        model, measure = found[0]
        if measure.agg not in _AGGREGATES or measure.non_additive_dimension:
            raise QueryError(f"its measure {measure.name} is no plain sum, count, mean or extreme")
        tests = [f"({_filled(each, model)})" for each in (*conditions, *used.filter.where_filters)]
        if for_period:
            time = measure.agg_time_dimension or model.defaults.get("agg_time_dimension")
            if not (day := next((each.sql for each in model.dimensions if each.name == time), "")):
                raise QueryError(f"its measure {measure.name} has no time")
            tests += [f"({day}) >= :start", f"({day}) < :end"]
        value = _AGGREGATES[measure.agg].format(measure.sql)
        value = value if used.fill_nulls_with is None else f"COALESCE({value}, {used.fill_nulls_with})"
        where = f" WHERE {' AND '.join(tests)}" if tests else ""
        return f"(SELECT {value} FROM {self._table_of(model.depends_on.nodes[0])}{where})"


def _filled(condition: Condition, model: SemanticModel) -> str:
    own = {model.primary_entity, *(each.name for each in model.entities if each.type != "foreign")}
    plain = {each.name: f"({each.sql})" for each in model.dimensions if each.type == "categorical"}
    sql = _DIMENSION.sub(
        lambda named: plain.get(named[2], named[0]) if named[1] in own else named[0],
        condition.where_sql_template,
    )
    if "{{" in sql:
        raise QueryError("its filter needs more than the plain dimensions of its own model")
    return sql
