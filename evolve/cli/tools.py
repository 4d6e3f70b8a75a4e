from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option, Typer

import evolve
from evolve.cli import options
from evolve.cli.output import say, say_json, say_table

if TYPE_CHECKING:
    from toolstore import Tool

app = Typer(help="Use and add to the tool store.", no_args_is_help=True, rich_markup_mode=None)


@app.command("list")
def list_tools(
    origin: Annotated[
        str, Option(help="builtin, user, chain, or model for any model's.", show_default=False)
    ] = "",
    source: options.Source = None,
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """List the tools."""
    with evolve.open(store) as workspace:
        tools = workspace.tools.list(source)
    _say(
        [_brief(t) for t in tools if origin in ("", t.origin) or (origin == "model" and "/" in t.origin)],
        json,
    )


@app.command()
def search(
    query: str,
    limit: Annotated[int, Option(min=1, max=1_000, help="How many to show.")] = 5,
    source: options.Source = None,
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """Find tools by meaning."""
    with evolve.open(store) as workspace:
        _say(
            [
                {**_brief(tool), "score": score}
                for tool, score in workspace.tools.search(query, limit, source)
            ],
            json,
        )


@app.command()
def show(name: str, store: options.Store = options.DEFAULT_STORE, json: options.Json = False) -> None:
    """Show a tool's code, record and score."""
    from toolstore.records import SCORE_WEIGHTS

    with evolve.open(store) as workspace:
        tool = workspace.tools.get(name)
    parts, evidence = tool.score_parts(), tool.evidence
    if json:
        return say_json({**tool.model_dump(), "score": tool.score(), "score_parts": parts})
    why = {
        "accuracy": f"right on {evidence.solved} of {evidence.asked} questions",
        "votes": f"{evidence.votes_for} for, {evidence.votes_against} against",
        "brevity": f"{len(tool.code)} characters",
    }
    return say(
        tool.code,
        f"Source {tool.source}, group {tool.group}, origin {tool.origin}, version {tool.version}",
        *(f"Takes    {p.name}: {p.type} ({p.domain})" for p in tool.parameters),
        *(
            f"Gives    {field.name}: {field.type}" + (field.domain and f" ({field.domain})")
            for field in tool.result
        ),
        *(f"Answers  {phrasing}" for phrasing in tool.phrasings),
        *(f"Example  {example.arguments} -> {example.rows}" for example in tool.examples),
        f"Score    {tool.score():.2f}",
        *(f"  {SCORE_WEIGHTS[part]} x {part} {value:.2f} ({why[part]})" for part, value in parts.items()),
    )


@app.command()
def call(
    name: str,
    arguments: Annotated[list[str] | None, Argument(metavar="KEY=VALUE...")] = None,
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """Run a tool in the sandbox."""
    pairs = [argument.partition("=") for argument in arguments or []]
    try:
        if any(not equals for _, equals, _ in pairs) or len({key for key, _, _ in pairs}) < len(pairs):
            raise evolve.InputError("Give each argument once, as key=value.")
        with evolve.open(store) as workspace:
            result = workspace.tools.call(name, **{key: value for key, _, value in pairs})
    except evolve.EvolveError as error:
        if not json:
            raise
        say_json({"error": str(error)})
        raise Exit(2 if isinstance(error, evolve.InputError) else 1) from None
    if json:
        say_json(result)
    else:
        say_table(result["columns"], result["rows"])


@app.command()
def add(
    file: Annotated[Path, Argument(help="Python functions whose first parameter is `data`.")],
    source: options.Source = None,
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """Try your own tools in the sandbox, and add them."""
    with evolve.open(store) as workspace:
        _say([_brief(tool) for tool in workspace.tools.add(file, source)], json)


def _brief(tool: "Tool") -> dict[str, Any]:
    return tool.model_dump(include={"name", "description", "group", "origin", "parameters", "source"})


def _say(tools: list[dict[str, Any]], json: bool) -> None:
    if json:
        return say_json(tools)
    return say(
        *(f"{t['name']}({', '.join(p['name'] for p in t['parameters'])}): {t['description']}" for t in tools)
    )
