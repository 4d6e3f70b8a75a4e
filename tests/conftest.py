"""Real parts that are slow to start, shared by the whole run. Each test gets a store of its own."""

import os
import shutil
import signal
import sqlite3
from contextlib import ExitStack, closing
from itertools import count

import pytest

from evolve.catalog import Catalog
from evolve.environment import Environment
from evolve.explorer.builtin import BuiltinProbes
from evolve.settings import Settings
from evolve.sources.opening import open_source
from evolve.store.records import SourceRecord
from evolve.store.store import Store
from evolve.tools.maker import ToolMaker
from evolve.tools.runner import Runner
from sandbox import open_sandbox
from tests.explorer.nursery import make_nursery
from tests.sites import site
from toolstore import ToolStore
from toolstore.embedding import SentenceEmbedder

PROBES = 350

# A shell starts background jobs with Ctrl-C ignored, and their children inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    """The longest test goes first, so that the other process has work meanwhile."""
    items.sort(key=lambda item: item.path.name != "test_default_product.py")


@pytest.fixture(scope="session")
def open_env(tmp_path_factory):
    """Gives `open_env(path, copy_of=None, **settings)`. `copy_of` is a env whose store it starts from."""
    folder, numbers = tmp_path_factory.mktemp("stores"), count()
    embedder, sources, paths = SentenceEmbedder(), {}, {}
    with ExitStack() as stack:
        sandbox = stack.enter_context(closing(open_sandbox("bubblewrap")))

        def open_env(location, copy_of=None, **settings):
            access = Settings(**settings).access
            if (key := (location, repr(access))) not in sources:
                sources[key] = stack.enter_context(closing(open_source(str(location), access=access)))
            source, path = sources[key], folder / f"{next(numbers)}.db"
            if copy_of:
                with closing(sqlite3.connect(paths[copy_of])) as old, closing(sqlite3.connect(path)) as new:
                    old.backup(new)
            store = Store(path)
            stack.callback(store.database.close)
            record = SourceRecord(id=source.name, source=source.name, location=source.location)
            tools = ToolStore(store.database, embedder)
            catalog = Catalog(record.id, source, record.language, embedder)
            runner = Runner(catalog, tools, lambda: sandbox)
            env = Environment(record, Settings(**settings), store, catalog, runner, tools)
            paths[env] = path
            return env

        yield open_env
    shutil.rmtree(folder)


@pytest.fixture
def hub(monkeypatch):
    """Stands in for the model hub, and lists what child processes ask of it."""
    with site({}) as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url.rstrip("/"))
        for name in {"CI", "HF_HUB_OFFLINE"} & os.environ.keys():
            monkeypatch.delenv(name)
        yield server.asked


@pytest.fixture(scope="session")
def nursery_path(tmp_path_factory):
    return make_nursery(tmp_path_factory.mktemp("nursery") / "nursery.sqlite")


@pytest.fixture(scope="session")
def nursery_sql(nursery_path):
    """Runs a query with none of the product's code."""
    with closing(sqlite3.connect(nursery_path)) as database:
        yield lambda query: [list(row) for row in database.execute(query)]


@pytest.fixture
def nursery(open_env, nursery_path):
    """An environment with an empty store."""
    return open_env(nursery_path)


@pytest.fixture(scope="session")
def probed_nursery(open_env, nursery_path):
    """An environment with the built-in probes' tools. It is shared: copy it before writing to its store."""
    env = open_env(nursery_path, explorer={"probes": PROBES})
    list(BuiltinProbes(env, ToolMaker(env.runner)).make_tools())
    return env
