"""The web app in Chromium, with markup and formulas in the data."""

import csv
import io
import re
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from evolve.prompts.steps import Step
from evolve.server.signing_in import sign_in_for
from evolve.store.records import Node, Question, Trajectory
from tests.server.running import MARKUP, PATIENCE, TOKEN, Running
from tests.sites import site

FORMULA = '=HYPERLINK("x")'
KINDS = {MARKUP: 7, FORMULA: 5, "<b>plain</b>": 3}
SPOKEN = "What is the number of plants?"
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
    assert signed_in.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def visit(page, server, name, source):
    page.goto(f"{server.url}/#/{name}?source={source}")
    expect(page.get_by_role("navigation").locator("[aria-current]")).to_have_text(name.title())
    expect(page.get_by_label("Source")).to_have_value(source)


@pytest.fixture(scope="module")
def parcels(signed_in, server):
    """A file that was uploaded and auto-planned through the app."""
    page, text = signed_in, io.StringIO()
    kinds = [kind for kind, times in KINDS.items() for _ in range(times)]
    rows = [
        (f"Parcel {chr(65 + n)}", kind, 2.5 + n, f"2024-{1 + n % 6:02}-1{n % 9}")
        for n, kind in enumerate(kinds)
    ]
    csv.writer(text).writerows([("name", "kind", "weight", "sent"), *rows])
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Add a file").click()
    chooser.value.set_files(
        {"name": "parcels.csv", "mimeType": "text/csv", "buffer": text.getvalue().encode()}
    )
    expect(page.get_by_text("Workbook · 1 table · 15 rows")).to_be_visible()
    expect(page.locator(".reading")).to_contain_text(MARKUP)
    page.get_by_label("Model").select_option("none")
    page.get_by_role("button", name="Auto-plan").click()
    expect(page.locator(".state")).to_contain_text(re.compile("Finished|Failed"))
    return "parcels"


def test_auto_plan_charts_an_upload_and_its_csv_holds_no_formula(page, server, parcels):
    visit(page, server, "explore", parcels)
    expect(page.locator(".finding", has_text="number of parcels?").locator(".figure")).to_have_text("15")
    expect(page.locator(".trends polyline").first).to_be_attached()
    card = page.locator(".finding", has_text="number of parcels for each kind")
    expect(card.locator(".bars .label")).to_have_text(list(KINDS))
    card.get_by_role("button", name="Table").click()
    expect(card.get_by_role("cell", name=MARKUP)).to_be_visible()
    with page.expect_download() as download:
        card.get_by_role("button", name="CSV").click()
    _, *rows = csv.reader(download.value.path().read_text("utf-8-sig").splitlines())
    assert dict(rows) == {MARKUP: "7", f"'{FORMULA}": "5", "<b>plain</b>": "3"}


def test_no_spelling_of_a_formula_survives_in_a_csv(page):
    cells = ["=1", "+1", "-1+1", "@A1", " =1", "\t=1", "\r=1", "＝1", "\u200b=1", "a;=1", 'a;"=1', "a\n=1"]
    script = "async (cells) => (await import('/app/cells.js')).csv(cells, [cells, [-1.5]])"
    text = page.evaluate(script, cells).removeprefix("\ufeff")
    assert text.endswith("\r\n-1.5\r\n")
    for separator in ",;":
        read = csv.reader(io.StringIO(text.removesuffix("-1.5\r\n"), newline=""), delimiter=separator)
        assert [cell for row in read for cell in row if re.match(r"[\s\u200b]*[=+\-@＝]", cell)] == []


def test_an_answer_shows_its_call_and_what_to_ask_next(page, server, parcels):
    visit(page, server, "explore", parcels)
    page.get_by_label("Question", exact=True).fill("What is the kind of the parcel Parcel A?")
    page.keyboard.press("Enter")
    answer = page.locator(".answer")
    expect(answer.locator(".figure")).to_have_text(MARKUP)
    expect(answer.locator(".badge")).to_contain_text("% confident")
    expect(answer.locator(".call")).to_contain_text('"Parcel A"')
    answer.get_by_text("Rate this answer").click()
    answer.get_by_role("button", name="Usable").click()
    expect(answer).to_contain_text("Rated 4")
    assert server.get("/api/ratings", source=parcels)[0]["rows"] == [[MARKUP]]
    following = answer.locator(".chip").first.inner_text()
    answer.locator(".chip").first.click()
    expect(answer.get_by_role("heading")).to_have_text(following)


def test_a_tool_is_found_and_run_from_its_form(page, server, parcels):
    visit(page, server, "tools", parcels)
    page.get_by_label("Search the tools").fill("number of parcels with a kind")
    page.keyboard.press("Enter")
    expect(page.get_by_text("The closest in meaning")).to_be_visible()
    page.locator(".list a", has=page.get_by_text("number_of_parcels_with_kind", exact=True)).click()
    expect(page.locator("pre.code").first).to_contain_text("data.sql")
    page.get_by_label("kind: str").fill(MARKUP)
    page.get_by_role("button", name="Run").click()
    expect(page.locator(".figure")).to_have_text("7")


def test_review_needs_only_the_keyboard(page, server, parcels):
    server.service.resources.store.save(
        *(
            Question(
                id=f"q{n}",
                source=parcels,
                text=f"{MARKUP} {n}?",
                status="kept",
                origin="model",
                rows=[[MARKUP]],
            )
            for n in range(3)
        )
    )
    visit(page, server, "review", parcels)
    for key, then in (("5", 1), ("ArrowRight", 2), ("ArrowLeft", 1), ("2", 2)):
        expect(page.locator(".review .figure")).to_have_text(MARKUP)
        page.keyboard.press(key)
        expect(page.locator(".review h2")).to_have_text(f"{MARKUP} {then}?")
    page.keyboard.press("c")
    page.keyboard.type("<i>north</i> | 12\n")
    expect(page.get_by_text("That was the last one")).to_be_visible()
    rated = {
        each["id"]: (each["score"], each["correction"]) for each in server.get("/api/ratings", source=parcels)
    }
    assert [rated[f"q{n}"] for n in range(3)] == [(5, None), (2, None), (1, [["<i>north</i>", 12]])]


def test_a_search_is_drawn_as_a_tree(page, server):
    write = Step(action="write_tool", arguments={"code": f"print('{MARKUP}')"}, thought=f"Thought {MARKUP}")
    nodes = [
        Node(parent=None, reply=f"Reply {MARKUP}", verdict="failure", cause=MARKUP),
        Node(parent=None, reply="", step=write, observation=f"Saw {MARKUP}"),
        Node(parent=1, reply="", step=Step(action="finish", arguments={"answer": MARKUP}), verdict="success"),
    ]
    server.service.resources.store.save(
        Question(id="marked", source="garden", text=MARKUP, origin="user", status="rejected", stage="vote"),
        Trajectory(
            id="tree",
            source="garden",
            question="marked",
            model="m",
            format="code",
            prompt=[],
            nodes=nodes,
            outage=True,
        ),
    )
    visit(page, server, "trajectories", "garden")
    page.locator(".list a", has_text=MARKUP).click()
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


def test_an_export_is_downloaded(page, server):
    visit(page, server, "exports", "garden")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download trajectories").click()
    assert download.value.suggested_filename == "messages.jsonl"
    assert download.value.path().read_text().startswith('{"messages"')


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
    drop = """(text) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([text], "stock.csv"));
        document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
    }"""
    policy = policy_for(store=str(tmp_path / "new.db"))
    with Running(policy) as server, watched(browser, server, server.link) as page:
        expect(page.get_by_text("Drop a file here")).to_be_visible()
        page.evaluate(drop, "")
        expect(page.get_by_role("alert")).to_have_text("stock.csv is empty.")
        page.evaluate(drop, "item,price\nTent,120\nKayak,480\n")
        expect(page.get_by_role("heading", name="stock")).to_be_visible()

        with site({"/": "<p>Another site</p>"}) as other, browser.new_page() as theirs:
            theirs.goto(other.url)
            order = """async (url) => {
                const body = new Blob(['{"source": "stock"}']);
                await fetch(url, {method: "POST", mode: "no-cors", body}).catch(() => null);
            }"""
            theirs.evaluate(order, f"{server.url}/api/campaigns")
        assert server.get("/api/campaigns") == []

        page.get_by_role("button", name="Remove").click()
        page.get_by_role("button", name="Remove for good").click()
        expect(page.get_by_text("Drop a file here")).to_be_visible()


def expenses(fare):
    text = f"item,amount\nTaxi,{fare}\nHotel,310\nLunch,18\nTrain,74\n"
    return {"name": "expenses.csv", "mimeType": "text/csv", "buffer": text.encode()}


def add(page, file, name):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Add a file").click()
    chooser.value.set_files(file)
    expect(page.get_by_role("heading", name=name, exact=True)).to_be_visible()
    expect(page.locator(".answer")).to_have_count(0)


def plan(page):
    page.get_by_label("Model").select_option("none")
    page.get_by_role("button", name="Auto-plan").click()
    expect(page.locator(".state")).to_contain_text(re.compile("Finished|Failed"))


def expect_fare(page, fare):
    page.get_by_label("Question", exact=True).fill("What is the amount of the expense Taxi?")
    page.keyboard.press("Enter")
    expect(page.locator(".answer .figure")).to_have_text(str(fare))


def test_a_source_is_removed_once_and_its_name_passes_to_another_file(page, server):
    def names():
        return {source["name"] for source in server.get("/api/sources")}

    visit(page, server, "explore", "garden")
    others = names()
    add(page, expenses(41), "expenses")
    plan(page)
    expect_fare(page, 41)
    add(page, expenses(52), "expenses_2")
    plan(page)
    expect_fare(page, 52)
    expect(page.locator(".answer")).to_contain_text("Answered from expenses_2: the upload expenses.csv")

    page.get_by_role("button", name="Remove").dblclick()
    expect(page.get_by_role("dialog")).to_contain_text("Remove expenses_2?")
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    visit(page, server, "explore", "expenses")
    page.get_by_role("button", name="Remove").click()
    page.get_by_role("button", name="Remove for good").dblclick()
    expect(page.get_by_label("Source")).to_have_value("expenses_2")
    assert names() == others | {"expenses_2"} and page.get_by_role("dialog").count() == 0

    add(page, expenses(63), "expenses")
    plan(page)
    expect_fare(page, 63)

    page.get_by_role("button", name="Repoint").click()
    page.get_by_role("button", name="Read from there").click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_have_text("Say where the data is now.")
    page.get_by_label("A new file").set_input_files(expenses(85) | {"name": "march.csv"})
    page.get_by_role("button", name="Read from there").click()
    expect(page.get_by_text("Read from the upload march.csv")).to_be_visible()
    expect(page.locator(".answer")).to_have_count(0)
    expect_fare(page, 85)
