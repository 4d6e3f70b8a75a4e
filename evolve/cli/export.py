from pathlib import Path
from typing import Annotated, Literal, get_args

from typer import Option

import evolve
from evolve.cli import options
from evolve.cli.output import say, say_json

_FORMATS = "messages, sft, openai, mistral, mixtral, sharegpt, toolbench, dpo, openai-dpo, kto or retriever."
_LEFT_OUT = {
    "too_long": "that are too long",
    "control_text": "that spell one of the model's control tokens",
    "withheld": "searches that rest on a retired or doubted tool, an old rule or an outage",
    "untold": "that cannot be told in the student's short prompt",
    "demonstrations": "demonstrations, which would outnumber the searches. --demonstration-share 1 adds them",
    "unbalanced": "to balance the rest",
}


def export(
    out: Annotated[Path, Option(metavar="FILE", help="The file to write. Its data card goes beside it.")],
    format: Annotated[str, Option(metavar="F", help=_FORMATS)] = "messages",
    outcome: Annotated[Literal["success", "failure", "all"], Option(help="Which trajectories.")] = "success",
    round: Annotated[list[int] | None, Option(help="Only this round's questions. May be repeated.")] = None,
    origin: Annotated[
        list[str] | None, Option(help="builtin, model, user, demonstration or correction. May be repeated.")
    ] = None,
    min_score: Annotated[float, Option(help="Only questions whose tool scores this, from 0 to 1.")] = 0,
    min_rating: Annotated[
        int | None, Option(help="Only answers that a person rated this, from 1 to 5.")
    ] = None,
    validation: Annotated[float, Option(help="The share of tool families for a second file.")] = 0,
    max_tokens: Annotated[int | None, Option(help="Leave out longer rows.")] = None,
    demonstrations: Annotated[int, Option(help="Add up to this many, made from each source's tools.")] = 0,
    demonstration_share: Annotated[
        float, Option(help="The most of the trajectories that may be demonstrations, beside searches.")
    ] = 0.5,
    balance: Annotated[
        list[str] | None,
        Option(metavar="BY", help="Even out steps, tools, recoveries or difficulty. May be repeated."),
    ] = None,
    agent_format: Annotated[
        list[str] | None, Option(metavar="A", help="How steps are written, or all. May be repeated.")
    ] = None,
    template: Annotated[
        list[str] | None, Option(metavar="T", help="The demonstrations' prompt, or all. May be repeated.")
    ] = None,
    seed: Annotated[int, Option(min=0, help="Another seed gives other demonstrations.")] = 0,
    source: options.Source = None,
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """Write trajectories for a trainer."""
    from evolve.prompts.steps import FormatName

    with evolve.open(store) as workspace:
        card = workspace.export_with_card(
            out,
            format=format,
            outcome=outcome,
            source=source,
            rounds=round or [],
            origins=origin or [],
            min_score=min_score,
            min_rating=min_rating,
            validation=validation,
            max_tokens=max_tokens,
            demonstrations=demonstrations,
            agent_formats=list(get_args(FormatName)) if agent_format == ["all"] else agent_format or [],
            templates=template or [],
            seed=seed,
            demonstration_share=demonstration_share,
            balance=balance or [],
        )
    if json:
        return say_json({"trajectories": card["trajectories"], "out": str(out), "card": card})
    return say(
        f"Wrote {card['trajectories']:,} trajectories to {out}.",
        *(f"{file['name']}: {file['rows']:,} rows" for file in card["files"].values()),
        *(_spread(name, card["spread"][name]) for name in ("steps", "recoveries", "difficulty")),
        *(f"Left out {count:,} {_LEFT_OUT[why]}." for why, count in card["left_out"].items()),
    )


def _spread(trait: str, counts: dict[str, int]) -> str:
    return f"By {trait}: " + ", ".join(f"{value} ({count:,})" for value, count in counts.items())
