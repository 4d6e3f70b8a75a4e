"""Scores the workbook reader on a folder of awkward files: `python -m experiments.messy FOLDER`."""

import json
import math
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb

from evolve.errors import InputError
from evolve.sources.sheets import load_sheets
from evolve.sources.sheets.names import quoted, table_name

RESULT = Path(__file__).parent / "results" / "messy.json"


def read(path: Path, table: str, reading: dict[str, str]) -> tuple[list[str], list[Any], list[str]]:
    loaded = load_sheets(path, reading)
    with duckdb.connect(loaded.path, read_only=True) as connection:
        result = connection.execute(f"FROM {quoted(table)}")
        warnings = [warning for warning in loaded.warnings if warning.startswith(f"{table}:")]
        names, rows = [column[0] for column in result.description], result.fetchall()
        said = "SELECT column_name FROM duckdb_columns() WHERE table_name = ? AND comment ^@ 'Unit: %'"
        points = [names.index(name) for (name,) in connection.execute(said, [table]).fetchall()]
    # The labels give a percentage as the fraction that the file holds.
    rows = [[cell / 100 if cell and at in points else cell for at, cell in enumerate(row)] for row in rows]
    return names, rows, warnings


def same_name(name: str, expected: str) -> bool:
    """Joiners, the number of a repeat and a remark in brackets may differ."""
    spellings = (name, re.sub(r"_\d+$", "", name), re.sub(r" \(.*\)$", "", name))
    return re.sub(r"\W", "", expected or "column") in [re.sub(r"\W", "", text) for text in spellings]


def same_value(value: object, expected: object) -> bool:
    if isinstance(value, int | float) and isinstance(expected, int | float):
        return math.isclose(value, expected)
    # A column has one type, so a number among words is text.
    return str(value) == str(expected)


def faults(
    label: dict[str, Any], names: list[str], rows: list[Any], without_totals: list[Any]
) -> Iterator[str]:
    header = label["header"] or [""] * len(names)
    if len(names) != len(header) or not all(map(same_name, names, header)):
        yield f"header {names}"
    elif len(rows) != label["rows"]:
        yield f"{len(rows)} rows for {label['rows']}"
    else:
        for spot in label["spot"]:
            value = rows[spot["row"]][header.index(spot["column"]) if label["header"] else spot["column"]]
            if not same_value(value, spot["value"]):
                yield f"{value!r} for {spot['value']!r}"
        if len(rows) - len(without_totals) != len(totals := label.get("total_rows", [])):
            yield f"{len(rows) - len(without_totals)} totals set aside for {len(totals)}"


def main(folder: Path) -> None:
    labels = [json.loads(line) for line in (folder / "expected.jsonl").read_bytes().splitlines()]
    missed = {}
    for label in labels:
        path = folder / label["file"]
        table = table_name(label["sheet"] or path.stem, [])
        try:
            names, rows, _ = read(path, table, {"totals": "keep"})
            _, without_totals, warnings = read(path, table, {})
            found = list(faults(label, names, rows, without_totals))
        except InputError as error:
            found, warnings = ["refused"], [str(error)]
        if found:
            missed[path.name] = {"faults": len(found), "warnings": len(warnings)}
            print(f"{path.name}: {'; '.join(found)}", *(warnings or ["NO WARNING"]), sep="\n    ")
    right = len(labels) - len(missed)
    RESULT.parent.mkdir(exist_ok=True)
    RESULT.write_text(json.dumps({"files": len(labels), "right": right, "missed": missed}, indent=2) + "\n")
    print(f"{right} of {len(labels)} read as expected")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
