"""Makes a query give what its question asks for, and no more."""

from sqlglot import exp

from evolve.query.doubling import conjuncts
from evolve.query.lookups import is_unique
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
    by = order.expressions[0].this
    measure = next((each for each in select.selects if each.find(exp.AggFunc)), select.selects[1])
    names = [node for node in select.find_all(exp.Column) if not node.table and node.name == measure.alias]
    by_place = group and any(each.is_number for each in group.expressions)
    if (by == measure.unalias() or names == [by]) and not (by_place or select.args.get("distinct")):
        by.replace(measure.unalias().copy())
        measure.pop()


def label_groups(case: Case) -> None:
    """A total for each group says nothing without the group beside it."""
    select = case.query.tree
    group = select.args.get("group") if isinstance(select, exp.Select) and case.asks("each") else None
    if not group or select.args.get("limit") or any(by.this.is_number for by in case.all(exp.Ordered)):
        return
    is_bare = all(each.unalias().find(exp.AggFunc) for each in select.selects)
    if is_bare and all(each.find(exp.Column) for each in group.expressions):
        select.set("expressions", [*(each.copy() for each in group.expressions), *select.selects])


def count_what_is_asked(case: Case) -> None:
    """ "How many crime books?" counts books, and not the one category that is called crime."""
    select = case.query.tree
    if not (isinstance(select, exp.Select) and len(select.selects) == 1 and len(case.all(exp.Table)) == 1):
        return
    count, test = select.selects[0].unalias(), (where := select.args.get("where")) and where.this
    if not (isinstance(count, exp.Count) and isinstance(test, exp.EQ) and isinstance(test.this, exp.Column)):
        return
    place = case.query.place(test.this)
    if not (place and isinstance(test.expression, exp.Literal) and is_unique(place[0], [place[1].name])):
        return
    counted = [child for child in case.schema.joins.children(place[0].name) if case.says(child)]
    if len(counted) == 1:
        select.from_(exp.Table(this=case.name(counted[0])), copy=False)
        count.set("this", exp.Star())
        test.set("this", case.column(select, place[0].name, place[1].name))


def take_share_of_whole(case: Case) -> None:
    """A count that is divided by itself is always 1. The one test of its rows was meant for the part."""
    select = case.query.tree
    where = select.args.get("where") if isinstance(select, exp.Select) and case.asks("share") else None
    counts = [each for each in case.all(exp.Count) if each.parent_select is select]
    if not (where and len(conjuncts(where.this)) == 1 and len(counts) == 2) or select.args.get("group"):
        return
    division = next((each for each in select.find_all(exp.Div) if each.expression.find(exp.Count)), None)
    if not (division and (part := division.this.find(exp.Count))):
        return
    if counts[0] == counts[1] and isinstance(part.this, exp.Distinct) and len(part.this.expressions) == 1:
        counted = part.this.expressions[0]
        counted.replace(exp.case().when(where.pop().this, counted.copy()))
    elif all(isinstance(each.this, exp.Star | exp.Column) for each in counts):
        columns = [case.query.place(each.this) for each in counts if isinstance(each.this, exp.Column)]
        if not any(place and place[1].nulls for place in columns):
            part.set("this", exp.case().when(where.pop().this, exp.Literal.number(1)))


def list_names_once(case: Case) -> None:
    """A list of names would have each as often as a join repeats its row."""
    select = case.query.tree
    if not (isinstance(select, exp.Select) and select.args.get("joins") and len(select.selects) == 1):
        return
    named = select.selects[0].unalias()
    place = case.query.place(named) if isinstance(named, exp.Column) else None
    is_plain = not any(select.args.get(clause) for clause in ("order", "limit", "group", "distinct"))
    if is_plain and place and place[1].type == "text" and is_unique(place[0], [place[1].name]):
        tables = {table.name for table in case.tables(select).values()}
        if tables & set(case.schema.joins.children(place[0].name)):
            select.distinct(copy=False)
