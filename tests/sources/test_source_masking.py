"""Secrets in the sources that have no columns to hide."""

import json
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evolve.sources.access import AccessSettings
from evolve.sources.masking import Masker
from evolve.sources.opening import open_source
from tests.sites import BRISK, site
from tests.sources.databases import sql
from tests.sources.test_source_sensitive import ORDINARY, SHAPES

KEY = SHAPES["stripe"]


def said(source, method, *args, **kwargs):
    return source.answer(method, list(args), kwargs).value


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        *(
            (f"See {SHAPES[name]}, please.", "See HIDDEN_1, please.")
            for name in ("openai", "pem", "social", "bank")
        ),
        ("card 4111 1111 1111 1111 exp 12/30", "card HIDDEN_1 exp 12/30"),
        ("7,Ada,1990,4111111111111111,536-90-4399", "7,Ada,1990,HIDDEN_1,HIDDEN_2"),
        (SHAPES["dsn"], "postgresql://app:HIDDEN_1@db.example/shop"),
        (
            "İ GET /in?user=bo&Password=Hunter&token=ab12cd34ef",
            "İ GET /in?user=bo&Password=HIDDEN_1&token=HIDDEN_2",
        ),
        ('{"password": "two words", "ssn": "536904399"}', '{"password": "HIDDEN_1", "ssn": "HIDDEN_2"}'),
        (f"Authorization: Bearer {SHAPES['web']}", "Authorization: Bearer HIDDEN_1"),
        (f"api_key={KEY} again {KEY}", "api_key=HIDDEN_1 again HIDDEN_1"),
    ],
)
def test_only_the_secret_is_masked(text, shown):
    assert Masker().text(text) == shown


def test_ordinary_text_is_left_alone():
    text = "Top secret: 1984. max_token=4096 has_password=true password=get_password() token: refreshed"
    text += "\n" + "\n".join(str(value) for values in ORDINARY.values() for value in values)
    assert Masker().text(text) == text


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*SHAPES.values(), None, 3, "", "password="]) | st.text(max_size=20)))
def test_a_field_keeps_its_length_and_loses_its_secrets(values):
    shown = Masker().field("note", values)
    for before, after in zip(values, shown, strict=True):
        assert (after != before) == (before in SHAPES.values())


def test_a_log_can_still_be_counted_by_a_masked_field(tmp_path):
    keys = [KEY, SHAPES["github"], SHAPES["aws"]]
    lines = (f"2024-03-01 10:00:{n:02} INFO call key={keys[n % 3]} took={n}ms" for n in range(30))
    (path := tmp_path / "app.log").write_text("\n".join(lines))
    with closing(open_source(str(path), mask=False)) as source:
        assert KEY in source.survey().model_dump_json()
    with closing(open_source(str(path))) as source:
        assert sql(source, "SELECT key, COUNT(*) FROM entry GROUP BY 1") == [
            [f"HIDDEN_{n}", 10] for n in (1, 2, 3)
        ]
        assert "API keys (3)" in source.survey().warnings[0]
        read = [
            said(source, "read", "app.log"),
            said(source, "lines", "app.log"),
            said(source, "search", "key"),
        ]
        assert KEY not in f"{read} {source.survey()}"


def test_a_converted_document_and_a_site_are_masked(tmp_path):
    page = f"<h1>Setup</h1><p>Use <code>{KEY}</code> to pay.</p>"
    (tmp_path / "setup.html").write_text(page)
    with closing(open_source(str(tmp_path))) as source:
        assert said(source, "read", "setup.html", 1) == "Use HIDDEN_1 to pay."
    with (
        site({"/": page}) as server,
        closing(open_source(server.url, access=AccessSettings(**BRISK))) as source,
    ):
        assert (
            said(source, "read", "/") == said(source, "get", "/")["text"] == "# Setup\n\nUse HIDDEN_1 to pay."
        )


def test_a_graph_is_masked_in_both_views(tmp_path):
    (path := tmp_path / "staff.ttl").write_text(
        f"""@prefix : <http://example.org/> .
        :ada a :User ; :name "Ada" ; :password "hunter" ; :note "Key {KEY}" ; :hasPassword true .
        :bo a :User ; :name "Bo" ; :password "gatherer" ."""
    )
    with closing(open_source(str(path), mask=False)) as source:
        assert "hunter" in source.survey().model_dump_json()
    with closing(open_source(str(path))) as source:
        shown = f"{said(source, 'sparql', 'SELECT * { ?s ?p ?o }')} {source.survey()}"
        assert "hunter" not in shown and KEY not in shown and "Key HIDDEN_3" in shown
        assert said(source, "sparql", 'ASK { ?s ?p ?o FILTER(STRSTARTS(STR(?o), "hunt")) }') == [[False]]
        assert said(source, "sparql", "SELECT ?o { :ada :hasPassword ?o }") == [[True]]


def test_a_functions_masked_result_can_be_passed_to_another(tmp_path):
    (path := tmp_path / "bank.py").write_text(
        "def users() -> list[dict]:\n"
        "    return [{'name': 'Ada', 'password': 'hunter'}, {'name': 'Bo', 'password': 'gatherer'}]\n"
        "def balance(password: str) -> int:\n"
        "    return {'hunter': 5, 'gatherer': 9}[password]\n"
    )
    with closing(open_source(str(path))) as source:
        users = said(source, "function", "users")
        assert "hunter" not in json.dumps(users) + source.survey().model_dump_json()
        assert [said(source, "function", "balance", user["password"]) for user in users] == [5, 9]
    with closing(open_source(str(path))) as source:
        assert said(source, "function", "users") == users
