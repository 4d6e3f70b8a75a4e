import pytest

from evolve.answering.asker import Asker
from evolve.explorer.builtin import BuiltinProbes
from evolve.tools.maker import ToolMaker
from tests.solver.scripted import Scripted, finish, give_up, question_of, search_for, sql


@pytest.fixture(scope="module")
def asker(probed_nursery):
    return Asker(probed_nursery)


@pytest.mark.parametrize(
    ("question", "query"),
    [
        ("What is the area of the branch Netherby?", "SELECT 410"),
        ("what is the salary of greta sole", "SELECT 27500"),
        ("How many plants are there?", "SELECT COUNT(*) FROM plant"),
        ("Which plant has the lowest height?", "SELECT 'Thyme'"),
        ("What are the plants with the highest height?", "SELECT name FROM plant WHERE height = 900"),
        ("What are the branches of the region Varnby?", "SELECT name FROM branch WHERE region_id = 1"),
    ],
)
def test_a_stored_tool_answers_with_no_model(asker, nursery_sql, question, query):
    answer, _ = asker.fast(question)

    assert (answer.status, answer.path, answer.tokens) == ("answered", "fast", 0)
    assert sorted(answer.rows) == sorted(nursery_sql(query))
    assert str(answer.rows[0][0]) in answer.sentence
    (made,) = answer.calls
    assert asker.env.runner.call(asker.env.tools.get(made.tool), made.arguments).rows == answer.rows


@pytest.mark.parametrize(
    "question",
    [
        "What is the area of the branch Netherby in 2019?",
        "How many poisonous plants are there?",
        "How many plants are there in Paris?",
        "Which plant has the second lowest height?",
        "Which flowering plant has the lowest height?",
        "What is the salary of Boris Quill?",
        "What is the phone number of the branch Netherby?",
        "Who won the football league?",
        "What is the height of Mount Everest?",
        "How many?",
        "?",
    ],
)
def test_a_question_that_no_tool_wholly_fits_is_never_answered(asker, question):
    assert asker.fast(question)[0].status != "answered"


WEEKLY = "What does Pavel Lund earn in a week?"


def weekly(name="Pavel Lund", said="557"):
    return [sql(f"SELECT salary / 52 FROM gardener WHERE name = '{name}'"), finish(f"{name} earns {said}.")]


def ask_slowly(env, question, models, learn):
    return search_for(env, *Asker(env).fast(question), *models, learn=learn)


@pytest.mark.parametrize("learn", [True, False])
def test_what_a_search_verified_is_kept_only_when_asked(nursery, learn):
    answer = ask_slowly(nursery, WEEKLY, [Scripted(weekly(), name) for name in "abc"], learn)

    assert (answer.rows, answer.path, answer.tokens) == ([[557]], "slow", 600)
    assert answer.sentence == "Pavel Lund earns 557." and "salary / 52" in answer.calls[0].code
    later, _ = Asker(nursery).fast("What does Greta Sole earn in a week?")
    assert (later.rows == [[528]], later.status == "answered") == (learn, learn)


@pytest.mark.parametrize(("guided", "status"), [(True, "unsure"), (False, "answered")])
def test_a_good_record_does_not_make_a_guided_model_sure(nursery, guided, status):
    right = {"provenance": {"model": "scripted"}, "attempt": {"solved": True, "first_claim": True}}
    record = [question_of(nursery, f"Easy {n}?", **right) for n in range(50)]
    nursery.store.save(*record)
    model = Scripted([weekly()[0]] * 2 + [weekly()[1]] * 2, steerable=guided)
    assert ask_slowly(nursery, WEEKLY, [model], learn=False).status == status


def test_a_neighbour_of_what_holds_of_every_row_is_not_taken_for_it(open_env, tmp_path):
    (file := tmp_path / "lakes.csv").write_text(
        "name,depth,country\nAsk,12,Norway\nBru,40,Norway\nDal,7,Norway\n"
    )
    env = open_env(file, explorer={"probes": 60})
    list(BuiltinProbes(env, ToolMaker(env.runner)).make_tools())
    asked = [Asker(env).fast(f"How many lakes are in {each}?")[0] for each in ("Norway", "Sweden")]
    assert [answer.status == "answered" for answer in asked] == [True, False]


def test_searches_that_disagree_are_unsure(nursery):
    other = [sql("SELECT salary / 50 FROM gardener WHERE name = 'Pavel Lund'"), finish("580.")]
    answer = ask_slowly(nursery, WEEKLY, [Scripted(weekly(), "a"), Scripted(other, "b")], learn=False)
    assert answer.status == "unsure"


def test_a_question_that_every_search_gives_up_is_unanswered(nursery):
    answer = ask_slowly(nursery, "Who won the football league?", [Scripted([give_up()] * 4)], learn=False)
    assert (answer.status, answer.rows, answer.path) == ("unanswered", [], "slow")


@pytest.mark.parametrize(("count", "doubted"), [(2, True), (3, False)])
def test_a_top_few_is_doubted_only_where_it_cuts_through_a_tie(open_env, tmp_path, count, doubted):
    (file := tmp_path / "lakes.csv").write_text("name,depth\nAsk,90\nBru,40\nDal,40\nEik,7\nFly,3\n")
    answer, _ = Asker(open_env(file)).fast(f"What are the names of the {count} lakes with the highest depth?")
    assert (len(answer.rows), [" tie " in doubt for doubt in answer.doubts]) == (count, [True] * doubted)
