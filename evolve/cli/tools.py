from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Exit, Option, Typer

import evolve
from evolve import clock
from evolve.cli import curate, options
from evolve.cli.output import say, say_json, say_table

if TYPE_CHECKING:
    from toolstore import Tool

app = Typer(help="Use and tend the tool store.", no_args_is_help=True, rich_markup_mode=None)
app.command()(curate.curate)

Group = Annotated[str, Option("--group", metavar="PATH", help="Only this group.", show_default=False)]


@app.command("list")
def list_tools(
    origin: Annotated[
        str, Option(help="owner, knowledge, model, drill, builtin, or a model's name.", show_default=False)
    ] = "",
    group: Group = "",
    retired: Annotated[bool, Option("--retired", help="List the retired ones, with the reasons.")] = False,
    source: options.Source = None,
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """List the tools."""
    with evolve.open(store) as workspace:
        tools = workspace.tools.list(source, group=group, retired=retired)
    _say(
        [
            _brief(t)
            for t in tools
            if origin in ("", t.origin, t.made_by)
            or (origin == "model" and "/" in t.origin and not t.is_drill)
        ],
        json,
    )


@app.command()
def search(
    query: str,
    limit: Annotated[int, Option(min=1, max=1_000, help="How many to show.")] = 5,
    group: Group = "",
    beam: Annotated[int, Option(min=0, help="Go down the groups, keeping this many. 0 ranks all.")] = 0,
    source: options.Source = None,
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """Find tools by meaning."""
    with evolve.open(store) as workspace:
        found = workspace.tools.search(query, limit, source, group=group, beam=beam)
    _say([{**_brief(tool), "score": score} for tool, score in found], json)


@app.command()
def groups(
    parent: Annotated[str, Argument(help="A group. By default, the top.", show_default=False)] = "",
    source: options.Source = None,
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """List the groups directly below one."""
    with evolve.open(store) as workspace:
        found = workspace.tools.groups(source, parent=parent)
    if json:
        return say_json([group.model_dump() for group in found])
    for group in found:
        below = f" in {group.groups} groups" if group.groups else ""
        say(f"{group.name}: {group.tools:,} tools{below}", f"  Such as  {group.description}")
        say(*([f"  Reads    {', '.join(group.reads)}"] if group.reads else []))
    return None


@app.command()
def show(name: str, store: options.Store = options.DEFAULT_STORE, json: options.Json = False) -> None:
    """Show a tool's code, record and score."""
    from toolstore.records import SCORE_WEIGHTS

    with evolve.open(store) as workspace:
        (tool,) = workspace.tools.with_choices([workspace.tools.get(name)])
        versions = workspace.tools.versions(name)
    parts, evidence = tool.score_parts(), tool.evidence
    if json:
        return say_json(
            {**tool.model_dump(), "score": tool.score(), "score_parts": parts, "versions": versions}
        )
    why = {
        "accuracy": f"right on {evidence.solved} of {evidence.asked} questions",
        "votes": f"{evidence.votes_for} for, {evidence.votes_against} against",
        "brevity": f"{len(tool.code)} characters",
    }
    return say(
        tool.code,
        f"Source {tool.source}, group {tool.group}, origin {tool.origin}, version {tool.version}",
        *([f"Retired  {tool.retired.cause}: {tool.retired.reason}"] if tool.retired else []),
        *(
            f"Takes    {p.name}: {p.type} ({p.domain})" + (f", one of {p.choices}" if p.choices else "")
            for p in tool.parameters
        ),
        *(
            f"Gives    {field.name}: {field.type}" + (field.domain and f" ({field.domain})")
            for field in tool.result
        ),
        *(f"Errors   {error}" for error in tool.errors),
        *(f"Chains   {name} from {', '.join(others)}" for name, others in tool.composition.takes.items()),
        *(f"Feeds    {other}" for other in tool.composition.feeds),
        *(f"Used by  {other}" for other in tool.composition.called_by),
        *(f"Answers  {phrasing}" for phrasing in tool.phrasings),
        *(f"Example  {e.arguments}" + (f" -> {e.rows}" if e.rows else "") for e in tool.examples),
        f"Score    {tool.score():.2f}",
        *(f"  {SCORE_WEIGHTS[part]} x {part} {value:.2f} ({why[part]})" for part, value in parts.items()),
    )


@app.command()
def call(
    name: str,
    arguments: Annotated[list[str] | None, Argument(metavar="KEY=VALUE...")] = None,
    today: options.Today = None,
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """Run a tool in the sandbox."""
    pairs = [argument.partition("=") for argument in arguments or []]
    try:
        if any(not equals for _, equals, _ in pairs) or len({key for key, _, _ in pairs}) < len(pairs):
            raise evolve.InputError("Give each argument once, as key=value.")
        with evolve.open(store) as workspace, clock.on(today):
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


@app.command()
def retire(
    name: str,
    reason: Annotated[str, Option(help="Why.")] = "a user retired it",
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """Stop answering from a tool."""
    with evolve.open(store) as workspace:
        _say([_brief(workspace.tools.retire(name, reason))], json)


@app.command()
def restore(name: str, store: options.Store = options.DEFAULT_STORE, json: options.Json = False) -> None:
    """Bring back a retired or merged tool, and keep it."""
    with evolve.open(store) as workspace:
        _say([_brief(workspace.tools.restore(name))], json)


@app.command()
def export(
    names: Annotated[list[str] | None, Argument(metavar="[NAME]...", help="By default, all.")] = None,
    format: Annotated[
        Literal["openai", "python", "skill"],
        Option(help="Function schemas, a module with its tests, or a skill's folder."),
    ] = "openai",
    out: Annotated[Path | None, Option(metavar="PATH", help="Without it, schemas are printed.")] = None,
    group: Group = "",
    source: options.Source = None,
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """Write tools for another agent or program."""
    if out is None and format == "python":
        raise evolve.InputError("Name the module with --out, such as --out tools.py.")
    if out is None and format == "skill":
        raise evolve.InputError("Name the skill's folder with --out, such as --out sales-data.")
    with evolve.open(store) as workspace:
        if out is None:
            return say_json(workspace.tools.schemas(*names or [], source=source, group=group))
        result = workspace.tools.export(out, *names or [], format=format, source=source, group=group)
    if json:
        return say_json(result)
    return say(
        *(f"Left out {name}: {reason}" for name, reason in result["left_out"].items()),
        f"Wrote {result['tools']:,} tools to {out if format == 'skill' else ' and '.join(result['files'])}.",
    )


def _brief(tool: "Tool") -> dict[str, Any]:
    shown = {"name", "description", "group", "origin", "parameters", "source", "retired"}
    return {**tool.model_dump(include=shown), "made_by": tool.made_by}


def _say(tools: list[dict[str, Any]], json: bool) -> None:
    if json:
        return say_json(tools)
    for tool in tools:
        say(f"{tool['name']}({', '.join(p['name'] for p in tool['parameters'])}): {tool['description']}")
        if retired := tool["retired"]:
            say(f"  {retired['cause']}: {retired['reason']}")
    return None
