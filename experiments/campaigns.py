"""Runs a campaign on each of four real sources, and reports what they kept."""

from collections import Counter
from pathlib import Path
from typing import Any

import evolve
from experiments.common import CAMPAIGNS, TABLE_CAMPAIGNS, campaign_store, parser_for, save


def pooled(statuses: list[dict[str, Any]]) -> dict[str, Any]:
    operations: dict[str, Counter[str]] = {}
    depths: dict[int, Counter[str]] = {}
    for status in statuses:
        for operation, counts in status["evolution"].items():
            operations.setdefault(operation, Counter()).update(counts)
        for row in status["depths"]:
            depths.setdefault(row["depth"], Counter()).update(kept=row["kept"], first_try=row["first_try"])
    return {"evolution": operations, "depths": depths}


def run(data: Path, runs: Path, name: str, model: str) -> dict[str, Any]:
    source, tokens = CAMPAIGNS[name]
    with evolve.open(campaign_store(runs, name)) as workspace:
        return workspace.explore(data / source, model=model, tokens=tokens)


def main() -> None:
    given = parser_for(__doc__).parse_args()
    given.runs.mkdir(exist_ok=True)
    statuses = {name: run(given.data, given.runs, name, given.model) for name in CAMPAIGNS}
    tables = pooled([statuses[name] for name in TABLE_CAMPAIGNS])
    save("campaigns", {"model": given.model, "campaigns": statuses, "tables": tables})


if __name__ == "__main__":
    main()
