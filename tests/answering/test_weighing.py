"""How a model's searches are weighed with the guesses that cost no tokens."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evolve.answering.asker import Asker
from evolve.answering.candidates import Candidate, Rank
from evolve.answering.confidence import weigh
from evolve.answers import same_rows
from evolve.tools.results import Result
from tests.solver.scripted import Scripted, finish, give_up, search_for, sql

BEST = "Which stall has the highest revenue?"
OF_ONE_ORDER = sql("SELECT stall FROM orders ORDER BY revenue DESC LIMIT 1")


def ask(env, question, *models):
    return search_for(env, *Asker(env).fast(question), *models)


def capable(*steps):
    return [Scripted(steps, name) for name in "ab"]


def weak(step):
    return Scripted([step] * 4, steerable=True)


def test_a_capable_model_is_not_overruled_by_rules_and_speaks_for_itself(market):
    answer = ask(market, BEST, *capable(OF_ONE_ORDER, finish("Quay had the largest single order.")))
    assert (answer.status, answer.rows, answer.readings) == ("answered", [["Quay"]], [])
    assert answer.sentence == "Quay had the largest single order." and answer.confidence > 0.9


def test_capable_searches_that_differ_offer_both_readings(market):
    total = sql("SELECT stall FROM orders GROUP BY stall ORDER BY SUM(revenue) DESC LIMIT 1")
    answer = ask(
        market, BEST, Scripted([OF_ONE_ORDER, finish("Quay.")], "a"), Scripted([total, finish("Mill.")], "b")
    )
    assert (answer.status, answer.rows, answer.readings[0].rows) == ("unsure", [["Mill"]], [["Quay"]])


def test_a_guess_does_not_answer_what_a_capable_model_finds_missing(market):
    answer = ask(market, "What is the total profit?", *capable(*[give_up()] * 4))
    assert (answer.status, answer.rows, answer.doubts) == ("unanswered", [], ["The data does not hold this."])


def test_a_weak_model_beats_a_guess_that_drops_a_word(market):
    query = sql("SELECT SUM(revenue) / SUM(quantity) FROM orders")
    answer = ask(market, "What is the total revenue divided by the total quantity?", weak(query))
    assert same_rows(answer.rows, [[377 / 33]]) and answer.status == "unsure"


@pytest.mark.parametrize(("is_misshapen", "best"), [(False, 58), (True, 72)])
def test_a_weak_model_decides_where_the_rules_are_in_doubt_but_is_not_sure(is_misshapen, best):
    guess = Candidate("composed", Result([[72]]), 20, doubts=["A word has no place."])
    search = Candidate("search", Result([[58]]), 0.7, faults=["It tests a value."], is_misshapen=is_misshapen)
    verdict = weigh([guess, search], same_rows)
    assert (verdict.rows, verdict.is_sure) == ([[best]], False) and verdict.confidence > 0.4


@pytest.mark.parametrize(
    ("question", "step", "rows"),
    [
        (
            "What is the total profit of Mill?",
            sql("SELECT SUM(revenue) FROM orders WHERE stall = 'Mill'"),
            [[204]],
        ),
        (BEST, OF_ONE_ORDER, [["Mill"]]),
    ],
    ids=["a stand-in", "a rival reading"],
)
def test_a_weak_model_that_errs_as_the_rules_do_makes_nothing_sure(market, question, step, rows):
    answer = ask(market, question, weak(step))
    assert (answer.status, answer.rows, answer.path) == ("unsure", rows, "slow")


def test_a_chinese_question_is_left_to_the_model_and_answered_in_chinese(market):
    answer = ask(market, "一共卖出了多少水果？", weak(sql("SELECT SUM(quantity) FROM orders")))
    assert (answer.rows, answer.sentence, answer.doubts) == ([[33]], "答案是 33。", [])
    assert answer.understood == "Orders 记录的 quantity 的合计。"


def test_one_searchs_caveat_holds_though_another_agrees_without_it():
    found = [
        Candidate("search", Result([[4]]), 4, Rank.TRUSTED, voter, doubts=doubts)
        for voter, doubts in enumerate([[], ["By the day of shipping it is 3."]])
    ]
    verdict = weigh(found, same_rows)
    assert (verdict.is_sure, verdict.doubts) == (False, ["By the day of shipping it is 3."])


candidates = st.builds(
    Candidate,
    origin=st.sampled_from(["checked", "search", "builtin", "composed"]),
    result=st.integers(0, 3).map(lambda value: Result([[value]] * bool(value))),
    odds=st.floats(0.001, 500),
    rank=st.sampled_from(Rank),
    faults=st.lists(st.just("A fault."), max_size=2),
)


@given(st.lists(candidates, min_size=1, max_size=6))
def test_the_highest_rank_wins_and_nothing_in_doubt_is_sure(found):
    verdict = weigh(found, same_rows)
    assert verdict.best.rank == max(each.rank for each in found) and 0 < verdict.confidence < 1
    assert not (verdict.is_sure and (verdict.best.faults or verdict.rivals or not verdict.best.rows))
    assert weigh(found[::-1], same_rows).chance == pytest.approx(verdict.chance)
