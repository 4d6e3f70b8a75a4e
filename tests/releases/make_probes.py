"""Records a built-in probe of each shape that a release stores for the nursery, with that release's own code.

cd RELEASE && PYTHONPATH=. python -P HERE/make_probes.py HERE/probes-COMMIT.json.xz
"""

import json
import lzma
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import evolve
from evolve.store.records import ProbeRecord
from tests.explorer.nursery import make_nursery


def shape(conditions):
    return [(each["operator"], (each["link"] or {}).get("kind"), shape(each["inner"])) for each in conditions]


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder, chdir(folder), evolve.open("evolve.db") as workspace:
        config = {"sandbox": {"kind": "bubblewrap"}}
        workspace.explore(make_nursery(Path("nursery.sqlite")), model="none", config=config)
        probes = workspace.resources.store.all(ProbeRecord)
        heads = {(probe.query["head"], probe.query["period"]): probe for probe in probes}
        selections = {str(shape(probe.query["conditions"])): probe for probe in probes}
        chosen = {probe.id: probe for probe in (*probes[:100], *heads.values(), *selections.values())}
        recorded = {
            "probes": [probe.model_dump() for probe in chosen.values()],
            "tools": [tool.model_dump(mode="json") for tool in workspace.tools.list() if tool.name in chosen],
        }
    target.write_bytes(lzma.compress(json.dumps(recorded).encode(), preset=9))
