"""The reward: whether a step's result is the known answer, and whether it truly comes from the data."""

from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from evolve.answers import Rows, is_empty, same_text
from evolve.language.words import locate
from evolve.solver.actions import Effect
from evolve.sources.protocol import Cell
from evolve.tools.harness import SourceHarness
from evolve.tools.runner import Runner
from evolve.tools.trials import Trials
from toolstore import Tool, ToolError
from toolstore.harness import Run


class Key(BaseModel):
    """A question's answer, and the call that gives it, if one is known."""

    question: str
    rows: list[list[Cell]]
    tool: str = ""
    arguments: dict[str, Any] = {}

    @property
    def is_guessable(self) -> bool:
        """Nothing, a yes, a no, a 0 or a 1 is also what many wrong programs give."""
        return is_empty(self.rows) or self.rows in ([[0]], [[1]])


def reward(runner: Runner, key: Key, effect: Effect, said: str) -> float:
    """There is no partial credit, which a dump of every row would collect."""
    result, equality = effect.result, runner.catalog.kind.equality
    if effect.failure:
        return 0.0
    if equality.is_right(result.rows, key.rows):
        return float(result.read_prose or not _is_pinned(runner, key, effect))
    # Of prose, the answer is a span of what the step read. Text that the code itself holds was not read.
    span = str(key.rows[0][0]) if [len(row) for row in key.rows] == [1] else ""
    was_read = result.read_prose and any(
        locate(span, " ".join(str(each.value).split())) for each in result.accesses
    )
    return float(bool(span) and was_read and same_text(said, span))


def _is_pinned(runner: Runner, key: Key, effect: Effect) -> bool:
    """Whether the code only repeats an answer that it was given, as `SELECT 42 FROM t` or `WHERE name = 'it'`
    does. It is run on other versions of the data, on which the question's own tool finds another answer."""
    own, program, agree = (
        runner.tools.get(key.tool) if key.tool else None,
        effect.program,
        runner.catalog.agree,
    )
    assert program is not None
    cells = [cell for row in key.rows for cell in row if cell is not None]
    unasked = [cell for cell in cells if not locate(cell, key.question)]
    spells_it = bool(unasked) and all(locate(cell, f"{program.code} {program.arguments}") for cell in unasked)
    harness, stays = SourceHarness(runner, Trials(runner.catalog)), list[bool]()
    written = Tool(name=program.function, code=program.code, description="")
    for view in filter(None, [*harness.subsets(), harness.echoed()]):
        expected = _found(view, own, key.arguments) if own else None
        if expected and not is_empty(expected) and not agree(expected, key.rows):
            found = _found(view, written, program.arguments) or []
            if agree(found, expected):
                return False
            # A true program may differ there too, as in how it joins rows whose partners are gone.
            stays += [] if is_empty(found) else [agree(found, key.rows)]
    return spells_it or (any(stays) and all(stays))


def _found(view: Run, tool: Tool, arguments: dict[str, Any]) -> Rows | None:
    with suppress(ToolError):
        return view(tool, arguments)
    return None
