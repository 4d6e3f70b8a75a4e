"""Quarters, and times that are counted from today."""

from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evolve.linking.periods import Period, PeriodReader
from evolve.prompts import Prompts

TODAY = date(2032, 5, 31)


def read(text, language="en"):
    reader = PeriodReader(Prompts(language), {"two": 2, "six": 6})
    return [str(each.period) for each in reader.read(text, TODAY, TODAY)]


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("in Q3 2030", "2030-07-01 to 2030-09-30"),
        ("in 2030-Q4", "2030-10-01 to 2030-12-31"),
        ("the fourth quarter of last year", "2031-10-01 to 2031-12-31"),
        ("the last quarter of 2029", "2029-10-01 to 2029-12-31"),
        ("the second half of 2030", "2030-07-01 to 2030-12-31"),
        ("in the third quarter", "2031-07-01 to 2031-09-30"),
        ("last quarter", "2032-01-01 to 2032-03-31"),
        ("in the last quarter", "2032-01-01 to 2032-03-31"),
        ("last month's takings", "2032-04-01 to 2032-04-30"),
        ("in the previous month", "2032-04-01 to 2032-04-30"),
        ("this year", "2032-01-01 to 2032-12-31"),
        ("last week", "2032-05-24 to 2032-05-30"),
        ("two years ago", "2030-01-01 to 2030-12-31"),
        ("Yesterday", "2032-05-30"),
        ("the last 10 days", "2032-05-21 to 2032-05-31"),
        ("the past 3 months", "2032-02-29 to 2032-05-31"),
        ("over the past year", "2031-05-31 to 2032-05-31"),
        ("the next six days", "2032-05-31 to 2032-06-06"),
        ("year to date", "2032-01-01 to 2032-05-31"),
        ("June last year", "2031-06-01 to 2031-06-30"),
    ],
)
def test_a_period_has_its_days(text, days):
    assert read(text) == [days]


@pytest.mark.parametrize(
    "text",
    [
        "What was the last year with a flood?",
        "the last day of March 2030",
        "the last 5 loans",
        "H3 2030",
        "What are the first and last years with a flood?",
    ],
)
def test_other_words_are_no_period(text):
    assert read(text) == []


def test_chinese_periods():
    assert read("上个月的用量", "zh") == ["2032-04-01 to 2032-04-30"]
    assert read("2030年第三季度的用量", "zh") == ["2030-07-01 to 2030-09-30"]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.dates(date(1900, 1, 1), date(2200, 1, 1)),
    st.sampled_from(["day", "week", "month", "quarter", "half", "year"]),
)
def test_periods_hold_their_day_and_leave_no_gap(day, unit):
    period = Period.around(day, unit)
    assert period.first <= day <= period.last and period.unit == unit
    assert Period.around(day, unit, -1).after == period.first
    assert Period.of("period", period.values["period"]) == period
