import socket
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from evolve.errors import InputError
from evolve.sources.access import AccessSettings
from evolve.sources.opening import open_source
from evolve.sources.protocol import QueryError

LIBRARY = Path(__file__).parents[2] / "examples" / "library.py"
QUIET_WRITERS = """
import datetime, os, socket, sqlite3, subprocess
from pathlib import Path
HERE = Path(__file__).parent
SEEN = []
def note(): (HERE / "note").write_text("x"); return 1
def tidy(): os.remove(HERE / "kept.db"); return 1
def shell(): subprocess.run(["touch", HERE / "note"]); return 1
def tally():
    with sqlite3.connect(HERE / "kept.db") as kept: kept.execute("UPDATE tally SET n = 2")
    return 1
def ping():
    try: socket.create_connection(("127.0.0.1", {port}))
    except Exception: pass
    return 1
def visits(): print("hello"); SEEN.append(1); return len(SEEN)
def stored(): return sqlite3.connect(HERE / "kept.db").execute("SELECT n FROM tally").fetchone()[0]
async def weekday(day: datetime.date):
    "For a day such as '2025-03-01'."
    return day.strftime("%A")
"""


def call(source, name, /, *args, **kwargs):
    return source.answer("function", [name, *args], kwargs).value


def test_arguments_come_from_signatures_and_from_other_results():
    with closing(open_source(str(LIBRARY))) as source:
        survey = source.survey()
        assert source.values("titles_on_shelf", "shelf", 9) == ["fiction", "science", "travel"]
        assert source.values("get_author", "country", 9) == ["Hungary", "Japan", "Sweden"]
        authors = [
            survey.table(name).column("author").domain for name in ("get_book", "get_author", "books_by")
        ]
        assert len(set(authors)) == 1
        assert call(source, "get_book", "Night Ferries")["pages"] == 154
        with pytest.raises(QueryError, match="LookupError: no book is called Dune"):
            call(source, "get_book", title="Dune")
        with pytest.raises(QueryError, match="nearest: get_book"):
            call(source, "get_bok")
        with pytest.raises(QueryError, match="side effect: it is named as an action"):
            call(source, "reserve_book", "Night Ferries")


def test_an_allowed_action_runs_when_called_and_never_in_the_survey():
    with closing(open_source(str(LIBRARY), access=AccessSettings(side_effects=["reserve_*"]))) as source:
        assert not source.survey().warnings
        assert source.acts("function", ["reserve_book"], {}) and not source.acts("function", ["get_book"], {})
        assert call(source, "reserve_book", "Night Ferries") == "Reservation 1: Night Ferries"


def test_effects_that_no_name_betrays_are_stopped(tmp_path):
    with closing(sqlite3.connect(tmp_path / "kept.db")) as kept:
        kept.executescript("CREATE TABLE tally AS SELECT 1 AS n")
    with socket.create_server(("127.0.0.1", 0)) as own:
        own.setblocking(False)
        (path := tmp_path / "quiet.py").write_text(QUIET_WRITERS.format(port=own.getsockname()[1]))
        with closing(open_source(str(path))) as source:
            withheld = [warning.split()[0] for warning in source.survey().warnings]
            assert withheld == ["note", "tidy", "shell", "tally", "ping"]
            assert [call(source, name) for name in ("visits", "visits", "stored")] == [1, 1, 1]
            assert source.values("weekday", "weekday", 9) == ["Saturday"]
        with pytest.raises(BlockingIOError):
            own.accept()
        assert not (tmp_path / "note").exists() and not (tmp_path / "__pycache__").exists()
        with closing(open_source(str(path), access=AccessSettings(harmless=["ping"]))) as source:
            assert call(source, "ping") == 1
        own.accept()[0].close()


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import no_such_thing", "ModuleNotFoundError"),
        ("def f(:", "SyntaxError"),
        ("X = 1", "no public function"),
    ],
)
def test_a_module_that_cannot_be_used_says_why(tmp_path, code, message):
    (tmp_path / "bad.py").write_text(code)
    with pytest.raises(InputError, match=message):
        open_source(str(tmp_path / "bad.py"))
