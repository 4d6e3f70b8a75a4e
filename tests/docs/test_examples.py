"""The docs' examples are run, or else parsed, and their links and the command reference are checked."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import typer

import evolve
from evolve.cli import app
from evolve.settings import load_settings
from tests.campaign.garden import make_database, run

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# One trains a model, as in tests/training, one needs a server, as in tests/server, and one writes a
# million rows.
NOT_RUN = "GRPOTrainer|from openai import|1_000_000"
NEEDS_MORE_THAN_A_STORE = {"explore", "serve", "mcp", "train", "eval"}


def blocks(language):
    return [
        pytest.param(code, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, code in enumerate(re.findall(rf"(?ms)^```{language}\n(.*?)^```$", page.read_text()))
    ]


def commands(script):
    lines = (
        re.search(r"(?:^| )evolve ([a-z].*?)(?: &.*)?$", line)
        for line in script.replace("\\\n", "").split("\n")
    )
    return [shlex.split(line[1], comments=True) for line in lines if line]


@pytest.fixture
def reader(store, garden):
    """A folder with the examples, a store that a campaign left, and the files that the pages speak of."""
    shutil.copytree(ROOT / "examples", "examples")
    make_database(
        "shop.sqlite",
        "CREATE TABLE customer (name TEXT, email TEXT, card_number TEXT);"
        "CREATE TABLE product (name TEXT, price REAL, stock INTEGER);",
        customer=[("Ada", "ada@example.org", "4111"), ("Bo", "bo@example.org", "4222")],
        product=[("Tent", 120, 3), ("Kayak", 480, 1), ("Stove", 35, 9)],
    )


@pytest.mark.parametrize("code", [b for b in blocks("python") if not re.search(NOT_RUN, b.values[0])])
def test_python_runs(reader, code):
    Path("example.py").write_text(code)  # Some read their own source.
    runpy.run_path("example.py", {"evolve": evolve})  # It fails by raising, as for a reader.


@pytest.mark.parametrize("text", blocks("toml"))
def test_settings_are_accepted(text):
    assert load_settings(tomllib.loads(text)).model_fields_set


@pytest.mark.parametrize("script", [block for block in blocks("sh") if commands(block.values[0])])
def test_commands_and_their_flags_exist(script):
    for arguments in commands(script):
        command = typer.main.get_command(app)
        while arguments and arguments[0] in getattr(command, "commands", {}):
            command = command.commands[arguments.pop(0)]
        with command.make_context("evolve", arguments) as context:
            assert context.params


@pytest.mark.parametrize(
    "script", [b for b in blocks("sh") if re.search("examples/.* --model none", b.values[0])]
)
def test_examples_that_need_no_model_are_answered(script):
    shutil.copytree(ROOT / "examples", "examples")
    explore, *questions = commands(script)
    assert run(*explore).status == 0
    assert {run(*each, "--json").json["status"] for each in questions} == {"answered"}


@pytest.mark.parametrize(
    "script", [b for b in blocks("sh") if re.search("evolve (tools|export|report)", b.values[0])]
)
def test_commands_on_a_store_succeed(reader, script):
    with evolve.open() as workspace:
        workspace.ratings.rate(workspace.questions.list("kept")[0].id, 5)
    for arguments in commands(re.sub(r"(--demonstrations \d)\d+", r"\1", script.replace("invoice", "plant"))):
        if arguments[0] not in NEEDS_MORE_THAN_A_STORE:
            assert (done := run(*arguments)).status == 0, (arguments, done.err)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", file.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], (
                anchor
            )


def test_the_command_reference_is_current():
    command = [sys.executable, "-m", "typer", "evolve.cli", "utils", "docs", "--name", "evolve"]
    made = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert made.strip() == (ROOT / "docs" / "reference.md").read_text().strip(), "Run `make reference`."
