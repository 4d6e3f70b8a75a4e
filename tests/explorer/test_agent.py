"""A capable model as the explorer, and the vote on its questions."""

import random

import pytest

from evolve import clock
from evolve.campaign.batch import Worker
from evolve.campaign.loop import work
from evolve.explorer.agent import Assignment, Evolving
from evolve.explorer.plan import Unit
from evolve.explorer.replies import read_reply
from evolve.prompts import Prompts
from evolve.solver.keep import keep
from evolve.store.records import CampaignRecord, Trajectory
from evolve.tools.maker import ToolMaker
from tests.solver.scripted import Scripted, call, finish, gateway, learnt, question_of, sql, store_tool

HERBS = "SELECT COUNT(*) FROM plant WHERE kind = 'herb'"


def asks(question, query, name="answer", defaults=""):
    passed = "".join(f", {each.split('=')[0]}={each.split('=')[0]}" for each in defaults.split(", ") if each)
    head = f"def {name}(data{', ' * bool(defaults)}{defaults}):"
    body = f'    """What {name} says."""\n    return data.sql({query!r}{passed})'
    return f"Question: {question}\n```python\n{head}\n{body}\n```\n"


def explored(env, replies, steps=(), assignment=None, quota=9):
    """One conversation, and the searches for its questions."""
    left = list(replies)
    model = Scripted(steps, explore=lambda _: left.pop(0), evolve=lambda _: left.pop(0))
    worker = Worker(env, gateway(env, model))
    campaign = CampaignRecord(id="c", source=env.name, models=[], seed=0)
    result = work(worker, campaign, [Unit(assignment or Assignment("Ask.", 3))], quota)
    keep(env.store, worker.maker, worker.matcher, result.outcomes)
    return result, model


@pytest.mark.parametrize(
    ("question", "query"),
    [
        ("How many real plants are there?", "SELECT COUNT(*) FROM plant WHERE (id < 0) = 0"),
        ("List the gardeners with their pay.", "SELECT name, salary FROM gardener ORDER BY salary DESC"),
        ("Please count the herbs.", HERBS),
        ("herbs?", HERBS),
        (
            "What are the top 2 plants of each kind by age?",
            "SELECT kind, name FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY kind ORDER BY id DESC) n "
            "FROM plant) WHERE n <= 2",
        ),
    ],
)
def test_no_list_of_words_stands_between_a_question_and_the_solver(nursery, question, query):
    result, model = explored(nursery, [asks(question, query)], [sql(query), finish("Here it is.")])

    (kept,) = result.questions
    assert (kept.status, kept.text, kept.attempt.first_try) == ("kept", question, True)
    assert "the code does not" not in model.prompts()[-1]
    assert len(model.requests()) == 3, "one call to ask, and two to solve"


def test_it_looks_notes_and_plans(nursery):
    replies = [
        "Note: only a guess\n```sql\nSELECT DISTINCT kind FROM plant\n```",
        "Note: kind is in lower case.\nSubject: Stock: what is grown\n**Subject:** Staff: who earns what",
    ]
    result, model = explored(nursery, replies, assignment=Assignment("Plan."))

    assert '["shrub"]' in model.prompts("explore")[1]
    assert [note.text for note in result.notes] == ["kind is in lower case."]
    assert result.plan == ["Stock: what is grown", "Staff: who earns what"]


def test_the_tool_keeps_its_authors_name_words_and_lines(nursery):
    learnt(nursery)
    query = "\nSELECT COUNT(*) FROM plant\nWHERE kind = :kind AND id > :least\n"
    reply = asks("How many plants are herbs?", query, "plants_of_kind", "kind='herb', least=0.5")
    reply = "Subject: Stock\n" + reply.replace("\n", "\nAlso: number of herb plants\n", 1)

    result, _ = explored(nursery, [reply], [sql(HERBS), finish("Three.")])

    tool = nursery.tools.get(result.questions[0].tool)
    assert (tool.name, tool.description, tool.group) == (
        "plants_of_kind",
        "What plants_of_kind says.",
        "Stock",
    )
    assert tool.phrasings == ["How many plants are {kind}?", "number of {kind} plants"]
    assert query in tool.code
    assert nursery.runner.call(tool, {"kind": "shrub"}).rows == [[5]]
    assert not nursery.runner.call(tool, {"kind": "shrub", "least": 10_000}).rows[0][0]


def test_the_author_sees_a_failure_on_other_arguments_and_mends_it(nursery):
    def ratio(guard):
        return f"""Question: What is the odd ratio of the herb plants?
```python
def ratio(data, kind="herb"):
    (count,), = data.sql("SELECT COUNT(*) FROM plant WHERE kind = :kind", kind=kind)
    return 6 / (count - 5) {guard}
```
"""

    sound = asks("How many plants are herbs?", HERBS)
    result, model = explored(nursery, [sound + ratio(""), ratio("if count != 5 else None")], quota=0)

    told = model.requests("explore")[1].messages[-1].content
    assert "ZeroDivisionError" in told and "shrub" in told and "[[3]]" in told
    assert [each.status for each in result.questions] == ["open", "open"]
    assert "count != 5" in result.questions[1].finding.probe.code


@pytest.mark.parametrize(
    ("question", "query", "defaults", "parameters"),
    [
        (
            "Is any herb extinct?",
            "SELECT COUNT(*) < 0 FROM plant WHERE kind = :kind",
            "kind='herb'",
            ["kind"],
        ),
        ("How many plants are herbs?", HERBS, "", []),
    ],
    ids=["a no that stays no", "no parameter is added"],
)
def test_a_described_tool_has_the_parameters_that_its_author_gave_it(
    nursery, question, query, defaults, parameters
):
    result, _ = explored(nursery, [asks(question, query, "own", defaults)], quota=0)
    assert [each.name for each in result.questions[0].finding.probe.parameters] == parameters


def test_a_phrasing_keeps_a_possessive(nursery):
    phrasing = ToolMaker(nursery.runner).phrasing("What is Anwar Teague's pay?", {"who": "Anwar Teague"})
    assert phrasing == "What is {who}'s pay?"


def test_the_author_is_told_of_a_tie_and_its_tools_name_is_kept(nursery):
    store_tool(nursery, "top1_plant", "Who are the gardeners?", "SELECT name FROM gardener")
    tied = asks(
        "Which plant has the first kind?",
        "SELECT name FROM plant ORDER BY kind <> 'herb' LIMIT 1",
        "top1_plant",
    )
    query = "SELECT name FROM plant WHERE kind = :kind ORDER BY id LIMIT 1"
    mended = asks("Which herb came first?", query, "top1_plant", "kind='herb'")

    result, model = explored(
        nursery, [tied, mended], [sql(query.replace(":kind", "'herb'")), finish("That.")]
    )

    assert "cuts through a tie" in model.prompts("explore")[1]
    assert [(each.text, each.tool) for each in result.questions] == [
        ("Which herb came first?", "top1_plant_by_kind")
    ]


def test_a_one_off_question_is_kept_and_its_tool_is_not(nursery):
    reply = asks("How many plants are herbs?", HERBS, "herbs").replace("Question:", "One-off:")
    result, _ = explored(nursery, [reply], [sql(HERBS), finish("Three.")])
    assert [(each.status, each.solved, each.rows) for each in result.questions] == [("kept", True, [[3]])]
    assert nursery.tools.all() == []


def test_a_year_is_not_tried_as_if_it_were_a_count(nursery):
    code = """def since(data, year=2024):
    return data.sql("SELECT COUNT(*) FROM plant")[0][0] / max(0, year - 2000)"""
    result, model = explored(
        nursery, [f"Question: How many a year by 2024?\n```python\n{code}\n```"], quota=0
    )
    assert (result.questions[0].status, len(model.requests())) == ("open", 1)


def test_a_fault_that_is_not_mended_is_told_once_and_recorded(nursery):
    broken = asks("How many trees?", "SELECT COUNT(*) FROM tree")
    result, model = explored(nursery, [broken, broken])
    assert [(each.stage, "tree" in each.reason) for each in result.questions] == [("probe", True)]
    assert len(model.requests()) == 2


def test_a_child_may_have_its_parents_answer_and_build_on_its_tool(nursery):
    tool = store_tool(nursery, "plants", "How many plants are herbs?", HERBS)
    parent = question_of(nursery, "How many plants are herbs?", tool=tool.name, rows=[[3]])
    code = 'def least(data):\n    return min(data.call("plants", kind=k)[0][0] for k in ("herb", "shrub"))'
    reply = f"Question 1: Of herbs and shrubs, how many has the rarer kind?\n```python\n{code}\n```"

    result, _ = explored(
        nursery, [reply], assignment=Assignment("Go.", 1, (Evolving(parent, "reason"),)), quota=0
    )

    (child,) = result.questions
    assert (child.status, child.witness, child.parent, child.depth) == ("open", [[3]], parent.id, 1)
    assert child.finding.probe.calls == ["plants"]


def test_a_question_that_a_stored_tool_answers_makes_no_second_tool(nursery):
    store_tool(nursery, "plants", "How many plants are herbs?", HERBS)
    reply = asks("Count the shrubs.", "SELECT SUM(kind = 'shrub') FROM plant", "shrubs")

    explored(nursery, [reply], [call("plants", kind="shrub"), finish("Five.")])

    (tool,) = nursery.tools.all()
    assert tool.phrasings[-1] == "Count the {kind}."


NAIVE, RIGHT, OTHER = (f"SELECT COUNT(*) FROM plant WHERE id > {n}" for n in (0, 2, 3))


@pytest.mark.parametrize(
    ("searches", "query", "verdicts"),
    [
        ([RIGHT, RIGHT, RIGHT], RIGHT, ["success"] * 3),
        ([RIGHT, NAIVE, NAIVE], NAIVE, ["failure", "success", "success"]),
        ([RIGHT, RIGHT, NAIVE], None, [None] * 3),
        ([RIGHT, OTHER, NAIVE], None, [None] * 3),
    ],
    ids=["the probe is overruled", "the search is outvoted", "two all", "scattered"],
)
def test_more_searches_settle_a_difference_or_nothing_is_taught(
    nursery, nursery_sql, searches, query, verdicts
):
    first, *more = map(sql, searches)
    steps = [first, finish("So many."), *more, finish("So many."), finish("So many.")]

    result, model = explored(nursery, [asks("How many plants count?", NAIVE)], steps)

    (question,) = result.questions
    assert not any("outvoted" in prompt for prompt in model.prompts())
    assert [each.nodes[-1].verdict for each in result.outcomes[0].trajectories] == verdicts
    assert len(nursery.store.all(Trajectory)) == 3
    if query:
        rows = [list(row) for row in nursery_sql(query)]
        assert (
            question.rows
            == nursery.runner.call(nursery.tools.get(question.tool), question.arguments).rows
            == rows
        )
    else:
        assert (question.stage, nursery.tools.all()) == ("vote", [])


def test_a_rounded_result_confirms_the_witness(nursery):
    share = "SELECT {} FROM plant WHERE id = 1"
    reply = asks("What is the rate?", share.format("id * 0.0425"))
    result, _ = explored(
        nursery, [reply], [sql(share.format("ROUND(id * 0.04251, 3)")), finish("It is 4.3%.")]
    )
    assert (result.questions[0].rows, result.questions[0].answer) == ([[0.0425]], "It is 4.3%.")


def test_of_a_document_the_answer_may_be_its_words(open_env, tmp_path):
    (tmp_path / "pier.md").write_text("# Pier\n\nThe pier was built by Holm Yards. It is painted green.")
    env = learnt(open_env(tmp_path / "pier.md"))
    reply = "Question: Who built the pier?\nAnswer: Holm Yards\nQuestion: Who owns it?\nAnswer: The Crown"

    result, _ = explored(env, [reply, "Done."], quota=0)

    fates = {each.text: (each.status, each.witness, each.finding.document) for each in result.questions}
    assert fates == {
        "Who built the pier?": ("open", [["Holm Yards"]], "pier.md"),
        "Who owns it?": ("rejected", None, ""),
    }


def test_a_reply_that_is_cut_anywhere_gives_only_whole_probes():
    whole = "".join(asks(f"Is {n} a number?", f"SELECT {n}", f"tool_{n}") for n in range(5))
    probes, chance = read_reply(Prompts(), whole).probes, random.Random(0)
    assert len(probes) == 5
    for _ in range(200):
        read = read_reply(Prompts(), whole[: chance.randrange(len(whole))])
        assert (read.probes, read.looks) == (probes[: len(read.probes)], [])


def test_a_tie_is_also_found_in_a_subquery(nursery):
    first = "SELECT name FROM plant ORDER BY kind <> 'herb' LIMIT 1"
    tied = asks("Which plant has the first kind?", f"SELECT name FROM plant WHERE name = ({first})", "first")
    _, model = explored(nursery, [tied, "Nothing more."], [sql(first), finish("That.")])
    assert "cuts through a tie" in model.prompts("explore")[1]


def test_a_tool_that_holds_todays_date_is_sent_back_and_stays_out_of_the_library(nursery):
    query = "SELECT COUNT(*) FROM plant WHERE date('2031-05-17') > '2000'"
    with clock.on("2031-05-17"):
        result, model = explored(
            nursery,
            [asks("How many plants are alive?", query, "alive"), "No."],
            [sql(query), finish("That.")],
        )
    assert "holds today's date" in model.prompts("explore")[1]
    assert [each.finding.is_one_off for each in result.questions] == [True]
