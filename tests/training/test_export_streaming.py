import gc
import shutil
import tracemalloc

import pytest

import evolve
from experiments.export_memory import fill

FEW, MANY = 40, 440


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
    monkeypatch.setattr("evolve.training.trees._READ_TOGETHER", FEW // 2)
    assert peak_bytes(store, MANY, form) - peak_bytes(store, FEW, form) < 700 * (MANY - FEW)
