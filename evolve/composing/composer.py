"""From a question to the likeliest programs for it, each as a tool that is not stored."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import pairwise

from evolve.composing.parts import Faults, Place, score, summed
from evolve.composing.phrases import Phraser
from evolve.composing.pieces import Finder, Pieces
from evolve.composing.planning import plans
from evolve.composing.plans import Plan
from evolve.composing.readings import Reading, readings
from evolve.composing.schema import Schema
from evolve.composing.sentence import Word
from evolve.composing.writing import Writer
from evolve.linking.words import spoken, tokens
from evolve.matching.matcher import Match, Matcher, ranked
from evolve.sources.domains import free_parameter
from evolve.tools.programs import quoted, tool_source
from evolve.workbench import Workbench
from toolstore import Tool
from toolstore.records import Field

COMPOSED = "composed"

_MOST_WORDS = 60
_MOST_WRITTEN = 16
# A column that is further than this from the word, in meaning, is only a guess at it.
_FAR_FETCHED = {"by_meaning": 0.4, "misfit": 0.65}
_SHOWN = ("field", "identity")
_MAY_BE_CONDITIONS = (
    "left_value",
    "left_cue",
    "left_proper",
    "left_modifier",
    "left_known",
    "left_unknown",
    "left_asked",
    "left_not",
)


class Composer:
    def __init__(self, bench: Workbench, matcher: Matcher) -> None:
        self._bench = bench
        self._schema = Schema(bench)
        self._finder = Finder(bench.catalog, self._schema, matcher.linker)

    @staticmethod
    def serves(bench: Workbench) -> bool:
        has_phrases = bool(bench.catalog.prompts["composing.phrases"])
        is_data = bool(bench.catalog.kind.tables) and not bench.catalog.survey.functions
        return bench.settings.solver.compose and has_phrases and is_data

    def compose(self, question: str) -> list[Match]:
        if len(tokens(question)) > _MOST_WORDS or re.match(
            self._bench.catalog.prompts["composing.beyond"], question
        ):
            return []
        schema, pieces = self._schema, self._finder.find(question)
        parts = Phraser(self._bench.catalog, schema, self._finder.runs, pieces).parts()
        planned = [
            (
                plan,
                reading,
                summed(_faults(pieces, reading, plan, faults), self._misfits(pieces, reading, plan)),
            )
            for reading in readings(schema, pieces, parts)
            for plan, faults in plans(schema, pieces.words, reading)
        ]
        best: dict[Plan, tuple[Reading, Faults]] = {}
        for plan, reading, faults in sorted(planned, key=lambda each: -score(each[2])):
            if len(best) < _MOST_WRITTEN:
                best.setdefault(plan, (reading, faults))
        matches = sorted(
            (self._match(pieces, plan, *each) for plan, each in best.items()), key=lambda m: m.score
        )
        return ranked({(match.tool.code, repr(match.arguments)): match for match in matches}.values())

    def _misfits(self, pieces: Pieces, reading: Reading, plan: Plan) -> Faults:
        """Where a name, or a question word, is at odds with the columns that were chosen."""
        faults, words = Counter[str](), pieces.words
        for part, following in pairwise(reading):
            between = words[part.after : following.first + 1]
            # "The most loaded shelf" is a shelf, and no amount.
            is_adjective = part.kind == "total" and following.kind == "thing" and len(between) == 1
            faults["total_as_adjective"] += is_adjective and not between[0].heading
            if part.table == following.table or any(word.heading for word in between):
                continue
            if part.kind == "thing" and following.kind in _SHOWN and part.after == following.first:
                faults["compound_astray"] += 1
            elif part.kind in _SHOWN and following.kind == "thing" and all(w.empty for w in between[:-1]):
                faults["of_astray"] += 1
        roles = self._bench.catalog.prompts["composing.roles"].get(words[0].text, "").split()
        shown = {self._schema.column(each.place).role for each in plan.outputs if each.place.column}
        faults["constant_shown"] += shown == {"constant"}
        faults["self_link"] += not self._schema.self_links.isdisjoint(_tables(reading))
        # In "Who is the owner?", the name says what is wanted.
        is_named = any(
            part.kind in _SHOWN and words[part.first].heading for part in reading[:1] if part.first
        )
        faults["role_unheeded"] += bool(roles) and shown.isdisjoint(roles) and not is_named
        return faults

    def _match(self, pieces: Pieces, plan: Plan, reading: Reading, faults: Faults) -> Match:
        said = {each.place for each in pieces.parts if each.place and "loose" not in each.faults}
        writer = Writer(self._schema, said)
        sql = writer.write(plan)
        joins = {
            "bridge": len({place.table for step in writer.steps for place in step} - _tables(reading)),
            "join_in_doubt": any(self._schema.is_in_doubt(step, said) for step in writer.steps),
        }
        ignored = list(dict.fromkeys(_ignored(pieces, reading, faults)))
        features = summed(faults, joins)
        return Match(
            self._tool(plan, sql, writer), dict(writer.arguments), features, ignored, score(features)
        )

    def _tool(self, plan: Plan, sql: str, writer: Writer) -> Tool:
        parameters = [free_parameter(name, value) for name, value in writer.arguments.items()]
        passed = "".join(f", {name}={name}" for name in writer.arguments)
        body = f"return data.sql({quoted(sql)}{passed})"
        return Tool(
            name=COMPOSED,
            code=tool_source(
                COMPOSED, parameters, self._bench.catalog.prompts["composing.description"], body
            ),
            description="",
            source=self._bench.name,
            parameters=parameters,
            result=[Field(name=_heading(each.place, each.function)) for each in plan.outputs],
            origin=COMPOSED,
        )


def _faults(pieces: Pieces, reading: Reading, plan: Plan, of_the_plan: Mapping[str, int]) -> Faults:
    cues = {part.operator for part in pieces.parts if part.kind == "cue"}
    sums_up = any(each.function for each in plan.outputs) or any(p.kind in ("rank", "tally") for p in reading)
    sums_up |= bool(of_the_plan.get("extreme_with_row"))
    whole = {
        "bias": 1,
        "table": max(0, len(_tables(reading)) - 1),
        "each_unheeded": "each" in cues and not plan.groups and sums_up,
        "both_unheeded": "both" in cues and not of_the_plan.get("and_as_both"),
    }
    return summed(
        whole,
        of_the_plan,
        Counter(part.kind for part in reading),
        Counter(fault for _, fault in _left_over(pieces, reading)),
        *(part.faults for part in reading),
    )


def _ignored(pieces: Pieces, reading: Reading, faults: Faults) -> Iterator[str]:
    """Words that may be conditions, and that the query has no place for."""
    yield from (word.text for word, fault in _left_over(pieces, reading) if fault in _MAY_BE_CONDITIONS)
    yield from (pieces.words[p.first].text for p in pieces.parts if f"{p.operator}_unheeded" in faults)
    yield from (word.text for word in pieces.words[:1] if "role_unheeded" in faults)
    for part in reading:
        if part.function in ("sum", "avg") and "total_of_repeats" in faults:
            yield pieces.words[part.first].text
        if any(part.faults.get(fault, 0) > limit for fault, limit in _FAR_FETCHED.items()):
            covered = zip(pieces.words[part.first : part.after], pieces.left[part.first :], strict=False)
            yield from (word.text for word, left in covered if left not in ("", "left_known", "left_value"))
    for part, following in pairwise(reading):
        # "Leather" is near to "book" in meaning, and in "leather books" is no other word for it.
        modifies = part.after == following.first and not pieces.words[following.first].heading
        if part.kind == "thing" and modifies and pieces.left[part.first] == "left_modifier":
            yield pieces.words[part.first].text


def _left_over(pieces: Pieces, reading: Reading) -> list[tuple[Word, str]]:
    covered = {at for part in reading for at in range(part.first, part.after)}
    return [
        (word, pieces.left[at])
        for at, word in enumerate(pieces.words)
        if at not in covered and pieces.left[at]
    ]


def _tables(reading: Reading) -> set[str]:
    return {part.table for part in reading if part.table}


def _heading(place: Place, function: str) -> str:
    name = place.period or place.column
    return "_".join([function, *spoken(name).split()]) if function else name
