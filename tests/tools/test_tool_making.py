import textwrap

import pytest

from evolve import clock
from evolve.solver.sentences import is_supported
from evolve.tools.adding import module_tools
from evolve.tools.checks import doubts
from evolve.tools.maker import ToolMaker
from evolve.tools.programs import ProgramError, read_program


def program(body, signature=""):
    return read_program(f"def answer(data, {signature}):\n{textwrap.indent(body, '    ')}")


def query(sql):
    return program(f"return data.sql({sql!r})")


def draft(env, written, question):
    return ToolMaker(env.runner).draft(written, "model", question)


def admit(env, written, question):
    return ToolMaker(env.runner).admit(*draft(env, written, question), [question])


AREA = "SELECT area FROM branch WHERE"
WAYS_TO_NAME_A_BRANCH = {
    "literal": query(f"{AREA} name = 'Ashgate'"),
    "reversed": query(f"{AREA} 'Ashgate' = branch.name"),
    "listed": query(f"{AREA} name IN ('Ashgate')"),
    "like": query(f"{AREA} name LIKE 'Ashgate'"),
    "lowered": query(f"{AREA} LOWER(name) = 'ashgate'"),
    "both lowered": query(f"{AREA} LOWER(name) = LOWER('Ashgate')"),
    "query in a variable": program(f"query = \"{AREA} name = 'Ashgate'\"\nreturn data.sql(query)"),
    "keyword": program(f'return data.sql("{AREA} name = :b", b="Ashgate")'),
    "keyword named as a variable": program(
        f'name = "area"\nreturn [{{name: r[0]}} for r in data.sql("{AREA} name = :name", name="Ashgate")]'
    ),
    "default": program(f'return data.sql("{AREA} name = :b", b=b)', 'b="Ashgate"'),
    "default and literal": program(
        f"return data.sql(\"{AREA} name = :b AND name = 'Ashgate'\", b=b)", 'b="Ashgate"'
    ),
    "dictionary": program(f'return data.sql("{AREA} name = :b", {{"b": "Ashgate"}})'),
    "question mark": program(f'return data.sql("{AREA} name = ? AND name <> \'?\'", ("Ashgate",))'),
    "f-string": program(f"return data.sql(f\"{AREA} name = '{{b}}'\")", 'b="Ashgate"'),
    "variable in an f-string": program(
        f'b = "Ashgate"\nsql = f"{AREA} name = \'{{b}}\'"\nreturn data.sql(sql)'
    ),
    "python": program('return [a for n, a in data.sql("SELECT name, area FROM branch") if n == "Ashgate"]'),
    "call after it": read_program(
        f'def area(data, b):\n    return data.sql("{AREA} name = :b", b=b)\n\n'
        'rows = area(data, "Ashgate")\nprint(rows)'
    ),
}


@pytest.mark.parametrize("way", WAYS_TO_NAME_A_BRANCH)
def test_a_value_becomes_a_parameter_however_the_program_spells_it(nursery, way):
    tool, arguments = draft(nursery, WAYS_TO_NAME_A_BRANCH[way], "What is the area of Ashgate?")

    (parameter,) = tool.parameters
    assert (parameter.type, parameter.domain) == ("str", "branch.name")
    assert arguments == {parameter.name: "Ashgate"}
    assert nursery.runner.call(tool, {parameter.name: "St Bride's"}).rows == [[2300]]
    quoted = nursery.runner.call(tool, {parameter.name: "x' OR '1' = '1"})
    assert (quoted.rows, quoted.error) == ([], "")


SALES = "SELECT COUNT(*) FROM sale WHERE"


@pytest.mark.parametrize(
    ("sql", "said", "domain", "other", "expected"),
    [
        (f"{SALES} quantity > 30", "above 30", "number", 12, "quantity > 12"),
        (f"{SALES} quantity - 20 > -5", "above -5", "number", 3, "quantity > 23"),
        (f"{SALES} strftime('%Y', sold_on) = '2023'", "in 2023", "year", 2024, "sold_on >= '2024-01-01'"),
        (f"{SALES} sold_on LIKE '2023-%'", "in 2023", "year", 2024, "sold_on >= '2024-01-01'"),
        (f"{SALES} substr(sold_on, 1, 7) = '2023-03'", "in March 2023", "month", "2025-01", "0"),
        (
            f"{SALES} sold_on < '2023-06-01'",
            "before 1 June 2023",
            "date",
            "2024-02-10",
            "sold_on < '2024-02-10'",
        ),
    ],
)
def test_numbers_and_dates_get_their_domain(nursery, nursery_sql, sql, said, domain, other, expected):
    tool = admit(nursery, query(sql), f"How many sales were {said}?")

    (parameter,) = tool.parameters
    assert parameter.domain == domain
    assert nursery.runner.call(tool, {parameter.name: other}).rows == nursery_sql(f"{SALES} {expected}")
    assert tool.phrasings == [f"How many sales were {said.split()[0]} {{{parameter.name}}}?"]


def test_a_value_with_a_quote_is_lifted_and_raises_no_doubt(nursery):
    written, question = query(f"{AREA} name = 'St Bride''s'"), "What is the area of St Bride's?"

    assert draft(nursery, written, question)[1] == {"name": "St Bride's"}
    assert (
        doubts(nursery.runner, question, written.code, nursery.runner.run(written.code, "answer", {})) == []
    )


def test_a_limit_and_a_part_of_a_name_are_lifted(nursery):
    sql = "SELECT name FROM plant WHERE name LIKE '%wood%' ORDER BY height DESC LIMIT 2"
    tool, arguments = draft(nursery, query(sql), 'Which 2 plants containing "wood" are the tallest?')

    assert arguments == {"text": "wood", "n": 2}
    assert nursery.runner.call(tool, {"text": "'s", "n": 1}).rows == [["Hart's Tongue"]]


def test_what_the_question_does_not_name_stays_in_the_tool(nursery):
    sql = "SELECT name FROM plant WHERE kind = :kind AND name <> '' AND height > 100 ORDER BY height LIMIT :n"
    written = program(f'return data.sql("{sql}", kind=kind, n=n)', 'kind="shrub", n=1')
    tool = admit(nursery, written, "Which is the smallest big shrub?")

    assert tool.phrasings == ["Which is the smallest big {kind}?"]
    assert nursery.runner.call(tool, {"kind": "tree"}).rows == [["Rowan"]]


def test_a_tool_is_tried_on_other_arguments_that_the_data_holds(nursery, nursery_sql):
    tool = admit(nursery, WAYS_TO_NAME_A_BRANCH["literal"], "What is the area of Ashgate?")

    areas = dict(nursery_sql("SELECT name, area FROM branch"))
    assert len({example.arguments["name"] for example in tool.examples}) == 2
    assert all(example.rows == [[areas[example.arguments["name"]]]] for example in tool.examples)
    assert nursery.tools.search("How large is the area of Netherby?", 1)[0][0] == tool
    assert tool.reads == ["branch", "branch.area", "branch.name"]


@pytest.mark.parametrize(
    ("written", "reason"),
    [
        (program("return 1200"), "constant"),
        (query("SELECT 1200"), "constant"),
        (query("SELECT 1200 AS area FROM branch WHERE name = 'Ashgate'"), "constant"),
        (program('data.sql("SELECT area FROM branch")\nreturn 1200'), "constant"),
        (program(f'return data.sql("{AREA} id = 1")', 'b="Ashgate"'), "ignores its parameter b"),
        (program(f'return data.sql("{AREA} id = 1 OR :b IS NULL", b=b)', 'b="Ashgate"'), "ignores"),
        (program(f'return data.sql("{AREA} name = \'" + b + "\'")', 'b="Ashgate"'), "pastes b"),
        (
            program(f'return data.sql("{AREA} id = :i", i={{"Ashgate": 1}}[b])', 'b="Ashgate"'),
            "other arguments",
        ),
        (query(f"{AREA} name = 'Nowhere'"), "finds nothing"),
        (query("SELECT size FROM branch"), "no such column"),
    ],
)
def test_a_program_that_is_no_tool_is_refused_with_its_reason(nursery, written, reason):
    with pytest.raises(ProgramError, match=reason):
        draft(nursery, written, "What is the area of Ashgate?")


def test_a_count_made_in_python_is_not_taken_for_a_name(nursery):
    counted = program("return len(data.sql(\"SELECT name FROM plant WHERE kind = 'herb'\"))")
    listed = query("SELECT name FROM plant WHERE kind = 'herb'")

    domains = [draft(nursery, each, "Any herb?")[0].result[0].domain for each in (counted, listed)]
    assert domains == ["", "plant.name"]


def test_programs_that_behave_alike_become_one_tool_with_both_questions(nursery):
    first = admit(nursery, WAYS_TO_NAME_A_BRANCH["literal"], "What is the area of Ashgate?")
    again = program('return data.sql("SELECT b.area FROM branch b WHERE b.name = :x", x=x)', 'x="Netherby"')
    admit(nursery, again, "How big is Netherby?")

    (stored,) = nursery.tools.all()
    assert stored.name == first.name
    assert stored.phrasings == ["What is the area of {name}?", "How big is {name}?"]


def test_programs_that_agree_only_on_their_own_question_stay_apart(nursery):
    for function in ("MAX", "MIN", "SUM"):
        admit(
            nursery, query(f"SELECT {function}(height) FROM plant WHERE kind = 'fern'"), "How tall is a fern?"
        )
    admit(nursery, query("SELECT height FROM plant WHERE kind = 'fern'"), "How tall is a fern?")
    admit(nursery, query("SELECT height FROM plant WHERE kind = 'fern' AND id > 10"), "How tall is a fern?")

    assert len(nursery.tools.all()) == 5


def test_a_shorter_program_is_adopted_only_if_callers_would_see_no_change(nursery):
    maker, question = ToolMaker(nursery.runner), "Give the name and height of each herb."
    long = "SELECT plant.name, plant.height FROM plant WHERE plant.kind = 'herb'"
    tool = admit(nursery, query(long), question)
    before = tool.code
    maker.adopt_if_shorter(
        tool, draft(nursery, query("SELECT height, name FROM plant WHERE kind = 'herb'"), question)[0]
    )
    assert tool.code == before

    # Its variable has the name of the stored tool's parameter.
    short = 'kind = "SELECT name, height FROM plant WHERE kind=:k"\nreturn data.sql(kind[:], k=k)'
    maker.adopt_if_shorter(tool, draft(nursery, program(short, 'k="herb"'), question)[0])
    assert tool.code != before
    assert nursery.runner.call(tool, {"kind": "fern"}).rows == [["Hart's Tongue", 50]]


def test_a_users_module_gives_tools_with_their_helpers_and_defaults(nursery):
    code = '''
def _rows(data, kind):
    return data.sql("SELECT name FROM plant WHERE kind = :kind ORDER BY name", kind=kind)

def first_plants(data, kind: str = "herb", most: int = 2):
    """The first plants of a kind."""
    return _rows(data, kind)[:most]
'''
    (tool,) = module_tools(nursery.runner, code, "user")

    assert [(p.name, p.required, p.default) for p in tool.parameters] == [
        ("kind", False, "herb"),
        ("most", False, 2),
    ]
    assert tool.parameters[0].domain == "plant.kind"
    assert nursery.runner.call(tool, {"kind": "tree"}).rows == [["Field Maple"], ["Rowan"]]


@pytest.mark.parametrize(
    ("question", "sql", "doubted"),
    [
        ("Which plant is the tallest?", "SELECT name FROM plant ORDER BY height DESC LIMIT 1", False),
        ("Which plant is the tallest?", "SELECT name FROM plant ORDER BY height LIMIT 1", True),
        ("Which herb is the tallest?", "SELECT name FROM plant ORDER BY height DESC LIMIT 1", True),
        ("Which plants are not herbs?", "SELECT name FROM plant WHERE kind = 'herb'", True),
        ("Which plants are not herbs?", "SELECT name FROM plant WHERE kind <> 'herb'", False),
        ("Which branches have an area above 900?", "SELECT name FROM branch WHERE area < 900", True),
    ],
)
def test_a_query_that_leaves_out_part_of_its_question_is_doubted(nursery, question, sql, doubted):
    code = query(sql).code
    assert bool(doubts(nursery.runner, question, code, nursery.runner.run(code, "answer", {}))) is doubted


@pytest.mark.parametrize(
    ("sentence", "rows", "supported"),
    [
        ("It covers 1,200 square metres.", [[1200]], True),
        ("It covers 1,300 square metres.", [[1200]], False),
        ("There are three.", [[3]], True),
        ("There are four.", [[3]], False),
        ("About 33.3 on average.", [[33.3333]], True),
        ("That is 25% of them.", [[0.25]], True),
        ("It was sold on 5 March 2024.", [["2024-03-05"]], True),
        ("It was sold on 5 May 2024.", [["2024-03-05"]], False),
        ("Rowan and Sage.", [["Rowan"], ["Sage"]], True),
        ("Only Rowan.", [["Rowan"], ["Sage"]], False),
        ("Rowan, at 700 cm.", [["Rowan"]], False),
    ],
)
def test_a_sentence_must_state_its_rows_and_no_other_number(nursery, sentence, rows, supported):
    assert is_supported(nursery.catalog, sentence, "What is it?", rows) is supported


@pytest.mark.parametrize(
    ("name", "question", "later"),
    [
        ("as_of", "How many branches are open?", "2032-03-04"),
        ("last", "Which branches opened in 2031?", "2031-12-31"),
    ],
)
def test_a_default_that_stands_for_today_follows_the_calendar(nursery, name, question, later):
    body = f'return data.sql("SELECT COUNT(*), :day FROM branch", day={name})'
    with clock.on("2031-12-31"):
        tool, _ = draft(nursery, program(body, f'{name}="2031-12-31"'), question)
    with clock.on("2032-03-04"):
        assert nursery.runner.call(tool, {}).rows[0][1] == later
