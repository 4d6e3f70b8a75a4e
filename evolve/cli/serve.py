import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

from evolve.cli import options
from evolve.cli.output import say, say_json

if TYPE_CHECKING:
    from evolve.server.signing_in import SignIn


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
    repoint_in: Annotated[
        list[Path] | None,
        Option(metavar="FOLDER", help="A folder in which requests may repoint a source. May be repeated."),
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
        repoint_in=tuple(repoint_in or ()),
        speech=speech or "",
    )
    try:
        listen(policy, port, _announce_json if json else _announce)
    except KeyboardInterrupt:
        raise Exit(130) from None


def _announce(url: str, sign_in: "SignIn | None") -> None:
    """Output that is not a terminal may be a log, so it gets no token."""
    if sign_in is None:
        say(f"Evolve is at {url}")
    elif sys.stdout.isatty():
        say(f"Evolve is at {sign_in.link}", f"Programs find its token in {sign_in.token_file}")
    else:
        say(
            f"Evolve is at {url}",
            f"To sign in, open {sign_in.page.as_uri()}",
            f"Programs find its token in {sign_in.token_file}",
        )


def _announce_json(url: str, sign_in: "SignIn | None") -> None:
    files = {"sign_in": sign_in.page.as_uri(), "token_file": str(sign_in.token_file)} if sign_in else {}
    say_json({"url": url, **files})
