"""What can be seen to be wrong with an answer, with no witness."""

import json
import math
import re

from evolve.answers import Rows
from evolve.linking.values import locate, longest
from evolve.tools.programs import Program
from evolve.tools.queries import ParsedQuery
from evolve.tools.results import Result, as_rows
from evolve.tools.runner import Runner

# The operations of which a query needs at least one, to do what a word says.
_NEEDS = {
    "max": {"max"},
    "min": {"min"},
    "avg": {"avg", "ratio"},
    "not": {"not", "null"},
    "sort": {"sort", "max", "min"},
    "above": {"above", "from", "between", "max", "min"},
    "below": {"below", "until", "between", "max", "min"},
}
_NUMBER = re.compile(r"\d[\d,]*(?:\.\d+)?")


def doubts(runner: Runner, question: str, code: str, result: Result) -> list[str]:
    """Ways in which a program that ran and found something does not fit its question."""
    say = runner.catalog.prompts.text
    if not result.accesses:
        return [say("solver.say.constant")]
    if runner.catalog.is_text:
        return []
    used = f"{code} {json.dumps([[a.args, a.kwargs] for a in result.accesses], ensure_ascii=False)}"
    used = re.sub(r"(?:\\*'){2}|\\+'", "'", used)  # As SQL and Python escape a quote.
    names = {
        term.key
        for name in runner.catalog.columns
        for term in runner.catalog.lexicon.terms(name.replace("_", " "))
    }
    found = []
    mentions = [
        mention
        for mention in runner.catalog.values.mentions(question, frozenset(names))
        if mention.doubt == 0
    ]
    for mention in longest(mentions):
        said = question[mention.start : mention.end]
        readings = [value for other in mentions if other.overlaps(mention) for value in other.values.values()]
        incidental = {term.key for term in runner.catalog.lexicon.terms(said)} <= names or 1 in readings
        if not incidental and not any(
            locate(value, used) for value in [*readings, said, str(readings[0])[:4]]
        ):
            found.append(say("solver.say.unused", value=said))
    if (operations := _operations(runner, code, result)) is not None:
        read = [column.name for column in runner.catalog.columns.values() if column.name in code]
        for term in runner.catalog.lexicon.terms(question):
            needs = _NEEDS.get(term.key, set()) if term.kind == "cue" else set()
            if term.text in runner.catalog.prompts["words.ages"].split():
                needs = {"max", "min", "above", "below"}
            in_a_name = re.search(
                rf"(?i){re.escape(term.text)}[_ ]?[a-z]", "\n".join([*result.columns, *read])
            )
            in_a_value = any(mention.start <= term.start < mention.end for mention in mentions)
            if needs and not (needs & operations or in_a_name or in_a_value):
                found.append(say("solver.say.lacks", word=term.text))
    return found


def is_constant(runner: Runner, program: Program, result: Result) -> bool:
    """Whether a result that was found owes nothing to the data."""
    if not result.accesses:
        return True
    if runner.catalog.is_text:
        lone = [len(row) for row in result.rows] == [1]
        return lone and bool(locate(result.rows[0][0], f"{program.code} {program.arguments}"))
    if (last := result.accesses[-1]).value == result.rows:
        return last.method == "sql" and ParsedQuery(last.subject, runner.catalog.survey).is_constant
    if [type(cell) for row in result.rows for cell in row] == [bool] or result.rows == [[0]]:
        return False  # These are fair answers about no rows.
    starved = runner.sandbox().run(program.code, program.function, program.arguments, lambda *_: [])
    return starved.status == "ok" and as_rows(starved.value) == result.rows


def _operations(runner: Runner, code: str, result: Result) -> set[str] | None:
    """None where Python does part of the work, which cannot be read so simply."""
    if len(result.accesses) > 1 or result.accesses[0].value != result.rows:
        return None
    if result.queries:
        lacking = {"null"} if re.search(r"(?i)is null|= 0", code) else set()
        return ParsedQuery(result.queries[0], runner.catalog.survey).operations() | lacking
    tool = runner.tools.get(result.accesses[0].subject)
    return set(tool.operations) if tool and tool.operations else None


def is_supported(runner: Runner, sentence: str, question: str, rows: Rows) -> bool:
    """The sentence states the result, and no number that the question and the rows lack."""
    cells = [cell for row in rows for cell in row if cell is not None]
    known = [len(rows), *_numbers(question), *(n for cell in cells for n in _numbers(str(cell)))]
    scale = 100 if "%" in sentence else 1
    known += [scale * abs(cell) for cell in cells if isinstance(cell, float)]

    def near(number: float, decimals: int, value: float) -> bool:
        return math.isclose(number, value, abs_tol=0.51 * 10**-decimals)

    stated = _spelt(sentence)
    if not all(any(near(number, decimals, value) for value in known) for number, decimals in stated):
        return False
    # Numbers in words, and dates as people write them.
    linked = [v for mention in runner.catalog.values.mentions(sentence) for v in mention.values.values()]

    def is_stated(cell: object) -> bool:
        if isinstance(cell, bool) or cell in linked:
            return True
        if isinstance(cell, int | float):
            values = (abs(cell), scale * abs(cell))
            return any(near(number, decimals, value) for number, decimals in stated for value in values)
        text = str(cell).removesuffix(" 00:00:00")
        return text in linked or text.casefold() in sentence.casefold()

    return all(map(is_stated, cells)) if len(cells) <= 5 else any(map(is_stated, cells))


def _spelt(text: str) -> list[tuple[float, int]]:
    return [(float(n.replace(",", "")), len(n.partition(".")[2])) for n in _NUMBER.findall(text)]


def _numbers(text: str) -> list[float]:
    return [number for number, _ in _spelt(text)]
