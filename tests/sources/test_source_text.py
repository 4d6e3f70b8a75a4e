import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evolve.errors import InputError
from evolve.sources.opening import open_source
from evolve.sources.protocol import QueryError
from evolve.sources.text import documents, sentences
from evolve.sources.text.passages import LONGEST, split_markdown, split_plain

GUIDE = """---
author: nobody
---
# Ferry guide

## Fares

A single crossing costs £4, and children under five are carried free of
charge. Dogs pay £1.

## Timetable

```sh
# not a heading
```

Boats leave hourly.
"""
TEA = "茶叶手册\n\n龙井茶产于浙江杭州，每年清明前开始采摘。普洱茶产于云南，可以长期存放。\n"
seeded = settings(derandomize=True, database=None, deadline=None)
prose = st.lists(
    st.sampled_from(
        ["Word ", "Dr. ", "end. ", "茶", "。", "\n", "\n\n", "- ", "3.5", "“", "?", "x" * 700, "茶" * 450]
    )
).map("".join)


@pytest.fixture
def library(tmp_path):
    (tmp_path / "zh").mkdir()
    (tmp_path / ".git").mkdir()
    (tmp_path / ".git" / "notes.txt").write_text("Hidden.")
    (tmp_path / "guide.md").write_text(GUIDE)
    (tmp_path / "zh" / "tea.txt").write_text(TEA)
    (tmp_path / "blank.txt").write_text("\n")
    (tmp_path / "scan.png").write_bytes(b"%PDF")
    return open_source(str(tmp_path))


def call(source, method, *args, **kwargs):
    return source.answer(method, list(args), kwargs).value


def test_documents_are_listed_and_what_is_left_out_is_named(library):
    assert call(library, "documents") == [["guide.md", "Ferry guide", 2], ["zh/tea.txt", "茶叶手册", 1]]
    assert library.survey().documents[1].words == 35
    blank, others = library.survey().warnings
    assert "blank.txt" in blank and "1 .png" in others


def test_search_gives_text_document_and_passage(library):
    answer = library.answer("search", ["What does a dog pay?"], {"limit": 1})
    text = "A single crossing costs £4, and children under five are carried free of charge. Dogs pay £1."
    assert (answer.value, answer.columns) == ([[text, "guide.md", 1]], ("text", "document", "passage"))
    assert call(library, "read", "guide.md", 1) == text


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("timetables", [["guide.md", 2]]),
        ("普洱茶产于哪里？", [["zh/tea.txt", 1]]),
        ("the zebra", []),
        ("", []),
    ],
)
def test_search_covers_headings_and_chinese_and_may_find_nothing(library, query, found):
    assert [row[1:] for row in call(library, "search", query)] == found


def test_a_document_is_read_by_name_or_title(library):
    assert {call(library, "read", name) for name in ("zh/tea.txt", "tea", "茶叶手册")} == {TEA.strip()}


@pytest.mark.parametrize(
    ("method", "args", "message"),
    [
        ("sql", ["SELECT 1"], "has no data.sql"),
        ("search", [], "missing a required argument"),
        ("search", ["tea", 0], "limit must be"),
        ("search", [["tea"]], "must be a string"),
        ("read", ["guid.md"], "nearest: guide.md"),
        ("read", [".git/notes.txt"], "no single document"),
        ("read", ["guide.md", 0], "from 1 to 2"),
    ],
)
def test_a_wrong_call_is_told_what_to_do(library, method, args, message):
    with pytest.raises(QueryError, match=message):
        call(library, method, *args)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
def test_files_as_windows_saves_them(tmp_path, encoding):
    (tmp_path / "tea.txt").write_text(TEA, encoding=encoding, newline="\r\n")
    source = open_source(str(tmp_path / "tea.txt"))
    assert call(source, "read", "tea.txt") == TEA.strip()
    assert bool(source.survey().warnings) == (encoding == "gb18030")


def test_text_with_no_word_can_be_searched(tmp_path):
    (tmp_path / "marks.txt").write_text("?!")
    assert call(open_source(str(tmp_path)), "search", "anything") == []


def test_too_much_text_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "MOST_BYTES", 10)
    (tmp_path / "tea.txt").write_text(TEA)
    with pytest.raises(InputError, match="more than"):
        open_source(str(tmp_path))


def test_each_part_of_a_long_table_has_its_head():
    head, rows = "| Pier | Fare |\n|---|---|\n", [f"| Pier {n} | {n} |" for n in range(200)]
    parts = [passage.text for passage in split_markdown(head + "\n".join(rows))]
    assert len(parts) > 1 and all(part.startswith(head) for part in parts)
    assert [row for part in parts for row in part.splitlines()[2:]] == rows


@pytest.mark.parametrize(
    "expected",
    [
        ["Dr. Lee of the U.S. Navy paid $3.50, e.g. for tea. ", 'She asked "Why?" ', "Nobody knew."],
        ["J. R. Smith sailed on No. 5 in 1990. ", "It sank.[2] ", "It was 4 °C. ", "He swam."],
        ["他说：“今天下雨。”", "气温是3.5度！", "真的吗？"],
        ["Bring:\n", "- rope\n", "1. Tie it.\n", "2. Pull."],
    ],
)
def test_sentences(expected):
    assert sentences("".join(expected)) == [sentence.strip() for sentence in expected]


def test_a_wrapped_sentence_is_one():
    assert sentences("It leaves from the\nnorth pier. Be early.") == [
        "It leaves from the north pier.",
        "Be early.",
    ]
    line = "龙井茶产于浙江杭州，每年清明前开始采摘，"
    assert sentences(f"{line}\n味道清香。") == [f"{line}味道清香。"]


def letters(*texts):
    return "".join(character for text in texts for character in text if character.isalnum())


@seeded
@given(prose)
def test_sentences_lose_no_word(text):
    assert letters(*sentences(text)) == letters(text)


@seeded
@given(prose, st.sampled_from([split_plain, split_markdown]))
def test_passages_lose_no_word_and_keep_to_their_size(text, split):
    passages = split(f"It begins.\n\n{text}")
    assert all(0 < len(passage.text.encode()) <= LONGEST for passage in passages)
    if not any(passage.headings for passage in passages):
        assert letters(*(passage.text for passage in passages)) == letters("It begins", text)
