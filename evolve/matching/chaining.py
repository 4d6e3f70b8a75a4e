"""Reverse Chain (Zhang et al.): start from the tool that answers, and fill its argument by another."""

import math

from evolve.linking.linker import Linked
from evolve.linking.values import Mention
from evolve.matching.matcher import Match, Matcher
from evolve.tools.programs import identifier, quoted, tool_source
from evolve.tools.runner import Runner
from toolstore import Tool

CHAIN = "chain"
_PENDING = "\0"
_CUTS_TRIED = 6
_LIKELY = 0.25
_MOST_VALUES = 60
_OVER_ALL_ROWS = {"count", "sum", "avg", "max", "min", "not", "each", "sort", "ratio"}


def chains(runner: Runner, matcher: Matcher, question: str, without: str = "", depth: int = 2) -> list[Match]:
    """Matches in which the question ends by describing a value, not naming it. The likeliest first."""
    terms = runner.catalog.names.terms(question)
    whole = matcher.linker.link(question)
    opening = [
        t
        for t in terms[1:-1]
        if t.kind == "cue" or runner.catalog.names.kinds.get(t.key) in ("noun", "column")
    ]
    outside = (t.start for t in opening if not any(m.start < t.start < m.end for m in whole.mentions))
    cuts = list(dict.fromkeys(outside))[-_CUTS_TRIED:]
    endings = [runner.catalog.prompts.text("readings.asked", phrase=question[cut:]) for cut in cuts]
    inners: list[tuple[int, Match]] = []
    for cut, ending, matches in zip(
        cuts,
        endings,
        matcher.match_all([matcher.linker.link(ending) for ending in endings], without),
        strict=True,
    ):
        fits = matches and matches[0].probability > 0.5 and not matches[0].ignored
        if depth > 1 and cut == cuts[0] and not fits:
            matches = chains(runner, matcher, ending, without, depth - 1) or matches
        inners += [(cut, m) for m in matches[:1] if m.probability >= _LIKELY and len(m.tool.result) == 1]
    starts = []
    for cut, inner in inners:
        domain = inner.tool.result[0].domain
        columns = frozenset(
            name for name, column in runner.catalog.columns.items() if column.domain == domain
        )
        described = Mention(cut, cut + 1, {domain: _PENDING}, columns)
        starts.append(Linked(question[:cut] + "X", [*(m for m in whole.mentions if m.end <= cut), described]))
    found = []
    for (_, inner), outers in zip(inners, matcher.match_all(starts, without), strict=True):
        outer = next((match for match in outers if _PENDING in match.arguments.values()), None)
        if outer and outer.probability >= _LIKELY:
            values = len({row[0] for row in runner.call(inner.tool, inner.arguments).rows})
            # A count or an extreme for each value is not the count or the extreme over them all.
            lists = _OVER_ALL_ROWS.isdisjoint(outer.tool.operations) and not outer.features.get(
                "left_quantity"
            )
            if values == 1 or (0 < values <= _MOST_VALUES and lists):
                found.append(_joined(outer, inner))
    return sorted(found, key=lambda match: (bool(match.ignored), -match.probability))


def _joined(outer: Match, inner: Match) -> Match:
    parameters = [parameter for parameter in inner.tool.parameters if parameter.name in inner.arguments]
    arguments = dict(inner.arguments)
    passed = {name: "value" for name, value in outer.arguments.items() if value == _PENDING}
    for parameter in outer.tool.parameters:
        if parameter.name in outer.arguments and parameter.name not in passed:
            name = passed[parameter.name] = identifier(parameter.name, {"value", "row", *arguments})
            parameters.append(parameter.model_copy(update={"name": name}))
            arguments[name] = outer.arguments[parameter.name]
    if inner.tool.name == CHAIN:
        values = inner.tool.code.rpartition("    return ")[2].strip()
    else:
        values = _call(inner.tool.name, {name: name for name in inner.arguments})
    body = f"return [row for (value,) in dict.fromkeys({values}) for row in {_call(outer.tool.name, passed)}]"
    description = outer.tool.description
    tool = Tool(
        name=CHAIN,
        code=tool_source(CHAIN, parameters, description, body),
        description="",
        source=outer.tool.source,
        parameters=parameters,
        result=outer.tool.result,
        reads=sorted({*outer.tool.reads, *inner.tool.reads}),
        operations=sorted({*outer.tool.operations, *inner.tool.operations}),
        origin=CHAIN,
    )
    probability = outer.probability * inner.probability
    odds = math.log(probability / (1 - probability))
    return Match(tool, arguments, {}, [*outer.ignored, *inner.ignored], odds, probability)


def _call(name: str, passed: dict[str, str]) -> str:
    return f"data.call({', '.join([quoted(name), *(f'{key}={value}' for key, value in passed.items())])})"
