"""The `evolve` command. Each module is one command, and imports what is heavy only when it runs."""

import gc
import io
import os
import signal
import sys
from typing import NoReturn

import typer

from evolve.cli import (
    ask,
    doctor,
    environment,
    evaluate,
    explore,
    export,
    inspect,
    mcp,
    notes,
    questions,
    report,
    serve,
    sources,
    status,
    tools,
    train,
)
from evolve.cli.output import printable
from evolve.errors import EvolveError, InputError

_OBJECTS_BETWEEN_COLLECTIONS = 50_000

app = typer.Typer(
    help="Turn private data into tested Python tools and training trajectories, with no labels.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(inspect.inspect)
app.command()(explore.explore)
app.command()(ask.ask)
app.command()(export.export)
app.command("eval")(evaluate.evaluate)
app.command()(status.status)
app.command()(report.report)
app.command()(doctor.doctor)
app.command()(serve.serve)
app.command()(mcp.mcp)
app.command()(environment.environment)
app.add_typer(sources.app, name="sources")
app.add_typer(tools.app, name="tools")
app.add_typer(train.app, name="train")
app.add_typer(questions.app, name="questions")
app.add_typer(notes.app, name="notes")


def main() -> None:
    # The collector would scan all that was imported many times.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app()
    except EvolveError as error:
        _fail(error, 2 if isinstance(error, InputError) else 1)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception as error:
        from sqlalchemy.exc import DBAPIError

        from sandbox import SandboxError
        from toolstore import StoreError

        if isinstance(error, DBAPIError):
            _fail(f"The store failed: {error.orig}", 1)
        if isinstance(error, SandboxError | StoreError):
            _fail(error, 1)
        raise


def _fail(error: object, status: int) -> NoReturn:
    print("evolve:", printable(" ".join(str(error).split())), file=sys.stderr)
    sys.exit(status)
