from typer import Exit

from evolve.cli import options
from evolve.cli.output import say, say_json


def doctor(
    model: options.Models = None,
    private: options.Private = False,
    config: options.Config = None,
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """Check the sandbox, the store, the embedder and the model."""
    from evolve.workspace.doctor import checks

    done = []
    for check in checks(store, model or [], config, private):
        done.append(check)
        if not json:
            say(f"{'ok' if check.ok else 'FAILED':7}{check.name}: {check.detail}")
    sound = all(check.ok for check in done)
    if json:
        say_json({"ok": sound, "checks": [vars(check) for check in done]})
    raise Exit(0 if sound else 1)
