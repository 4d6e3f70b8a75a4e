from typing import Any

import evolve
from evolve.cli import options
from evolve.cli.output import say, say_json


def status(
    source: options.Source = None, store: options.Store = options.DEFAULT_STORE, json: options.Json = False
) -> None:
    """Show progress, cost and the funnel of questions."""
    with evolve.open(store) as workspace:
        say_status(workspace.status(source), json)


def say_status(status: dict[str, Any], json: bool) -> None:
    from evolve.sources.hidden_names import explained

    if json:
        return say_json(status)

    def listed(counts: dict[str, int]) -> str:
        return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count) or "none"

    funnel = status["funnel"]
    evolved = [
        f"{name} {each['kept']} of {each['made']}"
        for name, each in status["evolution"].items()
        if each["made"]
    ]
    hidden = {name: why for columns in status["hidden_by_default"].values() for name, why in columns.items()}
    depths = [f"depth {each['depth']}: {each['first_try']} of {each['kept']}" for each in status["depths"]]
    return say(
        f"Sources       {', '.join(status['sources'])}",
        f"Store format  {status['format']}",
        f"Tools         {status['tools']:,} ({listed(status['tools_by_origin'])})",
        f"Questions     {funnel['made']:,} made",
        f"  rejected    {listed(funnel['rejected'])}",
        f"  passed      {funnel['other_wordings']:,} as other wordings, {funnel['open']:,} still open",
        f"  kept        {funnel['kept']:,} ({listed(status['kept_by_origin'])}), {funnel['solved']:,} solved",
        f"  evolved     {', '.join(evolved) or 'none'}",
        f"  first try   {', '.join(depths) or 'none'}",
        f"Trajectories  {listed(status['trajectories'])}",
        f"Cost          {status['tokens']:,} tokens, {status['seconds'] / 60:.1f} minutes",
        *[f"Proposals     {status['open_proposals']:,} open. `evolve notes` shows them"]
        * bool(status["open_proposals"]),
        *explained(hidden),
    )
