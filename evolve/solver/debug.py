"""LDB (Zhong et al.): run a faulty program block by block, and show what each block left.

Most of a tool's logic is in its queries, so their subqueries and conditions count as blocks too.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from sqlglot import exp

from evolve.catalog import Catalog
from evolve.sources.protocol import QueryError
from evolve.tools.programs import Program
from evolve.tools.queries import ParsedQuery
from evolve.tools.results import Access, preview
from evolve.tools.runner import Runner

_BLOCKS_SHOWN = 10
_QUERIES_SHOWN = 4
_PARTS_SHOWN = 3


def trace(runner: Runner, program: Program) -> str:
    """What each block left, in words. It is empty where that would add nothing to the error or the result."""
    say = runner.catalog.prompts.text
    result = runner.run(program.code, program.function, program.arguments, trace=True)
    blocks = [block for block in result.blocks if block.variables]
    if len(blocks) > _BLOCKS_SHOWN:
        blocks = blocks[: _BLOCKS_SHOWN // 2] + blocks[-_BLOCKS_SHOWN // 2 :]
    lines = [
        say("solver.say.block", first=b.first_line, last=b.last_line, variables=_assignments(b.variables))
        for b in blocks
    ]
    for access in result.accesses[:_QUERIES_SHOWN]:
        if isinstance(access.value, list) and (len(result.accesses) > 1 or access.value != result.rows):
            lines.append(say("solver.say.query", query=access.subject, rows=preview(access.value, 3, 200)))
        if access.method == "sql":
            lines += islice(_parts(runner.catalog, access), _PARTS_SHOWN)
    return "\n".join([*lines, say("solver.say.repair")]) if lines else ""


def _parts(catalog: Catalog, access: Access) -> Iterator[str]:
    query = ParsedQuery(access.subject, catalog.survey)

    def rows(node: Any) -> Any:
        try:
            return catalog.source.answer("sql", [query.sql(node)], access.kwargs).value
        except QueryError:
            return None

    for select in query.tree.find_all(exp.Select):
        if select is not query.tree and (found := rows(select)) is not None:
            yield catalog.prompts.text(
                "solver.say.query", query=query.sql(select), rows=preview(found, 3, 120)
            )
        where = select.args.get("where")
        for condition in (
            (where.this.flatten() if isinstance(where.this, exp.And) else [where.this]) if where else []
        ):
            alone = exp.Select(**{k: v for k, v in select.copy().args.items() if k in ("from_", "joins")})
            if rows(alone.select("1").where(condition.copy()).limit(1)) == []:
                yield catalog.prompts.text("solver.say.no_rows", condition=query.sql(condition))


def _assignments(variables: dict[str, str]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in variables.items())
