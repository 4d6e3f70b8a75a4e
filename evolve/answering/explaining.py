"""Says in words what a query does, so that a person can see how their question was read."""

import re
from collections.abc import Iterator
from typing import Any

from sqlglot import exp

from evolve.catalog import Catalog
from evolve.language.words import spoken
from evolve.prompts import Prompts
from evolve.tools.queries import ParsedQuery
from evolve.tools.results import Result, spelt

_WRAPPERS = (
    exp.Alias,
    exp.Paren,
    exp.Cast,
    exp.Lower,
    exp.Upper,
    exp.Round,
    exp.Coalesce,
    exp.Nullif,
    exp.Escape,
)
_PARTS_OF_A_DATE = {"4": "year", "7": "month", "10": "day", "%Y": "year", "%Y-%m": "month"}


def explained(catalog: Catalog, result: Result, say: Prompts) -> str:
    """Nothing, unless the result came of one query."""
    asked = [each for each in result.accesses if each.method == "sql"]
    if len(asked) != 1 or not (query := ParsedQuery(asked[0].subject, catalog.survey)).is_parsed:
        return ""
    text = _Explainer(query, asked[0].kwargs, say).said(query.tree)
    text = re.sub(r"\b(total|average) \1\b", r"\1", text)  # A column may be called "total".
    return say.text("answering.explain.whole", text=text[:1].upper() + text[1:])


class _Explainer:
    """Puts each node into the words of `answering.explain`. A node that has none there stays SQL."""

    def __init__(self, query: ParsedQuery, values: dict[str, Any], say: Prompts) -> None:
        self._query, self._values, self._say = query, values, say
        self._words: dict[str, str] = say["answering.explain"]

    def said(self, node: Any) -> str:
        node = _bare(node)
        match node:
            case None:
                return ""
            case exp.Select():
                return self._select(node)
            case exp.Union():
                return self._listed([node.this, node.expression])
            case exp.Column() if not node.is_star:
                return self._column(node)
            case exp.Placeholder():
                return spelt([self._values.get(node.name)])
            case exp.Literal() | exp.Boolean():
                return str(node.this)
            case exp.Count():
                return self._count(node)
            case exp.Max() | exp.Min() if isinstance(_bare(node.this), exp.Case):
                return self.said(node.this)
            case exp.Case():
                return self._case(node)
            case exp.Substring() | exp.TimeToStr() | exp.DPipe() if node.find(exp.Column):
                return self._period(node)
            case exp.Div():
                scale = _bare(node.this).this.name if isinstance(_bare(node.this), exp.Mul) else ""
                part = _bare(node.this).expression if scale in ("1.0", "100.0") else node.this
                return self._fill("percent" if scale == "100.0" else "div", part, node.expression)
            case exp.Tuple() | exp.Distinct():
                return self._listed(node.expressions)
            case exp.Star() | exp.Column():
                return self._words["star"]
        return self._test(node)

    def _test(self, node: Any) -> str:
        match node:
            case exp.And():
                return self._words["and"].join(self._tests(node))
            case exp.Or():
                return self._fill("or", node.this, node.expression)
            case exp.Not() if isinstance(_bare(node.this), exp.Is):
                return self._fill("known", _bare(node.this).this)
            case exp.Not() if isinstance(inner := _denied_rows(node), exp.Select):
                return self._words["none"].format(self._rows(inner, guards=False))
            case exp.LTE() if _is_ranked_in_groups(window := _definition(node.this)):
                key = window.args["order"].expressions[0]
                ranking = "top_of_each" if key.args.get("desc") else "bottom_of_each"
                return self._fill(ranking, key.this, node.expression, window.args["partition_by"][0])
            case exp.Is():
                return self._fill("known" if node.args.get("negate") else "missing", node.this)
            case exp.EQ() if extreme := _extreme_of(node):
                return self._fill(f"is_{extreme}", node.this)
            case exp.In() if isinstance(inner := _bare(node.args.get("query")), exp.Select):
                tests = self._words["and"].join(self._conditions(inner))
                return tests or self._words["linked"].format(self._things(inner))
            case exp.In():
                return self._words["in"].format(self.said(node.this), self._listed(node.expressions))
            case exp.Between():
                return self._fill("between", node.this, node.args["low"], node.args["high"])
            case exp.Like() | exp.ILike():
                pieces = node.expression.find_all(exp.Placeholder)
                text = next(map(self.said, pieces), "") or self.said(node.expression).strip("%")
                return self._words["like"].format(self.said(node.this), text)
            case exp.Exists() if isinstance(inner := _bare(node.this), exp.Select):
                return self._words["exists"].format(self._rows(inner))
        parts = [each for each in (node.this, node.args.get("expression")) if each]
        is_plain = isinstance(node, exp.Binary | exp.Unary | exp.AggFunc) and not node.expressions
        if is_plain and parts and self._words.get(node.key, "").count("{") == len(parts):
            return self._fill(node.key, *parts)
        return self._query.sql(node)

    def _select(self, select: exp.Select) -> str:
        source = _bare(select.args["from_"].this) if select.args.get("from_") else None
        if isinstance(source, exp.Union):
            return self.said(source)
        if not select.selects:
            return self._query.sql(select)
        shown = self._listed([each for each in select.selects if not isinstance(_bare(each), exp.Literal)])
        if source is None:
            is_test = isinstance(_bare(select.selects[0]), exp.Predicate | exp.Not)
            return self._words["whether"].format(shown) if is_test else shown
        order, limit = select.args.get("order"), select.args.get("limit")
        counted, rows = self._words["count"].format(self._things(select)), self._rows(select)
        if counted in shown:
            parts = [shown.replace(counted, self._words["count"].format(rows), 1)]
        else:
            parts = [self._words["of"].format(shown, rows)]
        group = select.args.get("group")
        if group and group.expressions and any(each.find(exp.AggFunc) for each in select.selects):
            parts.append(self._fill("each", group.expressions[0]))
        parts += [
            self._fill("descending" if key.args.get("desc") else "ascending", key.this)
            for key in (order.expressions[:1] if order else [])
        ]
        parts += [self._fill("limit", limit.args.get("count") or limit.expression)] if limit else []
        return self._words["comma"].join(parts)

    def _rows(self, select: exp.Select, guards: bool = True) -> str:
        things, tests = self._things(select), self._words["and"].join(self._conditions(select, guards))
        return self._words["where"].format(things, tests) if tests else things

    def _conditions(self, select: exp.Select, guards: bool = True) -> list[str]:
        clauses = (each.args.get(key) for each in _layers(select) for key in ("where", "having"))
        return self._tests(*(c.this for c in clauses if c and (guards or not _is_guard(c.this))))

    def _tests(self, *nodes: Any) -> list[str]:
        """A test that a value is there only guards the others, unless it stands alone."""
        tests = [each for node in nodes for each in (node.flatten() if isinstance(node, exp.And) else [node])]
        said = []
        for test in [each for each in tests if not _is_guard(each)] or tests:
            # A test of linked rows is said as their conditions.
            inner = _bare(test.args.get("query")) if isinstance(test, exp.In) else None
            said += (isinstance(inner, exp.Select) and self._conditions(inner)) or [self.said(test)]
        return list(dict.fromkeys(said))

    def _things(self, select: exp.Select) -> str:
        """The table whose rows a count would count: of those joined, the one with the most rows."""
        nodes = [
            node
            for each in _layers(select)
            for node in each.find_all(exp.Table)
            if node.parent_select is each
        ]
        tables = list(filter(None, map(self._query.table, nodes)))
        table = max(tables, key=lambda each: each.rows, default=None)
        return self._words["rows"].format(spoken(table.label or table.name) if table else "").strip()

    def _column(self, node: exp.Column) -> str:
        if defined := _definition(node):
            return self.said(defined)
        if not (place := self._query.place(node)):
            return spoken(node.name)
        table, column = place
        name, noun = spoken(column.label or column.name), spoken(table.label or table.name)
        is_vague = name in self._words["vague"].split() and self._query.tree.find(exp.Join, exp.Subquery)
        return f"{noun} {name}" if is_vague else name

    def _count(self, node: exp.Count) -> str:
        if isinstance(node.this, exp.Distinct):
            return self._fill("distinct", node.this)
        counted = self._things(node.parent_select) if node.parent_select else ""
        if isinstance(case := _bare(node.this), exp.Case):
            counted = self._words["where"].format(counted, self.said(case.args["ifs"][0].this))
        return self._words["count"].format(counted)

    def _case(self, node: exp.Case) -> str:
        """A test that only picks a part of a union, or a number out of text, says nothing to a person."""
        first = node.args["ifs"][0]
        if len(node.args["ifs"]) > 1:
            return self._query.sql(node)
        value, test = self.said(first.args["true"]), first.this
        is_idle = test.find(exp.Glob, exp.RegexpLike, exp.Anonymous) or not any(
            map(self._query.place, test.find_all(exp.Column))
        )
        return value if is_idle else self._words["where"].format(value, self.said(test))

    def _period(self, node: Any) -> str:
        spelling = node.args.get("length") or node.args.get("format")
        place = self._query.place(column := node.find(exp.Column))
        part = "quarter" if node.find(exp.Case) else _PARTS_OF_A_DATE.get(spelling.name if spelling else "")
        return (
            self._fill(part, column) if part and place and place[1].role == "date" else self._query.sql(node)
        )

    def _listed(self, nodes: list[Any]) -> str:
        return self._words["comma"].join(dict.fromkeys(map(self.said, nodes)))

    def _fill(self, key: str, *nodes: Any) -> str:
        return self._words[key].format(*map(self.said, nodes))


def _bare(node: Any) -> Any:
    while isinstance(node, (*_WRAPPERS, exp.Subquery)):
        node = node.this
    return node


def _layers(select: Any) -> Iterator[exp.Select]:
    """A SELECT, and those that it reads from in turn."""
    while isinstance(select, exp.Select | exp.Union):
        if isinstance(select, exp.Union):
            select = select.this
            continue
        yield select
        select = _bare(select.args["from_"].this) if select.args.get("from_") else None


def _definition(node: Any) -> Any:
    """What a column stands for, if it is named in a SELECT that its own reads from."""
    layers = list(_layers(node.parent_select))[1:] if isinstance(node, exp.Column) else []
    named = (each for layer in layers for each in layer.selects if isinstance(each, exp.Alias))
    return next((each.this for each in named if each.alias == node.name), None)


def _denied_rows(node: exp.Not) -> Any:
    """The subquery of a NOT IN, beside which there may be tests that its key is known."""
    denied = _bare(node.this)
    tests = [t for t in (denied.flatten() if isinstance(denied, exp.And) else [denied]) if not _is_guard(t)]
    return _bare(tests[0].args.get("query")) if len(tests) == 1 and isinstance(tests[0], exp.In) else None


def _extreme_of(test: exp.EQ) -> str:
    """`max` or `min`, where a value is compared with that of its own kind."""
    inner = _bare(test.expression)
    best = _bare(inner.selects[0]) if isinstance(inner, exp.Select) else None
    if not isinstance(best, exp.Max | exp.Min):
        return ""
    names = {each.name for each in best.find_all(exp.Column)}
    is_own = test.this.find(exp.AggFunc) or names == {each.name for each in test.this.find_all(exp.Column)}
    return str(best.key) if is_own else ""


def _is_ranked_in_groups(node: Any) -> bool:
    return isinstance(node, exp.Window) and bool(node.args.get("order") and node.args.get("partition_by"))


def _is_guard(test: Any) -> bool:
    is_denied = isinstance(test, exp.Not) and isinstance(test.this, exp.Is)
    return is_denied or (isinstance(test, exp.Is) and bool(test.args.get("negate")))
