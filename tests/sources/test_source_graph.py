import socket
from contextlib import closing

import pyoxigraph as ox
import pytest

from evolve.errors import InputError
from evolve.sources.opening import open_source
from evolve.sources.protocol import QueryError
from tests.sources.graphs import ZOO


@pytest.fixture(scope="module")
def zoo(tmp_path_factory):
    (path := tmp_path_factory.mktemp("graph") / "zoo.ttl").write_text(ZOO, encoding="utf-8-sig")
    with closing(open_source(str(path))) as source:
        yield source


def sparql(source, query, **values):
    return source.answer("sparql", [query], values).value


def test_classes_become_tables_with_their_subclasses_values_and_links(zoo):
    survey = zoo.survey()
    assert {column.name for column in survey.table("animal").columns} == {"name", "keeper", "weight_amount"}
    assert zoo.values("animal", "name", 9) == ['Mo "Big" O\'Hara', "Pip", "Tusk"]
    assert zoo.values("animal_eats", "eats", 9) == ["fish", "hay", "leaves"]
    assert ("keeper", "keeper") in [(join.column, join.target_table) for join in survey.joins]


def test_the_survey_documents_the_graph(zoo):
    lines = zoo.survey().documentation.split("\n")
    assert "PREFIX z: <http://zoo.example/>" in lines
    assert "  z:hasKeeper: z:Keeper. Who feeds it." in lines
    assert any(line.startswith("z:Bird (1, a kind of z:Animal") for line in lines)


def test_sparql_knows_the_prefixes_and_keeps_values_as_values(zoo):
    query = "SELECT ?kg ('$name' AS ?text) { ?a rdfs:label $name ; z:weight/z:amount ?kg }"
    assert sparql(zoo, query, name='Mo "Big" O\'Hara') == [[310.5, "$name"]]
    assert sparql(zoo, "ASK { z:pip a z:Bird }") == [[True]]
    with pytest.raises(QueryError, match=r"no \$nmae"):
        sparql(zoo, query, nmae="Pip")


def test_sparql_neither_writes_nor_connects(zoo):
    with pytest.raises(QueryError, match="only reads"):
        sparql(zoo, "DELETE WHERE { ?s ?p ?o }")
    with socket.create_server(("127.0.0.1", 0)) as own:
        own.setblocking(False)
        with pytest.raises(QueryError, match="SERVICE"):
            sparql(zoo, f"SELECT * {{ SERVICE <http://127.0.0.1:{own.getsockname()[1]}/> {{ ?s ?p ?o }} }}")
        with pytest.raises(BlockingIOError):
            own.accept()
    assert sparql(zoo, "SELECT (COUNT(*) AS ?n) { ?k a z:Keeper }") == [[2]]


@pytest.mark.parametrize(
    ("name", "syntax"), [("a.nt", "N_TRIPLES"), ("a.OWL", "RDF_XML"), ("a.jsonld", "JSON_LD")]
)
def test_other_syntaxes_give_the_same(tmp_path, zoo, name, syntax):
    ox.serialize(ox.parse(ZOO, ox.RdfFormat.TURTLE), tmp_path / name, getattr(ox.RdfFormat, syntax))
    with closing(open_source(str(tmp_path))) as source:
        assert source.values("animal", "weight_amount", 9) == zoo.values("animal", "weight_amount", 9)


def test_broken_rdf_names_its_line(tmp_path):
    (tmp_path / "a.ttl").write_text("<a> <b> <c> .\n<a> <b> oops")
    with pytest.raises(InputError, match=r"not valid RDF.*line 2"):
        open_source(str(tmp_path / "a.ttl"))
