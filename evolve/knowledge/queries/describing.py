"""Says in plain but stiff words what a query gives, for one that came without its question."""

from typing import Any

from sqlglot import exp

from evolve.language.words import spoken
from evolve.prompts import Prompts


def description(prompts: Prompts, tree: Any) -> str:
    """It names each value that the query tests, so that those can become parameters."""
    forms: dict[str, str] = prompts["importing.sql"]

    def listed(nodes: Any, joint: str = forms["comma"]) -> str:
        return joint.join(dict.fromkeys(filter(None, map(said, nodes))))

    def said(node: Any) -> str:
        match node:
            case exp.Select():
                return select(node)
            case exp.Column() | exp.Table() if not node.is_star:
                return spoken(node.name)
            case exp.Star():
                return forms["star"]
            case exp.Literal():
                return str(node.name).strip("%")
            case exp.Boolean() | exp.Null() | exp.Neg():
                return node.sql().lower()
            case exp.EQ() if isinstance(node.this, exp.Column) and isinstance(node.expression, exp.Column):
                return ""
            case exp.Alias() | exp.Cast() | exp.Round() | exp.Coalesce():
                return said(node.this)
            case exp.And() | exp.Or() | exp.Union():
                return listed((node.this, node.expression), forms[node.key])
        parts = [*node.iter_expressions()]
        if node.key in forms and parts:
            return forms[node.key].format(said(parts[0]), listed(parts[1:]))
        return listed((each for each in parts if not (each.is_string and "%" in each.name)), " ")

    def select(node: Any) -> str:
        def meant(key: Any) -> Any:
            is_place = key.is_int and 0 < int(key.name) <= len(node.selects)
            return node.selects[int(key.name) - 1] if is_place else key

        args = node.args
        sources = [each.this for each in (args.get("from_"), *(args.get("joins") or [])) if each]
        order = args["order"].expressions[0] if args.get("order") else None
        return prompts.text(
            "importing.select",
            selected=listed(node.selects),
            tables=listed(sources, forms["and"]),
            where=listed(filter(None, (args.get("where"), args.get("having"))), forms["and"]),
            group=listed(map(meant, args["group"].expressions)) if args.get("group") else "",
            order=said(meant(order.this)) if order else "",
            descending=bool(order and order.args.get("desc")),
            limit=said(args["limit"]) if args.get("limit") else "",
            clauses=[f"{spoken(each.alias)}: {said(each.this)}" for each in node.ctes],
        )

    text = " ".join(said(tree).split())
    return text[:1].upper() + text[1:]
