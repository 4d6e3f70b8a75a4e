"""`evolve report`, read back as a page."""

import json
from pathlib import Path

from bs4 import BeautifulSoup

import evolve
from evolve.reporting.causes import FAILURES
from evolve.store.records import CampaignRecord, Failure, Node, Provenance, Question, Trajectory, Update
from tests.campaign.garden import run

MARKUP = '</title></svg></q></code><script>alert(1)</script><img src="x" onerror="alert(2)">'


def page(*flags):
    assert run("report", "--json", *flags).json == {"out": "report.html"}
    return BeautifulSoup(Path("report.html").read_text(), "html.parser")


def figures(page, section):
    """Each bar's label, and the last number beside it."""
    rows = page.select(f".{section} .row")
    return {row.span.text: int(row.b.text.split()[-1].strip("%").replace(",", "")) for row in rows}


def test_its_figures_are_those_of_status(store):
    status, shown = run("status", "--json").json, page()
    funnel, steps = status["funnel"], figures(shown, "funnel")
    assert [steps["Made"], *list(steps.values())[-3:]] == [
        funnel[k] for k in ("made", "kept", "kept", "solved")
    ]
    assert sum(figures(shown, "tools").values()) == status["tools"]
    assert sum(figures(shown, "failures").values()) == status["trajectories"]["failure"] > 0
    assert "Another cause" not in figures(shown, "failures")
    assert {role.lower(): n for role, n in figures(shown, "cost").items()} == status["tokens_by_role"]
    assert sum(int(label.split()[-1]) for label in figures(shown, "accuracy")) == status["questions"]
    with evolve.open(store) as workspace:
        kept = workspace.questions.list("kept")
        read = {name for question in kept for name in workspace.tools.get(question.tool).reads if "." in name}
    assert sorted(title.text for title in shown.select(".plane title")) == sorted(q.text for q in kept)
    rows = shown.select(".coverage .row")
    assert {f"{r.strong.text}.{chip.text.split()[0]}" for r in rows for chip in r.select(".asked")} == read


def test_markup_in_the_data_stays_text_and_a_lost_source_is_no_obstacle(store):
    with evolve.open(store) as workspace:
        records, record = workspace.resources.store, workspace.resources.record(None)
        first, second, *_ = workspace.questions.list("kept")
        tool, search = workspace.tools.get(first.tool), next(records.each(Trajectory))
        first.text = second.text = tool.description = tool.origin = MARKUP
        tool.reads.append(f"{MARKUP}.{MARKUP}")
        search.nodes.append(Node(parent=None, reply="", verdict="failure", failure="error", cause=MARKUP))
        record.location = str(store.with_name("gone.sqlite"))
        record.updates = [
            Update(part="prompt", made=MARKUP, held_out=8, before=0.5, after=0.75, adopted=True)
        ]
        campaign = CampaignRecord(id="other", source=record.id, models=[MARKUP], seed=1, goal=MARKUP)
        again = first.model_copy(update={"id": "again"})
        records.save(first, again, second.reject("rules", MARKUP), search, record, campaign)
        workspace.resources.tools(record).save(tool)
    shown = page()
    for section in ("funnel", "coverage", "map", "tools", "failures", "cost"):
        assert MARKUP[:38] in shown.select_one(f".{section}").text
    assert not shown.select("script, img, link, [src], [href], [onerror]")
    assert "url(" not in shown.style.text and "@import" not in shown.style.text
    assert "could not be opened" in shown.select_one(".coverage").text
    assert "75%" in shown.select_one(".accuracy table").text


def test_an_empty_section_says_what_would_fill_it(garden, tmp_path):
    shown = page("--store", garden.fresh(tmp_path))
    for section in ("funnel", "map", "tools", "accuracy", "failures"):
        assert "evolve explore" in shown.select_one(f".{section} .empty").text
    assert shown.select(".chips .read") and not shown.select(".chips .asked")


def test_a_large_store_gives_a_small_page(store, monkeypatch):
    monkeypatch.setattr("evolve.reporting.tallies.MOST_MAPPED", 40)
    with evolve.open(store) as workspace:
        kept = workspace.questions.list("kept")
        changes = (
            {
                "id": str(n),
                "text": f"Plant {n} " * 30,
                "provenance": Provenance(campaign=kept[0].provenance.campaign, round=n),
            }
            for n in range(400)
        )
        copies = [kept[n % len(kept)].model_copy(update=change) for n, change in enumerate(changes)]
        workspace.resources.store.save(*copies)
        rounds = len({question.provenance.round for question in workspace.resources.store.each(Question)})
    shown = page()
    assert len(shown.select(".plane title")) == 40 and "A sample of 40" in shown.text
    assert f"Not shown: {rounds - 20} earlier rounds" in shown.text
    assert f"400 of {400 + len(kept)} answers" in shown.text
    assert Path("report.html").stat().st_size < 50_000


def test_it_overwrites_neither_store_nor_source(store, garden):
    for out in (store, garden.source):
        run("report", "--out", out).refused("not overwritten")
    run("report", "--out", "nowhere/report.html").refused("Cannot write")
    run("report", "--source", "orchard").refused("no source called orchard")
    assert [path.name for path in store.parent.glob("*report*")] == []


def test_every_failure_has_words_of_its_own():
    assert len({FAILURES[failure] for failure in Failure}) == len(Failure)


def test_a_document_is_asked_about_through_its_list_its_table_or_a_search(tmp_path):
    texts = {
        "rooms.md": "# Rooms\n\n| Room | Seats |\n|---|---|\n| Hall | 80 |\n| Attic | 12 |\n| Barn | 30 |\n",
        "kit.md": "# Kit\n\nBring these things:\n\n- boots\n- gloves\n- a trowel\n",
        "clock.md": "# Clock\n\nThe clock was repaired by Ada Finch.\n",
        "bells.md": "# Bells\n\nThe bells are rung on Sundays.\n",
    }
    (tmp_path / "town").mkdir()
    for name, text in texts.items():
        (tmp_path / "town" / name).write_text(text)
    with evolve.open("evolve.db") as workspace:
        workspace.explore("town", model="none", config={"explorer": {"probes": 5}})
        tools = workspace.tools.list()
        own = [next(t for t in tools if "rooms" in t.reads), next(t for t in tools if "kit.md" in t.code)]
        kept = {"source": "town", "text": "Which?", "origin": "builtin", "status": "kept"}
        read = json.dumps([["Repaired by Ada Finch.", "clock.md", 1], ["They are rung.", "bells.md", 1]])
        node = Node(parent=None, reply="", step={"action": "search"}, observation=read, verdict="success")
        workspace.resources.store.save(
            *(Question(id=tool.name, tool=tool.name, **kept) for tool in own),
            Question(id="who", rows=[["Ada Finch"]], **kept),
            Trajectory(
                id="t", source="town", question="who", model="m", format="code", prompt=[], nodes=[node]
            ),
        )
    asked = page().select(".coverage .row")[0].select(".asked")
    assert {chip.text.split()[0] for chip in asked} == {"rooms.md", "kit.md", "clock.md"}
