"""Finds arguments for functions, from their signatures and from each other's results."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, product
from typing import Any

from evolve.sources.projection import unused
from evolve.sources.protocol import Argument, Cell, Function, QueryError
from evolve.sources.survey.names import words

CALLS_EACH = 60
_ROUNDS = 4
_POOLS_TRIED = 6
_MIXES_TRIED = 24
_ROWS_KEPT = 5_000
_NONSENSE = "zzqx"
_GUESSES: dict[str, list[Cell]] = {"int": [1, 2, 10, 100], "float": [1.0, 2.5, 10.0, 100.0]}

Pool = tuple[str, list[Cell]]
"""Values, and the `function.column` that gave them, if one did."""


@dataclass
class Tried:
    """One function, and what calling it has shown."""

    function: Function
    documentation: str
    rows: list[dict[str, Cell]] = field(default_factory=list)
    origins: dict[str, str] = field(default_factory=dict)
    withheld: str = ""


class Trier:
    """Calls functions with likely arguments, and records the results in each `Tried`."""

    def __init__(self, tried: Sequence[Tried], call: Callable[[str, dict[str, Any]], Any]) -> None:
        self._tried = tried
        self._call = call

    def run(self) -> None:
        """Try the functions in rounds, each with the results of the earlier ones as arguments."""
        for _ in range(_ROUNDS):
            waiting = [each for each in self._tried if not (each.rows or each.withheld or each.function.acts)]
            for each in sorted(waiting, key=lambda each: len(each.function.arguments)):
                self._explore(each)
            if not any(each.rows for each in waiting):
                break

    def _explore(self, tried: Tried) -> None:
        function = tried.function
        wanted = [argument for argument in function.arguments if argument.required]
        names = [argument.name for argument in wanted]
        pools = [self._pools(tried, argument) for argument in wanted]
        ranks = product(*(range(len(each)) for each in pools[:4]))
        for rank in islice(sorted(ranks, key=sum), _MIXES_TRIED) if all(pools) else ():
            mix = [each[place] for each, place in zip(pools, [*rank, *[0] * len(pools)], strict=False)]
            calls = [dict(zip(names, values, strict=True)) for values in _spread([v for _, v in mix])]
            first = [self._result(tried, arguments) for arguments in calls[:4]]
            if tried.withheld:
                return
            if any(map(_is_something, first)) and self._tells_apart(tried, calls[0], first):
                results = first + [self._result(tried, arguments) for arguments in calls[4:]]
                tried.origins = {name: origin for name, (origin, _) in zip(names, mix, strict=True) if origin}
                for arguments, result in zip(calls, results, strict=True):
                    if _is_something(result) and len(tried.rows) < _ROWS_KEPT:
                        tried.rows += [
                            arguments | row for row in _rows(function, result, arguments)[:_ROWS_KEPT]
                        ]
                function.errors = []
                return

    def _tells_apart(self, tried: Tried, arguments: dict[str, Cell], results: list[Any]) -> bool:
        """Whether the results differ from that of nonsense, which may be a count of 0 or "not found"."""
        nonsense = {name: _NONSENSE if isinstance(value, str) else value for name, value in arguments.items()}
        if nonsense == arguments:
            return True
        blank = self._result(tried, nonsense)
        return any(_is_something(result) and result != blank for result in results)

    def _result(self, tried: Tried, arguments: dict[str, Cell]) -> Any:
        if tried.withheld:
            return None
        try:
            return self._call(tried.function.name, arguments)
        except QueryError as error:
            if effect := re.search(r"side effect: (it [^.]*)", str(error)):
                tried.withheld, tried.rows = effect[1], []
            tried.function.errors = tried.function.errors or [str(error)]
            return None

    def _pools(self, tried: Tried, argument: Argument) -> list[Pool]:
        if argument.choices:
            return [("", argument.choices)]
        own, ranked = set(words(argument.name)), []
        for other in self._tried:
            for column in other.function.fields if other.rows else ():
                values = list(dict.fromkeys(row.get(column) for row in other.rows))
                if values := [value for value in values if _fits(value, argument)]:
                    said = set(words(column))
                    near = {word.removesuffix("s") for word in (*said, *words(other.function.name))}
                    score = 2 * (said == own) + len(own & (near | said)) / max(1, len(own))
                    # Of two columns of one name, that which lists them all is their home.
                    ranked.append((-score, -len(values), f"{other.function.name}.{column}", values))
        named = [
            (origin, values) for score, _, origin, values in sorted(ranked, key=lambda r: r[:3]) if score
        ]
        others = [(origin, values) for score, _, origin, values in ranked if not score]
        quoted: list[Cell] = re.findall(r"""(?<!\w)["'`]([^"'`\n]{1,60})["'`]""", tried.documentation)
        guesses = _GUESSES.get(argument.type) or quoted
        return [*named[:3], *([("", guesses)] if guesses else []), *others][:_POOLS_TRIED]


def _fits(value: Cell, argument: Argument) -> bool:
    kinds = {"str": (str,), "int": (int,), "float": (int, float), "any": (str, int, float)}
    return type(value) in kinds.get(argument.type, ()) and len(str(value)) <= 100


def _spread(pools: list[list[Cell]]) -> Iterator[tuple[Cell, ...]]:
    """Arguments that use each value once if the calls allow. Two from one pool always differ."""
    calls = min(CALLS_EACH, max(map(len, pools), default=1))
    return (tuple(pool[(turn + n) % len(pool)] for n, pool in enumerate(pools)) for turn in range(calls))


def _is_something(result: Any) -> bool:
    return result not in (None, "", [], {})


def _rows(function: Function, result: Any, arguments: dict[str, Cell]) -> list[dict[str, Cell]]:
    """The result as rows. The function's first result also sets its shape and its fields."""
    items = result if isinstance(result, list) else [result]
    is_record = all(isinstance(item, dict) and len(item) <= 50 for item in items)
    if isinstance(result, list):
        function.shape = function.shape or ("records" if is_record else "values")
    else:
        function.shape = function.shape or ("record" if is_record else "value")
    taken = [argument.name for argument in function.arguments]
    rows = []
    for item in items:
        record = item if is_record and function.shape.startswith("record") else {"": item}
        for key in record:
            echoed = key in arguments and record[key] == arguments[key]
            if not (echoed or key in function.fields.values()) and len(function.fields) < 50:
                function.fields[unused(key or _noun(function.name), [*taken, *function.fields])] = key
        rows.append({column: _flat(record.get(key)) for column, key in function.fields.items()})
    return rows


def _noun(name: str) -> str:
    """What a function of this name gives: `list_cities_in` gives a city."""
    said = re.split(r"_(?:of|for|by|in|on|from|at|with)(?:_|$)", "_".join(words(name)))[0]
    return re.sub(r"^((get|list|find|fetch|load|lookup|search|compute|calculate|all)_)+", "", said) or "value"


def _flat(value: Any) -> Cell:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
