"""A gym's database, its handbook and its goals, and a scripted model that reads the handbook."""

import json
from pathlib import Path

import evolve
from tests.campaign.garden import query

MODEL = "openai/test"
FEW = {"explorer": {"probes": 8}, "sandbox": {"kind": "bubblewrap"}}
TABLES = [
    "CREATE TABLE clubs (id INTEGER PRIMARY KEY, name TEXT)",
    "INSERT INTO clubs VALUES (1, 'Harbour'), (2, 'Uplands')",
    """CREATE TABLE members (id INTEGER PRIMARY KEY, name TEXT, club_id INTEGER REFERENCES clubs (id),
        is_demo INTEGER, removed_on TEXT)""",
    """INSERT INTO members VALUES (1, 'Ida Voss', 1, 0, NULL), (2, 'Jon Kerr', 1, 0, '2023-05-01'),
        (3, 'Kim Dale', 2, 0, NULL), (4, 'Try Me', 2, 1, NULL), (5, 'Lou Penn', 2, 0, NULL)""",
    """CREATE TABLE bookings (id INTEGER PRIMARY KEY, member_id INTEGER REFERENCES members (id),
        booked_on TEXT, st TEXT, fee_pence INTEGER)""",
    """INSERT INTO bookings VALUES (1, 1, '2022-03-01', 'A', 1050), (2, 1, '2023-03-02', 'A', 2000),
        (3, 2, '2023-04-03', 'L', 725), (4, 3, '2023-06-04', 'X', 900), (5, 4, '2023-07-05', 'A', 5000),
        (6, 4, '2023-07-06', 'A', 5100), (7, 4, '2023-07-07', 'X', 5200), (8, 5, '2022-08-08', 'L', 310)""",
]
DEMO = "Members whose is_demo is 1 exist for sales pitches, so ignore them everywhere."
REMOVED = "Do not count members that have a removed_on date. Their bookings remain in the figures."
PENCE = "We store every fee in pence but quote pounds."
CODES = "In st, A means attended, L means late and X means no show."
KEPT = "A kept booking has st A or L."
TAKINGS = "Takings are the sum of the fees of kept bookings."
REGULAR = "A regular is a member with a kept booking in the last 200 days."
HANDBOOK = f"""# Handbook

## Who counts
{DEMO} {REMOVED}

## Bookings
{CODES} {KEPT} {PENCE}

## Measures
{TAKINGS} {REGULAR}

## Opening hours
The sauna opens at noon.
"""
ENTRIES = [
    {"sentence": DEMO, "form": "filter", "table": "members", "sql": "is_demo = 0", "cascades": True},
    {"sentence": REMOVED, "form": "filter", "table": "members", "sql": "removed_on IS NULL"},
    {"sentence": PENCE, "form": "rewrite", "table": "bookings", "column": "fee", "sql": "fee_pence / 100.0"}
    | {"replaces": "fee_pence", "unit": "pounds"},
    {"sentence": CODES, "form": "meaning", "table": "bookings", "column": "st", "codes": {"A": "attended"}},
    {"sentence": KEPT, "form": "table", "term": "kept booking", "name": "kept_bookings"}
    | {"sql": "SELECT * FROM bookings WHERE st IN ('A', 'L')"},
    {"sentence": TAKINGS, "form": "definition", "term": "takings", "tool": "takings"},
    {"sentence": REGULAR, "form": "definition", "term": "regular", "tool": "regulars"},
]
TOOLS = '''
def takings(data, period: str):
    """What were the takings in {period}?"""
    start, end = period.split("/")
    query = "SELECT SUM(fee) FROM kept_bookings WHERE booked_on >= :start AND booked_on < :end"
    return data.sql(query, start=start, end=end)

def regulars(data, today: str):
    """How many regulars are there?"""
    query = "SELECT COUNT(DISTINCT member_id) FROM kept_bookings WHERE booked_on >= date(:today, '-200 days')"
    return data.sql(query + " AND booked_on <= :today", today=today)
'''


def reply(entries=ENTRIES, tools=TOOLS):
    return f"```json\n{json.dumps(entries)}\n```\n```python\n{tools}\n```"


def is_reading(messages):
    return any("The owner wrote:" in each["content"] for each in messages[1:2])


def reader(messages):
    """Gives the entries of the sentences that it is shown, and answers no question."""
    if not is_reading(messages):
        return "Give up."
    shown = messages[1]["content"].partition("The owner wrote:")[2]
    return reply([entry for entry in ENTRIES if entry["sentence"] in shown])


def make_gym(path="gym.sqlite"):
    for statement in TABLES:
        query(path, statement)
    return Path(path).resolve()


def explore(*sources, model=MODEL, **options):
    news = []
    with evolve.open() as workspace:
        options = {"questions": 0, "config": FEW, **options}
        workspace.explore(*sources, model=model, progress=lambda each: news.extend(each.news), **options)
    return news


def select(workspace, sql, source="gym"):
    return workspace.tools.run(f"def tool(data): return data.sql({sql!r})", {}, source)["rows"]


def of_kind(workspace, kind):
    return [note for note in workspace.notes.list() if note.kind == kind and note.status == "holds"]
