"""Shows a result to a capable model: whole if it is small, with its columns, and with exact numbers."""

import json

from evolve.catalog import Catalog
from evolve.sources.protocol import Cell
from evolve.tools.results import Result

MANY_ROWS = 50
_CHARACTERS, _LONGEST_CELL = 3_000, 300


def observed(catalog: Catalog, result: Result) -> str:
    say = catalog.prompts.text
    if result.error:
        return say("solver.say.error", line=None, error=result.error[:_LONGEST_CELL])
    if not result.found:
        return say("solver.say.empty")
    room = max(_CHARACTERS, catalog.kind.longest_observation)
    # Prose and lone rows are what was asked for. In a table, a huge cell would push out the other rows.
    longest = room if result.read_prose or len(result.rows) == 1 else _LONGEST_CELL
    shown: list[str] = []
    for row in result.rows[:MANY_ROWS]:
        text = json.dumps([_shown(cell, longest) for cell in row], ensure_ascii=False)
        if shown and len(text) > room:
            break
        shown.append(text)
        room -= len(text)
    columns = result.columns if len(result.columns) > 1 and not result.read_prose else []
    return say("solver.say.rows", rows=", ".join(shown), more=len(result.rows) - len(shown), columns=columns)


def _shown(cell: Cell, longest: int) -> Cell:
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() else float(f"{cell:.12g}")
    return cell[:longest] + "..." if isinstance(cell, str) and len(cell) > longest else cell
