"""Queries give the right rows on every engine, whether they are built by hand, sampled or composed."""

import json
from dataclasses import replace

import pytest

from evolve.answering.asker import Asker
from evolve.grammar.sampling import Grammar
from evolve.grammar.statements import statements
from evolve.query.schema import Schema
from evolve.query.tree import (
    Aggregate,
    AnyOf,
    Change,
    Compare,
    Extreme,
    InGroup,
    Link,
    Name,
    Not,
    Order,
    Place,
    Query,
    Ratio,
    RecordHigh,
    Related,
    Value,
)
from evolve.query.writer import write
from evolve.tools.maker import ToolMaker

TO_ORIGIN = Link("crossing", "origin_id", "port", "id")
TO_DESTINATION = Link("crossing", "destination_id", "port", "id")
TO_BERTH = Link("crossing", "pier", "berth", "pier", (("spot", "spot"),))
TO_CAPTAIN = Link("sailor", "captain_id", "sailor", "id")


def at(name, *via):
    return Place(*name.split("."), via=via)


def has(name, operator, *values):
    return Compare(at(name) if isinstance(name, str) else name, operator, tuple(map(Value, values)))


def listed(table, *where, **rest):
    return Query(table, (Name(at(table)),), where, **rest)


def count(table, *via):
    return Aggregate("count", at(table, *via))


def for_each(group, amount, *where):
    return Query(group.table, (Name(group), amount), where, groups=(Name(group),))


def names(*each):
    return [[name] for name in each]


DEPARTURES, REVENUE = count("crossing", TO_ORIGIN.backwards()), Aggregate("sum", at("crossing.revenue"))
ON_BERTH = "FROM crossing c JOIN berth b ON b.pier = c.pier AND b.spot = c.spot"
CASES = {
    # Text is searched for literally.
    "contains %": (listed("offer", has("offer.name", "contains", "50%")), names("50% off")),
    "starts with _": (listed("offer", has("offer.name", "starts", "A_B")), names("a_b deal")),
    "ends with the escape": (listed("offer", has("offer.name", "ends", "!")), names("Go now!")),
    "numbers as text": (listed("offer", has("offer.price", "below", 11)), names("50% off", "500 miles")),
    # Those that have none have the fewest.
    "fewest": (listed("port", InGroup(at("port"), Extreme(DEPARTURES, "min"))), names("Dunhaven")),
    "fewer than": (
        listed("port", InGroup(at("port"), has(DEPARTURES, "below", 3))),
        names("Brisa", "Corvik", "Dunhaven"),
    ),
    "fewest of some": (
        listed(
            "berth",
            InGroup(
                at("berth"), Extreme(count("crossing"), "min"), (has("crossing.weather", "equals", "calm"),)
            ),
        ),
        names("Heron", "Jay"),
    ),
    # Missing values.
    "a breakdown keeps the unknown": (
        for_each(at("crossing.weather"), count("crossing")),
        [["calm", 2], ["rough", 1], [None, 4]],
    ),
    "the unknown cannot win": (
        Query(
            "crossing",
            (at("crossing.weather"),),
            groups=(at("crossing.weather"),),
            having=(Extreme(count("crossing"), "max"),),
        ),
        names("calm"),
    ),
    "no date is in no year": (for_each(at("crossing.sailed_on.year"), REVENUE), [[2023, 250], [2024, 800]]),
    "a NULL key is linked to nothing": (listed("sailor", Not(at("sailor", TO_CAPTAIN))), names("Ada Kerr")),
    "a NULL in the list hides nobody": (
        listed("sailor", Not(at("sailor", TO_CAPTAIN.backwards()))),
        names("Cy Moss", "Di Noor"),
    ),
    # A thing with several rows.
    "counted once": (Query("route", (count("route"),)), [[3]]),
    "denied as a whole": (
        listed("route", Not(at("route"), (has("route.season", "equals", "summer"),))),
        names("Long Reach"),
    ),
    # Roles.
    "both roles shown": (
        Query("crossing", (at("crossing.id"), at("port.name", TO_ORIGIN), at("port.name", TO_DESTINATION))),
        "SELECT c.id, a.name, b.name FROM crossing c, port a, port b"
        " WHERE origin_id = a.id AND destination_id = b.id",
    ),
    "both roles tested": (
        Query(
            "crossing",
            (REVENUE,),
            (
                Related(at("port", TO_ORIGIN), (has("port.name", "equals", "Aldmouth"),)),
                Related(at("port", TO_DESTINATION), (has("port.name", "equals", "Brisa"),)),
            ),
        ),
        "SELECT SUM(revenue) FROM crossing WHERE origin_id = 1 AND destination_id = 2",
    ),
    "roles compared": (
        Query(
            "crossing",
            (at("crossing.id"),),
            (Compare(at("port.depth", TO_ORIGIN), "above", (at("port.depth", TO_DESTINATION),)),),
        ),
        [[1], [2]],
    ),
    "grouped by a role": (
        for_each(at("crossing.destination_id"), REVENUE),
        "SELECT name, SUM(revenue) FROM crossing JOIN port p ON p.id = destination_id GROUP BY name",
    ),
    "grouped by its own table": (
        for_each(at("sailor.captain_id"), count("sailor")),
        [["Ada Kerr", 2], ["Bo Lind", 1]],
    ),
    "most in its own table": (
        listed("sailor", InGroup(at("sailor"), Extreme(count("sailor", TO_CAPTAIN.backwards()), "max"))),
        names("Ada Kerr"),
    ),
    # A composite key. Either column alone would match two berths.
    "tested by a composite key": (
        Query("crossing", (REVENUE,), (has("berth.name", "equals", "Gull"),)),
        f"SELECT SUM(revenue) {ON_BERTH} WHERE name = 'Gull'",
    ),
    "grouped by a composite key": (
        for_each(at("crossing.pier"), REVENUE),
        f"SELECT name, SUM(revenue) {ON_BERTH} GROUP BY name",
    ),
    "denied by a composite key": (listed("berth", Not(at("crossing", TO_BERTH.backwards()))), names("Jay")),
    "counted by a composite key": (Query("crossing", (count("berth", TO_BERTH),)), [[3]]),
    "most by a composite key": (
        listed("berth", InGroup(at("berth"), Extreme(count("crossing"), "max"))),
        names("Gull"),
    ),
    # The parts compose.
    "a ratio for each group": (
        for_each(at("crossing.origin_id"), Ratio(REVENUE, Aggregate("sum", at("crossing.cost")))),
        "SELECT name, 1.0 * SUM(revenue) / SUM(cost) FROM crossing"
        " JOIN port p ON p.id = origin_id GROUP BY name",
    ),
    "a share of a nested total": (
        Query(
            "crossing",
            (Ratio(REVENUE, Query("crossing", (REVENUE,)), percent=True),),
            (has("crossing.weather", "equals", "calm"),),
        ),
        [[100 * 250 / 1200]],
    ),
    "a change for each group": (
        for_each(
            at("crossing.origin_id"), Change(REVENUE, at("crossing.sailed_on.month"), 12, Value("2024-03"))
        ),
        [["Aldmouth", -50], ["Brisa", None], ["Corvik", None]],
    ),
    "record months": (
        Query(
            "crossing",
            (at("crossing.sailed_on.month"),),
            groups=(at("crossing.sailed_on.month"),),
            having=(RecordHigh(REVENUE),),
        ),
        names("2023-04", "2024-03"),
    ),
    "either of two tables": (
        listed(
            "berth",
            AnyOf(
                at("berth"), (has("berth.width", "equals", 25), has("crossing.weather", "equals", "rough"))
            ),
        ),
        names("Gull", "Jay"),
    ),
    "each of two rows, beside a join": (
        Query(
            "berth",
            (at("berth.name"), REVENUE),
            tuple(
                Related(at("berth"), (has("crossing.weather", "equals", each),)) for each in ("calm", "rough")
            ),
            (at("berth.name"),),
        ),
        [["Gull", 300]],
    ),
}
IN_ORDER = {
    "unknown last, going up": (
        listed("port", order=(Order(at("port.depth")),)),
        names("Brisa", "Dunhaven", "Aldmouth", "Corvik"),
    ),
    "unknown last, going down": (
        listed("port", order=(Order(at("port.depth"), True),)),
        names("Aldmouth", "Dunhaven", "Brisa", "Corvik"),
    ),
    "unknown in no top few": (
        listed("port", order=(Order(at("port.depth")),), limit=Value(4)),
        names("Brisa", "Dunhaven", "Aldmouth"),
    ),
    "a thing is in the top once": (
        listed("route", order=(Order(at("route.length"), True),), limit=Value(2)),
        names("North Run", "Long Reach"),
    ),
    "the bottom few may have none": (
        listed("berth", groups=(Name(at("berth")),), order=(Order(count("crossing")),), limit=Value(2)),
        names("Jay", "Ibis"),
    ),
}
QUESTIONS = {
    "Which berth has the fewest crossings?": names("Jay"),
    "Which berths have crossings that are not calm?": names("Gull", "Heron"),
    "Which berths have fewer than 2 crossings?": names("Ibis", "Jay"),
    "Which berth has the fewest crossings with calm weather?": names("Heron", "Jay"),
    "What are the 2 berths with the fewest crossings?": names("Jay", "Ibis"),
    "List the berths sorted by number of crossings.": names("Jay", "Ibis", "Heron", "Gull"),
    "What are the 2 routes with the highest length?": names("North Run", "Long Reach"),
    'Which offers have a name containing "50%"?': names("50% off"),
    'Which offers have a name that does not contain "0"?': names(
        "a_b deal", "axb deal", "Go now!", "Winter pass"
    ),
    "What is the total revenue of each berth?": f"SELECT name, SUM(revenue) {ON_BERTH} GROUP BY name",
    "What is the total revenue of the crossings whose origin is Corvik?": [[400]],
    "What is the total revenue of the crossings whose destination is Corvik?": [[50]],
    "How many crossings have the destination Aldmouth?": [[1]],
    "How many crossings have the origin Aldmouth?": [[3]],
}


def unordered(rows):
    return sorted(rows, key=lambda row: [str(cell) for cell in row if not isinstance(cell, float)])


def assert_same(found, expected, arranged=unordered):
    # MariaDB keeps five decimals of a quotient.
    assert arranged(found) == [pytest.approx(row, abs=1e-4) for row in arranged(expected)]


def run(env, written, arguments):
    return env.catalog.source.answer("sql", [written.sql], arguments).value


@pytest.mark.parametrize("case", [*CASES, *IN_ORDER])
def test_a_query_gives_what_was_computed_independently(ferries, plain_sql, case):
    query, expected = (CASES | IN_ORDER)[case]
    written = write(Query.from_json(json.loads(json.dumps(query.to_json()))), Schema(ferries.catalog))

    found = run(ferries, written, written.arguments)

    assert_same(
        found,
        plain_sql(expected) if isinstance(expected, str) else expected,
        list if case in IN_ORDER else unordered,
    )


@pytest.mark.parametrize("question", QUESTIONS)
def test_a_composed_answer_is_right(ferries, plain_sql, question):
    expected = QUESTIONS[question]
    answer, _ = Asker(ferries).fast(question)
    assert_same(answer.rows, plain_sql(expected) if isinstance(expected, str) else expected)


@pytest.mark.parametrize(
    ("question", "rows", "remarked"),
    [
        ("How many crossings does each berth have?", 3, True),
        ("What is the total revenue of each berth?", 3, True),
        ("What are the 2 berths with the most crossings?", 2, False),
        ("How many crossings are there for each weather?", 3, False),
    ],
)
def test_a_breakdown_says_that_things_with_no_rows_are_left_out(ferries, question, rows, remarked):
    answer, _ = Asker(ferries).fast(question)
    assert len(answer.rows) == rows
    assert answer.sentence.endswith("Those in berth that have none are not listed.") == remarked


def test_the_grammar_follows_roles_and_composite_keys(ferries):
    grammar = Grammar(schema := Schema(ferries.catalog))
    offered = {}
    for table in ("crossing", "berth", "offer"):
        for _, condition in grammar.conditions(table):
            written = write(query := Query(table, (count(table),), (condition,)), schema)
            offered[statements(query, written, ferries.catalog.prompts)[0].partition(" number of ")[2]] = (
                written
            )

    assert run(ferries, offered["crossings whose origin is the port {port}?"], {"port": "Aldmouth"}) == [[3]]
    assert run(ferries, offered["crossings whose destination is the port {port}?"], {"port": "Aldmouth"}) == [
        [1]
    ]
    assert run(ferries, offered["crossings of the berth {berth}?"], {"berth": "Heron"}) == [[2]]
    assert run(ferries, offered["berths without any crossings?"], {}) == [[1]]
    assert run(ferries, offered["offers with name containing {text}?"], {"text": "50%"}) == [[1]]


def test_each_sampled_probe_gives_what_it_gives_on_sqlite(ferries, plain_sql):
    schema, trials = Schema(ferries.catalog), ToolMaker(ferries.runner).trials
    for_sqlite = Schema(ferries.catalog)
    for_sqlite.dialect = "sqlite"
    compared = 0
    for _, query in Grammar(schema).sample(500, seed=0):
        written = write(query, schema)
        for arguments in trials.arguments(written.parameters, "", 1):
            # Which of two tied rows a limit keeps is the engine's choice.
            arguments |= {"n": 99} if query.limit else {}
            assert_same(run(ferries, written, arguments), plain_sql(write(query, for_sqlite).sql, arguments))
            compared += 1
    assert compared > 400


def test_a_query_of_what_the_source_lacks_is_refused(ferries):
    query, schema = CASES["numbers as text"][0], Schema(ferries.catalog)
    for lacking in (has("offer.colour", "equals", "red"), has("port.depth", "known")):
        with pytest.raises(LookupError):
            write(replace(query, where=(lacking,)), schema)
