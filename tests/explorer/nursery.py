"""A small database of an invented plant nursery, with ties, gaps and quotes where they matter."""

import random
import sqlite3
from contextlib import closing

SCHEMA = """
CREATE TABLE region (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE branch (
    id INTEGER PRIMARY KEY, name TEXT, region_id INTEGER REFERENCES region, area INTEGER,
    opened_year INTEGER, postcode INTEGER, manager_id INTEGER REFERENCES gardener
);
CREATE TABLE gardener (id INTEGER PRIMARY KEY, name TEXT, salary INTEGER);
CREATE TABLE plant (id INTEGER PRIMARY KEY, name TEXT, kind TEXT, height INTEGER);
CREATE TABLE stock (branch_id INTEGER REFERENCES branch, plant_id INTEGER REFERENCES plant);
CREATE TABLE sale (
    id INTEGER PRIMARY KEY, branch_id INTEGER REFERENCES branch, plant_id INTEGER REFERENCES plant,
    sold_on DATE, quantity INTEGER, revenue REAL
);
CREATE TABLE trail (name TEXT, length INTEGER, grade TEXT, region_id INTEGER REFERENCES region);
"""
ROWS = {
    "region": [(1, "Varnby"), (2, "Oster Vale"), (3, "Kilmarth"), (4, "Dunlow")],
    "gardener": [
        (1, "Odile Marsh", 41000), (2, "Tomas Reed", 38500), (3, "Ines O'Hara", 52000),
        (4, "Pavel Lund", 29000), (5, "Mirela Voss", 33000), (6, "Anwar Teague", 47000),
        (7, "Greta Sole", 27500),
    ],
    "branch": [
        (1, "Ashgate", 1, 1200, 1998, 40211, 1), (2, "Millbrook", 1, 850, 2004, 40377, 2),
        (3, "St Bride's", 2, 2300, 2011, 51820, 3), (4, "Harrowfield", 2, 640, 2004, 51904, 4),
        (5, "Quarry Lane", 3, 1750, 2019, 62013, 3), (6, "Netherby", 1, 410, 2022, 40590, 6),
    ],
    "plant": [
        (1, "Silver Birch", "tree", 900), (2, "Rowan", "tree", 700), (3, "Field Maple", "tree", 900),
        (4, "Lavender", "shrub", 60), (5, "Dogwood", "shrub", 250), (6, "Witch Hazel", "shrub", 380),
        (7, "Boxwood", "shrub", 120), (8, "Thyme", "herb", 15), (9, "Sage", "herb", 45),
        (10, "Lady's Mantle", "herb", None), (11, "Hart's Tongue", "fern", 50), (12, "Holly", "shrub", 300),
    ],
    "stock": [(1, 1), (1, 4), (1, 8), (1, 9), (2, 4), (2, 5), (3, 1), (3, 2), (3, 4), (4, 11), (5, 6)],
    "trail": [
        *(("Fox Way", 84, "hard", region) for region in (1, 2, 3)),
        *(("Heron Walk", 31, "easy", region) for region in (1, 2)),
        *(("Salt Road", 120, "hard", region) for region in (1, 2, 3, 4)),
        *(("Mill Path", 12, "easy", region) for region in (1, 3)),
        *(("Drovers Loop", 47, "easy", region) for region in (1, 4)),
    ],
}  # fmt: skip


def sales():
    """Some in every month of two years. Netherby has none, and Holly was never sold."""
    chance = random.Random(7)
    for number in range(120):
        day = f"{2023 + number % 24 // 12}-{number % 12 + 1:02}-{chance.randint(1, 28):02}"
        quantity = chance.randint(1, 40)
        branch = chance.choice([1, 1, 1, 2, 2, 3, 3, 4, 5])
        yield number + 1, branch, chance.randint(1, 11), day, quantity, quantity * chance.choice([4.5, 12.25])


def make_nursery(path):
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(SCHEMA)
        for table, rows in {**ROWS, "sale": list(sales())}.items():
            database.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
    return path
