"""Mends what an engine computes otherwise than people mean it: quotients, missing values and groups."""

from typing import Any

from sqlglot import exp

from evolve.query.doubling import conjuncts
from evolve.query.lookups import is_unique
from evolve.query.repairs.case import Case


def divide_exactly(case: Case) -> None:
    """Some engines drop the remainder of whole numbers. `year / 10 * 10` relies on that, and is left."""
    for division in case.all(exp.Div) if case.schema.dialect in ("sqlite", "postgres") else ():
        above = division.parent.parent if isinstance(division.parent, exp.Paren) else division.parent
        rounds_down = isinstance(above, exp.Mul) and above.expression == division.expression
        if not (rounds_down or _is_fraction(case, division)):
            division.set("this", exp.Mul(this=division.this, expression=exp.Literal.number("1.0")))


def sort_missing_last(case: Case) -> None:
    """Otherwise a row that has no value would win a ranking."""
    for order in case.all(exp.Ordered):
        select = order.parent_select
        named = [each for each in select.selects if each.alias == order.this.name] if select else []
        columns = (node for each in (order, *named) for node in each.find_all(exp.Column))
        if any(place[1].nulls for place in map(case.query.place, columns) if place):
            order.set("nulls_first", False)


def complete_groups(case: Case) -> None:
    """Columns that are selected beside a total are grouped by, and a test of a total moves to HAVING."""
    for select in case.all(exp.Select):
        _move_tests_of_totals(select)
        plain = [each.unalias() for each in select.selects if not _totals(each, select)]
        plain = [each for each in plain if each.find(exp.Column) and not each.find(exp.Window, exp.Star)]
        totals, group = _totals(select, select), select.args.get("group")
        if not (plain and totals):
            continue
        if group:
            # SQLite takes such a column from any row of the group. The other engines refuse the query.
            is_by_columns = all(isinstance(each, exp.Column) for each in group.expressions)
            if case.schema.dialect != "sqlite" and group.expressions and is_by_columns:
                grouped = {each.name.lower() for each in group.expressions}
                lacking = [c for c in plain if isinstance(c, exp.Column) and c.name.lower() not in grouped]
                select.group_by(*(each.copy() for each in lacking), copy=False)
        elif len(totals) == 1 and isinstance(totals[0], exp.Min | exp.Max) and not case.asks("each"):
            ranked = exp.Ordered(this=totals[0].this.copy(), desc=isinstance(totals[0], exp.Max))
            totals[0].replace(totals[0].this)
            select.order_by(ranked, append=False, copy=False).limit(1, copy=False)
        else:
            select.group_by(*(each.copy() for each in plain), copy=False)


def rank_groups_by_total(case: Case) -> None:
    """Groups that are sorted by an amount of their rows would be ranked by any one of those rows."""
    for select in case.all(exp.Select):
        group, order = select.args.get("group"), select.args.get("order")
        if not (group and order and all(isinstance(each, exp.Column) for each in group.expressions)):
            continue
        by, grouped = order.expressions[0].this, list(filter(None, map(case.query.place, group.expressions)))
        is_selected = by.name.lower() in (name.lower() for name in select.named_selects)
        place = case.query.place(by) if isinstance(by, exp.Column) and not is_selected else None
        if not (place and place[1].role == "measure" and len(grouped) == len(group.expressions)):
            continue
        own = [column.name for table, column in grouped if table is place[0]]
        tables = {table.name for table in case.tables(select).values()}
        # A group has only one such amount if it is one row of that table, or is made of that row's children.
        is_single = place[1].name in own or (own and is_unique(place[0], own))
        if not (is_single or tables & set(case.schema.joins.children(place[0].name))):
            by.replace(exp.Sum(this=by.copy()))


def rank_top_few(case: Case) -> None:
    """A limit of several on the rows that equal an extreme was meant to rank them all."""
    select = case.query.tree
    where, limit = (select.args.get(clause) for clause in ("where", "limit"))
    if not (where and limit and isinstance(test := where.this, exp.EQ | exp.In)) or select.args.get("order"):
        return
    inner, count = test.find(exp.Select), limit.expression.name
    if (
        not (inner and count.isdecimal() and int(count) > 1)
        or inner.args.get("where")
        or inner.args.get("group")
    ):
        return
    extreme = inner.selects[0]
    if isinstance(extreme, exp.Min | exp.Max) and extreme.this == test.this and count in case.question:
        where.pop()
        select.order_by(exp.Ordered(this=test.this, desc=isinstance(extreme, exp.Max)), copy=False)


def _move_tests_of_totals(select: Any) -> None:
    """With no groups, the total that a row is compared with is that of all the rows."""
    tests = conjuncts(where.this) if (where := select.args.get("where")) else []
    moved = [test for test in tests if _totals(test, select)]
    rest = [test for test in tests if not _totals(test, select)]
    if not moved:
        return
    select.set("where", exp.Where(this=exp.and_(*rest)) if rest else None)
    for test in moved:
        if select.args.get("group") or test.find(exp.Count):
            select.having(test, copy=False)
            continue
        for total in _totals(test, select):
            rows = select.select(total.copy(), append=False)
            for clause in ("order", "limit", "distinct"):
                rows.set(clause, None)
            total.replace(exp.Subquery(this=rows))
        select.where(test, copy=False)


def _totals(node: Any, select: Any) -> list[Any]:
    """The aggregates of this SELECT itself. SQLite's MAX of several values is none."""
    return [
        each
        for each in node.find_all(exp.AggFunc)
        if each.find_ancestor(exp.Window, exp.Select) is select
        and not (isinstance(each, exp.Min | exp.Max) and each.expressions)
    ]


def _is_fraction(case: Case, node: Any) -> bool:
    """Whether the expression surely gives numbers with a fractional part."""
    if isinstance(node, exp.Literal):
        return "." in node.name
    if isinstance(node, exp.Column):
        return bool(place := case.query.place(node)) and place is not None and place[1].type == "real"
    if isinstance(node, exp.Cast):
        return bool(node.to.is_type(*exp.DataType.REAL_TYPES))
    if isinstance(node, exp.Paren | exp.Sum | exp.Min | exp.Max | exp.Nullif):
        return _is_fraction(case, node.this)
    if isinstance(node, exp.Add | exp.Sub | exp.Mul | exp.Div):
        return _is_fraction(case, node.this) or _is_fraction(case, node.expression)
    return isinstance(node, exp.Avg)
