"""A question's fields are grouped by what they describe, and each failed step names its kind of failure."""

import json
import re
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"

_PAGE = 500
# Earlier formats kept only the words that the model was told, in English or Chinese. The first found counts.
_FAILURES = re.compile(
    r"(?P<outvoted>Its result, |它的结果 )"
    r"|(?P<error>Error( on line \d+)?: |出错：)"
    r"|(?P<empty>The result is empty|结果为空)"
    r"|(?P<unparsed>That reply holds no step|没有符合格式要求的步骤)"
    r"|(?P<cut>That reply was cut off|这条回复被截断)"
    r"|(?P<unknown_tool>There is no tool called|没有名为 )"
    r"|(?P<constant>The code reads no data|代码没有读取任何数据)"
    r"|(?P<doubted>The code does not use|The question says|代码没有用到|问题里说了)"
    r"|(?P<no_result>It answered before|还没有工具查到结果)"
    r"|(?P<no_span>The answer is not in the text|答案不在已读的文本中)"
    r"|(?P<unsupported>The result does not support|结果不支持)"
    r"|(?P<gave_up>It gave up|它放弃了)"
    r"|(?P<unfinished>The search ended here|搜索到此结束)"
)


def upgrade() -> None:
    _rewrite("questions", _question)
    _rewrite("trajectories", _trajectory)
    _rewrite("campaigns", _campaign)


def _question(record: dict[str, Any]) -> None:
    def taken(*names: str) -> dict[str, Any]:
        return {name: record.pop(name) for name in names if name in record}

    query, arguments = record.pop("query", None), record.get("arguments", {})
    from_a_document = record["origin"] == "builtin" and query is None and "kind" in arguments
    record["finding"] = {
        "key": record.get("finding", ""),
        "statement": record.pop("reading", ""),
        "exact": query is not None,
        "query": query or None,
        "probe": record.pop("probe", None),
        "document": str(arguments.get("document", "")) if from_a_document else "",
    }
    record["wording"] = taken("angle", "needs_solving", "held_out")
    record["provenance"] = taken("campaign", "round", "model")
    attempt = {"solved": record.get("solved", False), **taken("first_try", "first_claim")}
    record["attempt"] = attempt if record.pop("attempted", False) else None


def _trajectory(record: dict[str, Any]) -> None:
    for node in record.get("nodes", []):
        if cause := node.get("cause"):
            found = _FAILURES.search(cause)
            node["failure"] = found.lastgroup if found else "error"


def _campaign(record: dict[str, Any]) -> None:
    record["batches"], record["next_batch"] = record.pop("waves", 0), record.pop("next_wave", 0)


def _rewrite(name: str, change: Callable[[dict[str, Any]], None]) -> None:
    table, connection = sa.table(name, sa.column("id"), sa.column("record")), op.get_bind()
    page = sa.select(table).order_by(table.c.id).limit(_PAGE)
    after: sa.ColumnElement[bool] = sa.true()
    while rows := connection.execute(page.where(after)).all():
        for key, text in rows:
            change(record := json.loads(text))
            written = json.dumps(record, ensure_ascii=False, separators=(",", ":"))
            connection.execute(table.update().where(table.c.id == key).values(record=written))
        after = table.c.id > rows[-1].id
