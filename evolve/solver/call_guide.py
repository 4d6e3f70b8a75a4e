"""Holds a weak model to calls of stored tools, with arguments that it has seen."""

import json
from collections.abc import Iterable, Sequence

from evolve.briefing import literally, text_tool
from evolve.results import Result
from evolve.solver.text_guide import FINISHING, Guide
from evolve.sources.protocol import Cell
from evolve.workbench import Workbench
from toolstore import Parameter, Tool

_OPENING = "```python\n"
_FREE_TEXT = r'"[^"\\\n]{1,80}"'
_MOST_CHOICES = 30


def calling(bench: Workbench, question: str, tools: Sequence[Tool], earlier: Sequence[Result]) -> Guide:
    mentioned = [value for mention in bench.values.mentions(question) for value in mention.values.values()]
    known = [*mentioned, *(cell for result in earlier for row in result.rows[:5] for cell in row)]
    calls = [rf"{tool.name}\({_arguments(tool, known)}\)" for tool in tools]
    pattern = rf"{literally(_OPENING)}({'|'.join(calls)})\n```"
    may_finish = earlier and earlier[-1].found
    return Guide("", rf"{pattern}|{literally(FINISHING.prefill)}[^\n]+" if may_finish else pattern)


def browsing(bench: Workbench, earlier: Sequence[Result]) -> Guide:
    """A form of the last page if it has one that is allowed, else one of its links."""
    browse, submit = text_tool(bench, "browse"), text_tool(bench, "submit")
    rows = next((result.rows for result in reversed(earlier) if result.found), [])
    allowed = {form.url for form in bench.survey.forms}
    posts = [_form(submit, url, fields) for kind, url, _, fields in rows if kind == "post" and url in allowed]
    gets = [_form(browse, url, fields) for kind, url, _, fields in rows if kind == "get"]
    seen = {result.rows[0][1] for result in earlier if result.found}
    links = [url for kind, url, *_ in rows if kind == "link" and url not in seen] if rows else [_start(bench)]
    following = [rf"{browse}\(url={_one_of(links)}\)"] if links else []
    # A site's search box is on every page, and once is enough.
    choices = posts or (gets if len(earlier) == 1 else []) or following or gets
    return Guide(_OPENING, rf"({'|'.join(choices or [rf'{browse}[(][)]'])})\n```")


def _start(bench: Workbench) -> str:
    return "/" + bench.source.location.split("/", 3)[3]


def _form(tool: str, url: Cell, fields: Cell) -> str:
    offered = {
        name: [each] if isinstance(each, str) else each for name, each in json.loads(str(fields)).items()
    }
    filled = (
        f"{_one_of([name])}: {_one_of(each) if any(each) else _FREE_TEXT}" for name, each in offered.items()
    )
    return rf"{tool}\(url={_one_of([url])}, fields=\{{{', '.join(filled)}\}}\)"


def _arguments(tool: Tool, known: Sequence[Cell]) -> str:
    return ", ".join(f"{each.name}={_value(each, known)}" for each in tool.parameters if each.required)


def _value(parameter: Parameter, known: Sequence[Cell]) -> str:
    if parameter.type == "bool":
        return "(True|False)"
    numeric = parameter.type in ("int", "float")
    fitting = [value for value in known if value is not None and isinstance(value, str) != numeric]
    return _one_of(fitting) if fitting else r"-?[0-9]{1,12}(\.[0-9]{1,6})?" if numeric else _FREE_TEXT


def _one_of(values: Iterable[Cell]) -> str:
    spelt = [json.dumps(value, ensure_ascii=False) for value in dict.fromkeys(values)]
    return f"({'|'.join(map(literally, spelt[:_MOST_CHOICES]))})"
