"""Tables and raised text in PDF, Word, HTML and Markdown."""

from contextlib import closing

import docx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reportlab import platypus
from reportlab.lib.styles import getSampleStyleSheet

from evolve.sources.opening import open_source
from evolve.sources.text.superscripts import with_superscripts_spelt

STYLES = getSampleStyleSheet()
GRID = [("GRID", (0, 0), (-1, -1), 0.5, "black")]
LOOKS = {
    "grid": GRID,
    "bare": [],
    "set right": [("ALIGN", (1, 1), (-1, -1), "RIGHT")],
    "across": [("LINEBELOW", (0, 0), (-1, -1), 0.5, "black")],
    "inner": [("INNERGRID", (0, 0), (-1, -1), 0.5, "black")],
    "down": [
        ("BOX", (0, 0), (-1, -1), 1, "black"),
        ("LINEAFTER", (0, 0), (-1, -1), 1, "black"),
        ("LINEBELOW", (0, 0), (-1, 0), 1, "black"),
    ],
    "striped": [("ROWBACKGROUNDS", (0, 0), (-1, -1), ["lightgrey", "white"])],
}
FARES = [
    ["Route", "Adult", "Child", "Bicycle"],
    ["North Quay", 12, None, 3.5],
    ["Varnby", None, 4, 2],
    ["Outer Isle", 1200, 15, None],
]
LONG = "The ferry waits for the last train, unless the tide is too low to leave the harbour safely. " * 4


def paragraph(text, style="Normal"):
    return platypus.Paragraph(text, STYLES[style])


def write_pdf(folder, *parts, footer=None):
    document = platypus.SimpleDocTemplate(str(folder / "guide.pdf"))
    footer = footer or (lambda canvas, page: canvas.drawString(70, 30, f"Harbour guide, page {page.page}"))
    document.build(list(parts), onFirstPage=footer, onLaterPages=footer)
    return folder / "guide.pdf"


def read(path):
    """The text, and each table with its header."""
    with closing(open_source(str(path))) as source:
        tables = {}
        for table in source.survey().tables:
            found = source.answer("sql", [f'SELECT * FROM "{table.name}"'], {})
            tables[table.name] = [list(found.columns), *found.value]
        return source.answer("read", [path.name], {}).value, tables


@pytest.mark.parametrize("look", LOOKS)
def test_a_table_in_a_pdf_keeps_its_empty_cells(tmp_path, look):
    table = platypus.Table(FARES, colWidths=100, style=LOOKS[look])
    parts = [paragraph("Fares", "Heading1"), paragraph(LONG), table, paragraph("Dogs travel free.")]
    text, tables = read(write_pdf(tmp_path, *parts, footer=lambda *_: None))
    assert tables == {"fares": FARES}
    assert text.index("harbour") < text.index("| Varnby |") < text.index("\nDogs travel free.")


@pytest.mark.parametrize("look", ["grid", "bare"])
@pytest.mark.parametrize(("count", "repeated"), [(90, 1), (90, 0), (36, 0)])
def test_a_table_runs_over_page_breaks(tmp_path, look, count, repeated):
    rows = [["Buoy", "Depth", "Lamps"], *([f"Mark {n}", n * 3, n % 4] for n in range(count))]
    table = platypus.Table(rows, colWidths=90, style=LOOKS[look], repeatRows=repeated)
    text, tables = read(write_pdf(tmp_path, paragraph("Buoys", "Heading1"), table))
    assert tables == {"buoys": rows} and "page 2" not in text


def test_another_table_on_the_next_page_stays_apart(tmp_path):
    other = [["Boat", "Crew", "Seats", "Masts"], ["Tern", 2, 40, 1], ["Skua", 3, 90, 2]]
    first, second = (platypus.Table(rows, colWidths=90, style=GRID) for rows in (FARES, other))
    assert list(read(write_pdf(tmp_path, first, platypus.PageBreak(), second))[1].values()) == [FARES, other]


@pytest.mark.parametrize("look", ["grid", "bare"])
def test_a_cell_may_wrap_and_have_a_footnote(tmp_path, look):
    rows = [
        ["Boat", "Use", "Seats"],
        ["Tern", paragraph("Day trips to the outer islands and back"), paragraph("40<super>1</super>")],
        ["Skua", "Freight", "9"],
        ["Auk", "Mail", "12"],
    ]
    table = platypus.Table(rows, colWidths=110, style=[*LOOKS[look], ("VALIGN", (0, 0), (-1, -1), "TOP")])
    (found,) = read(write_pdf(tmp_path, table))[1].values()
    assert found[1:3] == [["Tern", "Day trips to the outer islands and back", 40], ["Skua", "Freight", 9]]


def test_unruled_tables_end_where_notes_start_and_may_group_their_columns(tmp_path):
    rows = [
        ["", "Trips", "", "Crew"],
        ["Route", "2023", "2024", ""],
        ["North Quay", 5, 12, 3],
        ["Isle", 7, 9, 1],
    ]
    style = [("ALIGN", (1, 0), (-1, -1), "CENTER"), ("SPAN", (1, 0), (2, 0))]
    parts = [platypus.Table(rows, colWidths=110, style=style), paragraph("Source: the office")]
    parts += [paragraph("The fares follow."), platypus.Table(FARES)]
    text, tables = read(write_pdf(tmp_path, *parts))
    assert list(tables.values()) == [[["Route", "Trips 2023", "Trips 2024", "Crew"], *rows[2:]], FARES]
    assert "\nSource: the office" in text


def test_lists_and_columns_of_prose_are_not_tables(tmp_path):
    steps = platypus.ListFlowable([paragraph(f"Tie rope {n}") for n in range(5)], bulletFormat="%s.")
    columns = platypus.BalancedColumns([paragraph(LONG * 3)], nCols=2)
    text, tables = read(write_pdf(tmp_path, steps, columns))
    assert not tables and "|" not in text


MERGED = [
    ["Pier", "Boat", "Fare Summer", "Fare Winter"],
    ["East", "Tern", 10, 8],
    ["East", "Skua", 24, 24],
    ["West", "Auk", 6, 5],
]
UNMERGED = [
    ["Pier", "Boat", "Fare", ""],
    ["", "", "Summer", "Winter"],
    ["East", "Tern", "10", "8"],
    ["", "Skua", "24", ""],
    ["West", "Auk", "6", "5"],
]
MERGES = [((0, 0), (1, 0)), ((0, 1), (1, 1)), ((0, 2), (0, 3)), ((2, 0), (3, 0)), ((3, 2), (3, 3))]


def merged_pdf(folder):
    spans = [("SPAN", first[::-1], last[::-1]) for first, last in MERGES]
    return write_pdf(folder, platypus.Table(UNMERGED, style=GRID + spans))


def merged_docx(folder):
    document = docx.Document()
    table = document.add_table(5, 4)
    for first, last in MERGES:
        table.cell(*first).merge(table.cell(*last))
    for row, cells in enumerate(UNMERGED):
        for column, text in enumerate(cells):
            table.cell(row, column).paragraphs[0].add_run(text)
    document.save(folder / "guide.docx")
    return folder / "guide.docx"


def merged_html(folder):
    (folder / "guide.html").write_text(
        "<table><thead><tr><th rowspan=2>Pier<th rowspan=2>Boat<th colspan=2>Fare"
        "<tr><th>Summer<th>Winter"
        "<tbody><tr><td rowspan=2><b>East</b><td>Tern<td>10<sup>a</sup><td>8"
        "<tr><td>Skua<td colspan=2>24"
        "<tr><td>West<td>Auk<td><del>9</del>6<td>5*<tr><td colspan=99>* Not in storms</table>"
    )
    return folder / "guide.html"


@pytest.mark.parametrize("write", [merged_pdf, merged_docx, merged_html])
def test_merged_cells_reach_each_row_and_column(tmp_path, write):
    assert list(read(write(tmp_path))[1].values()) == [MERGED]


def test_rows_that_head_a_group_become_a_column_and_layout_is_no_table(tmp_path):
    (tmp_path / "a.html").write_text(
        "<table><tr><td>Menu</td><td><table><caption>Table 2: Crew</caption>"
        "<tr><th>Name</th><th>Age</th></tr>"
        "<tr><td colspan=2>Deck</td></tr><tr><td>Ida | Jo</td><td>31</td></tr>"
        "<tr><td colspan=2>Engine</td></tr><tr><td>Per</td><td>45</td></tr></table></td></tr></table>"
    )
    crew = [["Name", "Age", "Section"], ["Ida | Jo", 31, "Deck"], ["Per", 45, "Engine"]]
    assert read(tmp_path / "a.html")[1] == {"crew": crew}


def test_a_table_is_typed_as_a_sheet_is_and_stands_beside_a_log(tmp_path):
    (tmp_path / "a.md").write_text(
        "## Sailings\n\n| Boat | Day | Takings | Full | Duration |\n|---|---|--:|---|---|\n"
        "| **Tern** | 3 May 2024 | £1,200[^1] | 25% | 1:30 |\n| [Auk](x) | 4 May 2024 | £80 | n/a | 0:45 |\n"
        "| Total | | £1,280 | | 2:15 |\n"
    )
    lines = (f"2024-12-31T23:{n:02}:00-08:00 INFO gate {n} opened" for n in range(10, 30))
    (tmp_path / "gate.log").write_text("\n".join(lines))
    with closing(open_source(str(tmp_path))) as source:
        rows = source.answer("sql", ["SELECT * FROM sailings"], {}).value
        assert rows == [["Tern", "2024-05-03", 1200, 25, 1.5], ["Auk", "2024-05-04", 80, None, 0.75]]
        assert [c.unit for c in source.survey().table("sailings").columns] == ["", "", "£", "%", "hours"]
        assert source.answer("sql", ["SELECT DISTINCT date(time) FROM entry"], {}).value == [["2024-12-31"]]


RAISED = [
    ("It seats 340", "1", " people.", "It seats 340[1] people."),
    ("It sank in 1911", "12", ".", "It sank in 1911[12]."),
    ("The deck is 85 m", "2", " in all.", "The deck is 85 m² in all."),
    ("It burns 3 x 10", "5", " litres.", "It burns 3 x 10^5 litres."),
    ("It left on the 2", "nd", " of May.", "It left on the 2nd of May."),
    ("Ask the pilot", "2", " first.", "Ask the pilot[2] first."),
]


@pytest.mark.parametrize("suffix", ["pdf", "docx", "html", "md"])
def test_raised_text_never_fuses(tmp_path, suffix):
    path = tmp_path / f"guide.{suffix}"
    lines = [f"{before}<sup>{raised}</sup>{after}" for before, raised, after, _ in RAISED]
    if suffix == "pdf":
        write_pdf(tmp_path, *(paragraph(line, "BodyText") for line in lines), footer=lambda *_: None)
    elif suffix == "docx":
        document = docx.Document()
        for before, raised, after, _ in RAISED:
            line = document.add_paragraph(before)
            line.add_run(raised).font.superscript = True
            line.add_run(after)
        document.save(path)
    else:
        path.write_text("\n\n".join(f"<p>{line}</p>" if suffix == "html" else line for line in lines))
    assert [line for line in read(path)[0].split("\n") if line] == [spelt for *_, spelt in RAISED]


@pytest.mark.parametrize(
    ("text", "spelt"),
    [
        ("It holds 10<sup>4</sup> litres", "It holds 10^4 litres"),
        ("It has 10<sup>4</sup> cabins\n\n<sup>4</sup> Or so", "It has 10[4] cabins\n\n[4] Or so"),
        ("120² people, 5 m² and x<sup>2</sup>", "120[2] people, 5 m² and x²"),
        ("3<sup>1</sup>/2 and 9 s<sup>−1</sup>", "3 1/2 and 9 s⁻¹"),
        ('10<sup><a href="#n">3</a></sup> and `1<sup>2</sup>`', "10[3] and `1<sup>2</sup>`"),
    ],
)
def test_exponents_are_told_from_footnote_marks(text, spelt):
    assert with_superscripts_spelt(text) == spelt


@settings(derandomize=True, max_examples=100)
@given(st.integers(0, 9999), st.integers(0, 99), st.sampled_from(["", "$", "3 × ", "m"]))
def test_no_raised_number_joins_the_one_before_it(number, mark, before):
    spelt = with_superscripts_spelt(f"{before}{number}<sup>{mark}</sup> more")
    assert f"{number}{mark}" not in spelt and with_superscripts_spelt(spelt) == spelt
