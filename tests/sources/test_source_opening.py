import sys
from contextlib import closing
from pathlib import Path
from subprocess import PIPE, Popen

import psutil
import pytest

from evolve.errors import InputError
from evolve.sources.opening import open_source
from tests.sources.databases import make_database, sql

EXAMPLES = Path(__file__).parents[2] / "examples"
ONE_ROW = "CREATE TABLE t (n INTEGER); INSERT INTO t VALUES (1);"


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("EVOLVE_CACHE", str(tmp_path_factory.mktemp("cache")))


def refusal(location):
    before = set(psutil.Process().children())
    with pytest.raises(InputError) as failure:
        open_source(str(location))
    assert "\n" not in str(failure.value)
    assert set(psutil.Process().children()) <= before
    return str(failure.value)


@pytest.mark.parametrize(
    ("name", "kind"), [("bikes.sqlite", "database"), ("repairs.xlsx", "workbook"), ("handbook", "text")]
)
def test_the_examples_open(name, kind, monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    with closing(open_source(name)) as source:
        assert (source.name, source.survey().kind) == (Path(name).stem, kind)
        assert source.location == str((EXAMPLES / name).resolve())


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb"])
def test_a_database_is_known_by_its_content_or_named_by_url(tmp_path, dialect):
    path = make_database(tmp_path, dialect, ONE_ROW).rename(tmp_path / "2024 销售 #1.csv")
    for location in (str(path), f"{dialect}:///{path}"):
        with closing(open_source(location)) as source:
            assert (source.name, source.location) == ("source_2024_销售_1", str(path))
            assert sql(source, "SELECT n FROM t") == [[1]]


def test_a_readme_does_not_make_a_folder_of_tables_text(tmp_path):
    (tmp_path / "prices.csv").write_text("item,price\ntea,2\nrice,3\n")
    (tmp_path / "README.md").write_text("Prices.")
    with closing(open_source(str(tmp_path))) as source:
        assert sql(source, "SELECT SUM(price) FROM prices") == [[5]]
        assert "Documents that explain the tables: README.md." in source.survey().warnings


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.sqlite", None, "does not exist"),
        ("a.sqlite", b"", "is empty"),
        ("a.db", b"just some words", "not a SQLite or DuckDB database"),
        ("a.sqlite", b"SQLite format 3\0" + b"\xff" * 2000, "not a database"),
        ("a.duckdb", b"\0" * 8 + b"DUCK" + b"\xff" * 20000, "Cannot read"),
        ("a.png", b"%PDF-1.7", "Cannot read .png"),
        ("a.txt", b" \n\n", "holds no text"),
        ("a.txt", bytes(range(256)) * 4, "not text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_one_line(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    message = refusal(tmp_path / name)
    assert cause in message and name in message
    assert len(list(tmp_path.iterdir())) == (content is not None)


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb"])
@pytest.mark.parametrize(
    ("script", "cause"),
    [("CREATE TABLE t (n INTEGER); DROP TABLE t", "no tables"), ("CREATE TABLE t (n INTEGER)", "no rows")],
)
def test_an_empty_database_gets_one_line(tmp_path, dialect, script, cause):
    assert cause in refusal(make_database(tmp_path, dialect, script))


def test_other_locations_that_hold_nothing(tmp_path):
    assert "holds no" in refusal(tmp_path)
    assert "Name a source" in refusal("")
    assert "names no file" in refusal("sqlite://")


def test_a_duckdb_file_held_by_a_writer(tmp_path):
    path = make_database(tmp_path, "duckdb", ONE_ROW)
    # In a process of its own: a lock ends when its holder closes any handle to the file.
    holder = (
        "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print('held', flush=True); sys.stdin.read()"
    )
    with Popen([sys.executable, "-c", holder, path], stdin=PIPE, stdout=PIPE) as writer:
        assert writer.stdout.readline() == b"held\n"
        assert "open for writing" in refusal(path)
