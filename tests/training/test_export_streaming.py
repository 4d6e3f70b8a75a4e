import gc
import shutil
import tracemalloc
from itertools import cycle, islice

import pytest
import sqlalchemy as sa

import evolve
from evolve.store.records import Question, Trajectory
from evolve.store.tables import RECORDS
from toolstore import Tool, tables

FEW, MANY = 40, 440
SHARING_A_TOOL, INSERTED_TOGETHER = 10, 1_000


def fill(store, count):
    """Adds `count` copies of the solved searches. Rows go in directly, which spares embedding their tools."""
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
    while batch := list(islice(copies, INSERTED_TOGETHER)):
        rows = {}
        for number, (question, search) in batch:
            key, name = (
                f"copy-{number}",
                f"{question.tool}_{number // len(originals) // SHARING_A_TOOL}_copy",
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


def peak_bytes(store, searches, form):
    with evolve.open(shutil.copy(store, f"{searches}.db")) as workspace:
        # The first export fills the caches that every later one shares.
        workspace.export("out.jsonl", format=form)
        fill(workspace.resources.store, searches)
        gc.collect(1)
        tracemalloc.start()
        try:
            assert workspace.export("out.jsonl", format=form) > searches / 10
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()


@pytest.mark.parametrize("form", ["messages", "dpo"])
def test_an_export_holds_neither_its_searches_nor_its_rows(store, monkeypatch, form):
    """Either would cost over 2,000 bytes for each."""
    monkeypatch.setattr("evolve.store.store._PAGE", FEW // 2)
    monkeypatch.setattr("evolve.training.verdicts._READ_TOGETHER", FEW // 2)
    monkeypatch.setattr("evolve.training.verdicts._TOOLS_REMEMBERED", 4)
    assert peak_bytes(store, MANY, form) - peak_bytes(store, FEW, form) < 700 * (MANY - FEW)
