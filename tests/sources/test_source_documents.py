import random
from contextlib import closing

import docx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reportlab.pdfgen.canvas import Canvas

from evolve.errors import InputError
from evolve.sources.opening import open_source
from evolve.sources.text.patterns import find_patterns, parsed

FACT = "The ferry leaves Varnby at noon, and carries 40 cars."
CHINESE = "渡轮每天中午出发，可载四十辆车。"


def write_html(path):
    page = f"""<meta charset="gbk"><title>Tab</title><script>var ferry</script><nav>Home</nav>
        <h1>Ferry guide</h1><h2>Times</h2><p>{FACT}</p><h2>中文</h2><p>{CHINESE}</p>"""
    path.write_bytes(page.encode("gbk"))


def write_docx(path):
    document = docx.Document()
    document.add_heading("Ferry guide", 0)
    for heading, text in (("Times", FACT), ("中文", CHINESE)):
        document.add_heading(heading, 2)
        document.add_paragraph(text)
    document.save(path)


def write_pdf(path):
    from reportlab.pdfbase import cidfonts, pdfmetrics

    pdfmetrics.registerFont(cidfonts.UnicodeCIDFont("STSong-Light"))
    canvas = Canvas(str(path))
    first = [("Ferry guide", 24), ("Times", 16), (FACT, 11)]
    for number, lines in enumerate([first, [("中文", 16), (CHINESE, 11)]], 1):
        for place, (text, size) in enumerate(lines):
            canvas.setFont("Helvetica" if text.isascii() else "STSong-Light", size)
            canvas.drawString(70, 740 - 60 * place, text)
        canvas.setFont("Helvetica", 9)
        canvas.drawString(70, 20, f"Page {number}")
        canvas.showPage()
    canvas.save()


@pytest.mark.parametrize(
    ("name", "write"), [("a.HTM", write_html), ("a.docx", write_docx), ("a.pdf", write_pdf)]
)
def test_every_format_gives_the_same_passages(tmp_path, name, write):
    write(tmp_path / name)
    source = open_source(str(tmp_path / name))
    assert source.answer("documents", [], {}).value == [[name, "Ferry guide", 2]]
    assert [source.answer("read", [name, n], {}).value for n in (1, 2)] == [FACT, CHINESE]
    assert source.answer("search", ["渡轮"], {}).passages == ((name, 2, CHINESE),)


def test_a_scan_and_a_damaged_file_are_named(tmp_path):
    canvas = Canvas(str(tmp_path / "scan.pdf"))
    canvas.rect(10, 10, 100, 100)
    canvas.save()
    with pytest.raises(InputError, match="run OCR"):
        open_source(str(tmp_path))
    (tmp_path / "broken.docx").write_text("not a zip")
    write_html(tmp_path / "good.html")
    broken, scan = open_source(str(tmp_path)).survey().warnings
    assert "broken.docx is left out: it is damaged" in broken and "scan.pdf" in scan


def test_a_changed_document_is_converted_again(tmp_path):
    for word in ("first", "other"):
        (tmp_path / "a.html").write_text(f"<p>{word}</p>")
        assert open_source(str(tmp_path)).answer("read", ["a"], {}).value == word


def application_log(lines=60):
    chance = random.Random(0)
    for n in range(lines):
        level, message = chance.choice(
            [
                ("INFO", f"user {chance.choice(['ada', 'bo', 'cy'])} signed in from 10.0.0.{n}"),
                ("WARN", f"query took {100 + 7 * n}ms"),
                ("ERROR", f"disk full: {' '.join(['very'] * chance.randrange(9))} bad"),
            ]
        )
        yield f"2025-03-{1 + n // 9:02} 10:{n:02}:00,120 {level} [{chance.choice(['auth', 'db'])}] {message}"


def test_a_log_gives_a_table_of_lines_and_one_for_each_kind_of_message(tmp_path):
    lines = list(application_log())
    (tmp_path / "app.log").write_text("\n".join([*lines[:30], "  at a.b(C.java:1)"]))
    (tmp_path / "app.log.1").write_text("\n".join(lines[30:]))
    with closing(open_source(str(tmp_path))) as source:
        survey = source.survey()
        assert [c.name for c in survey.table("entry").columns] == ["time", "level", "field", "message"]
        assert survey.table("entry").column("time").type == "datetime"
        assert "1 lines of app.log, such as line 31" in survey.warnings[0]
        took = [int(line.split()[-1][:-2]) for line in lines if "took" in line]
        assert source.answer("sql", ["SELECT SUM(took_ms) FROM query_took"], {}).value == [[sum(took)]]
        errors = source.answer("sql", ["SELECT COUNT(*) FROM entry WHERE level = 'ERROR'"], {}).value
        assert errors == [[sum("ERROR" in line for line in lines)]]


def test_colours_and_odd_spaces_do_not_change_a_logs_tables(tmp_path):
    lines = list(application_log())
    odd = [line.replace("ERROR", "\x1b[31mERROR\x1b[0m").replace(" ", "\xa0", 1) + "  " for line in lines]
    found = []
    for name, each in (("plain", lines), ("odd", odd)):
        (tmp_path / f"{name}.log").write_text("\n".join(each), encoding="utf-8")
        with closing(open_source(str(tmp_path / f"{name}.log"))) as source:
            found.append(source.answer("sql", ["SELECT * FROM entry"], {}).value)
    assert found[0] == found[1] and len(found[0]) == len(lines)


def test_a_web_servers_log():
    lines = [
        f"10.1.1.{n} - - [0{1 + n % 9}/Mar/2025:10:00:00 +0100] "
        f'"GET /a/{n}?x=1 HTTP/1.1" {200 + n % 2 * 204} {n}000'
        for n in range(1, 20)
    ]
    (pattern,) = find_patterns(lines)
    row = dict(zip(pattern.fields, next(parsed(pattern, lines))[1], strict=True))
    assert row.items() >= {"time": "2025-03-02 10:00:00+01:00", "path": "/a/1?x=1", "status": 404}.items()


@pytest.mark.parametrize(
    "line", ["Tea {} is green, and it is picked in spring.", "{}. Boil the water", "春茶，味道{}好。"]
)
def test_prose_has_no_pattern(line):
    assert find_patterns([line.format(n) for n in range(30)]) == []


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.text('ab1 =[]:,"\\(.*/', max_size=12), min_size=8, max_size=20))
def test_every_timed_line_is_in_the_first_table(messages):
    lines = [f"2025-01-01 10:00:{n:02} {message}" for n, message in enumerate(messages)]
    first, *others = find_patterns(lines)
    assert len(list(parsed(first, lines))) == len(lines)
    assert all(len(row) == len(each.fields) for each in (first, *others) for _, row in parsed(each, lines))
