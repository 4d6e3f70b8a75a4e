"""Makes a query give what its question asks for, and no more."""

from sqlglot import exp

from evolve.query.repairs.case import Case


def answer_yes_or_no(case: Case) -> None:
    """Rows that were listed or counted to show that there are any become a yes or a no."""
    select = case.query.tree
    if not (case.asks("any") and isinstance(select, exp.Select) and select.args.get("where")):
        return
    first = select.selects[0].unalias()
    if isinstance(first, exp.Count) and len(select.selects) == 1 and not select.args.get("group"):
        select.select(exp.GT(this=first, expression=exp.Literal.number(0)), append=False, copy=False)
    elif all(isinstance(each.unalias(), exp.Column | exp.Star) for each in select.selects):
        case.query.tree = exp.select(exp.Exists(this=select))


def drop_ranking_column(case: Case) -> None:
    """ "Which shelf is widest?" asks for the shelf, and not for its width too."""
    select = case.query.tree
    if not (isinstance(select, exp.Select) and case.asks("which") and not case.asks("several")):
        return
    order, limit, group = (select.args.get(clause) for clause in ("order", "limit", "group"))
    if not (order and limit and limit.expression.name == "1") or len(select.selects) != 2:
        return
    by, measure = order.expressions[0].this, select.selects[1]
    names = [node for node in select.find_all(exp.Column) if not node.table and node.name == measure.alias]
    by_place = group and any(each.name == "2" for each in group.expressions)
    if (by == measure.unalias() or names == [by]) and not (by_place or select.args.get("distinct")):
        by.replace(measure.unalias().copy())
        measure.pop()
