"""The routes that change what is known, where the app's own flows do not reach."""

from evolve.store.records import Question
from tests.server.running import refused


def upload(server, name, text):
    return server.http.put(f"/api/uploads/{name}.csv", content=text).raise_for_status().json()["name"]


def test_a_new_layout_cannot_show_a_hidden_column(server):
    source = upload(server, "logins", "user,password,joined\nada,hunter2x,1/2/2031\nbo,letmein9,3/4/2031\n")
    route = f"/api/sources/{source}/reading/logins"
    for layout in ({"header_rows": 0}, {"ranges": ["A2:C"]}, {"delimiter": ";"}):
        refused(server.http.put(route, json=layout), 400, "hidden columns")
    server.http.put(route, json={"dates": "day-first"}).raise_for_status()
    survey = server.http.get(f"/api/sources/{source}").text
    assert "2031-02-01" in survey and "hunter2x" not in survey


def test_a_mended_reading_renews_stored_answers_and_a_bad_one_changes_nothing(server, tmp_path):
    source = upload(server, "dials", "day,turns\n1/2/2031,5\n1/3/2031,7\n")
    route = f"/api/sources/{source}/reading"
    server.http.put(f"{route}/dials", json={"dates": "day-first"}).raise_for_status()
    code = 'def last_day(data):\n    """The last day?"""\n    return data.sql("SELECT MAX(day) FROM dials")\n'
    (tmp_path / "own.py").write_text(code)
    server.service.workspace.tools.add(tmp_path / "own.py", source)
    store, kept = server.service.resources.store, {"status": "kept", "origin": "model", "tool": "last_day"}
    store.save(Question(id="last", source=source, text="The last day?", rows=[["2031-03-01"]], **kept))

    refused(server.http.put(f"{route}/nowhere", json={"dates": "day-first"}), 400, "no sheet")
    refused(server.http.put(f"{route}/dials", json={"dates": "yes"}), 422)
    refused(server.http.put("/api/sources/garden/reading/plant", json={}), 400, "Only a workbook")
    assert server.get(route)["chosen"] == {"dials": {"dates": "day-first"}}
    server.http.put(f"{route}/dials", json={"dates": "month-first"}).raise_for_status()
    assert store.get(Question, "last").rows == [["2031-01-03"]]


def test_a_bad_note_is_refused(server):
    route, meaning = "/api/sources/garden/notes", {"form": "meaning", "table": "plant", "column": "none"}
    refused(server.http.post(route, json={}), 400, "either a text or a form")
    refused(server.http.post(route, json={"form": meaning}), 400, "no such column")
    refused(server.http.post(route, json={"text": "A rule.", "model": "openai/other"}), 403)
    refused(server.http.post("/api/notes/none/accept"), 404)


def test_a_search_of_tools_covers_the_sources_that_were_explored_together(server):
    source, store = upload(server, "beds", "bed,size\na,1\nb,2\n"), server.service.resources.store
    search = {"source": source, "query": "price of a plant", "group": "plant", "together": True}
    assert server.get("/api/tools", **search)["tools"] == []
    record, garden = map(server.service.catalogue.record, (source, "garden"))
    store.save(record.model_copy(update={"companions": [garden.location]}))
    assert {tool["source"] for tool in server.get("/api/tools", **search)["tools"]} == {"garden"}
    server.http.delete(f"/api/sources/{source}").raise_for_status()
