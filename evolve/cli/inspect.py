from contextlib import closing
from typing import Annotated

from typer import Argument

from evolve.cli import options
from evolve.cli.output import say, say_json, say_table


def inspect(
    source: Annotated[str, Argument(help="A file, a folder or a URL.")],
    config: options.Config = None,
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """Show how a source is read."""
    from evolve.settings import load_settings
    from evolve.sources import hidden_names
    from evolve.sources.sensitive import sensitive_columns
    from evolve.workspace.opened import open_with

    settings = load_settings(config)
    with closing(open_with(source, settings)) as opened:
        hidden = hidden_names.matching(opened, settings.hidden_columns)
        hidden_names.require_matched(settings.hidden_columns, hidden)
        sensitive = hidden_names.not_shown(sensitive_columns(opened), settings.shown_columns)
        hidden_names.hide(opened, [*hidden, *sensitive])
        survey = opened.survey()
    if json:
        return say_json({**survey.model_dump(), "hidden_by_default": sensitive})
    for table in survey.tables:
        say(f"{table.name}: {table.rows:,} rows")
        rows = [
            [c.name, c.type, c.role, ", ".join(str(v)[:30] for v in c.examples[:3])] for c in table.columns
        ]
        say_table(["column", "type", "role", "examples"], rows)
        say("")
    for join in survey.joins:
        how = "declared" if join.declared else "inferred"
        pairs = (f"{join.table}.{own} -> {join.target_table}.{target}" for own, target in join.pairs())
        say(f"{' and '.join(pairs)} ({how})")
    if survey.documents:
        say_table(
            ["document", "passages", "words", "title"],
            [[d.name, d.passages, d.words, d.title] for d in survey.documents],
        )
    for pattern in survey.patterns:
        say(f"{pattern.name}: {pattern.expression}")
    for function in survey.functions:
        arguments = ", ".join(argument.name for argument in function.arguments)
        say(f"{function.name}({arguments}){', which acts' if function.acts else ''}: {function.description}")
    if survey.documentation:
        say(*survey.documentation.split("\n"))
    return say(*(f"Warning: {warning}" for warning in survey.warnings), *hidden_names.explained(sensitive))
