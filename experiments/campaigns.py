"""Runs a campaign on each of four real sources, and reports what they kept."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import evolve
from experiments.common import CAMPAIGNS, RESULTS, TABLE_CAMPAIGNS, campaign_store, parser_for, save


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
    parser = parser_for(__doc__)
    parser.add_argument("--only", choices=CAMPAIGNS, help="keep the recorded results of the others")
    given = parser.parse_args()
    given.runs.mkdir(exist_ok=True)
    statuses = json.loads((RESULTS / "campaigns.json").read_bytes())["campaigns"] if given.only else {}
    for name in [given.only] if given.only else CAMPAIGNS:
        statuses[name] = run(given.data, given.runs, name, given.model)
    tables = pooled([statuses[name] for name in TABLE_CAMPAIGNS])
    save("campaigns", {"model": given.model, "campaigns": statuses, "tables": tables})


if __name__ == "__main__":
    main()
