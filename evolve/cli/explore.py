import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

import evolve
from evolve.cli import options
from evolve.cli.output import say, say_json
from evolve.cli.status import say_status


def explore(
    sources: Annotated[list[str], Argument(help="Files, folders, or URLs of databases or sites.")],
    model: options.Models = None,
    questions: Annotated[
        int | None, Option(min=0, help="Questions to solve. 100 if no budget is given.")
    ] = None,
    rounds: Annotated[
        int, Option(min=1, help="Parts of the budget. Later ones favour unsettled questions.")
    ] = 3,
    minutes: Annotated[float | None, Option(min=0, help="A budget of time.")] = None,
    tokens: Annotated[int | None, Option(min=0, help="A budget of tokens that the model computes.")] = None,
    seed: Annotated[int, Option(min=0, max=1_000_000, help="Another seed is another campaign.")] = 0,
    goal: Annotated[str, Option(help="What the questions should be about.", show_default=False)] = "",
    procedures: Annotated[
        Path | None, Option(metavar="FILE", help="Standard procedures, in Markdown.")
    ] = None,
    language: Annotated[
        Literal["en", "zh"] | None, Option(help="Of questions and prompts; en at first.")
    ] = None,
    sandbox: Annotated[Literal["auto", "docker", "bubblewrap"] | None, Option(help="auto at first.")] = None,
    train: Annotated[bool, Option("--train", help="Train after each round, and adopt what wins.")] = False,
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="Work on Ray: ray://HOST:10001, HOST:6379 or local.")
    ] = None,
    estimate: Annotated[
        bool, Option("--estimate", help="Only say what it would cost in calls and tokens.")
    ] = False,
    today: options.Today = None,
    private: options.Private = False,
    config: options.Config = None,
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """Run a campaign, or resume it."""
    from sqlalchemy.exc import DBAPIError

    from evolve.cli.progress import showing_progress

    if estimate:
        if minutes is not None and questions is None and tokens is None:
            raise evolve.InputError(
                "Time depends on the server, so --estimate needs --questions or --tokens."
            )
        with evolve.open(store, private=private) as workspace:
            cost = workspace.estimate(
                *sources, model=model, questions=questions, tokens=tokens, language=language, config=config
            )
        _say_cost(cost, json)
        return
    try:
        with evolve.open(store, private=private) as workspace, showing_progress() as progress:
            status = workspace.explore(
                *sources,
                model=model,
                questions=questions,
                rounds=rounds,
                minutes=minutes,
                tokens=tokens,
                seed=seed,
                goal=goal,
                procedures=procedures,
                language=language,
                sandbox=sandbox,
                config=config,
                train=train,
                cluster=cluster,
                today=today,
                progress=progress,
            )
    except KeyboardInterrupt:
        print("evolve: Stopped. The same command resumes, and pays for nothing twice.", file=sys.stderr)
        raise Exit(130) from None
    except DBAPIError as error:
        cause = str(error.orig).partition("\n")[0]
        raise evolve.EvolveError(
            f"The store failed: {cause}. What was committed is safe. "
            "Check its disk or its server, and run the same command to resume."
        ) from None
    say_status(status, json)


def _say_cost(cost: dict[str, int], json: bool) -> None:
    if json:
        say_json(cost)
        return
    say(f"About {cost['calls']:,} calls and {cost['tokens']:,} tokens, for {cost['questions']:,} questions.")
    if shared := cost["shared_tokens"]:
        say(f"{shared:,} of those tokens repeat the start of a prompt, which a server may cache.")
