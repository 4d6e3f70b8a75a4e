from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import evolve
from evolve.cli import options
from evolve.cli.output import say, say_json, say_table

if TYPE_CHECKING:
    from evolve.workspace.workspace import Workspace

_ROWS_SHOWN = 20


def ask(
    question: Annotated[str | None, Argument(help="In plain words.")] = None,
    file: Annotated[Path | None, Option(help="JSON Lines, each with an id and a question.")] = None,
    mode: options.Mode = "auto",
    model: options.Models = None,
    source: options.Source = None,
    learn: Annotated[bool, Option("--learn", help="Keep as a tool what a search verifies.")] = False,
    today: options.Today = None,
    after: Annotated[
        list[str] | None, Option(help="An earlier question that this one follows. Repeat it, oldest first.")
    ] = None,
    private: options.Private = False,
    config: options.Config = None,
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """Answer a question, or a file of them."""
    if (question is None) == (file is None):
        raise evolve.InputError("Give either a question or --file.")
    if after and file:
        raise evolve.InputError('In a file, give each line its own "history" in place of --after.')
    with evolve.open(store, private=private) as workspace:
        if file:
            answers = workspace.ask_file(
                file, mode=mode, model=model, source=source, learn=learn, config=config, today=today
            )
        else:
            one = workspace.ask(
                question or "", mode=mode, model=model, source=source, learn=learn, config=config,
                today=today, history=after or (),
            )  # fmt: skip
            answers = iter([one])
        places = _places_in_doubt(workspace)
        for answer in answers:
            if json:
                say_json(answer.model_dump())
                continue
            say(
                *([f"\n{answer.question}"] if file else []),
                ("Unsure: " if answer.status == "unsure" else "") + answer.sentence,
            )
            if answer.rows:
                say_table(answer.columns, answer.rows, _ROWS_SHOWN)
            if answer.understood not in ("", answer.sentence, answer.question):
                say(f"Read as: {answer.understood}")
            for call in answer.calls:
                say(call.code or f"{call.tool}({', '.join(f'{k}={v!r}' for k, v in call.arguments.items())})")
            for cited in answer.citations:
                say(f"From {cited.document}, passage {cited.passage}")
            if answer.source in places:
                say(f"From the source {answer.source}, at {places[answer.source]}")
            verdict = f"{answer.status}, confidence {answer.confidence:.2f}"
            say(*answer.doubts, f"{verdict}, {answer.path}, {answer.tokens:,} tokens")


def _places_in_doubt(workspace: "Workspace") -> dict[str, str]:
    """Where each source is, unless there is only one and it is beside the store."""
    places = {record.id: record.location for record in workspace.resources.records()}
    folder = Path(workspace.resources.location).resolve().parent
    return {} if len(places) == 1 and Path(*places.values()).is_relative_to(folder) else places
