"""Searches on a site, a module and a graph, by a free model and by one that is held to patterns."""

import re
from pathlib import Path

import pytest

from evolve.answering.answer import Answer
from evolve.sources.web.form_tasks import form_tasks
from tests.sites import BRISK, shop
from tests.solver.scripted import (
    Scripted,
    call,
    finish,
    give_up,
    learnt,
    search_for,
    solve,
    tree,
    write,
)
from tests.sources.graphs import ZOO

LIBRARY = Path(__file__).parents[2] / "examples" / "library.py"
WISH = "I want a waterproof rain jacket, large, in red."
BUYING = [
    'browse_site(url="/")',
    'browse_site(url="/search", fields={"q": "waterproof rain jacket large red"})',
    'browse_site(url="/product/P1")',
    'submit_site(url="/buy", fields={"product": "P1", "size": "large", "color": "red"})',
]


def blocks(*codes):
    return [f"```python\n{code}\n```" for code in codes]


def asked(env, question, model):
    return search_for(env, Answer(question=question), None, model)


def fits_its_pattern(request, reply):
    return bool(re.fullmatch(request.pattern, reply.removeprefix(request.prefill)))


@pytest.fixture
def server():
    with shop() as server:
        yield server


@pytest.fixture
def site(open_env, server):
    return learnt(open_env(server.url, access={**BRISK, "side_effects": ["/buy"]}))


def test_a_steered_model_can_say_each_step_of_a_purchase_and_no_other_option(site, server):
    model = Scripted(replies := blocks(*BUYING), steerable=True)

    asked(site, WISH, model)

    assert [(product["id"], chosen) for product, chosen in server.orders] == [("P1", ["large", "red"])]
    requests = model.requests("solve")
    assert [*map(fits_its_pattern, requests, replies)] == [True] * 4
    assert not fits_its_pattern(requests[-1], replies[-1].replace("red", "navy"))


def test_a_steered_model_cannot_buy_what_has_nothing_to_do_with_the_request(site):
    model = Scripted([*blocks(BUYING[2]), *[give_up()] * 4], steerable=True)
    asked(site, "I need a violin.", model)
    assert "submit_site" not in model.requests("solve")[1].pattern


def test_a_free_model_buys_once_though_it_could_try_again(site, server):
    model = Scripted([*blocks(*BUYING[2:]), give_up(), *blocks(*BUYING[2:]), finish("Bought.")])
    asked(site, WISH, model)
    assert len(server.orders) == 1


def test_nothing_is_bought_without_leave(open_env, server):
    site = learnt(open_env(server.url, access=BRISK))
    model = Scripted([*blocks(BUYING[3]), *[give_up()] * 8])
    assert asked(site, WISH, model).status == "unanswered"
    assert server.orders == form_tasks(site.catalog.source, site.catalog.prompts) == []
    assert "the site is only read" in "".join(model.prompts())


@pytest.mark.parametrize("right", [True, False])
def test_a_request_is_solved_by_sending_what_it_asks_for(site, right):
    task = next(
        each
        for each in form_tasks(site.catalog.source, site.catalog.prompts)
        if each.document == "/product/P1"
    )
    size, color = task.options
    sent = color if right else next(iter({"red", "navy"} - {color}))
    steps = blocks(*BUYING[:3], BUYING[3].replace("large", size).replace("red", sent))
    text = f"Buy a {size} {color} trail rain jacket."

    question, _ = solve(site, text, task.witness, Scripted(steps, steerable=True))

    assert question.solved == right
    assert tree(site) == [(None, None), (0, None), (1, None), (2, "success" if right else "failure")]
    assert not task.fault(text, site.catalog.source, site.catalog.prompts, site.catalog.lexicon)
    assert task.fault(
        f"Buy a {size} trail rain jacket.", site.catalog.source, site.catalog.prompts, site.catalog.lexicon
    )


def test_a_free_model_chains_functions_and_the_chain_becomes_a_tool(open_env):
    library = learnt(open_env(LIBRARY))
    code = """def birth_of_writer(data, title="Night Ferries"):
    book = data.function("get_book", title=title)
    return 2000 - data.function("get_author", author=book["author"])["birth_year"]"""
    text = "How old was the author of Night Ferries at the turn of the century?"

    question, _ = solve(library, text, [[16]], Scripted([write(code), finish("16")]))

    tool = library.tools.get(question.tool)
    assert library.runner.call(tool, {"title": "The Salt Road"}).rows == [[39]]


def test_a_free_model_writes_sparql_and_its_value_becomes_a_parameter(open_env, tmp_path):
    (tmp_path / "zoo.ttl").write_text(ZOO)
    zoo = learnt(open_env(tmp_path / "zoo.ttl", explorer={"probes": 0}))
    query = 'SELECT ?pay { ?keeper ?naming "Bo Lind" ; <http://zoo.example/salary> ?pay }'
    steps = [call("find_zoo", name="lind"), write(f"def pay(data):\n    return data.sparql({query!r})")]

    question, _ = solve(zoo, "What does Bo Lind earn?", [[2800]], Scripted([*steps, finish("2800")]))

    (name,) = (tool := zoo.tools.get(question.tool)).parameters
    assert zoo.runner.call(tool, {name.name: "Ada Finch"}).rows == [[3100]]
