import random
import re
import sqlite3
import uuid
from contextlib import closing
from pathlib import Path

import pytest
from stdnum import ean, luhn

from evolve.sources.opening import open_source
from evolve.sources.secret_shapes import HINT
from evolve.sources.sensitive import sensitive_columns
from tests.sources.databases import make_database

ROWS = 60
chance = random.Random(0)


def drawn(alphabet, length):
    return "".join(chance.choices(alphabet, k=length))


def digits(length):
    return drawn("0123456789", length)


def letters(length):
    return "7" + drawn("abcdefghijkmnpqrstuvwxyzABCDEFGHJKLMNPQRSTUVWXYZ0123456789", length - 1)


def checked(start, length, scheme=luhn):
    number = start + digits(length - len(start) - 1)
    return number + scheme.calc_check_digit(number)


def column(make):
    return [make() for _ in range(ROWS)]


def among_prose(secret):
    return [f"Called about order {n}." for n in range(ROWS - 1)] + [f"They wrote {secret} in the chat."]


NAMED = {
    "password_hash": column(lambda: drawn("0123456789abcdef", 64)),
    "PASSWORD": column(lambda: "hunter"),
    "userpassword2": [None] * ROWS,
    "apiKey": column(lambda: str(uuid.UUID(int=chance.getrandbits(128)))),
    "Card Number": column(lambda: digits(16)),
    "ssn": column(lambda: int(digits(9))),
    "Social Security No.": column(lambda: digits(9)),
    "token": column(lambda: letters(24)),
    "secret": column(lambda: "open sesame"),
    "client-secret": column(lambda: letters(12)),
    "cvv": column(lambda: digits(3)),
    "pin": column(lambda: digits(4)),
    "salt": column(lambda: letters(16)),
    "account_no": column(lambda: digits(10)),
    "Contraseña": column(lambda: "hola"),
    "登录密码": column(lambda: digits(6)),
}
SHAPES = {
    "bcrypt": "$2b$12$" + letters(53),
    "argon": f"$argon2id$v=19$m=65536,t=3,p=4${letters(22)}${letters(43)}",
    "django": f"pbkdf2_sha256$600000${letters(22)}${letters(43)}=",
    "werkzeug": f"scrypt:32768:8:1${letters(16)}${letters(64)}",
    "openai": "sk-proj-" + letters(48),
    "stripe": "sk_live_" + letters(24),
    "aws": "AKIA" + drawn("ABCDEFGH234567", 16),
    "github": "ghp_" + letters(36),
    "web": f"eyJhbGciOiJIUzI1NiJ9.eyJ{letters(30)}.{letters(43)}",
    "pem": f"-----BEGIN RSA PRIVATE KEY-----\n{letters(64)}\n{letters(20)}\n-----END RSA PRIVATE KEY-----",
    "dsn": "postgresql://app:tr0ub4dor@db.example/shop",
    "json": '{"theme": "dark", "apiKey": "k-2291-aa"}',
    "social": "536-90-4399",
    "resident": "11010519491231002X",
    "visa": checked("4", 16),
    "grouped": "3782 822463 10005",
    "bank": "DE89 3704 0044 0532 0130 00",
}
RARE = {name: SHAPES[name] for name in ("social", "stripe", "grouped")}
ORDINARY = {
    "token_count": column(lambda: chance.randrange(4000)),
    "prompt_tokens": column(lambda: chance.randrange(4000)),
    "output_tokens": column(lambda: chance.randrange(10**7)),
    "token": column(lambda: chance.choice(["the", "walked", "ETH", ","])),
    "password_changed_at": column(lambda: f"2024-03-1{digits(1)} 10:00:00"),
    "has_api_key": column(lambda: chance.randrange(2)),
    "reset_password": column(lambda: chance.choice(["yes", "no"])),
    "secret": column(lambda: chance.randrange(2)),
    "api_key_id": column(lambda: int(digits(7))),
    "card_type": column(lambda: "Visa"),
    "card_number": column(lambda: f"{chance.randrange(102)}/102"),
    "card_last4": column(lambda: digits(4)),
    "secretary": column(lambda: "Ada Finch"),
    "pin": column(lambda: digits(4)),
    "latitude": column(chance.random),
    "salt": column(lambda: round(chance.random(), 2)),
    "pass": column(lambda: chance.choice(["short", "long"])),
    "account_number": column(lambda: 4000 + chance.randrange(900)),
    "social_security": column(lambda: chance.randrange(90000) / 100),
    "ean": column(lambda: checked("40", 13, ean)),
    "gtin": column(lambda: checked("30", 14, ean)),
    "issn": column(lambda: f"{digits(4)}-{digits(4)}"),
    "imei": column(lambda: checked("35", 15)),
    "order_ref": column(lambda: "4" + digits(15)),
    "created": column(lambda: 1_700_000_000_000 + int(digits(10))),
    "micros": column(lambda: 1_700_000_000_000_000 + int(digits(13))),
    "key": column(lambda: str(uuid.UUID(int=chance.getrandbits(128)))),
    "commit_hash": column(lambda: drawn("0123456789abcdef", 40)),
    "phone": column(lambda: f"555-{digits(3)}-{digits(4)}"),
    "ratio": among_prose("0." + checked("4", 16)),
    "help": among_prose("postgresql://user:password@host/db or password=<yours>, password: forgotten"),
    "slug": column(lambda: "sk-learn-pipelines-for-beginners-2024"),
}


def found_in(path, columns):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(f"CREATE TABLE t ({', '.join(f'[{name}]' for name in columns)})")
        marks = ", ".join("?" * len(columns))
        database.executemany(f"INSERT INTO t VALUES ({marks})", zip(*columns.values(), strict=True))
    with closing(open_source(str(path))) as source:
        return {name.removeprefix("t."): reason for name, reason in sensitive_columns(source).items()}


def test_columns_are_known_by_name_in_any_style(tmp_path):
    found = found_in(tmp_path / "a.db", NAMED)
    assert set(found) == set(NAMED)
    assert found["Card Number"] == "its name says that it holds card numbers"


def test_columns_are_known_by_a_single_cell_whatever_their_name(tmp_path):
    columns = {name: among_prose(secret) for name, secret in SHAPES.items()}
    columns["integers"] = column(lambda: int(checked("51", 16)))
    columns["bytes"] = [SHAPES["bcrypt"].encode()] * ROWS
    columns["far"] = ["word " * 500 + SHAPES["github"]] * ROWS
    found = found_in(tmp_path / "a.db", columns)
    assert set(found) == set(columns)
    assert found["integers"] == "it holds card numbers"
    assert not any(character.isdigit() for reason in found.values() for character in reason)


def test_ordinary_columns_stay_visible(tmp_path):
    assert found_in(tmp_path / "a.db", ORDINARY) == {}


def test_a_table_of_settings_is_judged_by_their_names(tmp_path):
    settings = {"name": ["theme", "smtp_password"], "value": ["dark", "hunter"]}
    assert set(found_in(tmp_path / "a.db", settings)) == {"value"}
    assert found_in(tmp_path / "b.db", settings | {"name": ["theme", "password_policy"]}) == {}


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb"])
def test_a_large_table_is_searched_for_what_its_sample_misses(tmp_path, dialect):
    cells = ", ".join(
        f"CASE WHEN i = 59000 + {n} THEN '{each}' ELSE 'Nothing of note' END AS {name}"
        for n, (name, each) in enumerate(RARE.items())
    )
    rows = "WITH RECURSIVE d(j) AS (SELECT 0 UNION ALL SELECT j + 1 FROM d WHERE j < 249)"
    script = f"CREATE TABLE t AS {rows} SELECT i, {cells} FROM (SELECT 250 * a.j + b.j AS i FROM d a, d b) n"
    with closing(open_source(str(make_database(tmp_path, dialect, script)))) as source:
        assert set(sensitive_columns(source)) == {f"t.{name}" for name in RARE}


def test_the_engines_loose_test_misses_no_shape():
    assert [name for name, secret in SHAPES.items() if not re.search(HINT, secret)] == []


def test_a_workbook_is_judged_too(tmp_path):
    path = tmp_path / "payments.csv"
    path.write_text("payer,paid with\n" + "".join(f"P{n},{checked('4', 16)}\n" for n in range(9)))
    with closing(open_source(str(path))) as source:
        assert list(sensitive_columns(source).values()) == ["it holds card numbers"]


@pytest.mark.parametrize("name", ["bikes.sqlite", "repairs.xlsx", "power_load.csv", "handbook"])
def test_the_examples_hold_nothing_sensitive(name):
    with closing(open_source(str(Path(__file__).parents[2] / "examples" / name))) as source:
        assert sensitive_columns(source) == {}
