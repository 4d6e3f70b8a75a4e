"""Makes the fixture of a release, with that release's own code.

mkdir RELEASE && git archive COMMIT | tar -x -C RELEASE
cd RELEASE && PYTHONPATH=. python -P HERE/make_fixture.py HERE/stores/COMMIT.sql.xz
"""

import json
import lzma
import sqlite3
import sys
import tempfile
from contextlib import chdir, closing
from pathlib import Path
from unittest.mock import patch

import evolve
from tests.campaign.garden import KEY, MODEL, Script, make_garden
from tests.models.endpoint import Endpoint

CONFIG = {"explorer": {"probes": 14, "wave": 6}, "sandbox": {"kind": "bubblewrap"}}


def make(out: Path, folder: Path) -> None:
    source = make_garden(folder / "garden.sqlite")
    with evolve.open("evolve.db") as workspace:
        workspace.explore(source, model="none", config=CONFIG)
        with (
            Endpoint(Script(workspace.tools.list()), key=KEY) as endpoint,
            patch.dict("os.environ", OPENAI_BASE_URL=endpoint.url, OPENAI_API_KEY=KEY),
        ):
            status = workspace.explore(source, model=MODEL, questions=5)
        workspace.notes.add("Prices are in pounds.")
        workspace.export("all.jsonl", outcome="all")
    lines = map(json.loads, Path("all.jsonl").read_text().splitlines())
    reported = {"status": status, "exported": {line["id"]: line["outcome"] for line in lines}}
    with closing(sqlite3.connect("evolve.db")) as store:
        dump = "\n".join(store.iterdump()).replace(str(folder), "/FOLDER")
    out.write_bytes(lzma.compress(f"-- {json.dumps(reported)}\n{dump}\n".encode(), preset=9))


if __name__ == "__main__":
    if not Path(evolve.__file__).is_relative_to(Path.cwd()):
        sys.exit("This is not the release's own code: run it from the release's folder, with PYTHONPATH=.")
    target = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as name, chdir(name):
        make(target, Path(name).resolve())
