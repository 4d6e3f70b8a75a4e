"""Drills: everyday questions with one short query each, which a capable model writes by the hundred.

The library's tools are too few to cover what people ask, and too long for a small model to imitate.
"""

import random
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, repeat
from typing import Any

from evolve import clock
from evolve.answering.ties import cuts_a_tie
from evolve.catalog import Catalog
from evolve.environment import Environment
from evolve.explorer.explore import probed
from evolve.explorer.replies import Probe, read_reply
from evolve.models.protocol import Message
from evolve.models.tasks import Call, Task, complete
from evolve.prompts.code_blocks import query_tool
from evolve.solver.overview import sample_row
from evolve.store.records import CampaignRecord
from evolve.tools.maker import ToolMaker
from evolve.tools.programs import ProgramError, read_program
from evolve.tools.trials import Trials
from toolstore import Tool
from toolstore.records import Evidence

DRILLS_PER_CALL = 30
TOKENS_TO_WRITE, TOKENS_TO_CHECK = 130, 70
_FOR_EACH_QUESTION, _MOST = 6, 600
_MOST_ROWS_READ = 10**9
"""Each drill runs on all the data, so a very large source gets fewer."""
_COLUMNS, _FORMS, _SUBJECTS, _ANGLES, _WORDINGS = 8, 10, 2, 3, 3
_ROWS, _LONGEST_CELL, _LONGEST_ROW = 4, 60, 1_500
_NUMBERED = re.compile(r"(?im)^[^\w\n]*(\d+)[.):][\s*`]*(?:sql\s+)?(?=SELECT\b|WITH\b|NONE\b)")


@dataclass(frozen=True)
class Drilling:
    """One call's work: to write so many drills."""

    text: str
    count: int


@dataclass
class Drill:
    """One that has been checked, and is not yet stored."""

    tool: Tool
    arguments: dict[str, Any]
    wordings: list[str]


def drills_due(env: Environment, questions: float) -> int:
    """How many a campaign should have asked for, once it has worked on so many questions."""
    if not env.catalog.kind.is_only_tables:
        return 0
    chosen, rows = env.settings.explorer.drills, sum(table.rows for table in env.catalog.kind.tables)
    usual = min(_MOST, _FOR_EACH_QUESTION * questions, _MOST_ROWS_READ / max(1, rows))
    return int(usual) if chosen is None else chosen


def drillings(env: Environment, campaign: CampaignRecord, questions: int) -> Iterator[Drilling]:
    """Calls know nothing of each other, so each is dealt other columns, forms, subjects and rows."""
    catalog, due, trials = env.catalog, drills_due(env, questions), Trials(env.catalog)
    columns = [
        (table.name, catalog.in_sql(f"{table.name}.{column.name}"))
        for table in catalog.kind.tables
        for column in table.columns
        if column.distinct > 1
    ]
    for start in range(campaign.drilled, due if columns else 0, DRILLS_PER_CALL):
        turn, chance = -(-start // DRILLS_PER_CALL), random.Random(f"{campaign.seed} {start}")
        dealt = _dealt(columns, _COLUMNS, turn, campaign.seed)
        text = catalog.prompts.text(
            "explorer.drill.write",
            count=(count := min(DRILLS_PER_CALL, due - start)),
            goal=campaign.goal,
            subjects=_dealt(campaign.plan, _SUBJECTS, turn, campaign.seed),
            forms=_dealt(catalog.prompts["explorer.drill.forms"], _FORMS, turn, campaign.seed),
            angles=_dealt(catalog.prompts["explorer.angles"], _ANGLES, turn, campaign.seed),
            columns=[name for _, name in dealt],
            rows={table: _some_rows(catalog, trials, table, chance) for table, _ in dealt},
        )
        yield Drilling(text, count)


def drill(maker: ToolMaker, system: Message, drilling: Drilling, model: str, voter: int) -> Task[list[Drill]]:
    """A drill is kept if a second call, which sees only one of its wordings, reaches the same rows."""
    runner, prompts = maker.runner, maker.runner.catalog.prompts
    turns = system, Message("user", drilling.text)
    reply = yield from complete(Call("explore", turns, voter=voter, room=TOKENS_TO_WRITE * drilling.count))
    probes = [each for each in read_reply(prompts, reply.text).probes if each.code][: drilling.count]
    probes = [each for each in probes if not goes_stale(runner.catalog, _wordings(each), each.code)]
    if not probes:
        return []
    asked = prompts.text("explorer.drill.check", questions=[_wordings(each)[-1] for each in probes])
    turns = system, Message("user", asked)
    reply = yield from complete(Call("solve", turns, voter=voter, room=TOKENS_TO_CHECK * len(probes)))
    queries, drills = numbered_queries(reply.text), []
    for number, probe in enumerate(probes, 1):
        with suppress(ProgramError):
            own, other = read_program(probe.code), read_program(query_tool(queries.get(number, "")))
            found, again = (runner.run(each.code, each.function, each.arguments) for each in (own, other))
            is_confirmed = again.found and runner.catalog.agree(again.rows, found.rows)
            if is_confirmed and not cuts_a_tie(runner.catalog, found):
                drills.append(_as_drill(maker, probe, model))
    return drills


def goes_stale(catalog: Catalog, wordings: Sequence[str], code: str) -> bool:
    """Whether it counts from today, as "last month" or an age does, and would be wrong on another day."""
    unsaid = {year for year in re.findall(r"\b(?:19|20)\d\d\b", code) if year not in wordings[0]}
    is_relative = any(mention.reckoned for each in wordings for mention in catalog.values.mentions(each))
    return bool(unsaid) and (is_relative or str(clock.today().year) in unsaid)


def keep_drills(maker: ToolMaker, drills: Sequence[Drill]) -> None:
    for each in drills:
        maker.admit(each.tool, each.arguments, each.wordings)


def numbered_queries(reply: str) -> dict[int, str]:
    """A query ends at the next number, a fence, a semicolon that ends a line, or an empty line."""
    _, *parts = _NUMBERED.split(reply)
    queries = (re.split(r"(?m)```|\n[ \t]*\n|;`?[ \t]*$", text)[0].strip() for text in parts[1::2])
    # A backtick with no partner closed the Markdown around the query.
    return {
        int(n): q.removesuffix("`" * (q.count("`") % 2)) for n, q in zip(parts[::2], queries, strict=True)
    }


def _as_drill(maker: ToolMaker, probe: Probe, model: str) -> Drill:
    draft = probed(maker, read_program(probe.code), model, probe.question)
    tool = draft.finding.probe
    assert tool is not None
    tool.is_drill, tool.evidence = True, Evidence(asked=1, solved=1, votes_for=1)
    return Drill(tool, draft.arguments, _wordings(probe))


def _wordings(probe: Probe) -> list[str]:
    return [probe.question, *probe.paraphrases][:_WORDINGS]


def _dealt(things: Sequence[Any], count: int, turn: int, seed: int) -> list[Any]:
    """One turn's hand. Each thing is dealt once before any is dealt again, and then in other company."""
    count, chance = min(count, len(things)), random.Random(seed)
    deck = (each for pack in repeat(things) for each in chance.sample(pack, len(pack)))
    return list(dict.fromkeys(islice(deck, turn * count, (turn + 1) * count)))


def _some_rows(catalog: Catalog, trials: Trials, table: str, chance: random.Random) -> list[str]:
    rows, names = trials.rows(table), [f"{table}.{each.name}" for each in catalog.survey.table(table).columns]
    drawn = ([row[name] for name in names] for row in chance.sample(rows, min(_ROWS, len(rows))))
    return [sample_row(row, _LONGEST_CELL, _LONGEST_ROW) for row in drawn]
