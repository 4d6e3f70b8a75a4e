import math
from datetime import date, datetime
from decimal import Decimal

from hypothesis import given, settings
from hypothesis import strategies as st

from evolve.sources.sheets.dates import parse_date, parse_date_number
from evolve.sources.sheets.numbers import parse_number

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)
amounts = st.integers(-(10**13), 10**13).map(lambda cents: Decimal(cents).scaleb(-2))
days = st.dates(date(1969, 1, 1), date(2068, 12, 31))
pieces = [*"0123456789.,-+/:()%$€ e'T年月日²٣", "12", "2024", "Jan", "pm", "Z", "+99"]
noise = st.lists(st.sampled_from(pieces), max_size=12).map("".join) | st.text(max_size=8)


@seeded
@given(
    amounts,
    st.sampled_from([(",", "."), ("", "."), ("'", "."), (".", ","), (" ", ","), ("\u202f", ","), ("", ",")]),
    st.sampled_from(["{}", "${}", "{} €", "CHF {}", "{}元"]),
    st.sampled_from(["-{}", "−{}", "({})"]),
)
def test_an_amount_survives_its_spelling(amount, marks, currency, negative):
    group, decimal = marks
    text = currency.format(f"{abs(amount):,}".translate({ord(","): group, ord("."): decimal}))
    assert Decimal(parse_number(negative.format(text) if amount < 0 else text, decimal).text) == amount


@seeded
@given(amounts)
def test_a_percentage_is_an_exact_fraction(amount):
    assert Decimal(parse_number(f"{amount}%").text) == amount


@seeded
@given(st.integers(0, 10**20), st.sampled_from(".,"))
def test_digits_are_a_number_only_if_none_would_be_lost(number, decimal):
    assert parse_number(f"0{number}", decimal) is None
    assert parse_number(str(number), decimal) == ((str(number), "") if number < 10**15 else None)


@seeded
@given(noise, st.sampled_from(".,"))
def test_any_text_is_a_finite_number_or_none(text, decimal):
    number = parse_number(text, decimal)
    assert number is None or (number.text.isascii() and math.isfinite(float(number.text)))


@seeded
@given(
    days,
    st.sampled_from(
        [
            "%Y-%m-%d",
            "%Y/%m/%d",
            "%Y年%m月%d日",
            "%d %B %Y",
            "%d-%b-%y",
            "%b %d, %Y",
            "%A, %B %d, %Y",
            "%d%b%Y",
        ]
    ),
    st.booleans(),
)
def test_a_date_that_names_its_order_needs_no_setting(day, spelling, day_first):
    assert parse_date(day.strftime(spelling), day_first).date() == day


@seeded
@given(days, st.sampled_from("/-."), st.sampled_from(["%Y", "%y"]))
def test_other_dates_follow_the_setting(day, mark, year):
    assert parse_date(day.strftime(mark.join(["%d", "%m", year])), True).date() == day
    assert parse_date(day.strftime(mark.join(["%m", "%d", year])), False).date() == day


@seeded
@given(days, st.times(), st.sampled_from(["T%H:%M:%S.%f", " %I:%M:%S.%f %p"]))
def test_a_time_survives_its_spelling(day, time, spelling):
    moment = datetime.combine(day, time)
    assert parse_date(moment.strftime("%Y-%m-%d" + spelling)) == moment


@seeded
@given(days)
def test_a_date_held_as_a_number(day):
    assert parse_date_number(day.strftime("%Y%m%d")).date() == day
    assert parse_date_number(str((day - date(1970, 1, 1)).days + 25569)).date() == day


@seeded
@given(noise, st.sampled_from(["", "2024-01-31", "31/01/2024 10:00"]), st.booleans())
def test_any_text_is_a_date_that_reads_back_or_none(text, start, day_first):
    moment = parse_date(start + text, day_first)
    assert moment is None or parse_date(moment.isoformat()) == moment
