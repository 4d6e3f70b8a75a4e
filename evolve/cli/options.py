"""Flags that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

DEFAULT_STORE = "evolve.db"

Store = Annotated[str, Option("--store", metavar="PATH|URL", help="The store.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Source = Annotated[str | None, Option("--source", metavar="NAME", help="One of the store's sources.")]
Config = Annotated[Path | None, Option("--config", metavar="FILE", help="Settings, in TOML.")]
Private = Annotated[bool, Option("--private", help="Refuse any model endpoint that is not listed as yours.")]
Models = Annotated[
    list[str] | None,
    Option(
        "--model", metavar="M", help="local/NAME, openai/NAME, mistral/NAME or none. Repeat it for a vote."
    ),
]
Mode = Annotated[
    Literal["auto", "fast", "slow"],
    Option("--mode", help="fast: stored tools only. slow: always search. auto: search when in doubt."),
]
Today = Annotated[
    str | None, Option("--today", metavar="DATE", help="The date to count from, such as 2031-05-17.")
]
