import secrets
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.postgres import postgres_url  # noqa: F401
from toolstore import Example, Parameter, StoreError, Tool, ToolStore, tables
from toolstore.database import Database
from toolstore.embedding import SentenceEmbedder

SAVE = """
import sys
from toolstore import Tool, ToolStore

ToolStore(sys.argv[1]).save(Tool.model_validate_json(sys.argv[2]))
"""


class Shortened:
    """The real embedder's first dimensions: a second embedder, whose vectors cannot be mixed with its."""

    name = "shortened"

    def __init__(self, whole):
        self.whole = whole
        self.embedded = []

    def embed(self, texts):
        self.embedded += texts
        vectors = self.whole.embed(texts)[:, :128]
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@pytest.fixture(scope="module")
def embedder():
    return SentenceEmbedder()


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "tools.db")
    server, name = request.getfixturevalue("postgres_url"), f"store_{secrets.token_hex(4)}"
    engine = sa.create_engine(server, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    return f"{server.rpartition('/')[0]}/{name}"


@pytest.fixture
def database(location):
    with closing(Database(location)) as opened:
        yield opened


@pytest.fixture
def store(database, embedder):
    return ToolStore(database, embedder)


def tool(name, description, **fields):
    return Tool(**{"code": f"def {name}(data): ...", **fields}, name=name, description=description)


def rain(**fields):
    return tool("rain", "Rainfall in a town last month.", **fields)


def wages(**fields):
    return tool("wages", "The salary of an employee.", **fields)


def found(store, query, **options):
    return [each.name for each, _ in store.search(query, **options)]


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=20,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text() | st.none())
def test_a_saved_tool_comes_back_whole(store, value):
    saved = rain(
        parameters=[Parameter(name="town", default=value)],
        examples=[Example(arguments={"town": value}, rows=[[value]])],
    )
    store.save(saved)
    assert store.all() == [saved] and store.get("rain") == saved
    assert store.names() == {"rain"} and store.get("snow") is None


def test_only_changed_code_is_a_new_version(store, database):
    for code in ("first", "first", "second"):
        store.save(rain(code=code))
    assert store.get("rain").version == 2
    kept = database.rows(sa.select(tables.versions).order_by("version"))
    assert [(row.version, row.code) for row in kept] == [(1, "first"), (2, "second")]


def test_search_goes_by_meaning_and_keeps_to_a_source(store):
    assert store.search("anything") == []
    store.save(rain(source="weather"), wages(source="firm", phrasings=["Who manages {person}?"]))
    assert found(store, "How wet was it?") == ["rain", "wages"]
    assert found(store, "What does she earn?", limit=1) == ["wages"]
    assert found(store, "How wet was it?", source="firm") == ["wages"]
    assert found(store, "How wet was it?", limit=0) == []
    (_, near), (_, far) = store.search("Who manages X?")
    assert far < 0.3 < 0.6 < near <= 1


def test_a_tool_with_many_phrasings_does_not_crowd_out_the_rest(store):
    store.save(rain(phrasings=[f"How wet was day {day}?" for day in range(40)]), wages())
    assert found(store, "How wet was it?", limit=2) == ["rain", "wages"]


def test_search_follows_a_changed_description_and_source(store):
    store.save(rain(source="old"), wages(source="new"))
    assert (found(store, "rainfall", source="old"), found(store, "rainfall", source="new")) == (
        ["rain"],
        ["wages"],
    )
    store.save(rain(source="new"))
    assert found(store, "rainfall", source="old") == []
    assert found(store, "rainfall", source="new") == ["rain", "wages"]
    store.save(tool("rain", "The price of a bicycle.", source="new"))
    assert store.search(rain().description, source="new")[0][1] < 0.5


def test_the_index_catches_up_with_another_process(store, location):
    store.save(wages())
    assert found(store, "How wet was it?") == ["wages"]
    subprocess.run([sys.executable, "-c", SAVE, location, rain().model_dump_json()], check=True)
    assert found(store, "How wet was it?") == ["rain", "wages"]


def test_writers_take_turns(store, location, embedder):
    def write(writer):
        with closing(Database(location)) as own:
            theirs = ToolStore(own, embedder)
            for turn in range(5):
                theirs.save(rain(code=f"{writer} {turn}"))

    embedder.embed(["loaded once"])
    with ThreadPoolExecutor() as pool:
        list(pool.map(write, range(4)))
    assert store.get("rain").version == 20


def test_another_embedder_embeds_each_text_once_and_the_first_still_works(store, database, embedder):
    store.save(rain(), wages())
    shortened = Shortened(embedder)
    for _ in range(2):
        assert found(ToolStore(database, shortened), "How wet was it?") == ["rain", "wages"]
    assert shortened.embedded.count(rain().description) == 1

    changed = tool("rain", "The price of a bicycle.")
    ToolStore(database, shortened).save(changed)
    again = ToolStore(database, embedder)
    assert found(again, "What does a bike cost?") == ["rain", "wages"]
    assert again.description_vectors([changed]) == pytest.approx(
        embedder.embed([changed.description]), abs=1e-4
    )


def test_an_inner_transaction_commits_with_the_outer_one(store, database, location, embedder):
    with closing(Database(location)) as other:
        onlooker = ToolStore(other, embedder)
        with database.transaction():
            store.save(rain())
            assert (store.names(), onlooker.names()) == ({"rain"}, set())
        assert onlooker.names() == {"rain"}


def test_a_rollback_leaves_nothing_in_the_store_or_its_index(store, database, embedder):
    with pytest.raises(KeyboardInterrupt), database.transaction():
        store.save(rain())
        assert found(store, "rainfall") == ["rain"]
        raise KeyboardInterrupt
    assert store.names() == set()
    store.save(wages())
    assert [hit.name for hit in store.nearest(embedder.embed(["rainfall"])[0], 5)] == ["wages"]


def test_a_missing_embedder_is_named_and_nothing_is_saved(database, tmp_path):
    store = ToolStore(database, SentenceEmbedder(str(tmp_path)))
    with pytest.raises(StoreError, match=tmp_path.name):
        store.save(rain())
    assert store.names() == set()


def test_the_migrations_build_the_declared_tables(store, database):
    with database.transaction(write=False) as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "tools_version"})
        assert compare_metadata(context, tables.metadata) == []


def test_a_newer_format_is_refused_without_showing_the_password(store, database, location):
    with database.transaction() as connection:
        connection.exec_driver_sql("UPDATE tools_version SET version_num = '999'")
    with pytest.raises(StoreError, match="format 999, newer") as refusal:
        ToolStore(database)
    assert "://" not in location or sa.make_url(location).password not in str(refusal.value)


def test_only_tools_of_one_signature_are_alike(store):
    store.save(rain(operations=["sum"]), wages(operations=["max"]))
    assert [each.name for each in store.like(tool("draft", "", operations=["sum"]))] == ["rain"]
    assert store.like(tool("draft", "", operations=["sum"], source="elsewhere")) == []


def test_threads_can_make_several_stores_at_once(tmp_path):
    def tables_of(number):
        with closing(Database(tmp_path / f"{number}.db")) as database:
            ToolStore(database, SentenceEmbedder())
            return frozenset(database.table_names())

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(tables_of, range(16))) == {tables_of(16)} != {frozenset()}
