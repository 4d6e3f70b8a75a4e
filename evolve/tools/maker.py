"""Generalises a program, tries it on other arguments, and admits it to the store."""

import ast
import operator
from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import Any

from evolve.language.words import locate
from evolve.linking.values import longest
from evolve.tools.checks import is_constant
from evolve.tools.harness import SourceHarness
from evolve.tools.lifting import lift
from evolve.tools.programs import (
    Program,
    ProgramError,
    body_length,
    function_named,
    identifier,
    name_for,
    parse,
    restated,
)
from evolve.tools.queries import ParsedQuery
from evolve.tools.results import Result
from evolve.tools.runner import Runner
from evolve.tools.trials import Trials
from toolstore import Example, Field, Tool
from toolstore.duplicates import signature, stand_in
from toolstore.records import PLACEHOLDER

_TRIALS = 6
_STRANGE = "\N{SECTION SIGN}'\N{SECTION SIGN}"
"""Text that no data holds."""
_GENERIC_NAMES = ("answer", "probe", "chain", "main", "solve", "f")


class ToolMaker:
    """Makes general tools of programs, and adds them to the store without duplicates."""

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.trials = Trials(runner.catalog)

    def draft(
        self, program: Program, origin: str, question: str = "", every_value: bool = False
    ) -> tuple[Tool, dict[str, Any]]:
        """An unsaved tool, and the arguments with which it does what the program did.

        The values that the question names become parameters. With no question or with `every_value`, all do.
        """
        runner = self.runner
        original = runner.run(program.code, program.function, program.arguments)
        if not original.found:
            raise ProgramError(original.error or "it finds nothing")
        if is_constant(runner, program, original):
            raise ProgramError("its result does not come from the data, so it returns a constant")
        # In a search of prose, only the question can tell which words are its subject.
        named_by = question if original.read_prose or (question and not every_value) else None
        described = ast.get_docstring(function_named(parse(program.code), program.function)) or ""
        # A model that describes its tool has chosen its parameters. One more would belie its words.
        is_designed = bool(described) and origin != "user"
        lifted, parameters = lift(runner, program, named_by, original.read_prose, is_designed)
        tool = Tool(
            name=lifted.function, code=lifted.code, source=runner.catalog.name, parameters=parameters,
            description=" ".join(described.partition("\n\n")[0].split()), origin=origin,
        )  # fmt: skip
        result = runner.call(tool, lifted.arguments)
        if not runner.catalog.agree(result.rows, original.rows):
            raise ProgramError("it gives another result once its values are parameters")
        self.describe(tool, result)
        if not (
            tool.reads or result.read_prose or {each.method for each in result.accesses} - {"sql", "call"}
        ):
            raise ProgramError("it reads no table, so it returns a constant")
        tool.examples = [Example.of(lifted.arguments, result.rows)]
        self._try_out(tool, lifted.arguments, result)
        self.note_errors(tool, partial(runner.for_trials(*tool.reads).call, tool))
        return tool, lifted.arguments

    def failures(self, tool: Tool, arguments: dict[str, Any]) -> list[str]:
        """How it fails on other values that the data holds, in words for its author."""
        runner = self.runner.for_trials(*tool.reads)
        tried = ((other, runner.call(tool, other)) for other in self._others(tool, arguments))
        return [f"with {other} it fails: {each.error[:300]}" for other, each in tried if each.error]

    def describe(self, tool: Tool, result: Result) -> None:
        """Fill in what the tool reads, does and gives, from the queries and calls of one run."""
        queries = [ParsedQuery(sql, self.runner.catalog.survey) for sql in result.queries]
        names = dict.fromkeys(access.subject for access in result.accesses if access.method == "call")
        called = [inner for name in names if (inner := self.runner.tools.get(name))]
        tool.calls = sorted(inner.name for inner in called)
        functions = {access.subject for access in result.accesses if access.method == "function"}
        touched = _flat([*(query.reads() for query in queries), *(inner.reads for inner in called)])
        tool.reads = sorted({*touched, *functions})
        tool.operations = sorted(
            {*_flat(q.operations() for q in queries), *_flat(t.operations for t in called)}
        )
        last = result.accesses[-1] if result.accesses else None
        fields = called[-1].result if last and last.method == "call" and called else []
        fields = queries[-1].fields() if last and last.method == "sql" else fields
        if last and last.value is not None and fields:
            # What Python makes of the rows, such as their number, is not a value of their columns.
            read = {
                repr(row)
                for each in result.accesses
                if each.subject == last.subject
                for row in each.value or []
            }
            fields = fields if all(repr(row) in read for row in result.rows) else []
        tool.result = (
            fields
            if len(fields) == len(result.columns)
            else [Field(name=_heading(n)) for n in result.columns]
        )
        tool.group = tool.group or next(iter(tool.reads), self.runner.catalog.name)

    def note_errors(self, tool: Tool, call: Callable[[dict[str, Any]], Result]) -> None:
        """Say what it does with a value that the data lacks."""
        say, arguments = self.runner.catalog.prompts.text, tool.examples[0].arguments
        tool.errors = []
        for parameter in tool.parameters:
            if self.runner.checker.refuses(tool, parameter):
                tool.errors.append(say("source.unknown.refused", name=parameter.name))
            elif parameter.column and isinstance(arguments.get(parameter.name), str):
                result = call({**arguments, parameter.name: _STRANGE})
                outcome = "fails" if result.error else "empty" if not result.found else "other"
                outcome = "zero" if result.rows == [[0]] else outcome
                tool.errors.append(
                    say(f"source.unknown.{outcome}", name=parameter.name, error=result.error[:200])
                )

    def phrasing(self, question: str, arguments: dict[str, Any]) -> str | None:
        """The question with `{parameter}` for each value, or None if it does not name them all."""
        question = PLACEHOLDER.sub(r"(\1)", question)
        mentions = self.runner.catalog.values.mentions(question)
        spans: dict[tuple[int, int], str] = {}
        for name, value in sorted(arguments.items(), key=lambda each: -len(str(each[1]))):
            meant = [mention for mention in mentions if value in mention.values.values()]
            places = [*((mention.start, mention.end) for mention in longest(meant)), locate(value, question)]
            free = (p for p in places if p and not any(p[0] < end and start < p[1] for start, end in spans))
            if (place := next(free, None)) is None:
                return None
            # A mention takes in the "'s" after its value, which the phrasing must keep.
            start, end = place
            is_possessive = question[start:end].endswith(("'s", "’s")) and not str(value).endswith(
                ("'s", "’s")
            )
            spans[start, end - 2 * is_possessive] = name
        for (start, end), name in sorted(spans.items(), reverse=True):
            question = f"{question[:start]}{{{name}}}{question[end:]}"
        return question

    def admit(self, tool: Tool, arguments: dict[str, Any], questions: list[str]) -> Tool:
        """Save a draft, or give its questions and evidence to the stored tool that does the same."""
        runner = self.runner
        harness = SourceHarness(runner, self.trials)
        # A tool that its author has named and described is better than a built-in one that does the same.
        is_titled = bool(tool.description) and tool.origin != "builtin"
        # A drill is kept for its query, so only one with the same query stands in for it.
        body = _body(tool) if tool.is_drill else ""
        alike = (
            other
            for other in runner.tools.like(tool)
            if runner.catalog.is_usable(other) and not (is_titled and other.origin == "builtin")
            if tool.is_drill == other.is_drill and (not tool.is_drill or body == _body(other))
        )
        forwards = ((other, stand_in(tool, other, harness, runner.catalog.agree)) for other in alike)
        kept, forward = next((each for each in forwards if each[1]), (tool, None))
        if forward is None:
            self.teach(tool, arguments, questions)
            description = next(iter(tool.phrasings), questions[0])
            taken = runner.tools.names()
            needless = runner.catalog.prompts["words.needless_in_names"].split()
            generic = tool.name in _GENERIC_NAMES
            name = name_for(description, needless, taken) if generic else _free_name(tool, taken)
            tool.description = tool.description or description
            tool.code, tool.name = restated(tool.code, tool.name, name, tool.description), name
        else:
            kept.evidence.add(tool.evidence)
            self.teach(kept, forward.arguments(tool, arguments), questions)
        runner.tools.save(kept)
        return kept

    def adopt_if_shorter(self, tool: Tool, rival: Tool) -> bool:
        """The shortest program that behaves the same becomes the tool's code, unless a user wrote that."""
        if tool.origin == "user" or tool.pinned or rival.calls or signature(rival) != signature(tool):
            return False
        renamed = {
            ours.name: theirs.name for ours, theirs in zip(rival.parameters, tool.parameters, strict=True)
        }
        likely = restated(rival.code, rival.name, tool.name, tool.description, renamed)
        # Comparing behaviour takes dozens of runs, and most rivals are no shorter.
        if body_length(likely, tool.name) >= body_length(tool.code, tool.name):
            return False
        # Not `agree`: whoever calls the tool relies on the order of its rows and columns.
        forward = stand_in(rival, tool, SourceHarness(self.runner, self.trials), operator.eq)
        if forward is None:
            return False
        code = restated(rival.code, rival.name, tool.name, tool.description, forward.renamed)
        return self.adopt_code(tool, rival.model_copy(update={"code": code}))

    def adopt_code(self, tool: Tool, rival: Tool) -> bool:
        """The rival's code is known to behave the same, and bears the tool's name."""
        if shorter := body_length(rival.code, tool.name) < body_length(tool.code, tool.name):
            tool.code, tool.origin, tool.reads, tool.calls = rival.code, rival.origin, rival.reads, []
        return shorter

    def teach(self, tool: Tool, arguments: dict[str, Any], questions: list[str]) -> None:
        """A question need not name a value that is the tool's default."""
        usual = tool.with_defaults({})
        needed = {name: value for name, value in arguments.items() if (name, value) not in usual.items()}
        phrasings = filter(None, (self.phrasing(each, needed) for each in questions))
        tool.phrasings = list(dict.fromkeys([*tool.phrasings, *phrasings]))
        for example in tool.examples:
            if example.arguments == arguments and questions:
                example.question = questions[0]

    def _others(self, tool: Tool, arguments: dict[str, Any]) -> list[dict[str, Any]]:
        """A parameter whose values are not known keeps the one that it has."""
        varied = [each for each in tool.parameters if self.trials.can_draw(each, arguments[each.name])]
        drawn = self.trials.arguments(varied, tool.code, _TRIALS)
        return [other for each in drawn if (other := {**arguments, **each}) != arguments]

    def _try_out(self, tool: Tool, arguments: dict[str, Any], result: Result) -> None:
        others, runner = self._others(tool, arguments), self.runner.for_trials(*tool.reads)
        tried = [runner.call(tool, other) for other in others]
        if len(tried) > 1 and all(each.error for each in tried):
            raise ProgramError(f"it fails on other arguments, such as {others[0]}: {tried[0].error[:300]}")
        found = [(other, each) for other, each in zip(others, tried, strict=True) if each.found]
        is_sampled = runner is not self.runner
        tool.examples += [Example.of(other, each.rows, sampled=is_sampled) for other, each in found[:1]]
        if is_sampled and found:
            arguments, result = found[0]
        else:
            runner = self.runner
        required = {each.name for each in tool.parameters if each.required}
        for name, value in arguments.items():
            if isinstance(value, str):
                queries = runner.call(tool, {**arguments, name: _STRANGE}).queries
                if any(_STRANGE in query for query in queries):
                    raise ProgramError(f"it pastes {name} into its query, where a quote would be read as SQL")
            # The last resort is a value that no data holds, on either side of a bound.
            strange = [-1, 10**9, 0] if isinstance(value, int | float) else [_STRANGE, ""]
            values = [*(other[name] for other in others[:3]), *strange]
            changed = (runner.call(tool, {**arguments, name: each}) for each in values)
            # A search of text may well find the same passage, and a yes or no may well stay the same.
            if name in required and all(
                other.accesses == result.accesses and other.rows == result.rows
                if result.read_prose or result.rows in ([[True]], [[False]])
                else other.rows == result.rows
                for other in changed
            ):
                raise ProgramError(f"it ignores its parameter {name}")


def _body(tool: Tool) -> str:
    return restated(tool.code, tool.name, "answer", "")


def _free_name(tool: Tool, taken: Collection[str]) -> str:
    """Its author's name for it. If that is taken, a parameter tells it apart better than a number does."""
    own = identifier(tool.name, ())
    # `identifier` parts letters from digits, which "top10" does not need.
    own = tool.name if own.replace("_", "") == tool.name.replace("_", "") else own
    names = (own, *(f"{own}_by_{each.name}" for each in tool.parameters if each.name not in own))
    return next((name for name in names if name not in taken), identifier(own, taken))


def _heading(name: str) -> str:
    """An engine names a column that has no alias by its whole expression."""
    return "value" if "(" in name else name


def _flat(groups: Iterable[Iterable[str]]) -> list[str]:
    return [item for group in groups for item in group]
