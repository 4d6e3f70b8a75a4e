from pathlib import Path

import pytest

import evolve
from evolve.store.records import Question
from tests.campaign.garden import run
from tests.knowledge import gym
from tests.knowledge.gym import explore, of_kind, select
from tests.knowledge.owner import endpoint  # noqa: F401
from tests.models.endpoint import HttpReply

pytestmark = pytest.mark.usefixtures("endpoint")
COUNTS = "SELECT (SELECT COUNT(*) FROM members), (SELECT COUNT(*) FROM bookings)"
MOST = "Which member has the most bookings?"


def readings(server):
    return [request["messages"] for request in server.requests if gym.is_reading(request["messages"])]


def test_a_document_becomes_rules_and_tools_in_one_call(endpoint):  # noqa: F811
    news = explore("gym.sqlite", "handbook.md")
    assert "handbook.md gave 3 rules, 1 meaning, 3 definitions." in news
    explore("gym.sqlite", "handbook.md")
    assert len(readings(endpoint)) == 1
    with evolve.open() as workspace:
        assert select(workspace, COUNTS) == [[3, 5]]
        assert {note.citation.sentence for note in of_kind(workspace, "rule")} == {
            gym.DEMO,
            gym.REMOVED,
            gym.PENCE,
        }
        assert workspace.notes.proposals() == []
        by_club = "SELECT SUM(fee) FROM kept_bookings JOIN members m ON m.id = member_id WHERE club_id = 1"
        assert select(workspace, by_club) == [[37.75]], "a removed member's bookings still count"
        takings = workspace.ask("What were the takings in 2023?")
        assert (takings.rows, takings.status, takings.tokens) == ([[27.25]], "answered", 0)
        assert workspace.ask(MOST, mode="fast").rows == [["Ida Voss"]]
        for today, regulars in (("2023-05-01", 2), ("2022-09-01", 2), ("2022-04-01", 1)):
            assert workspace.ask("How many regulars are there?", today=today).rows == [[regulars]]

        guess = workspace.ask("How many members are regulars in the club Harbour?", mode="fast")
        assert guess.status != "answered" and guess.source == "gym"
        guess = workspace.ask("How many bookings are there?", mode="fast")
        assert guess.status == "unsure" and 'calls "kept booking" counts, the answer is 4' in guess.doubts[0]

        workspace.ask("Which club had the highest takings?")
        shown = "\n".join(each["content"] for each in endpoint.requests[-1]["messages"])
        for told in (
            gym.TAKINGS,
            "def takings(",
            "The table kept_bookings holds",
            "already obey",
            "data.search(",
        ):
            assert told in shown
        assert "fee_pence INTEGER" not in shown and "The sauna opens at noon." in shown


def test_the_model_sees_its_errors_and_invents_no_rule(endpoint):  # noqa: F811
    demo, _, pence, _, kept, takings, _ = gym.ENTRIES
    invented = {
        "sentence": "No shows never count.",
        "form": "filter",
        "table": "bookings",
        "sql": "st <> 'X'",
    }
    first = gym.reply(
        [demo | {"sql": "is_dummy = 0"}, invented, pence, kept, takings], gym.TOOLS.replace("(fee)", "(f)")
    )
    replies = [first, gym.reply([demo, takings, invented]), "I cannot."]
    endpoint.reply = lambda messages: replies.pop(0) if gym.is_reading(messages) else "Give up."
    explore("gym.sqlite", "handbook.md")
    told = readings(endpoint)[1][-1]["content"]
    assert "no such column: is_dummy" in told and "no such column: f" in told and "did not write" in told
    with evolve.open() as workspace:
        assert select(workspace, "SELECT COUNT(*), SUM(st = 'X') FROM bookings") == [[5, 1]]
        assert workspace.ask("What were the takings in 2022?", mode="fast").rows == [[13.6]]
        (regular,) = [note for note in of_kind(workspace, "definition") if note.form is None]
        assert regular.text == gym.REGULAR


def test_a_note_is_a_rule_until_it_is_changed_or_removed(endpoint):  # noqa: F811
    explore("gym.sqlite")
    note, rule = run("notes", "add", gym.DEMO, "--json").json
    assert (note["kind"], note["text"], rule["citation"]["origin"]) == ("fact", gym.DEMO, note["id"])
    with evolve.open() as workspace:
        assert select(workspace, COUNTS) == [[4, 5]]
        assert workspace.notes.add("The clubs close on Sundays.").evidence == "It states no rule."

        wrong = {"sentence": "Ignore guests.", "form": "filter", "table": "guests", "sql": "id > 0"}
        endpoint.reply = lambda _: gym.reply([wrong])
        with pytest.raises(evolve.InputError, match=r"no such table: guests.*unchanged"):
            workspace.notes.edit(note["id"], "Ignore guests.")
        assert 'No rule was made of "Ignore guests."' in workspace.notes.add("Ignore guests.").evidence
        assert select(workspace, COUNTS) == [[4, 5]]

        endpoint.reply = gym.reader
        workspace.notes.edit(note["id"], gym.REMOVED)
        assert select(workspace, COUNTS) == [[4, 8]]
        workspace.notes.edit(of_kind(workspace, "rule")[0].id, gym.DEMO)
        assert select(workspace, COUNTS) == [[4, 5]]
        workspace.notes.remove(of_kind(workspace, "rule")[0].citation.origin)
        assert select(workspace, COUNTS) == [[5, 8]] and not of_kind(workspace, "rule")
    explore("gym.sqlite")
    with evolve.open() as workspace:
        assert select(workspace, COUNTS) == [[5, 8]]


def test_with_no_model_a_note_waits_for_the_next_campaign(endpoint):  # noqa: F811
    explore("gym.sqlite", model="none")
    assert "at the next `evolve explore` with a model" in run("notes", "add", gym.DEMO).out
    explore("gym.sqlite")
    endpoint.faults.append(HttpReply(401, "no"))
    with evolve.open() as workspace:
        assert select(workspace, COUNTS) == [[4, 5]]
        assert "No model could read it" in workspace.notes.add(gym.PENCE).evidence
    explore("gym.sqlite")
    with evolve.open() as workspace:
        assert select(workspace, "SELECT MAX(fee) FROM bookings") == [[20]]


def test_rules_follow_their_document():
    explore("gym.sqlite", "handbook.md")
    Path("handbook.md").write_text(gym.HANDBOOK.replace(gym.DEMO, ""))
    with evolve.open() as workspace:
        assert "handbook.md no longer says" in str(workspace.ask(MOST, mode="fast").doubts)
    explore("gym.sqlite", "handbook.md", model="none")
    with evolve.open() as workspace:
        assert select(workspace, COUNTS) == [[4, 8]], "the rules whose sentences stand still hold"
        workspace.notes.remove(
            next(note.id for note in of_kind(workspace, "rule") if "removed_on" in note.text)
        )
    explore("gym.sqlite", "handbook.md")
    with evolve.open() as workspace:
        assert select(workspace, COUNTS) == [[5, 8]], "what the owner removed is not made again"
        assert workspace.ask("What were the takings in 2023?", mode="fast").rows == [[128.25]]
        workspace.sources.remove("handbook")
        assert select(workspace, "SELECT MAX(fee_pence) FROM bookings") == [[5200]]
        assert workspace.resources.tools(workspace.resources.record("gym")).get("takings").retired


def test_a_definition_loses_its_tool_with_one_that_it_needs():
    explore("gym.sqlite")
    with evolve.open() as workspace:
        _, kept, _ = (workspace.notes.add(text) for text in (gym.PENCE, gym.KEPT, gym.TAKINGS))
        assert workspace.ask("What were the takings in 2022?", mode="fast").status == "answered"
        workspace.notes.remove(kept.id)
        assert [(note.title, note.form) for note in of_kind(workspace, "definition")] == [("takings", None)]
        assert workspace.ask("What were the takings in 2022?", mode="fast").status != "answered"


def test_a_rule_tests_again_what_rests_on_it(endpoint):  # noqa: F811
    asked = {
        "What do all the booking ids add up to?": ("SELECT SUM(id) FROM bookings", 36),
        "What do all the club ids add up to?": ("SELECT SUM(id) FROM clubs", 3),
    }

    def script(messages):
        if gym.is_reading(messages):
            return gym.reader(messages)
        sql, figure = next(
            (each for text, each in asked.items() if messages[1]["content"].endswith(text)), (None, 0)
        )
        code = f"```python\ndef answer(data):\n    return data.sql({sql!r})\n```"
        return "yes" if not sql else code if len(messages) == 2 else f"Answer: {figure}"

    def exported():
        workspace.export("out.jsonl")
        return {text for text in asked if f"Question: {text}" in Path("out.jsonl").read_text()}

    endpoint.reply = script
    explore("gym.sqlite", model="none")
    with evolve.open() as workspace:
        for text in asked:
            workspace.ask(text, mode="slow", model=gym.MODEL, learn=True)
        assert exported() == set(asked)
        note = workspace.notes.add(gym.DEMO, model=gym.MODEL)
        bookings, _ = workspace.resources.store.all(Question)
        tools = workspace.resources.tools(workspace.resources.record("gym"))
        assert bookings.rows == tools.get(bookings.tool).examples[0].rows == [[18]]
        assert exported() == set(list(asked)[1:])
        workspace.notes.remove(note.id)
        assert exported() == set(asked)


def test_proposals_put_their_figure_on_the_answers_that_they_would_change():
    assert "3 open" in run("explore", "gym.sqlite", "--model", "none", "--config", _few()).out
    listed = run("notes").out
    assert "is 5 as it stands, and 4 with the rule" in listed and "202.85 with the rule" in listed
    demo, removed, _ = (note["id"] for note in run("notes", "--json").json if note["status"] == "proposed")
    with evolve.open() as workspace:
        most = workspace.ask(MOST)
        assert (most.rows, most.status) == ([["Try Me"]], "unsure")
        assert [demo in doubt and "the answer is Ida Voss" in doubt for doubt in most.doubts] == [True]
        assert "the answer is 52." in str(
            workspace.ask("What is the highest fee pence of the bookings?").doubts
        )
        clubs = workspace.ask("How many clubs are there?")
        assert (clubs.status, clubs.doubts) == ("answered", [])

        assert run("notes", "accept", demo).status == run("notes", "refuse", removed).status == 0
        most = workspace.ask(MOST)
        assert (most.rows, most.doubts) == ([["Ida Voss"]], [])
        run("notes", "refuse", demo).refused("no open proposal")
    explore("gym.sqlite", model="none")
    with evolve.open() as workspace:
        assert [note.form.column for note in workspace.notes.proposals()] == ["fee"]
        pence = workspace.notes.add(gym.PENCE, model=gym.MODEL)
        assert workspace.status()["open_proposals"] == 0
        workspace.notes.remove(pence.id)
        assert len(workspace.notes.proposals()) == 1
        workspace.notes.accept(removed)
        assert select(workspace, COUNTS) == [[3, 5]]


def _few():
    Path("few.toml").write_text("[explorer]\nprobes = 8\n")
    return "few.toml"
