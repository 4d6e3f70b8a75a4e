from typing import get_args

import pytest

from evolve.models.protocol import Reply
from evolve.prompts.steps import FormatName
from evolve.store.records import Note, Trajectory
from tests.solver.scripted import (
    Scripted,
    call,
    causes,
    finish,
    give_up,
    question_of,
    solve,
    solve_all,
    sql,
    store_tool,
    tree,
    write,
)

SALARY, WITNESS = "What is the salary of Anwar Teague?", [[47000]]
RIGHT = sql("SELECT salary FROM gardener WHERE name = 'Anwar Teague'")
WRONG = sql("SELECT salary / 12 FROM gardener WHERE name = 'Anwar Teague'")
SAID, SAID_WRONG = finish("Anwar Teague earns 47,000."), finish("Anwar Teague earns 3916.")


@pytest.fixture
def with_solver(open_env, nursery_path):
    return lambda **settings: open_env(nursery_path, solver=settings)


@pytest.mark.parametrize("form", get_args(FormatName))
def test_a_model_looks_errs_repairs_and_answers_in_each_format(with_solver, form):
    env = with_solver(format=form)
    store_tool(env, "gardeners", "Who are the gardeners?", "SELECT name FROM gardener")
    code = '''def salary_of(data, gardener="Anwar Teague"):
    """A gardener's pay."""
    query = "SELECT %s FROM gardener WHERE name = ?"
    return data.sql(query, (gardener,))[0][0]'''
    model = Scripted([call("gardeners"), write(code % "pay"), write(code % "salary"), SAID], form=form)

    question, _ = solve(env, SALARY, WITNESS, model)

    assert tree(env) == [(None, None), (0, None), (1, None), (2, "success")]
    assert [bool(cause) for cause in causes(env)] == [False, True, False, False]
    assert "Greta Sole" in model.prompts()[1] and "no such column: pay" in model.prompts()[2]
    assert ("write_tool" in model.requests()[0].functions) == (form == "native")
    assert (question.status, question.solved, question.attempt.first_try) == ("kept", True, False)
    assert question.answer == "Anwar Teague earns 47,000."
    tool = env.tools.get(question.tool)
    assert (tool.name, tool.origin, tool.phrasings) == (
        "salary_of",
        "scripted",
        ["What is the salary of {gardener}?"],
    )
    assert env.runner.call(tool, {"gardener": "Ines O'Hara"}).rows == [[52000]]


def test_a_retry_sees_its_failed_sibling_and_the_whole_tree_is_stored(nursery):
    model = Scripted([WRONG, SAID_WRONG, RIGHT, SAID])

    question, _ = solve(nursery, SALARY, WITNESS, model)

    assert tree(nursery) == [(None, None), (0, "failure"), (None, None), (2, "success")]
    first, _, retry, after = model.prompts()
    assert "3916" in causes(nursery)[1] and causes(nursery)[1] in retry
    assert ["salary / 12" in prompt for prompt in (first, retry, after)] == [False, True, True]
    assert (question.solved, question.attempt.first_claim) == (True, False)
    (trajectory,) = nursery.store.all(Trajectory)
    assert (trajectory.question, trajectory.tokens) == (question.id, 400)


def test_a_plain_retry_sees_nothing_of_its_sibling(with_solver):
    model = Scripted([WRONG, SAID_WRONG, RIGHT, SAID])
    solve(with_solver(siblings=False), SALARY, WITNESS, model)
    assert model.prompts()[2] == model.prompts()[0]


def test_react_is_one_path(with_solver):
    env, model = with_solver(width=1), Scripted([sql("SELECT pay FROM gardener"), WRONG, SAID_WRONG, RIGHT])

    question, _ = solve(env, SALARY, WITNESS, model)

    assert tree(env) == [(None, None), (0, None), (1, "failure")]
    assert (question.solved, question.tool, env.tools.all()) == (False, "", [])


def test_giving_up_unwinds_two_levels(nursery):
    look = sql("SELECT name FROM gardener")
    solve(nursery, SALARY, WITNESS, Scripted([look, sql("SELECT name FROM plant"), give_up(), RIGHT, SAID]))
    assert tree(nursery) == [(None, None), (0, None), (1, "failure"), (0, None), (3, "success")]


@pytest.mark.parametrize(("settings", "steps"), [({"steps": 5}, 5), ({"tokens": 250}, 3), ({"depth": 2}, 6)])
def test_a_search_that_never_ends_is_stopped_and_every_leaf_has_a_cause(with_solver, settings, steps):
    env = with_solver(**settings)
    solve(env, SALARY, WITNESS, Scripted([sql(f"SELECT id + {n} FROM plant") for n in range(30)]))

    verdicts = [verdict for _, verdict in tree(env)]
    assert len(verdicts) == steps and set(verdicts) == {None, "failure"}
    assert all(cause for cause, verdict in zip(causes(env), verdicts, strict=True) if verdict)


def test_searches_for_many_questions_advance_in_one_batch(nursery, nursery_sql):
    scripts, questions = {}, []
    for name, area in nursery_sql("SELECT name, area FROM branch WHERE id <> 3"):
        questions.append(question_of(nursery, text := f"What is the area of {name}?", [[area]]))
        scripts[text] = [sql(f"SELECT area FROM branch WHERE name = '{name}'"), finish(f"It is {area}.")]
    scripts[text].insert(0, "Let me think about it.")
    model = Scripted(scripts)

    solve_all(nursery, questions, model)

    assert [len(batch) for batch in model.batches] == [5, 5, 1]
    (tool,) = nursery.tools.all()
    assert (tool.evidence.asked, tool.evidence.solved) == (5, 5)


def test_neither_the_witness_nor_the_probe_behind_it_is_ever_shown(with_solver):
    env = with_solver(reflect=True, plan="tools_first")
    probe = store_tool(
        env, "hidden_probe", SALARY, "SELECT salary + 123 FROM gardener WHERE name = 'Anwar Teague'"
    )
    peek = write(
        'def answer(data):\n    return 1 / (data.call("hidden_probe", name="Anwar Teague")[0][0] * 0)'
    )
    steps = [
        call("hidden_probe", name="Anwar Teague"),
        peek,
        RIGHT,
        SAID,
        WRONG,
        SAID_WRONG,
        *[give_up()] * 2,
    ]
    model = Scripted(steps, note="Read the salary.", summarise="Look up the salary.")

    question, _ = solve(env, SALARY, [[47123]], model, tool=probe.name, arguments={"name": "Anwar Teague"})

    assert len(model.prompts()) == len(steps) and "hidden_probe" not in model.prompts()[0]
    assert not any("123" in prompt for prompt in model.prompts("solve", "retry", "note", "summarise"))
    assert question.attempt and not question.solved


@pytest.mark.parametrize(
    "steps",
    [
        [SAID],
        [write("def answer(data):\n    return 47000"), SAID],
        [sql("SELECT 47000 FROM gardener WHERE name = 'Anwar Teague'"), SAID],
        [RIGHT, sql("SELECT salary FROM gardener WHERE name = 'Anwar'"), finish("Nobody has that name.")],
    ],
    ids=["no step", "constant", "constant query", "last step empty"],
)
def test_an_answer_that_rests_on_no_result_fails_even_if_it_is_right(with_solver, steps):
    env = with_solver(width=1)
    question, _ = solve(env, SALARY, WITNESS, Scripted(steps))
    assert (question.solved, tree(env)[-1][1]) == (False, "failure")


def test_a_right_result_with_a_wrong_sentence_gives_a_tool_but_no_success(nursery):
    question, _ = solve(nursery, SALARY, WITNESS, Scripted([RIGHT, finish("He earns 74,000.")]))

    assert tree(nursery) == [(None, None), (0, "failure")]
    assert question.tool and "47000" in question.answer


def test_a_check_after_the_answer_does_not_replace_it(nursery):
    check = sql("SELECT COUNT(*) FROM gardener WHERE name = 'Anwar Teague'")
    question, _ = solve(nursery, SALARY, WITNESS, Scripted([RIGHT, check, SAID]))
    assert (
        question.attempt.first_try
        and nursery.runner.call(nursery.tools.get(question.tool), question.arguments).rows == WITNESS
    )


def test_a_capable_model_is_not_scolded_for_a_look(nursery):
    model = Scripted([sql("SELECT name, salary / 7.0 FROM gardener"), RIGHT, SAID])
    solve(nursery, SALARY, WITNESS, model)
    observation = model.requests()[1].messages[-1].content
    assert "6714.28571429" in observation and "Columns: name" in observation and "does not" not in observation


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("SELECT '2026-11-1' || id || ' 14:33:58' FROM plant WHERE id = 3", "It was on 13 November 2026."),
        ("SELECT id * 411522.3 FROM plant WHERE id = 3", "Over 90 days it came to $1.2 million."),
        ("SELECT COUNT(*) > 2 FROM plant", "Yes, there are more than 2."),
        ("SELECT name FROM region WHERE name = 'Varnby'", "是瓦恩比。"),
    ],
)
def test_a_capable_models_own_sentence_stands(nursery, nursery_sql, query, said):
    question, _ = solve(nursery, "What is it?", nursery_sql(query), Scripted([sql(query), finish(said)]))
    assert (question.answer, tree(nursery)[-1][1]) == (said, "success")


def test_the_author_is_told_why_its_code_makes_no_tool(nursery):
    pasted = write("""def pay(data, who="Anwar Teague"):
    return data.sql("SELECT salary FROM gardener WHERE name = '" + who + "'")""")
    model = Scripted([pasted, SAID, RIGHT])

    question, _ = solve(nursery, SALARY, WITNESS, model)

    assert "pastes who into its query" in model.prompts()[-1]
    assert nursery.runner.call(nursery.tools.get(question.tool), {"name": "Ines O'Hara"}).rows == [[52000]]


def test_a_model_can_call_the_tool_that_it_has_just_written(nursery):
    code = """def pay(data, who="Pavel Lund"):
    return data.sql("SELECT salary FROM gardener WHERE name = :w", w=who)"""
    question, _ = solve(
        nursery, SALARY, WITNESS, Scripted([write(code), call("pay", who="Anwar Teague"), SAID])
    )
    assert (question.tool, question.arguments) == ("pay", {"who": "Anwar Teague"})


def test_arguments_are_read_as_their_type_and_a_wrong_name_is_explained(nursery):
    busy = "SELECT kind FROM plant GROUP BY kind HAVING COUNT(*) > 2"
    store_tool(nursery, "kinds", "Which kinds have more than 2 plants?", busy)
    model = Scripted([call("kinds", least=4), call("kinds", n="4"), finish("Only shrub.")])

    question, _ = solve(nursery, "Which kinds have more than 4 plants?", [["shrub"]], model)

    assert question.solved and "takes n, not least" in causes(nursery)[0]


@pytest.mark.parametrize("reply", [Reply("", "overflow", 0, 0, 0), Reply("", "length", 90, 0, 10)])
def test_an_empty_reply_ends_its_branch_and_is_no_trajectory(nursery, reply):
    solve(nursery, SALARY, WITNESS, Scripted([reply, RIGHT, SAID]))
    assert tree(nursery) == [(None, None), (None, None), (1, "success")]


def test_a_guided_model_answers_with_its_first_sound_result_and_then_says_it(nursery):
    said = "The salary of Anwar Teague is 47000."
    model = Scripted([sql("SELECT MAX(salary) FROM gardener"), WRONG, RIGHT, finish(said)], steerable=True)

    question, _ = solve(nursery, SALARY, WITNESS, model)

    assert tree(nursery) == [(None, None), (0, "failure"), (0, None), (2, "success")]
    assert all(request.prefill for request in model.requests("solve", "retry", "summarise"))
    assert question.tool and question.answer == said


def test_a_guided_sentence_that_makes_up_a_unit_is_dropped_and_the_success_stands(nursery):
    model = Scripted([RIGHT, finish("The salary of Anwar Teague is 47000 dollars.")], steerable=True)
    question, _ = solve(nursery, SALARY, WITNESS, model)
    assert tree(nursery) == [(None, "success")] and "dollars" not in question.answer


BUGGY = """def answer(data):
    rows = data.sql("SELECT salary FROM gardener WHERE name = 'Anwar Teague'")
    total = 0
    for (salary,) in rows:
        total += salary // 12
    return total"""


@pytest.mark.parametrize("debug", [True, False])
def test_an_outvoted_tool_is_shown_block_by_block(with_solver, debug):
    model = Scripted([write(BUGGY), SAID_WRONG, RIGHT, SAID])
    solve(with_solver(debug=debug), SALARY, WITNESS, model)
    assert ["total = 3916" in model.prompts()[2], "[[47000]]" in model.prompts()[2]] == [debug, debug]


def test_an_empty_query_is_shown_its_subqueries_and_the_condition_that_no_row_meets(nursery):
    inner = "SELECT AVG(salary) FROM gardener"
    solve(
        nursery,
        SALARY,
        WITNESS,
        Scripted(
            [sql(f"SELECT salary FROM gardener WHERE name = 'anwar' AND salary > ({inner})"), RIGHT, SAID]
        ),
    )

    say = nursery.catalog.prompts.text
    assert say("solver.say.no_rows", condition="name = 'anwar'") in causes(nursery)[0]
    assert say("solver.say.no_rows", condition=f"salary > ({inner})") not in causes(nursery)[0]
    assert "38285.71" in causes(nursery)[0]


LESSON = "A gardener's salary is yearly, so never divide the salary."


def reflect_on(env, names, helped):
    models = []
    for name in names:
        query = f"SELECT %s FROM gardener WHERE name = '{name}'"
        witness = env.catalog.source.answer("sql", [query % "salary"], {}).value
        steps = [
            sql(query % "salary / 12"),
            finish("So."),
            sql(query % ("salary" if helped else "id")),
            finish("So."),
        ]
        models.append(Scripted(steps, note=f"<think>Hm.</think>\n**Lesson:** {LESSON}\n\nI hope this helps."))
        solve(env, f"What is the salary of {name}?", witness, models[-1])
    return models


def test_a_lesson_that_keeps_helping_becomes_a_principle_for_later_questions(with_solver):
    env = with_solver(reflect=True)
    models = reflect_on(env, ["Pavel Lund", "Greta Sole"], helped=True)
    assert [LESSON in prompt for prompt in models[1].prompts()] == [False, False, True, True]
    assert [(note.kind, note.text) for note in env.store.all(Note)] == [("lesson", LESSON)]

    _, later = reflect_on(env, ["Tomas Reed", "Mirela Voss"], helped=True)

    assert [note.kind for note in env.store.all(Note)] == ["principle"]
    assert LESSON in later.prompts()[0]
    other = Scripted([give_up()] * 2, note="")
    solve(env, "Which trails are hard?", [["Fox Way"]], other)
    assert LESSON not in other.prompts()[0]


def test_a_lesson_that_does_not_help_is_dropped(with_solver):
    env = with_solver(reflect=True)
    reflect_on(env, ["Pavel Lund", "Greta Sole", "Tomas Reed"], helped=False)
    assert [(note.tried, note.helped, note.dropped) for note in env.store.all(Note)] == [(3, 0, True)]


def store_two_tools(env):
    manager = "SELECT g.name FROM gardener g JOIN branch b ON b.manager_id = g.id WHERE b.name = 'Ashgate'"
    store_tool(env, "manager_of", "Who manages the branch Ashgate?", manager)
    store_tool(env, "salary_of", SALARY, "SELECT salary FROM gardener WHERE name = 'Anwar Teague'")


CHAINED = "How much is the person who runs Netherby paid?"
CALLS = [call("manager_of", name="Netherby"), call("salary_of", name="Anwar Teague"), SAID]


@pytest.mark.parametrize("order", ["plan_first", "tools_first"])
def test_a_plan_is_made_before_or_after_tools_are_found(with_solver, order):
    env = with_solver(plan=order)
    store_two_tools(env)
    plan = "find who manages the branch then find that gardener's salary"
    model = Scripted(CALLS, summarise=f"Plan: {plan}")

    question, _ = solve(env, CHAINED, WITNESS, model)

    (planning,) = model.prompts("summarise")
    assert ("Who manages the branch" in planning) == (order == "tools_first")
    assert all(part in model.prompts()[0] for part in (plan, "manager_of", "salary_of"))
    assert question.solved and env.store.all(Trajectory)[0].plan == plan


IN_ONE_BLOCK = """def answer(data, branch="Netherby"):
    (manager,), = data.call("manager_of", name=branch)
    return data.call("salary_of", name=manager)"""


@pytest.mark.parametrize("steps", [CALLS, [write(IN_ONE_BLOCK), SAID]], ids=["call by call", "one block"])
def test_a_chain_of_stored_tools_that_proves_right_becomes_a_tool(nursery, steps):
    store_two_tools(nursery)

    question, _ = solve(nursery, CHAINED, WITNESS, Scripted(steps))

    tool = nursery.tools.get(question.tool)
    (parameter,) = tool.parameters
    assert (parameter.domain, tool.result[0].domain) == ("branch.name", "gardener.salary")
    assert nursery.runner.call(tool, {parameter.name: "St Bride's"}).rows == [[52000]]
    assert {"branch.manager_id", "gardener.salary"} <= set(tool.reads)


@pytest.mark.parametrize(
    ("text", "witness", "steps"),
    [
        (
            CHAINED,
            WITNESS,
            [
                sql("SELECT manager_id FROM branch WHERE name = 'Netherby'"),
                sql("SELECT salary FROM gardener WHERE id = 6"),
                SAID,
            ],
        ),
        (
            "What is the total area of the branches in Oster Vale?",
            [[2940]],
            [
                sql(
                    "SELECT b.id FROM branch b JOIN region r ON r.id = region_id WHERE r.name = 'Oster Vale'"
                ),
                sql("SELECT SUM(area) FROM branch WHERE id IN (3, 4)"),
                finish("They cover 2,940."),
            ],
        ),
    ],
    ids=["one value", "several"],
)
def test_code_that_copies_an_earlier_result_is_right_but_no_tool(nursery, text, witness, steps):
    question, _ = solve(nursery, text, witness, Scripted(steps))
    assert (question.attempt.first_try, tree(nursery)[-1][1], nursery.tools.all()) == (True, "success", [])
