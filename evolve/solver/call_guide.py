"""Holds a weak model to calls of stored tools, with arguments that it has seen."""

import json
from collections.abc import Iterable, Sequence

from evolve.briefing import literally, text_tool
from evolve.linking.values import locate
from evolve.prompts.formats import FORMATS
from evolve.prompts.steps import GIVE_UP, Step
from evolve.solver.text_guide import FINISHING, Guide
from evolve.sources.protocol import Cell
from evolve.tools.results import Result
from evolve.workbench import Workbench
from toolstore import Parameter, Tool

_OPENING = "```python\n"
_FREE_TEXT = r'"[^"\\\n]{1,80}"'
_MOST_CHOICES = 30
_GIVING_UP = FORMATS["code"].write(Step(action=GIVE_UP))
_NEARLY_AS_FITTING = 0.75
# Left free, it types a button's label into a field. So it picks a run of the request's words.
_RUN = 12


def calling(bench: Workbench, question: str, tools: Sequence[Tool], earlier: Sequence[Result]) -> Guide:
    mentioned = [
        value for mention in bench.catalog.values.mentions(question) for value in mention.values.values()
    ]
    known = [*mentioned, *(cell for result in earlier for row in result.rows[:5] for cell in row)]
    calls = [rf"{tool.name}\({_arguments(tool, known)}\)" for tool in tools]
    pattern = rf"{literally(_OPENING)}({'|'.join(calls)})\n```"
    may_finish = earlier and earlier[-1].found
    return Guide("", rf"{pattern}|{literally(FINISHING.prefill)}[^\n]+" if may_finish else pattern)


def browsing(bench: Workbench, request: str, earlier: Sequence[Result]) -> Guide:
    """An allowed form of the last page if that page is about the request, else one of its links."""
    browse, submit = text_tool(bench, "browse"), text_tool(bench, "submit")
    wanted = set(bench.catalog.lexicon.stems(request))

    def shared(text: Cell) -> int:
        return len(wanted.intersection(bench.catalog.lexicon.stems(str(text))))

    def forms(tool: str, method: str, urls: set[str] | None = None) -> list[str]:
        found = [row for row in rows if row[0] == method and (urls is None or row[1] in urls)]
        return [_form(bench, request, tool, url, fields) for _, url, _, fields in found]

    rows = next((result.rows for result in reversed(earlier) if result.found), [])
    seen = {result.rows[0][1] for result in earlier if result.found}
    links = {url: shared(words) for kind, url, words, _ in rows if kind == "link" and url not in seen}
    best = max(links.values(), default=0)
    likely = [url for url, count in links.items() if count >= _NEARLY_AS_FITTING * best]
    following = (
        [rf"{browse}\(url={_one_of(likely if rows else [_start(bench)])}\)"] if likely or not rows else []
    )
    fitting = any(shared(words) for kind, _, words, _ in rows if kind in ("title", "text"))
    posts = forms(submit, "post", {form.url for form in bench.catalog.survey.forms}) if fitting else []
    # A site's search box is on every page, and once is enough.
    choices = posts or (forms(browse, "get") if len(earlier) == 1 else []) or following
    return Guide(_OPENING, rf"({'|'.join(choices)})\n```") if choices else Guide("", literally(_GIVING_UP))


def _start(bench: Workbench) -> str:
    return "/" + bench.catalog.source.location.split("/", 3)[3]


def _form(bench: Workbench, request: str, tool: str, url: Cell, fields: Cell) -> str:
    words = [term.text for term in bench.catalog.lexicon.terms(request)]
    runs = [
        bench.catalog.prompts["words.space"].join(words[at : at + _RUN])
        for at in range(max(1, len(words) - 3))
    ]

    def choices(offered: str | list[str]) -> list[str]:
        if isinstance(offered, str):
            return [offered] if offered else runs
        return [each for each in offered if each and locate(each, request)] or offered or [""]

    filled = (
        f"{_one_of([name])}: {_one_of(choices(each))}" for name, each in json.loads(str(fields)).items()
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
