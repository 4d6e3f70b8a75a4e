"""Measures the peak resident memory of `evolve export` on a store of 100,000 successful searches.

The store is a campaign's own, filled with copies of its solved questions and their searches. Every ten
copies of a question share a copy of its tool, so the number of tool families grows with the store.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import sqlalchemy as sa

from evolve.store.records import Question, Trajectory
from evolve.store.store import Store
from evolve.store.tables import RECORDS
from experiments.common import save
from toolstore import Tool, tables

_FORMATS = ("messages", "dpo", "mixtral", "openai", "kto")
_SHARING_A_TOOL, _INSERTED_TOGETHER = 10, 1_000


def fill(store: Store, count: int) -> None:
    """Adds `count` searches. Rows go in directly, as embedding the copies of tools would take hours."""
    tools = {
        row.name: Tool.model_validate_json(row.record) for row in store.database.rows(sa.select(tables.tools))
    }
    originals = [
        (question, search)
        for search in store.each(Trajectory)
        if any(node.verdict == "success" for node in search.nodes)
        and (question := store.get(Question, search.question))
        and question.status == "kept"
        and question.tool
    ]
    last = max(store.database.rows(sa.select(sa.func.max(t.c.position)))[0][0] or 0 for t in RECORDS.values())
    copies, names = enumerate(islice(cycle(originals), count)), set()
    while batch := list(islice(copies, _INSERTED_TOGETHER)):
        rows: dict[sa.Table, list[dict[str, Any]]] = {}
        for number, (question, search) in batch:
            key, name = (
                f"copy-{number}",
                f"{question.tool}_{number // len(originals) // _SHARING_A_TOOL}_copy",
            )
            for record in (
                question.model_copy(update={"id": key, "tool": name}),
                search.model_copy(update={"id": key, "question": key}),
            ):
                place = {"id": key, "source": record.source, "position": last + 1 + number}
                rows.setdefault(RECORDS[type(record)], []).append(
                    {**place, "revision": place["position"], "record": record.model_dump_json()}
                )
            if name not in names:
                names.add(name)
                text = tools[question.tool].model_copy(update={"name": name}).model_dump_json()
                row = {"name": name, "source": question.source, "signature": "", "record": text}
                rows.setdefault(tables.tools, []).append(row)
        with store.transaction() as connection:
            for table, values in rows.items():
                connection.execute(table.insert(), values)


def measured(store: Path, form: str) -> dict[str, Any]:
    out = store.with_name("out.jsonl")
    command = [sys.executable, "-m", "evolve", "export", "--format", form, "--json"]
    with subprocess.Popen([*command, "--store", store, "--out", out], stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"The export of {form} failed.")
    result = {
        "trajectories": json.loads(printed)["trajectories"],
        "file_mb": round(out.stat().st_size / 1e6),
        "peak_mb": round(usage.ru_maxrss * 1024 / 1e6),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
    }
    out.unlink()
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path, help="the store of a campaign with a model; it is only read")
    parser.add_argument("--searches", type=int, default=100_000)
    parser.add_argument("--formats", nargs="+", default=_FORMATS)
    given = parser.parse_args()
    with TemporaryDirectory() as folder:
        path = Path(shutil.copy(given.store, folder))
        with closing((store := Store(path, create=False)).database):
            models = sorted({search.model for search in store.each(Trajectory)})
            fill(store, given.searches)
        result = {"copies": given.searches, "of": models, "store_mb": round(path.stat().st_size / 1e6)}
        for form in given.formats:
            result[form] = measured(path, form)
            print(form, result[form], flush=True)
            save("export_memory", result)


if __name__ == "__main__":
    main()
