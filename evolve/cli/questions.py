from json import loads
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, Typer

import evolve
from evolve.cli import options
from evolve.cli.output import say, say_json, say_table

if TYPE_CHECKING:
    from evolve.store.records import Question

app = Typer(help="See the questions, and add your own.", no_args_is_help=True, rich_markup_mode=None)


@app.command("list")
def list_questions(
    status: Annotated[
        Literal["kept", "open", "rejected", "wording"] | None, Option(help="Only these.")
    ] = None,
    source: options.Source = None,
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """List questions with their verdicts."""
    with evolve.open(store) as workspace:
        _say(workspace.questions.list(status, source), json)


@app.command()
def show(id: str, store: options.Store = options.DEFAULT_STORE, json: options.Json = False) -> None:
    """Show a question's lineage, verdict and searches."""
    with evolve.open(store) as workspace:
        shown = workspace.questions.show(id)
    if json:
        return say_json(shown)
    say(
        *(
            "  " * at + f"{each['operation'] or 'seed'}: {each['text']}"
            for at, each in enumerate(shown["lineage"])
        )
    )
    facts = {**shown, **shown["finding"], **shown["wording"]}
    names = (
        "status",
        "stage",
        "reason",
        "origin",
        "angle",
        "statement",
        "procedure",
        "tool",
        "answer",
        "solved",
    )
    say(*(f"{name:10} {facts[name]}" for name in names if facts[name]))
    say(f"witness    {shown['witness'][:5] if shown['witness'] else 'none: its answer rests on votes alone'}")
    say(*(f"also       {each['text']} ({each['reason'] or each['status']})" for each in shown["wordings"]))
    for trajectory in shown["trajectories"]:
        say(f"\nSearch by {trajectory['model']}, {trajectory['tokens']:,} tokens")
        for index, node in enumerate(trajectory["nodes"]):
            after = "" if node["parent"] is None else f", after {node['parent']}"
            outcome = [
                node["observation"],
                node["verdict"],
                node["cause"] != node["observation"] and node["cause"],
            ]
            say(f"Step {index}{after}", node["reply"], *(f"-> {each}" for each in outcome if each))
    return None


@app.command()
def add(
    question: Annotated[str | None, Argument(help="In plain words.")] = None,
    answer: Annotated[str | None, Option(help="A value, or rows as JSON.")] = None,
    file: Annotated[
        Path | None, Option(help="JSON Lines, each with a question and perhaps its answer.")
    ] = None,
    source: options.Source = None,
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """Add your own questions. The next campaign solves them first."""
    if (question is None) == (file is None) or (file and answer is not None):
        raise evolve.InputError("Give either a question, with or without --answer, or --file.")
    try:
        known = None if answer is None else loads(answer)
    except (ValueError, RecursionError):
        if answer and answer.lstrip().startswith("["):
            raise evolve.InputError('--answer is not JSON such as [["a", 1]].') from None
        known = answer
    with evolve.open(store) as workspace:
        questions = workspace.questions
        _say(
            questions.add_file(file, source) if file else [questions.add(question or "", known, source)], json
        )


def _say(questions: list["Question"], json: bool) -> None:
    if json:
        return say_json(
            [
                question.model_dump(exclude={"finding": {"probe", "query"}, "wording": {"held_out"}})
                for question in questions
            ]
        )
    rows = [
        [
            q.id[:8],
            "solved" if q.solved else q.stage or q.status,
            q.operation or q.origin,
            q.text + (q.reason and f"  ({q.reason})"),
        ]
        for q in questions
    ]
    return say_table(["id", "verdict", "from", "question"], rows)
