"""Writes real files for the tests, and reads them back as the product does."""

from dataclasses import dataclass

import duckdb
import pytest
from openpyxl import Workbook

from evolve.errors import InputError
from evolve.sources.sheets import load_sheets
from evolve.sources.sheets.names import quoted


@dataclass
class Read:
    tables: dict
    """By name, each table's columns as lists of values."""
    warnings: str

    @property
    def table(self):
        (only,) = self.tables.values()
        return only


def read(path, **reading):
    loaded = load_sheets(path, reading)
    tables = {}
    with duckdb.connect(loaded.path, read_only=True) as connection:
        for (name,) in connection.execute("SHOW TABLES").fetchall():
            result = connection.execute(f"FROM {quoted(name)}")
            names, rows = [column[0] for column in result.description], result.fetchall()
            tables[name] = {column: [row[at] for row in rows] for at, column in enumerate(names)}
    return Read(tables, "\n".join(loaded.warnings))


def refusal(path, **reading):
    with pytest.raises(InputError) as failure:
        load_sheets(path, reading)
    assert "\n" not in str(failure.value)
    return str(failure.value)


def write_csv(folder, text, name="stock.csv", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


def write_xlsx(folder, rows, merges=(), name="stock.xlsx", formats=None, **other_sheets):
    book = Workbook()
    book.remove(book.active)
    for title, content in {"Stock": rows, **other_sheets}.items():
        sheet = book.create_sheet(title)
        for row in content:
            sheet.append(row)
    for merge in merges:
        book["Stock"].merge_cells(merge)
    for address, code in (formats or {}).items():
        book["Stock"][address].number_format = code
    book.save(folder / name)
    return folder / name
