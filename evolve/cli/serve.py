import os
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from evolve.cli import options
from evolve.cli.output import say, say_json


def serve(
    sources: Annotated[
        list[str] | None, Argument(help="Sources to offer, besides those in the store.", show_default=False)
    ] = None,
    host: Annotated[str, Option(help="Any address but loopback needs EVOLVE_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65_535, help="0 takes any free one.")] = 8765,
    model: Annotated[
        list[str] | None,
        Option(
            metavar="M", help="A model that requests may name. May be repeated; the first is the default."
        ),
    ] = None,
    upload_mb: Annotated[int, Option(min=0, help="The largest upload. 0 allows none.")] = 100,
    uploads: Annotated[
        Path | None, Option(metavar="FOLDER", help="Where uploads are kept. By default, beside the store.")
    ] = None,
    speech: Annotated[
        str | None,
        Option(metavar="M", help="Take spoken questions, with a model such as openai/whisper-base."),
    ] = None,
    language: Annotated[Literal["en", "zh"] | None, Option(help="Of new sources; en by default.")] = None,
    private: options.Private = False,
    config: options.Config = None,
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """Serve the web app and the HTTP API."""
    from evolve.server.listening import listen
    from evolve.server.policy import TOKEN_VARIABLE, TRIGGER_VARIABLE, Policy

    policy = Policy(
        store=store,
        sources=tuple(sources or ()),
        models=tuple(model or ()),
        config=config,
        language=language,
        private=private,
        host=host,
        # They are taken out, so that no child process inherits them.
        token=os.environ.pop(TOKEN_VARIABLE, ""),
        trigger_token=os.environ.pop(TRIGGER_VARIABLE, ""),
        upload_bytes=upload_mb * 1_000_000,
        uploads=uploads,
        speech=speech or "",
    )
    try:
        listen(policy, port, lambda url: say_json({"url": url}) if json else say(f"Evolve is at {url}"))
    except KeyboardInterrupt:
        raise Exit(130) from None
