from contextlib import closing
from typing import Annotated

from typer import Argument

from evolve.cli import options
from evolve.cli.output import say, say_json, say_table


def inspect(
    source: Annotated[str, Argument(help="A file, a folder or a database URL.")],
    config: options.Config = None,
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """Show how a source is read."""
    from evolve.settings import load_settings
    from evolve.sources.opening import open_source

    with closing(open_source(source, load_settings(config).reading or None)) as opened:
        survey = opened.survey()
    if json:
        return say_json(survey.model_dump())
    for table in survey.tables:
        say(f"{table.name}: {table.rows:,} rows")
        rows = [
            [c.name, c.type, c.role, ", ".join(str(v)[:30] for v in c.examples[:3])] for c in table.columns
        ]
        say_table(["column", "type", "role", "examples"], rows)
        say("")
    for join in survey.joins:
        how = "declared" if join.declared else "inferred"
        say(f"{join.table}.{join.column} -> {join.target_table}.{join.target_column} ({how})")
    if survey.documents:
        say_table(
            ["document", "passages", "words", "title"],
            [[d.name, d.passages, d.words, d.title] for d in survey.documents],
        )
    return say(*(f"Warning: {warning}" for warning in survey.warnings))
