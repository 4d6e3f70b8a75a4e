"""The queries of built-in probes become trees of expressions.

Both shapes are spelt out here as plain JSON, so that later changes to the classes leave this as it is.
"""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "5"
down_revision = "4"

Json = dict[str, Any]

_PAGE = 500
_VALUE = {"node": "Value"}


def upgrade() -> None:
    connection = op.get_bind()
    for name in ("probes", "questions"):
        table = sa.table(name, sa.column("id"), sa.column("record"))
        page = sa.select(table).order_by(table.c.id).limit(_PAGE)
        after = ""
        while rows := connection.execute(page.where(table.c.id > after)).all():
            for after, text in rows:
                record = json.loads(text)
                holder = record["finding"] if name == "questions" else record
                if holder["query"]:
                    holder["query"] = converted(holder["query"])
                    values = {"record": json.dumps(record, ensure_ascii=False, separators=(",", ":"))}
                    connection.execute(table.update().where(table.c.id == after), values)


def converted(old: Json) -> Json:
    table = old["table"]
    where = [_condition(table, each) for each in old["conditions"]]
    columns = [_place(table, column) for column in old["columns"]]
    head = _by_group(old, columns) if old["group"] else _of_all(table, old["head"], columns)
    return _node("Query", table=table, where=where, **head)


def _of_all(table: str, head: str, columns: list[Json]) -> Json:
    names, count = [_node("Name", place=_place(table))], _aggregate("count", _place(table))
    if head in ("top", "bottom", "descending", "ascending"):
        order = _node("Order", key=columns[0], descending=head in ("top", "descending"))
        return {"select": names, "order": [order], "limit": _VALUE if head in ("top", "bottom") else None}
    share = _node("Ratio", part=count, whole=_node("Query", table=table, select=[count]), percent=True)
    plain = {"list": names, "show": columns, "count": [count], "share": [share]}
    functions = {"distinct": ["count"], "range": ["min", "max"]}.get(head, [head])
    return {"select": plain.get(head) or [_aggregate(function, columns[0]) for function in functions]}


def _by_group(old: Json, columns: list[Json]) -> Json:
    table, head, group = old["table"], old["head"], _place(old["table"], old["group"], old.get("period", ""))
    if head == "ratio":
        return {
            "select": [_node("Ratio", part=_aggregate("sum", columns[0]), whole=_aggregate("sum", group))]
        }
    if head == "records":
        record = _node("RecordHigh", subject=_aggregate("max", columns[0]))
        return {"select": [group], "groups": [group], "having": [record]}
    if head.endswith("ly"):
        span = head.removeprefix("peak_")
        amount = _aggregate("overall" if span == head else "max", columns[0])
        time = {**group, "period": "year" if span == "yearly" else "month"}
        return {"select": [_node("Change", amount=amount, time=time, back=12 * (span == "month_yearly"))]}
    function = "sum" if head == "leader" else head.removesuffix("_by")
    amount = _aggregate(function, columns[0]) if columns else _aggregate("count", _place(table))
    name = _node("Name", place=group)
    if head.endswith("_by"):
        return {"select": [name, amount], "groups": [name]}
    return {"select": [name], "groups": [name], "having": [_of_amount(head, amount)]}


def _of_amount(kind: str, amount: Json) -> Json:
    if kind in ("having", "more_than"):
        return _node("Compare", subject=amount, operator="above")
    return _node("Extreme", subject=amount, function="min" if kind in ("fewest", "lowest") else "max")


def _condition(table: str, old: Json) -> Json:
    operator, place = old["operator"], _place(table, old["column"])
    if old["link"]:
        return _linked(table, old, old["link"])
    if operator in ("highest", "lowest"):
        return _of_amount(operator, place)
    if operator in ("year", "month"):
        return _node("Compare", subject={**place, "period": operator}, operator="equals")
    operands = [_VALUE, _VALUE] if operator in ("between", "either") else []
    if operator.endswith("_average"):
        operands = [_node("Query", table=table, select=[_aggregate("avg", place)])]
    return _node("Compare", subject=place, operator=operator.removesuffix("_average"), operands=operands)


def _linked(table: str, old: Json, link: Json) -> Json:
    start, end = (table, link["column"]), (link["table"], link["other_column"])
    steps = [(*start, *end)]
    if link["via"]:
        pairs, near, far = link["via"]
        steps = [(*start, pairs, near), (pairs, far, *end)]
    fields = ("table", "column", "other_table", "other_column")
    via = [_node("Link", **dict(zip(fields, step, strict=True))) for step in steps]
    place = _node("Place", table=link["table"], via=via)
    if kind := {"related": "Related", "unrelated": "Not"}.get(old["operator"]):
        return _node(kind, place=place, conditions=[_condition(link["table"], each) for each in old["inner"]])
    return _node("InGroup", place=_place(table), test=_of_amount(old["operator"], _aggregate("count", place)))


def _aggregate(function: str, place: Json) -> Json:
    return _node("Aggregate", function=function, place=place)


def _place(table: str, column: str = "", period: str = "") -> Json:
    return _node("Place", table=table, column=column, period=period)


def _node(node: str, **fields: Any) -> Json:
    """An empty field is left out, and so takes its default."""
    return {"node": node, **{name: value for name, value in fields.items() if value}}
