"""Write the records of an invented bicycle hire firm and coffee roastery, and the load of a power grid.

Run `python examples/make_examples.py [FOLDER]`. The seed is fixed, so the values are always the same.
"""

import csv
import math
import random
import sqlite3
import sys
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from openpyxl import Workbook
from openpyxl.styles import Font

SCHEMA = """
CREATE TABLE stations (
    station_id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    district TEXT NOT NULL,
    docks INTEGER NOT NULL,
    opened_year INTEGER NOT NULL
);
CREATE TABLE bike_models (
    model_id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    category TEXT NOT NULL,
    gears INTEGER NOT NULL,
    weight_kg REAL NOT NULL,
    hourly_rate REAL NOT NULL
);
CREATE TABLE bikes (
    bike_id INTEGER PRIMARY KEY,
    model_id INTEGER NOT NULL REFERENCES bike_models (model_id),
    colour TEXT NOT NULL,
    purchase_year INTEGER NOT NULL,
    purchase_price REAL NOT NULL
);
CREATE TABLE rides (
    ride_id INTEGER PRIMARY KEY,
    bike_id INTEGER NOT NULL REFERENCES bikes (bike_id),
    station_id INTEGER NOT NULL REFERENCES stations (station_id),
    ride_date DATE NOT NULL,
    rider_type TEXT NOT NULL,
    minutes INTEGER NOT NULL,
    distance_km REAL NOT NULL,
    fare REAL NOT NULL
);
"""
ROASTERY = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, city TEXT, is_test INTEGER);
CREATE TABLE coffees (id INTEGER PRIMARY KEY, name TEXT, origin TEXT, price_cents INTEGER);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY,
    customer_id INTEGER REFERENCES customers (id),
    coffee_id INTEGER REFERENCES coffees (id),
    placed_at INTEGER,
    status TEXT,
    bags INTEGER,
    total_cents INTEGER
);
"""
CAFES = [
    (1, "Blue Door", "Ghent", 0),
    (2, "Corner Cup", "Utrecht", 0),
    (3, "Dockside Deli", "Ghent", 0),
    (4, "Early Bird", "Lille", 0),
    (5, "Fig and Fern", "Utrecht", 0),
    (6, "Green Bench", "Aachen", 0),
    (7, "Harbour Books", "Lille", 0),
    (8, "Ink Spot", "Aachen", 0),
    (9, "Juniper Hall", "Ghent", 0),
    (10, "Checkout Check", "Ghent", 1),
]
COFFEES = [
    (1, "Morning Light", "Ethiopia", 1450),
    (2, "Night Shift", "Brazil", 1100),
    (3, "Red Earth", "Kenya", 1675),
    (4, "High Road", "Colombia", 1325),
    (5, "Slow River", "Brazil", 990),
]
STATIONS = [
    (1, "Ferry Terminal", "Harbour", 32, 2016),
    (2, "Market Square", "Old Town", 24, 2016),
    (3, "Railway Bridge", "Old Town", 28, 2017),
    (4, "Lighthouse Point", "Harbour", 12, 2018),
    (5, "University Gate", "Northside", 36, 2019),
    (6, "Botanic Garden", "Northside", 16, 2020),
    (7, "Canal Basin", "Riverside", 20, 2021),
    (8, "Mill Meadow", "Riverside", 10, 2022),
    (9, "Clock Tower", "Old Town", 18, 2023),
]
MODELS = [
    (1, "Towpath", "city", 3, 16.5, 4.0),
    (2, "Boulevard", "city", 7, 14.8, 5.0),
    (3, "Tailwind", "electric", 8, 23.4, 9.0),
    (4, "Hilltop", "electric", 10, 21.9, 11.0),
    (5, "Packhorse", "cargo", 5, 38.0, 12.0),
    (6, "Bramble", "mountain", 21, 13.6, 7.0),
]
LIST_PRICES = {1: 420, 2: 560, 3: 1650, 4: 2100, 5: 2900, 6: 880}
DISCOUNTS = {"member": 0.2, "student": 0.3, "visitor": 0.0}
JOBS = {
    "Puncture": ("Wheels", 6, 14),
    "Wheel truing": ("Wheels", 18, 35),
    "Brake pads": ("Brakes", 12, 28),
    "Brake cable": ("Brakes", 9, 20),
    "New chain": ("Drive", 22, 45),
    "Gear adjustment": ("Drive", 10, 25),
    "Front light": ("Lights", 15, 32),
}
BIKES, RIDES, REPAIRS = 40, 400, 60


def some_days(chance: random.Random, count: int) -> list[date]:
    """Days of 2024 and 2025 in order, with more in summer and more in the second year."""
    days = [date(2024, 1, 1) + timedelta(days=offset) for offset in range(731)]
    weights = [(7 - abs(day.month - 7)) * (1.25 if day.year == 2025 else 1) for day in days]
    return sorted(chance.choices(days, weights, k=count))


def write_database(path: Path, chance: random.Random) -> None:
    bikes = []
    for bike_id in range(1, BIKES + 1):
        (model_id,) = chance.choices(list(LIST_PRICES), [6, 5, 4, 2, 2, 3])
        colour = chance.choice(["green", "red", "blue", "yellow"])
        price = round(LIST_PRICES[model_id] * chance.uniform(0.9, 1.1))
        bikes.append((bike_id, model_id, colour, chance.randint(2020, 2023), price))
    rides = []
    for ride_id, day in enumerate(some_days(chance, RIDES), 1):
        bike_id, model_id, *_ = chance.choice(bikes)
        (station,) = chance.choices(STATIONS, [station[3] for station in STATIONS])
        (rider,) = chance.choices(list(DISCOUNTS), [5, 2, 3])
        minutes = round(chance.triangular(8, 200, 30))
        distance = round(minutes * chance.uniform(0.12, 0.26), 1)
        fare = round(MODELS[model_id - 1][5] * minutes / 60 * (1 - DISCOUNTS[rider]), 2)
        rides.append((ride_id, bike_id, station[0], day.isoformat(), rider, minutes, distance, fare))
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.executescript(SCHEMA)
        connection.executemany("INSERT INTO stations VALUES (?, ?, ?, ?, ?)", STATIONS)
        connection.executemany("INSERT INTO bike_models VALUES (?, ?, ?, ?, ?, ?)", MODELS)
        connection.executemany("INSERT INTO bikes VALUES (?, ?, ?, ?, ?)", bikes)
        connection.executemany("INSERT INTO rides VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rides)


def write_workbook(path: Path, chance: random.Random) -> None:
    book = Workbook()
    book.properties.creator = "Kestrel Quay Cycles"
    book.properties.created = datetime(2026, 1, 5)
    sheet = book.worksheets[0]
    sheet.title = "Repairs"
    sheet.append(["Kestrel Quay Cycles: workshop repairs, 2024 and 2025"])
    sheet.merge_cells("A1:G1")
    sheet.append([])
    sheet.append(["Date", "Bike ID", "Job", "Part", "Workshop", "Hours", "Cost"])
    all_hours = all_costs = 0.0
    for day in some_days(chance, REPAIRS):
        job = chance.choice(list(JOBS))
        part, low, high = JOBS[job]
        hours, cost = chance.randint(1, 8) / 4, round(chance.uniform(low, high), 2)
        workshop = chance.choice(["Quay", "Quay", "Northside", "Mobile van"])
        sheet.append([day, chance.randint(1, BIKES), job, part, workshop, hours, cost])
        all_hours, all_costs = all_hours + hours, all_costs + cost
    sheet.append(["Total", None, None, None, None, all_hours, round(all_costs, 2)])
    for cell in (*sheet[1][:1], *sheet[3], *sheet[sheet.max_row]):
        cell.font = Font(bold=True)
    for row in sheet.iter_rows(min_row=4):
        row[0].number_format, row[6].number_format = "d mmm yyyy", "£#,##0.00"
    sheet.append([])
    sheet.append(["Costs include parts and labour."])
    for letter in "ACE":
        sheet.column_dimensions[letter].width = 17
    book.save(path)


def write_roastery(path: Path, chance: random.Random) -> None:
    """It has a real database's traps: a test account, cents, epoch seconds, and statuses spelt many ways."""
    orders = []
    for day in some_days(chance, 400):
        customer = chance.choices(CAFES, weights=[9, 7, 6, 5, 4, 3, 2, 2, 1, 14])[0]
        coffee, bags = chance.choice(COFFEES), chance.randint(1, 12)
        status = chance.choices(["paid", "Paid", "PAID ", "refunded", "cancelled"], [12, 4, 2, 1, 2])[0]
        placed = datetime(day.year, day.month, day.day, chance.randint(7, 17), tzinfo=UTC).timestamp()
        orders.append((len(orders) + 1, customer[0], coffee[0], int(placed), status, bags, bags * coffee[3]))
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(ROASTERY)
        for table, rows in (("customers", CAFES), ("coffees", COFFEES), ("orders", orders)):
            database.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)


def write_power_load(path: Path, chance: random.Random) -> None:
    """As Excel saves it in China: in GBK, with a title, and with dates in words."""
    with path.open("w", encoding="gbk", newline="") as file:
        writer = csv.writer(file)
        writer.writerows([["青川电网日负荷统计表"], ["日期", "地区", "负荷(万千瓦)", "用电量(万千瓦时)"]])
        for days in range(731):
            day = date(2023, 1, 1) + timedelta(days)
            season = 1 + 0.2 * math.cos((days - 205) * 4 * math.pi / 365) + days / 5_000
            for region, usual in (("江北", 420), ("江南", 610)):
                load = round(usual * season * chance.uniform(0.94, 1.06), 1)
                used = round(load * chance.uniform(18, 20))
                writer.writerow([f"{day.year}年{day.month}月{day.day}日", region, load, used])


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
    write_database(folder / "bikes.sqlite", random.Random(1))
    write_workbook(folder / "repairs.xlsx", random.Random(2))
    write_power_load(folder / "power_load.csv", random.Random(3))
    (folder / "roastery").mkdir(exist_ok=True)
    write_roastery(folder / "roastery" / "roastery.sqlite", random.Random(3))
