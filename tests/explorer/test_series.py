"""Change over time, on examples/power_load.csv and the same rows in English."""

import csv
import re
from pathlib import Path
from statistics import mean

import pytest

import evolve

LOAD = Path(__file__).parents[2] / "examples" / "power_load.csv"
ROWS = [
    ("{}-{:0>2}-{:0>2}".format(*re.findall(r"\d+", day)), region, float(load), int(used))
    for day, region, load, used in list(csv.reader(LOAD.read_text(encoding="gbk").splitlines()))[2:]
]


def change(amount, column, now, before, region=""):
    def of(period):
        return amount(row[column] for row in ROWS if row[0].startswith(period) and region in row[1])

    return [[pytest.approx(100 * of(now) / of(before) - 100)]]


def record_days(region=""):
    peaks = {}
    for day, where, load, _ in ROWS:
        peaks[day] = max(peaks.get(day, 0), load if region in where else 0)
    loads = list(peaks.values())
    return [[day] for at, day in enumerate(peaks) if at and loads[at] > max(loads[:at])]


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    folder = tmp_path_factory.mktemp("series")
    with (english := folder / "grid_readings.csv").open("w", newline="") as file:
        names = {"江北": "Northbank", "江南": "Southbank"}
        rows = [(day, names[region], *amounts) for day, region, *amounts in ROWS]
        csv.writer(file).writerows([("date", "region", "temperature (F)", "revenue (USD)"), *rows])
    with evolve.open(folder / "zh.db") as zh, evolve.open(folder / "en.db") as en:
        zh.explore(LOAD, model="none", language="zh")
        en.explore(english, model="none")
        yield {False: zh, True: en}


CASES = {
    "2024年用电量同比增长了多少？": change(sum, 3, "2024", "2023"),
    "2024年7月的用电量同比变化是多少？": change(sum, 3, "2024-07", "2023-07"),
    "2024年8月用电量环比增长了百分之多少？": change(sum, 3, "2024-08", "2024-07"),
    "江南2024年8月的用电量环比变化了多少？": change(sum, 3, "2024-08", "2024-07", "江南"),
    "江北地区2024年用电量同比增长百分之几？": change(sum, 3, "2024", "2023", "江北"),
    "2024年3月的负荷同比变化了多少？": change(mean, 2, "2024-03", "2023-03"),
    "2024年7月最高负荷同比增长了多少？": change(max, 2, "2024-07", "2023-07"),
    "2024年1月平均负荷环比变化多少？": change(mean, 2, "2024-01", "2023-12"),
    "负荷在哪些天创下历史新高？": record_days(),
    "江北的负荷哪些天创了新高？": record_days("江北"),
    "历史最高负荷是多少万千瓦？": [[max(row[2] for row in ROWS)]],
    "江北的历史最高负荷出现在哪一天？": [[max((row[2], row[0]) for row in ROWS if row[1] == "江北")[1]]],
    "What was the year on year growth of revenue in March 2024?": change(sum, 3, "2024-03", "2023-03"),
    "How did revenue change month on month in March 2024?": change(sum, 3, "2024-03", "2024-02"),
    "What was the year on year change in the highest temperature in 2024?": change(max, 2, "2024", "2023"),
}


@pytest.mark.parametrize("question", CASES, ids=range(len(CASES)))
def test_a_question_of_change_gets_what_was_computed_independently(stores, question):
    answer = stores[question.isascii()].ask(question, mode="fast")
    assert (answer.rows, answer.status) == (CASES[question], "answered")


def test_a_value_right_after_a_year_is_not_lost(stores):
    answer = stores[False].ask("2024年江北的最高负荷是多少？", mode="fast")
    right = [[max(row[2] for row in ROWS if row[1] == "江北" and row[0] > "2024")]]
    assert answer.rows == right or (answer.status != "answered" and "江北" in answer.understood)
