"""Probes of what documents repeat: the items of lists, and the lines of logs."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from evolve.language.words import spoken
from evolve.prompts import Prompts
from evolve.sources.kind import ToolProbe
from evolve.sources.protocol import QueryError, Source, Survey
from toolstore import Field, Parameter

_MOST_LISTS = 200
_ITEM = r"[ \t]*(?:[-*+•][ \t]|\d+[.)][ \t]|\d+、)"
_LIST = re.compile(rf"(?m)^(?!{_ITEM})([^\n]{{2,100}})\n\n?(?:{_ITEM}[^\n]+(?:\n\n?|\Z)){{3}}")
_ITEMS = """import re
items = []
for line in ("\\n" + data.read({document!r})).partition({lead!r})[2].split("\\n"):
    if mark := re.match({item!r}, line):
        items.append(line[mark.end() :].strip())
    elif items and line[:1].isspace():
        items[-1] += " " + line.strip()
    elif line:
        break
return items"""
_PARSING = """import re
pattern, rows = re.compile({expression!r}), []
for document in {documents!r}:
    start = 0
    while len(rows) < limit and (lines := data.lines(document, start)):
        rows += [match.groups() for line in lines if containing in line and (match := pattern.match(line))]
        start += len(lines)
return rows[:limit]"""


def parsing_probes(survey: Survey, prompts: Prompts) -> Iterator[ToolProbe]:
    for pattern in survey.patterns:
        yield ToolProbe(
            f"parse_{pattern.name}",
            _PARSING.format(expression=pattern.expression, documents=pattern.documents),
            [],
            pattern.name,
            [
                Parameter(name="containing", type="str", required=False, default=""),
                Parameter(name="limit", type="int", required=False, default=1_000),
            ],
            [Field(name=name) for name in pattern.fields],
            [pattern.name],
            description=prompts.text("source.parse", name=spoken(pattern.name), fields=pattern.fields),
        )


def list_probes(source: Source, prompts: Prompts) -> Iterator[ToolProbe]:
    return islice(_lists(source, prompts), _MOST_LISTS)


def _lists(source: Source, prompts: Prompts) -> Iterator[ToolProbe]:
    for document in source.survey().documents:
        with suppress(QueryError):  # It is too large to be read whole.
            body = source.answer("read", [document.name], {}).value
            for lead in _LIST.findall(body):
                topic = lead.strip("#*:：.。 ")
                if topic and f"\n{body}".count(f"\n{lead}\n") == 1 and not set(topic) & set("{}"):
                    said = prompts.text("source.listing", topic=topic, title=document.title).split("\n")
                    code = _ITEMS.format(document=document.name, lead=f"\n{lead}\n", item=_ITEM)
                    yield ToolProbe(
                        f"list {topic}", code, said, document.title, result=[Field(name="item")], cost=1
                    )
