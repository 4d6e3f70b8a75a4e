import pytest

import evolve
from evolve.prompts import Prompts

SHOP = """商品,类别,单价,库存
帐篷,户外,899,12
睡袋,户外,259,30
台灯,家居,79,55
地毯,家居,320,8
水壶,库,45,70
"""
# Their keys are words of the language.
WORD_LISTS = {"words.scales", "words.stands_for", "words.dimensions"}


def keys(table, path):
    if not isinstance(table, dict) or path in WORD_LISTS:
        return {path}
    return {key for name, entry in table.items() for key in keys(entry, f"{path}.{name}")}


@pytest.mark.parametrize("file", ["explorer", "formats", "readings", "solver", "source", "words"])
def test_both_languages_have_the_same_entries(file):
    assert keys(Prompts("zh")[file], file) == keys(Prompts("en")[file], file)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    (folder / "商品.csv").write_text(SHOP, encoding="utf-8")
    with evolve.open(folder / "store.db") as workspace:
        workspace.explore(
            folder / "商品.csv", model="none", language="zh", config={"explorer": {"probes": 200}}
        )
        yield workspace


@pytest.mark.parametrize(
    ("question", "rows"),
    [
        ("单价最高的商品是哪个？", [["帐篷"]]),
        ("单价大于一百的商品有多少个？", [[3]]),
        ("台灯的库存是多少？", [[55]]),
    ],
    ids=["extreme", "number in words", "a value spelt inside a column's name"],
)
def test_questions_in_chinese(shop, question, rows):
    answer = shop.ask(question, mode="fast")
    assert (answer.status, answer.rows) == ("answered", rows)


def test_a_question_about_something_else_is_not_answered(shop):
    assert shop.ask("今天天气怎么样？", mode="fast").status != "answered"
