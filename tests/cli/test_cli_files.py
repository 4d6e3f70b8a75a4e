"""Question, procedure and config files, as people write them."""

import pytest

from evolve.errors import InputError
from evolve.files import read_questions
from evolve.notebook import read_procedures
from evolve.settings import load_settings


@pytest.fixture
def written(tmp_path):
    def write(content):
        path = tmp_path / "sample"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.mark.parametrize(
    "content",
    [
        '{"question": "Où?", "answer": [[1]]}\n{"question": "B?", "answer": [["x"], ["y"]]}\n',
        '\ufeff{"Question": "Où?", "Answer": 1}\r\n\r\n\ufeff{"question ": "B?", "answer": ["x", "y"]}',
        '[{"question": "Où?", "answer": [1], "id": null},\n {"question": "B?", "answer": ["x", "y"]}]',
        '{\n "question": "Où?",\n "answer": 1\n}\n{"question": "B?", "answer": ["x", "y"], "split": null}',
    ],
    ids=["plain", "windows", "list", "indented"],
)
def test_questions(written, content):
    lines = read_questions(written(content))
    assert [(line.question, line.answer) for line in lines] == [("Où?", [[1]]), ("B?", [["x"], ["y"]])]
    assert lines[0].id == 1 != lines[1].id


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("\n \n", "no questions"),
        ('{"question": "A?"}\n\nWhat is B?', "line 3: not JSON"),
        ('{"question": "A?"}\n{"question": "B', "line 2: not JSON"),
        ('["A?"]', "item 1: not an object"),
        ('{"id": 1}', "question"),
        ('{"question": "A?", "anwser": 1}', 'write "answer"'),
        ('{"question": "A?", "answer": 1, "Answer": 2}', "twice"),
        ('{"question": "A?", "answer": [[1, 2], [3]]}', "rows of one length"),
        ('{"question": "A?", "answer": NaN}', "answer"),
        ('{"question": "Où?"}'.encode("cp1252"), "UTF-8"),
        ('{"question": "A?"}'.encode("utf-16-le"), "UTF-8"),
    ],
)
def test_bad_questions(written, content, words):
    with pytest.raises(InputError, match=words):
        read_questions(written(content))


@pytest.mark.parametrize(
    "content",
    [
        "# Refunds\nPay back.\n# Orders\nCheck stock.",
        "\ufeff# Handbook\r\n\r\n## Refunds ##\r\nPay back.  \r\n\r\n##\xa0Orders\r\nCheck stock.\r\n",
        "---\ntitle: Handbook\n---\nRefunds\n=======\nPay back.\n\nOrders\n======\nCheck stock.",
    ],
    ids=["plain", "titled", "underlined"],
)
def test_procedures(written, content):
    assert read_procedures(written(content)) == {"Refunds": "Pay back.", "Orders": "Check stock."}


def test_only_headings_of_one_level_part_procedures(written):
    body = "## Steps\n#1 is first.\n```\n# a comment\n```"
    assert read_procedures(written(f"# Refunds\n{body}\n# Orders\n{body}")) == {
        "Refunds": body,
        "Orders": body,
    }
    assert read_procedures(written("Pay back.")) == {"sample": "Pay back."}
    with pytest.raises(InputError, match="same heading"):
        read_procedures(written("# Refunds\nPay.\n# refunds\nWait."))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("[solver]\nwidth = 0", "solver.width"),
        ("[solver]\nwidth = true", "solver.width"),
        ("[sandbox]\nseconds = inf", "sandbox.seconds"),
        ("[sampling.slove]\ntemperature = 1", "sampling.slove"),
        ("[models.mixtral]\nretries = 1", "openai/NAME"),
        ('[models."openai/x"]\napi_key = "sk-made-up"', "api_key: no such setting.$"),
        ('[reading]\ndate = "day-first"', "reading.date"),
    ],
)
def test_bad_settings(written, content, words):
    with pytest.raises(InputError, match=words):
        load_settings(written(content))


def test_a_section_replaces_the_remembered_one_and_leaves_the_others(written):
    earlier = {"solver": {"width": 3, "depth": 4}, "explorer": {"wave": 8}}
    settings = load_settings(written("\ufeff[solver]\r\nwidth = 5\r\n"), earlier)
    assert (settings.solver.width, settings.solver.depth, settings.explorer.wave) == (5, 12, 8)
