import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option, Typer

import evolve
from evolve.cli import options
from evolve.cli.output import printable, say, say_json, say_table

app = Typer(rich_markup_mode=None)

Seed = Annotated[int, Option(min=0, max=1_000_000, help="Another seed gives another try.")]


@app.callback(invoke_without_command=True)
def model(
    context: Context,
    base: Annotated[
        str | None, Option(metavar="M", help="A repository or a folder. By default, SmolLM2-135M-Instruct.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FOLDER", help="Where to keep it. By default, beside the store.")
    ] = None,
    data: Annotated[
        Path | None, Option(metavar="FILE", help="An export in the format messages, instead of the store.")
    ] = None,
    pairs: Annotated[Path | None, Option(metavar="FILE", help="An export in the format dpo.")] = None,
    grpo: Annotated[
        int | None, Option(metavar="STEPS", help="End with this many steps of GRPO on the source's tasks.")
    ] = None,
    seed: Seed = 0,
    source: options.Source = None,
    private: options.Private = False,
    config: options.Config = None,
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """Fine-tune a model on what campaigns kept: LoRA, DPO, and GRPO if asked. The same command resumes."""
    if context.invoked_subcommand:
        if any(
            (
                base,
                out,
                data,
                pairs,
                grpo,
                seed,
                source,
                private,
                config,
                json,
                store != options.DEFAULT_STORE,
            )
        ):
            raise evolve.InputError(f"Put the flags after `{context.invoked_subcommand}`.")
        return None
    with evolve.open(store, private=private) as workspace:
        result = workspace.train(
            out=out, base=base, data=data, pairs=pairs, source=source, seed=seed, config=config,
            grpo=grpo, progress=_tell,
        )  # fmt: skip
    if json:
        return say_json(result)
    for stage, each in result["stages"].items():
        change = f"loss {each['first_loss']:.3f} -> {each['last_loss']:.3f}"
        if "held_out" in each:
            change = f"held-out reward {each['reward_before']:.2f} -> {each['reward_after']:.2f}"
        left_out = each["too_long"] + each["control_text"]
        say(f"{stage}: {each['rows']:,.0f} rows, {left_out:,.0f} left out, {change}")
    return say(*([_verdict(result)] if "adopted" in result else []), f"Use it as --model {result['model']}")


@app.command()
def prompt(
    model: options.Models = None,
    seed: Seed = 0,
    source: options.Source = None,
    private: options.Private = False,
    config: options.Config = None,
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """Have a model propose advice from the solver's failures, and adopt it if held-out questions gain."""
    with evolve.open(store, private=private) as workspace:
        result = workspace.train_prompt(model=model, source=source, seed=seed, config=config)
    return say_json(result) if json else say(result["advice"] or "No advice came.", _verdict(result))


@app.command()
def templates(
    count: Annotated[int, Option(min=1, max=1_000, help="Drafts, half of them in Chinese.")] = 4,
    model: options.Models = None,
    seed: Seed = 0,
    source: options.Source = None,
    private: options.Private = False,
    config: options.Config = None,
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """Have a model draft, rate and try prompt templates, and keep the good ones for exports."""
    with evolve.open(store, private=private) as workspace:
        drafts = workspace.train_templates(count=count, model=model, source=source, seed=seed, config=config)
    if json:
        return say_json(drafts)
    columns = ["name", "rating", "right", "kept", "instruction"]
    return say_table(columns, [[each[name] for name in columns] for each in drafts])


@app.command()
def retriever(
    out: Annotated[
        Path | None, Option(metavar="FOLDER", help="Where to keep it. By default, beside the store.")
    ] = None,
    seed: Annotated[int, Option(min=0, help="Chooses the held-out questions.")] = 0,
    source: options.Source = None,
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """Fine-tune the embedder on the store's questions, and adopt it if held-out ones do better."""
    with evolve.open(store) as workspace:
        result = workspace.train_retriever(out=out, source=source, seed=seed, progress=_tell)
    if json:
        return say_json(result)
    return say(
        f"Trained on {result['pairs']:,} questions. Mean reciprocal rank of {result['held_out']:,} others: "
        f"{result['before']:.3f} before, {result['after']:.3f} after.",
        f"Searches now use {result['out']}."
        if result["adopted"]
        else "That is no better, so nothing changed.",
    )


def _tell(news: str) -> None:
    print(printable(news), file=sys.stderr, flush=True)


def _verdict(result: dict[str, Any]) -> str:
    return (
        f"Right on {result['after']:.0%} of {result['held_out']:,} held-out questions, against "
        f"{result['before']:.0%} before. "
        + ("It is now used." if result["adopted"] else "That is no clear win, so nothing changed.")
    )
