"""A kind of source that the product does not know works from one registration."""

import evolve
from evolve.answers import SpanEquality
from evolve.sources.kind import Kind, ToolProbe
from evolve.sources.kinds import KINDS, Registration
from evolve.sources.protocol import Answer, QueryError, Survey


class Playlist:
    def __init__(self, address):
        self.name, self.location = address.name, str(address.path)
        self._titles = address.path.read_text().splitlines()

    def survey(self):
        return Survey(kind="playlist")

    def answer(self, method, args, kwargs):
        if method != "titles":
            raise QueryError("use data.titles()")
        return Answer(self._titles)

    def acts(self, method, args, kwargs):
        return False

    def close(self):
        pass


class Playlists(Kind):
    equality = SpanEquality()

    def tool_probes(self):
        yield ToolProbe("first_song", "return data.titles()[0]", ["What is the first song?"], "songs", cost=1)


def open_playlist(address):
    return Playlist(address) if address.suffix == ".m3u" else None


def test_a_new_kind_is_explored_asked_and_scored_by_its_own_rule(tmp_path, monkeypatch):
    monkeypatch.setitem(KINDS, "playlist", Registration(open_playlist, Playlists))
    (source := tmp_path / "drive.m3u").write_text("The Long Road\nHarbour Lights\n")
    (known := tmp_path / "known.jsonl").write_text(
        '{"question": "What is the first song?", "answer": "long road"}'
    )
    with evolve.open(tmp_path / "evolve.db") as workspace:
        workspace.explore(source, model="none", sandbox="bubblewrap")
        scores = workspace.evaluate(known)
    assert (scores["answers"][0]["rows"], scores["right"]) == ([["The Long Road"]], 1)
