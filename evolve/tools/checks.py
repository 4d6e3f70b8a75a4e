"""Checks a program's result against its question, where there is no witness to compare it with."""

import ast
import json
import re
from collections.abc import Iterator

from evolve.catalog import Catalog
from evolve.language.words import locate
from evolve.linking.cues import check_cues, operations
from evolve.linking.values import Mention, longest
from evolve.tools.programs import Program, parse
from evolve.tools.queries import ParsedQuery
from evolve.tools.results import Result, as_rows
from evolve.tools.runner import Runner


def doubts(runner: Runner, question: str, code: str, result: Result) -> list[str]:
    """Ways in which a program that ran and found something does not fit its question."""
    catalog, say = runner.catalog, runner.catalog.prompts.text
    if not result.accesses:
        return [say("solver.say.constant")]
    if result.read_prose:
        return []
    mentions = [m for m in catalog.values.mentions(question, catalog.names.stems) if m.doubt == 0]
    unused = _unused_values(catalog, question, mentions, code, result)
    unmet = _unmet_cues(runner, question, mentions, code, result)
    return [say("solver.say.unused", value=v) for v in unused] + [
        say("solver.say.lacks", word=w) for w in unmet
    ]


def _unused_values(
    catalog: Catalog, question: str, mentions: list[Mention], code: str, result: Result
) -> Iterator[str]:
    used = f"{code} {json.dumps([[a.args, a.kwargs] for a in result.accesses], ensure_ascii=False)}"
    used = re.sub(r"(?:\\*'){2}|\\+'", "'", used)  # As SQL and Python escape a quote.
    for mention in longest(mentions):
        said = question[mention.start : mention.end]
        meant = [value for other in mentions if other.overlaps(mention) for value in other.values.values()]
        incidental = {term.key for term in catalog.names.terms(said)} <= catalog.names.stems or 1 in meant
        if not incidental and not any(locate(value, used) for value in [*meant, said, str(meant[0])[:4]]):
            yield said


def _unmet_cues(
    runner: Runner, question: str, mentions: list[Mention], code: str, result: Result
) -> list[str]:
    """The cues that the code does not carry out. One inside a value or a column's name is no cue."""
    if (done := _operations(runner, code, result)) is None:
        return []
    lexicon, columns = runner.catalog.lexicon, runner.catalog.columns.values()
    names = "\n".join([*result.columns, *(column.name for column in columns if column.name in code)])
    return [
        cue.text
        for cue in check_cues(lexicon, lexicon.terms(question), operations(done), is_code=True).unmet
        if not (cue.is_in(mentions) or re.search(rf"(?i){re.escape(cue.text)}[_ ]?[a-z]", names))
    ]


def is_constant(runner: Runner, program: Program, result: Result) -> bool:
    """Whether a result that was found owes nothing to the data."""
    if not result.accesses:
        return True
    if result.read_prose:
        lone = [len(row) for row in result.rows] == [1]
        return lone and bool(locate(result.rows[0][0], f"{program.code} {program.arguments}"))
    if (last := result.accesses[-1]).value == result.rows:
        return last.method == "sql" and ParsedQuery(last.subject, runner.catalog.survey).is_constant
    if [type(cell) for row in result.rows for cell in row] == [bool] or result.rows == [[0]]:
        return False  # These are fair answers about no rows.
    is_verdict = [type(cell) for row in result.rows for cell in row] == [str]
    if is_verdict and any(isinstance(node, ast.If | ast.IfExp) for node in ast.walk(parse(program.code))):
        return False  # So is a word that the code chooses, such as "no".
    starved = runner.sandbox().run(program.code, program.function, program.arguments, lambda *_: [])
    return starved.status == "ok" and as_rows(starved.value) == result.rows


def _operations(runner: Runner, code: str, result: Result) -> set[str] | None:
    """The operations of a program that is one query or one call. None where Python does part of the work."""
    if len(result.accesses) > 1 or result.accesses[0].value != result.rows:
        return None
    if result.queries:
        lacking = {"null"} if re.search(r"(?i)is null|= 0", code) else set()
        return ParsedQuery(result.queries[0], runner.catalog.survey).operations() | lacking
    tool = runner.tools.get(result.accesses[0].subject)
    return set(tool.operations) if tool and tool.operations else None
