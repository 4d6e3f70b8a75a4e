"""Probes of a user's functions: each call, each field of its result, and chains of two."""

from collections.abc import Iterator
from itertools import islice, product

from evolve.language.plurals import plural, singular
from evolve.language.words import spoken
from evolve.prompts import Prompts
from evolve.sources.domains import column_parameter, column_type
from evolve.sources.kind import ToolProbe
from evolve.sources.protocol import Function, Survey
from toolstore import Field, Parameter

_MOST_CHAINS = 300
_EXTREME = """rows = [row for row in {call} or [] if row.get({key!r}) is not None]
best = {extreme}((row[{key!r}] for row in rows), default=None)
return [row[{named!r}] for row in rows if row[{key!r}] == best]"""


class FunctionProbes:
    """The built-in probes of one module of functions."""

    def __init__(self, survey: Survey, prompts: Prompts) -> None:
        self._survey, self._prompts = survey, prompts
        self._columns = {f"{t.name}.{c.name}": c for t in survey.tables for c in t.columns}
        self._answering = [function for function in survey.functions if function.shape]

    def __iter__(self) -> Iterator[ToolProbe]:
        yield from map(self._call, self._survey.functions)
        for function in self._answering:
            for column in function.fields:
                yield self._field(function, column)
            yield from self._over_many(function)
        yield from islice(self._chains(), _MOST_CHAINS)

    def _call(self, function: Function) -> ToolProbe:
        parameters = self._parameters(function, optional=True)
        passed = "".join(f", {each.name}={each.name}" for each in parameters)
        call = f"data.function({function.name!r}{passed})"
        gives = self._prompts.text("source.gives", fields=[*map(spoken, function.fields)])
        said = function.description or spoken(function.name).capitalize() + "."
        body = f"return [{call}]" if function.shape == "record" else f"return {call}"
        result = (
            [] if function.shape.startswith("record") else [self._given(function, c) for c in function.fields]
        )
        description = f"{said} {gives}" if function.fields else said
        return ToolProbe(
            function.name, body, [], function.name, parameters, result, [function.name],
            description=description, untried=not function.shape,
        )  # fmt: skip

    def _field(self, function: Function, column: str) -> ToolProbe:
        parameters = self._parameters(function)
        said = self._said("many" if function.shape.endswith("s") else "one", function, column)
        body = f"return {_values(function, column, _own(parameters))}"
        return self._probe(said, body, function, [(function, column)], 1)

    def _over_many(self, function: Function) -> Iterator[ToolProbe]:
        if not function.shape.endswith("s") or not function.fields:
            return
        own, first = _own(self._parameters(function)), next(iter(function.fields))
        counted = self._probe(
            self._said("count", function, first), f"return len({_call(function, own)} or [])", function, [], 2
        )
        counted.operations, counted.result = ["count"], [Field(name="count", type="int", domain="number")]
        yield counted
        for column, key in function.fields.items() if function.shape == "records" else ():
            if column != first and self._columns[f"{function.name}.{column}"].role == "measure":
                for extreme in ("max", "min"):
                    named = function.fields[first]
                    body = _EXTREME.format(call=_call(function, own), extreme=extreme, key=key, named=named)
                    said = self._said(extreme, function, first, measure=spoken(column))
                    probe = self._probe(said, body, function, [(function, column), (function, first)], 3)
                    probe.operations = [extreme]
                    yield probe

    def _chains(self) -> Iterator[ToolProbe]:
        """The second function's only argument is a field of the first's result."""
        columns = self._columns
        takers = [(each, own[0]) for each in self._answering if len(own := self._parameters(each)) == 1]
        links = [(f, link) for f in self._answering if f.shape in ("record", "value") for link in f.fields]
        for (first, link), (second, taken) in product(links, takers):
            if second is not first and columns[taken.column].domain == columns[f"{first.name}.{link}"].domain:
                subject = self._said("subject", first, link)
                outer = _values(first, link, _own(self._parameters(first)))
                for column in second.fields:
                    said = self._said(
                        "many" if second.shape.endswith("s") else "one", second, column, subject
                    )
                    inner = _values(second, column, {taken.name: "link"})
                    body = f"return [found for link in {outer} for found in {inner}]"
                    yield self._probe(said, body, first, [(first, link), (second, column)], 2)

    def _probe(
        self, said: list[str], body: str, function: Function, read: list[tuple[Function, str]], cost: float
    ) -> ToolProbe:
        parameters = self._parameters(function)
        reads = [*(f"{each.name}.{column}" for each, column in read), *(each.column for each in parameters)]
        result = [self._given(*each) for each in read[-1:]]
        return ToolProbe("", body, said, function.name, parameters, result, reads, cost=cost)

    def _said(
        self, kind: str, function: Function, column: str, subjects: list[str] | None = None, measure: str = ""
    ) -> list[str]:
        prompts = self._prompts
        named = [f"{{{each.name}}}" for each in self._parameters(function)]
        noun = spoken(column)
        thing = next((word for word in spoken(function.name).split() if singular(word) != word), noun)
        return prompts.text(
            f"source.function.{kind}",
            noun=noun,
            nouns=plural(singular(noun)),
            things=plural(singular(thing)),
            thing=singular(thing),
            measure=measure,
            subjects=subjects or named,
        ).split("\n")

    def _parameters(self, function: Function, optional: bool = False) -> list[Parameter]:
        parameters = []
        for argument in function.arguments:
            if f"{function.name}.{argument.name}" in self._columns:
                table = self._survey.table(function.name)
                parameter = column_parameter(argument.name, table, argument.name)
                parameter.type = parameter.type if argument.type == "any" else argument.type
            else:
                parameter = Parameter(name=argument.name, type=argument.type)
            parameter.required, parameter.default = argument.required, argument.default
            parameter.description = " | ".join(map(str, argument.choices)) or spoken(argument.name)
            parameters += [parameter] if argument.required or optional else []
        return parameters

    def _given(self, function: Function, name: str) -> Field:
        column = self._columns[f"{function.name}.{name}"]
        return Field(name=name, type=column_type(column), domain=column.domain)


def _own(parameters: list[Parameter]) -> dict[str, str]:
    return {each.name: each.name for each in parameters}


def _call(function: Function, arguments: dict[str, str]) -> str:
    return f"data.function({function.name!r}{''.join(f', {k}={v}' for k, v in arguments.items())})"


def _values(function: Function, column: str, arguments: dict[str, str]) -> str:
    """An expression for the list of that column's values."""
    call = _call(function, arguments)
    items = f"{call} or []" if function.shape.endswith("s") else f"[{call}]"
    key = function.fields[column]
    return f"[row.get({key!r}) for row in {items} if row]" if key else f"list({items})"
