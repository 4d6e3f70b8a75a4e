"""Short ways to make a small store and to query its sources."""

from pathlib import Path

import evolve
from tests.campaign.garden import query

FEW = {"explorer": {"probes": 12}, "sandbox": {"kind": "bubblewrap"}}
VISITS = "grower,phone,hours\nAshdown,a1,2\nBirchall,b2,3\nCowley,c3,5\nCowley,c4,7\n"


def explore(*sources, store="evolve.db", **config):
    with evolve.open(store) as workspace:
        return workspace.explore(*sources, model="none", config=FEW | config)


def select(workspace, sql, source=None):
    return workspace.tools.run(f"def tool(data): return data.sql({sql!r})", {}, source)


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return Path(path).resolve()


def as_released(store):
    """Take out of its sources' records all that the release of format 3 did not write."""
    fields = (
        "store server file_stem hidden sensitive hidden_in_store hidden_tables exposed settings.shown_columns"
    )
    paths = ", ".join(f"'$.{field}'" for field in fields.split())
    query(store, f"UPDATE sources SET record = json_remove(record, {paths})")
