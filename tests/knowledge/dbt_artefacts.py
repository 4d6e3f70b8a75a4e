"""Remakes the manifest and the catalog in dbt_project/made, with the real dbt.

    pip install 'dbt-core<1.12' dbt-duckdb  # In a venv of its own.
    python tests/knowledge/dbt_artefacts.py PATH/TO/dbt

Installing dbt and building take over a minute, so the suite reads what this made.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PROJECT = Path(__file__).with_name("dbt_project")
UNREAD = {"macros", "docs", "parent_map", "child_map", "config", "unrendered_config", "stats", "checksum"}
UNSTEADY = {"root_path", "created_at", "generated_at", "invocation_id", "invocation_started_at"}


def trimmed(fields):
    return {key: value for key, value in fields.items() if key not in {*UNREAD, *UNSTEADY, "run_started_at"}}


def remake(dbt):
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(PROJECT, Path(scratch, "project"))
        for command in (["seed"], ["build"], ["docs", "generate"]):
            subprocess.run([dbt, *command], cwd=folder, env=os.environ | {"DO_NOT_TRACK": "1"}, check=True)
        for name in ("manifest.json", "catalog.json"):
            made = json.loads((folder / "target" / name).read_text(), object_hook=trimmed)
            (PROJECT / "made" / name).write_text(json.dumps(made, sort_keys=True) + "\n")


if __name__ == "__main__":
    remake(sys.argv[1])
