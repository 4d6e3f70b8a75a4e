from evolve.query.joins import JoinGraph
from evolve.query.tree import Place
from evolve.sources.protocol import Column, Join, Survey, Table


def graph_of(*keys):
    """Each key is a table, its column and the table that it refers to."""
    columns = {}
    for table, column, target in keys:
        columns.setdefault(table, ["id"]).append(column)
        columns.setdefault(target, ["id"])
    figures = {"type": "integer", "role": "key", "domain": "", "distinct": 2, "nulls": 0}
    tables = [
        Table(name=name, columns=[Column(name=each, **figures) for each in own], rows=9, sample=[])
        for name, own in columns.items()
    ]
    joins = [
        Join(table=t, column=c, target_table=target, target_column="id", declared=True)
        for t, c, target in keys
    ]
    return JoinGraph(Survey(kind="database", tables=tables, joins=joins))


def test_the_key_that_a_question_names_decides_between_two_roles():
    graph = graph_of(("trip", "origin", "port"), ("trip", "destination", "port"))
    named = {Place("trip", "destination")}

    (link,) = graph.path(["port"], "trip", named)

    assert (link.other_column, graph.leads_to_one(link), graph.leads_to_one(link.backwards())) == (
        "destination",
        False,
        True,
    )
    assert graph.is_in_doubt(link, ()) and not graph.is_in_doubt(link, named)


def test_two_things_meet_by_a_table_of_pairs_and_not_by_their_owner():
    graph = graph_of(
        ("boat", "town", "town"),
        ("sailor", "town", "town"),
        ("crew", "boat", "boat"),
        ("crew", "sailor", "sailor"),
    )
    assert [link.other_table for link in graph.path(["boat"], "sailor")] == ["crew", "sailor"]
    assert [link.other_table for link in graph.path(["boat"], "sailor", {Place("town")})] == [
        "town",
        "sailor",
    ]


def test_a_path_among_500_tables_is_searched_for_once():
    graph = graph_of(*((f"t{n}", "parent", f"t{n // 2}") for n in range(2, 501)))

    paths = {graph.path(["t500"], "t124", {Place("t500", f"c{n}")}) for n in range(50)}

    assert [[link.other_table for link in path] for path in paths] == [["t250", "t125", "t62", "t124"]]
    assert graph._route.cache_info().misses == 1
    assert (graph.hops("t500", ["t124", "t2"]), graph.hops("t500", ["t2"])) == (4, None)
