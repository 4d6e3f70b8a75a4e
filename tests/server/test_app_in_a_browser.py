"""The web app in Chromium, with markup and formulas in the data."""

import csv
import io
import re
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from evolve.models.protocol import Message
from evolve.prompts.steps import Step
from evolve.server.signing_in import sign_in_for
from evolve.store.records import Node, Question, Trajectory
from tests.campaign.garden import MODEL
from tests.server import scripted
from tests.server.running import MARKUP, PATIENCE, TOKEN, Running, until
from tests.sites import site

FORMULA = '=HYPERLINK("x")'
KINDS = {MARKUP: 7, FORMULA: 5, "<b>plain</b>": 3}
SPOKEN = "What is the number of plants?"
FOR_OPERATORS = re.compile(r"\(override|set \w+ = |\s--[a-z]{2}|`evolve |composed\(")
DROP = """(text) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], "stock.csv"));
    document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""
PHONE = {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    voice = tmp_path_factory.mktemp("voice") / "question.wav"
    subprocess.run(["espeak-ng", "-v", "en-us", "-s", "140", "-w", voice, SPOKEN], check=True)
    flags = [
        "--disable-quic", "--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream",
        f"--use-file-for-fake-audio-capture={voice}%noloop",
    ]  # fmt: skip
    expect.set_options(timeout=1_000 * PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


@contextmanager
def watched(browser, server, start=""):
    """On a phone's screen. It fails on a script's error, obeyed markup, or a request elsewhere."""
    with browser.new_context(viewport=PHONE, reduced_motion="reduce") as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(1_000 * PATIENCE)
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda said: "Content Security" in said.text and faults.append(said.text))
        page.on("request", lambda sent: server.url in sent.url or faults.append(sent.url))
        page.goto(start or server.url)
        yield page
        assert faults == []


@pytest.fixture(scope="module")
def signed_in(browser, server):
    with watched(browser, server) as page:
        page.get_by_label("Token").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("not this server's token")
        page.get_by_label("Token").fill(TOKEN)
        page.keyboard.press("Enter")
        expect(page.get_by_role("navigation")).to_be_visible()
        yield page


@pytest.fixture
def page(signed_in):
    yield signed_in
    assert signed_in.locator("main img, main script").count() == 0
    assert not FOR_OPERATORS.search(signed_in.locator("body").inner_text())
    assert signed_in.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def visit(page, server, name, source):
    page.goto(f"{server.url}/#/{name}?source={source}")
    page.reload()
    expect(page.get_by_role("navigation").locator("[aria-current]")).to_contain_text(name.title())
    expect(page.get_by_label("Source", exact=True)).to_have_value(source)


def click(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def csv_file(name, rows):
    csv.writer(text := io.StringIO()).writerows(rows)
    return {"name": name, "mimeType": "text/csv", "buffer": text.getvalue().encode()}


def choose(page, file):
    with page.expect_file_chooser() as chooser:
        click(page, "Add a file")
    chooser.value.set_files(file)


def add(page, server, name, rows):
    visit(page, server, "explore", "garden")
    choose(page, csv_file(f"{name}.csv", rows))
    expect(page.get_by_role("heading", name=name, exact=True)).to_be_visible()
    return name


def plan(page, model="none"):
    page.get_by_label("Model").select_option(model)
    with page.expect_response(lambda response: response.request.method == "POST") as started:
        click(page, "Auto-plan")
    assert started.value.ok
    return started.value.json()["id"]


def finish(page, server, campaign):
    until(lambda: server.campaign(campaign)["state"] in ("done", "failed"))
    assert server.campaign(campaign)["error"] == ""
    expect(page.locator(".state")).to_contain_text("Finished")


def ask(page, question):
    page.get_by_label("Question", exact=True).fill(question)
    page.keyboard.press("Enter")
    expect(page.locator(".answer h2")).to_have_text(question)
    expect(page.get_by_label("Question", exact=True)).to_have_value("")
    return page.locator(".answer")


def finding(page, title):
    return page.locator(".finding", has=page.get_by_role("heading", name=title, exact=True))


def downloaded(page, button):
    with page.expect_download() as download:
        button.click()
    return download.value.suggested_filename, download.value.path().read_text("utf-8-sig")


def drawn(page, labels, rows):
    """Puts a result at the end of the page. A label that ends in # is of amounts."""
    labels = [{"text": each.rstrip("#"), "amount": each.endswith("#")} for each in labels]
    script = """async (given) => {
        const [{ result }, { h }] = await Promise.all([import("/app/results.js"), import("/app/dom.js")]);
        document.querySelector(".drawn")?.remove();
        document.querySelector("main").append(h("div.drawn", result(given)));
    }"""
    page.evaluate(script, {"labels": labels, "rows": rows})
    return page.locator(".drawn")


@pytest.fixture(scope="module")
def parcels(signed_in, server):
    """A file that was uploaded and auto-planned through the app. Nothing was sent in April or May."""
    kinds = [kind for kind, times in KINDS.items() for _ in range(times)]
    rows = [
        (f"Parcel {chr(65 + n)}", kind, f"{n + 1}.1", f"2024-{(7, 1, 6, 3, 2)[n % 5]:02}-1{n % 9}", courier)
        for n, (kind, courier) in enumerate(zip(kinds, ["", "Ada", "", "Bo", ""] * 3, strict=True))
    ]
    add(signed_in, server, "parcels", [("name", "kind", "cost", "sent", "courier"), *rows])
    expect(signed_in.get_by_text("Workbook · 1 table · 15 rows")).to_be_visible()
    expect(signed_in.locator(".reading")).to_contain_text(MARKUP)
    finish(signed_in, server, plan(signed_in))
    return "parcels"


def test_auto_plan_charts_an_upload_and_its_csv_holds_no_formula(page, server, parcels):
    visit(page, server, "explore", parcels)
    expect(finding(page, "Number of parcels").locator(".figure")).to_have_text("15")
    card = finding(page, "Number of parcels by kind")
    expect(card.locator(".bars .label")).to_have_text(list(KINDS))
    click(card, "Table")
    expect(card.get_by_role("cell", name=MARKUP)).to_be_visible()
    name, text = downloaded(page, card.get_by_role("button", name="CSV, 3 rows"))
    assert name == "number-of-parcels-by-kind-3-rows.csv"
    assert dict(csv.reader(text.splitlines()[1:])) == {MARKUP: "7", f"'{FORMULA}": "5", "<b>plain</b>": "3"}


def test_charts_keep_the_blanks_and_draw_nothing_in_empty_months(page, server, parcels):
    visit(page, server, "explore", parcels)
    expect(finding(page, "Total cost by courier").locator(".bars .label").first).to_have_text("(blank)")
    card = finding(page, "Total cost by month")
    expect(card).to_contain_text("By the column sent.")
    expect(card).to_contain_text("No rows in 2 months.")
    assert (card.locator("rect").count(), card.locator("polyline").count()) == (5, 0)
    _, text = downloaded(page, card.get_by_role("button", name="CSV"))
    assert list(csv.reader(text.splitlines())) == [
        ["Month (sent)", "Total cost"], ["2024-01", "21.3"], ["2024-02", "30.3"], ["2024-03", "27.3"],
        ["2024-06", "24.3"], ["2024-07", "18.3"],
    ]  # fmt: skip


def test_any_result_is_drawn_soundly(page):
    years = [[f"{2020 + n // 12}-{1 + n % 12:02}", n % 7] for n in range(90) if not 30 <= n < 40]
    assert drawn(page, ["Month", "Total#"], years).locator("polyline").count() == 2
    by_town = [[month, town, 3] for month, _ in years[:8] for town in ("York", "Bath")]
    expect(drawn(page, ["Month", "Town", "Total#"], by_town).locator(".legend span")).to_have_text(
        ["York", "Bath"]
    )
    months = drawn(
        page, ["Month", "Rate#"], [["March", 1.0845], ["January", 3169.4700000000003], ["April", 2]]
    )
    click(months, "Table")
    expect(months.locator("td")).to_have_text(["January", "3,169.4700", "March", "1.0845", "April", "2.0000"])
    passages = drawn(page, ["Text", "Passage"], [["Open at nine", 4], ["Shut at five", 7]])
    assert (passages.locator(".chart").count(), passages.locator("table").count()) == (0, 1)


def test_numbers_are_written_and_read_as_people_write_them(page):
    written = [
        (1.0845, "", "1.0845"), (16, "%", "16%"), (100 / 3, "%", "33.3%"), (-1200.5, "$", "-$1,200.50"),
        (0.1 + 0.2, "", "0.3"), (194500 / 3, "", "64,833.33"), (0.00001234567891, "", "0.0000123"),
    ]  # fmt: skip
    read = {
        "64,833.33": 64833.33, "$1,200": 1200, "-£5.50": -5.5, "1.200,50 €": 1200.5, "16%": 16, "0": 0,
        "1 200": 1200, "007": None, "1,2": None, "1.2.3": None, "12 Oak Road": None, "": None,
    }  # fmt: skip
    script = """async ([written, typed]) => {
        const { formatter, numberIn } = await import("/app/cells.js");
        const write = ([value, unit]) => formatter([value], { unit, amount: true })(value);
        return [written.map(write), typed.map(numberIn)];
    }"""
    assert page.evaluate(script, [written, list(read)]) == [
        [each[2] for each in written],
        list(read.values()),
    ]


def test_a_capable_model_plans_follows_up_and_opens_with_checked_sentences(page, server):
    visit(page, server, "explore", "garden")
    page.locator("summary", has_text="Auto-plan").click()
    page.get_by_label("Questions").fill("1")
    page.get_by_label("About").fill("heights")
    finish(page, server, plan(page, MODEL))
    sentences = page.locator(".summary li")
    expect(sentences).to_have_text([f"{text} {n}" for n, text in enumerate(scripted.SOUND, 1)])
    expect(page.locator(".analysis h3")).to_have_text(["Mean height by colour", "The pink plants"])
    expect(finding(page, "The pink plants").locator(".bars b").first).to_have_text("42.9%")
    sentences.last.get_by_role("link").click()
    expect(page.get_by_text("Written by a model")).to_be_visible()
    click(page, "Run")
    expect(page.locator(".bars .label").first).to_have_text("Foxglove")

    click(page, "Retire")
    click(page, "Retire it")
    expect(page.get_by_role("button", name="Restore")).to_be_visible()
    visit(page, server, "explore", "garden")
    expect(page.locator(".summary")).to_contain_text("The results behind 1 sentence have changed")
    expect(sentences).to_have_count(1)


def test_no_spelling_of_a_formula_survives_in_a_csv(page):
    cells = ["=1", "+1", "-1+1", "@A1", " =1", "\t=1", "\r=1", "＝1", "\u200b=1", "a;=1", 'a;"=1', "a\n=1"]
    script = "async (cells) => (await import('/app/cells.js')).csv(cells, [cells, [-1.5]])"
    text = page.evaluate(script, cells).removeprefix("\ufeff")
    assert text.endswith("\r\n-1.5\r\n")
    for separator in ",;":
        read = csv.reader(io.StringIO(text.removesuffix("-1.5\r\n"), newline=""), delimiter=separator)
        assert [cell for row in read for cell in row if re.match(r"[\s\u200b]*[=+\-@＝]", cell)] == []


def test_an_answer_shows_how_it_was_understood_and_what_to_ask_next(page, server, parcels):
    visit(page, server, "explore", parcels)
    answer = ask(page, "What is the kind of the parcel Parcel A?")
    expect(answer.locator(".figure")).to_have_text(MARKUP)
    expect(answer.locator(".badge")).to_contain_text("% confident")
    expect(answer.locator(".understood")).to_contain_text(re.compile("Understood as .*kind.*Parcel A"))
    answer.get_by_text("Rate or correct this answer").click()
    click(answer, "Usable")
    expect(answer).to_contain_text("Rated 4")
    assert server.get("/api/ratings", source=parcels)[0]["rows"] == [[MARKUP]]
    following = answer.locator(".chip").first.inner_text()
    answer.locator(".chip").first.click()
    expect(answer.get_by_role("heading")).to_have_text(following)


def test_a_follow_up_is_understood_and_the_history_survives_a_reload(page, server, parcels):
    visit(page, server, "explore", parcels)
    first = "How many parcels have the courier Ada and a cost over 3?"
    expect(ask(page, first).locator(".figure").first).to_have_text("2")
    page.reload()
    answer = ask(page, "And Bo?")
    expect(answer.locator(".figure").first).to_have_text("3")
    expect(answer.locator(".understood")).to_contain_text(re.compile("Bo.*3|3.*Bo"))
    page.reload()
    page.get_by_text("Earlier questions").click()
    page.locator(".history summary", has_text=first).click()
    expect(page.locator(".past .figure").first).to_have_text("2")
    click(page, "Clear the history")
    page.reload()
    expect(page.locator(".chip").first).to_be_visible()
    expect(page.locator(".answer, .history")).to_have_count(0)


def test_another_reading_is_offered_and_choosing_it_teaches(page, server):
    rows = [(f"Trip {name}", 10 * n, 100 * n) for n, name in enumerate("ABCDE", 1)]
    add(page, server, "trips", [("trip", "hotel cost", "travel cost"), *rows])
    answer = ask(page, "What is the total cost?")
    given = answer.locator(".figure").first.inner_text()
    other, total = ("travel", "1,500") if given == "150" else ("hotel", "150")
    reading = answer.locator(".readings details", has_text=f"{other} cost").first
    reading.locator("summary").click()
    expect(reading.locator(".figure")).to_have_text(total)
    click(reading, "This is what I meant")
    expect(answer).to_contain_text("Your correction is saved")
    expect(ask(page, "What is the total cost?").locator(".figure").first).to_have_text(total)


def test_a_wrong_reading_is_mended_on_the_page(page, server):
    add(page, server, "gauge", [("Date", "Litres"), *((f"{n}/1/2024", 10 * n) for n in range(1, 8))])
    remark = page.locator(".reading .warning")
    expect(remark).to_contain_text("is ambiguous.")
    assert not FOR_OPERATORS.search(remark.inner_text())
    click(remark, "Change")
    page.get_by_label("What is 2/1/2024?").select_option("month-first")
    click(page, "Read it again")
    expect(page.locator(".reading")).to_contain_text("2024-01-01 to 2024-07-01")
    expect(page.locator("main .warning")).to_have_count(0)
    expect(ask(page, "What is the total litres in March 2024?").locator(".figure")).to_have_text("30")

    click(page, "Change how it is read")
    expect(page.get_by_label("What is 2/1/2024?")).to_have_value("month-first")
    page.get_by_label("Which cells hold the tables?").fill("nowhere")
    click(page, "Read it again")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("is not a range")
    page.get_by_label("Which cells hold the tables?").fill("")
    page.get_by_label("What is 2/1/2024?").select_option("day-first")
    click(page, "Read it again")
    expect(page.locator(".reading")).to_contain_text("2024-01-01 to 2024-01-07")
    expect(page.locator(".answer")).to_contain_text("has changed since this was asked")


@pytest.fixture(scope="module")
def visits(signed_in, server):
    """York is also spelt york, and the last two rows are tests."""
    towns = ["York", "York", "york", "Bath", "Leeds"] * 4
    rows = [(n, town, n, int(n > 18)) for n, town in enumerate(towns, 1)]
    return add(signed_in, server, "visits", [("id", "town", "amount", "is_test"), *rows])


def total_of(server, source):
    return server.post("/api/ask", question="What is the total amount?", source=source, mode="fast")["rows"]


def entry(page, text):
    return page.locator(".entry", has_text=text).first


def test_a_proposal_shows_both_figures_and_is_settled(page, server, visits):
    visit(page, server, "explore", visits)
    expect(ask(page, "What is the total amount?").locator(".warning")).to_contain_text("171")
    page.get_by_role("link", name="See the proposals").click()
    proposal = page.locator(".proposals .entry")
    expect(proposal.locator(".evidence")).to_contain_text(re.compile("(?=.*(20|210))(?=.*(18|171))"))
    click(proposal, "Refuse")
    page.get_by_text("Refused proposals").click()
    assert total_of(server, visits) == [[210]]
    click(page, "Accept after all")
    expect(page.get_by_role("heading", name="Rules")).to_be_visible()
    assert total_of(server, visits) == [[171]]

    click(entry(page, "is_test"), "Edit")
    page.get_by_label("The condition").fill("no_such_column = 0")
    click(page, "Save")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("does not fit")
    page.get_by_label("The condition").fill("is_test = 1")
    click(page, "Save")
    expect(entry(page, "is_test").locator(".evidence")).to_contain_text("18 of the 20 rows")
    assert total_of(server, visits) == [[39]]
    click(entry(page, "is_test"), "Remove")
    click(page, "Remove it")
    expect(page.get_by_role("heading", name="Rules")).to_have_count(0)
    assert total_of(server, visits) == [[210]]


def test_a_view_has_its_evidence_and_a_column_is_described(page, server, visits):
    visit(page, server, "knowledge", visits)
    expect(entry(page, "stray spellings").locator(".evidence")).to_contain_text("'york' becomes 'York'")
    click(page, "Describe amount")
    page.get_by_label("What it holds").fill(MARKUP)
    page.get_by_label("Other words for it").fill("dosh")
    page.get_by_label("Unit").fill("£")
    click(page, "Save")
    expect(page.locator(".meaning", has_text="amount")).to_contain_text(f"{MARKUP} · in £ · also called dosh")
    visit(page, server, "explore", visits)
    expect(ask(page, "What is the highest dosh?").locator(".figure").first).to_have_text("£20")


def test_a_model_makes_a_rule_and_a_definition_of_plain_words(page, server):
    name = add(
        page,
        server,
        "tours",
        [("stop", "town", "amount"), *zip("ABCD", ["York", "Bath"] * 2, (1, 2, 4, 8), strict=True)],
    )
    visit(page, server, "knowledge", name)
    for sentence, heading in ((scripted.RULE, "Rules"), (scripted.TERM, "Definitions")):
        page.get_by_label("A rule or a definition").fill(sentence)
        click(page, "Teach")
        expect(page.get_by_role("heading", name=heading)).to_be_visible()
    expect(entry(page, "town <> 'Bath'").locator(".evidence")).to_contain_text("2 of the 4 rows")
    page.get_by_role("link", name="haul").click()
    expect(page.get_by_text("From a definition")).to_be_visible()
    click(page, "Run")
    expect(page.locator(".figure")).to_have_text("5")


def test_no_message_names_a_flag_or_a_setting(page):
    said = {
        "It is gone. If it has moved, run `evolve sources repoint a LOCATION`.":
            "It is gone. If it has moved, replace its file.",
        "It would be 4. `evolve notes` shows how to settle it.":
            "It would be 4. The Knowledge page shows how to settle it.",
        'a.pin is hidden. To show it, put shown_columns = ["a.pin"] at the top of a --config file.':
            "a.pin is hidden. Whoever runs this server can change that.",
        "openai/x has no key: set OPENAI_API_KEY.":
            "openai/x has no key. Whoever runs this server can change that.",
        "It keeps the rows where is_test = 0.": "It keeps the rows where is_test = 0.",
    }  # fmt: skip
    script = "async (texts) => texts.map((await import('/app/remedies.js')).inApp)"
    assert page.evaluate(script, list(said)) == list(said.values())


def test_a_search_covers_all_groups_and_keeps_its_query_in_one(page, server):
    visit(page, server, "tools", "garden")
    page.locator(".groups a", has_text="grower").first.click()
    expect(page.locator(".groups [aria-current]")).to_contain_text("grower", ignore_case=True)
    page.get_by_label("Search the tools").fill("price of a plant")
    page.keyboard.press("Enter")
    expect(page.locator(".groups [aria-current]")).to_have_text("All groups")
    page.locator(".groups a", has_text="plant").first.click()
    expect(page.locator(".groups [aria-current]")).to_contain_text("plant", ignore_case=True)
    expect(page.get_by_label("Search the tools")).to_have_value("price of a plant")
    expect(page.locator(".list a").first).to_contain_text("price")


def test_tools_are_filtered_by_origin_retired_and_restored(page, server, parcels, tmp_path):
    code = """def dearest(data, courier: str = "Ada"):
    "What did a courier's dearest parcel cost?"
    return data.sql("SELECT MAX(cost) FROM parcels WHERE courier = :courier", courier=courier)
"""
    (tmp_path / "own.py").write_text(code)
    server.service.workspace.tools.add(tmp_path / "own.py", parcels)
    answer = {
        "question": "Dearest?",
        "source": parcels,
        "rows": [[12.1]],
        "calls": [{"tool": "dearest", "arguments": {}}],
    }
    server.post("/api/ratings", answer=answer, score=5)
    visit(page, server, "tools", parcels)
    page.locator(".chip", has_text="Yours").click()
    expect(page.locator(".list a")).to_have_count(1)
    page.locator(".list a", has_text="1 rated usable").click()
    expect(page.locator(".card", has_text="Evidence").locator(".list")).to_have_text("Dearest?5 Right")
    click(page, "Retire")
    click(page, "Retire it")
    expect(page.get_by_role("button", name="Restore")).to_be_visible()
    assert server.get("/api/tools", source=parcels, made_by="owner")["total"] == 0
    visit(page, server, "tools", parcels)
    page.locator(".chip", has_text="Retired").click()
    page.locator(".list a", has_text="Retired, as its owner retired it").click()
    click(page, "Restore")
    expect(page.locator("pre.code").first).to_contain_text("data.sql")
    page.get_by_label("courier: str").select_option("Bo")
    click(page, "Run")
    expect(page.locator(".figure")).to_have_text("14.1")


def to_review(server, source, *answers):
    server.service.resources.store.save(
        *(
            Question(
                id=f"{source}{n}",
                source=source,
                text=f"{MARKUP} {n}?",
                status="kept",
                origin="model",
                rows=rows,
            )
            for n, rows in enumerate(answers)
        )
    )


def ratings_of(server, source):
    given = server.get("/api/ratings", source=source)
    return {each["id"].removeprefix(source): (each["score"], each["correction"]) for each in given}


def press(page, key):
    expect(page.locator(".review .scores button").first).to_be_enabled()
    page.keyboard.press(key)


def test_review_needs_only_the_keyboard_and_keeps_every_correction(page, server):
    source = add(page, server, "keys", [("a", "b"), ("x", 1), ("y", 2)])
    to_review(server, source, [[MARKUP]], [[MARKUP]], [["north", 1]], [["York"], ["York"], ["Bath"]])
    visit(page, server, "review", source)
    for key, then in (("5", 1), ("ArrowRight", 2), ("ArrowLeft", 1), ("2", 2)):
        press(page, key)
        expect(page.locator(".review h2")).to_have_text(f"{MARKUP} {then}?")
    press(page, "c")
    page.keyboard.type("<i>north</i> | 64,833.33\n")
    expect(page.locator(".review h2")).to_have_text(f"{MARKUP} 3?")
    press(page, "c")
    page.get_by_label("The right answer").fill("York\nBath")
    page.keyboard.press("Enter")
    expect(page.get_by_text("That was the last one")).to_be_visible()
    assert ratings_of(server, source) == {
        "0": (5, None), "1": (2, None), "2": (1, [["<i>north</i>", 64833.33]]),
        "3": (1, [["York"], ["Bath"]]),
    }  # fmt: skip


def test_a_second_press_rates_nothing_unseen_and_a_rating_is_changed_after_a_reload(page, server):
    source = add(page, server, "twice", [("a", "b"), ("x", 1), ("y", 2)])
    to_review(server, source, [[1]], [[2]], [[3]])
    visit(page, server, "review", source)
    again = """() => new MutationObserver((_, observer) => {
        observer.disconnect();
        const press = new KeyboardEvent("keydown", { key: "5", bubbles: true });
        setTimeout(() => document.body.dispatchEvent(press));
    }).observe(document.querySelector(".review").parentNode, { childList: true })"""
    expect(page.locator(".review")).to_be_visible()
    page.evaluate(again)
    press(page, "5")
    expect(page.locator(".review h2")).to_have_text(f"{MARKUP} 1?")
    page.locator(".review").get_by_role("button", name="Usable").dblclick()
    expect(page.locator(".review h2")).to_have_text(f"{MARKUP} 2?")
    expect(page.locator(".review .scores button").first).to_be_enabled()
    assert ratings_of(server, source) == {"0": (5, None), "1": (4, None)}

    asked = server.post(
        "/api/ratings", answer={"question": "Asked?", "source": source, "rows": [[9]]}, score=1
    )
    page.reload()
    for question, score in ((f"{MARKUP} 0?", "Wrong"), ("Asked?", "Partly right")):
        line = page.locator(".list .search", has_text=question)
        click(line, "Change")
        click(page.get_by_role("dialog"), score)
        expect(line.locator(".badge")).to_contain_text(score)
    assert ratings_of(server, source) == {"0": (1, None), "1": (4, None), asked["id"]: (3, None)}


def test_a_search_is_drawn_as_a_tree(page, server, parcels):
    write = Step(action="write_tool", arguments={"code": f"print('{MARKUP}')"}, thought=f"Thought {MARKUP}")
    nodes = [
        Node(parent=None, reply=f"Reply {MARKUP}", verdict="failure", cause=MARKUP),
        Node(parent=None, reply="", step=write, observation=f"Saw {MARKUP}"),
        Node(parent=1, reply="", step=Step(action="finish", arguments={"answer": MARKUP}), verdict="success"),
    ]
    server.service.resources.store.save(
        Question(id="marked", source=parcels, text=MARKUP, origin="user", status="kept", rows=[["Accepted"]]),
        Trajectory(
            id="tree", source=parcels, question="marked", model="m", format="code",
            prompt=[Message("system", f"Told {MARKUP}")], nodes=nodes,
        ),
    )  # fmt: skip
    visit(page, server, "trajectories", parcels)
    page.locator(".list a", has_text=MARKUP).click()
    expect(page.locator(".accepted .figure")).to_have_text("Accepted")
    page.get_by_text("Prompt").click()
    expect(page.get_by_text(f"Told {MARKUP}")).to_be_visible()
    for text in ("Thought ", "Saw ", "print('"):
        expect(page.locator(".step").first).to_contain_text(text + MARKUP)
    assert [page.locator(f".node.{kind}").count() for kind in ("success", "failure", "inner")] == [1, 1, 1]
    page.get_by_role("button", name="a failure").press("Enter")
    expect(page.locator(".step")).to_have_count(1)
    expect(page.locator(".step")).to_contain_text(f"Reply {MARKUP}")


def test_a_spoken_question_is_written_down(page, server):
    visit(page, server, "explore", "garden")
    page.get_by_role("button", name="Speak").click()
    expect(page.locator(".recording")).to_be_visible()
    page.wait_for_timeout(4_000)  # The length of the voice.
    page.locator(".recording").click()
    expect(page.get_by_role("button", name="Speak")).to_be_enabled()
    # The smallest Whisper mishears much of so mechanical a voice.
    assert re.search("what|number|plant", page.get_by_label("Question", exact=True).input_value().lower())


def test_the_page_the_report_and_the_downloads_count_alike_after_a_rating(page, server):
    before = server.get("/api/trajectories", source="garden", outcome="success")
    page.goto(f"{server.url}/#/trajectories?id={before['searches'][-1]['id']}")
    accepted = page.locator(".accepted")
    expect(accepted.locator("a.call")).to_be_visible()
    expect(page.get_by_label("Source", exact=True)).to_have_value("garden")
    accepted.get_by_role("button", name=re.compile("^(Rate|Change)$")).click()
    click(page.get_by_role("dialog"), "Wrong")
    expect(accepted.locator(".badge")).to_have_text("1 Wrong")
    expect(page.locator(".node.success")).to_have_count(0)

    visit(page, server, "trajectories", "garden")
    successes, failures = map(int, re.findall(r"\d+", page.locator(".paths").inner_text()))
    assert 0 < successes < before["success"]
    visit(page, server, "exports", "garden")
    for outcome, count in (("success", successes), ("failure", failures)):
        page.get_by_label("Outcome").select_option(outcome)
        name, text = downloaded(page, page.get_by_role("button", name="Download trajectories"))
        assert (
            re.fullmatch(rf"garden-[\d-]+-messages-{outcome}\.jsonl", name)
            and len(text.splitlines()) == count
        )
        expect(page.locator("main .saved")).to_contain_text(f"{name}, with {count} row")
    _, report = downloaded(page, page.get_by_role("button", name="Download report"))
    assert f"<dt>Successful paths</dt><dd>{successes}</dd>" in report


def test_back_and_an_unknown_address_never_show_another_source(page, server):
    page.goto(f"{server.url}/#/explore")
    page.reload()
    shown = page.get_by_role("heading", level=1).inner_text()
    choose(page, csv_file("later.csv", [("a", "b"), ("x", 1), ("y", 2)]))
    expect(page.get_by_role("heading", level=1)).to_have_text("later")
    page.go_back()
    expect(page.get_by_role("heading", level=1)).to_have_text(shown)
    page.goto(f"{server.url}/#/tools?source=nowhere")
    expect(page.get_by_role("heading")).to_have_text("There is no source called nowhere")


def test_an_uploads_error_is_in_view_wherever_the_page_is_scrolled_to(page, server, parcels):
    visit(page, server, "explore", parcels)
    page.locator(".finding").last.scroll_into_view_if_needed()
    page.evaluate(DROP, "")
    expect(page.get_by_role("alert")).to_have_text("stock.csv is empty.")
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
    assert page.evaluate("scrollY") > PHONE["height"]


def test_the_printed_link_signs_in_every_tab_and_its_token_is_sent_only_as_a_header(
    browser, policy_for, tmp_path, monkeypatch
):
    monkeypatch.setenv("EVOLVE_CACHE", str(tmp_path))
    with Running(policy_for(store=str(tmp_path / "new.db"))) as server, watched(browser, server) as page:
        token, sent = server.policy.owners_token, []
        page.context.on("request", lambda request: sent.append((request.url, request.headers.get("referer"))))
        expect(page.get_by_text("Open the link that")).to_be_visible()
        with sign_in_for(server.url, server.port, token) as sign_in:
            for address in (sign_in.page.as_uri(), server.url, f"{server.url}/#token=wrong"):
                tab = page.context.new_page()
                tab.goto(address, wait_until="commit")
                expect(tab.get_by_text("Drop a file here")).to_be_visible()
                assert tab.url == f"{server.url}/"
        assert sent and token not in str(sent)


def test_a_new_store_takes_a_dropped_file_and_no_order_from_another_site(browser, policy_for, tmp_path):
    policy = policy_for(store=str(tmp_path / "new.db"))
    with Running(policy) as server, watched(browser, server, server.link) as page:
        expect(page.get_by_text("Drop a file here")).to_be_visible()
        page.evaluate(DROP, "")
        expect(page.get_by_role("alert")).to_have_text("stock.csv is empty.")
        page.evaluate(DROP, "item,price\nTent,120\nKayak,480\n")
        expect(page.get_by_role("heading", name="stock")).to_be_visible()

        with site({"/": "<p>Another site</p>"}) as other, browser.new_page() as theirs:
            theirs.goto(other.url)
            order = """async (url) => {
                const body = new Blob(['{"source": "stock"}']);
                await fetch(url, {method: "POST", mode: "no-cors", body}).catch(() => null);
            }"""
            theirs.evaluate(order, f"{server.url}/api/campaigns")
        assert server.get("/api/campaigns") == []

        click(page, "Remove")
        click(page, "Remove for good")
        expect(page.get_by_text("Drop a file here")).to_be_visible()


def expenses(fare):
    return [("item", "amount"), ("Taxi", fare), ("Hotel", 310), ("Lunch", 18), ("Train", 74)]


def expect_fare(page, fare):
    expect(ask(page, "What is the amount of the expense Taxi?").locator(".figure").first).to_have_text(
        str(fare)
    )


def test_a_file_is_replaced_by_its_newer_version_and_removed_once(page, server):
    def names():
        return {source["name"] for source in server.get("/api/sources")}

    others = names()
    add(page, server, "expenses", expenses(41))
    finish(page, server, plan(page))
    expect_fare(page, 41)
    choose(page, csv_file("expenses.csv", expenses(52)))
    click(page, "Replace it")
    expect(finding(page, "Total amount").locator(".figure")).to_have_text("454")
    expect(page.locator(".answer")).to_contain_text("has changed since this was asked")
    click(page, "Ask again")
    expect(page.locator(".answer .figure").first).to_have_text("52")

    click(page, "Replace")
    click(page, "Replace it")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_have_text("Choose the newer version.")
    page.get_by_label("The newer version").set_input_files(csv_file("march.csv", expenses(85)))
    click(page, "Replace it")
    expect(page.get_by_text("Read from the upload march.csv")).to_be_visible()
    expect_fare(page, 85)

    choose(page, csv_file("march.csv", expenses(63)))
    click(page, "Keep both")
    expect(page.get_by_role("heading", level=1)).to_have_text("march")
    expect(page.locator(".answer")).to_have_count(0)
    page.get_by_role("button", name="Remove").dblclick()
    expect(page.get_by_role("dialog")).to_contain_text("Remove march?")
    click(page, "Cancel")
    visit(page, server, "explore", "expenses")
    click(page, "Remove")
    page.get_by_role("button", name="Remove for good").dblclick()
    expect(page.get_by_label("Source", exact=True)).to_have_value("march")
    assert names() == others | {"march"} and page.get_by_role("dialog").count() == 0

    add(page, server, "expenses", expenses(85))
    expect(page.locator(".answer")).to_have_count(0)
