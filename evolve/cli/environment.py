import json
import sys
from typing import Annotated

from typer import Option

import evolve
from evolve.cli import options


def environment(
    validation: Annotated[float, Option(help="The share of tool families that is held out.")] = 0.1,
    questions: Annotated[int, Option(help="Add this many tasks, with other values.")] = 0,
    source: options.Source = None,
    config: options.Config = None,
    store: options.Store = options.DEFAULT_STORE,
) -> None:
    """Serve tasks, tools and rewards to a trainer, as lines of JSON on standard input and output."""
    from pydantic import validate_call

    with evolve.open(store) as workspace:
        tasks = workspace.environment(
            source=source, validation=validation, questions=questions, config=config
        )
        methods = {
            name: validate_call(getattr(tasks, name)) for name in ("tasks", "search", "observe", "score")
        }
        for line in filter(str.strip, sys.stdin):
            try:
                match json.loads(line):
                    case {"method": str(name), **arguments} if name in methods:
                        reply = {
                            "result": methods[name](**{str(key): value for key, value in arguments.items()})
                        }
                    case _:
                        reply = {"error": f"A request is an object whose method is {', '.join(methods)}."}
            except (ValueError, evolve.InputError) as error:
                reply = {"error": str(error)}
            print(json.dumps(reply), flush=True)
