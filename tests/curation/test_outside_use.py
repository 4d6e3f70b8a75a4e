"""The store in the hands of other agents and programs, each through its own library."""

import asyncio
import inspect
import json
import runpy
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import jsonschema
import pytest
import yaml
from mcp import Client, StdioServerParameters
from openai import OpenAI

import evolve
from tests.campaign.garden import KEY, run

pytestmark = pytest.mark.usefixtures("store")

OWN = '''
from math import ceil

TRAY = 6

def _trays(count):
    return ceil(count / TRAY)

def tray_cost(data, plant: str = "Peony", count: int = 7):
    """What do whole trays for {count} of {plant} cost?"""
    return data.sql("SELECT price * :n FROM plant WHERE name = :plant", plant=plant, n=TRAY * _trays(count))

def numbered(data, count: int = 3):
    """Which are the first {count} labels?"""
    return [[number] for number in range(count)]
'''


@pytest.fixture(autouse=True)
def own(store):
    Path("own.py").write_text(OWN)
    assert run("tools", "add", "own.py").status == 0


def test_the_official_mcp_client_searches_calls_and_asks(store):
    server = StdioServerParameters(command=sys.executable, args=["-m", "evolve", "mcp", "--model", "none"])

    async def use():
        async with Client(server) as client:

            async def call(tool, **arguments):
                return await client.call_tool(tool, arguments)

            listed = {tool.name for tool in (await client.list_tools()).tools}
            assert listed >= {"ask", "search_tools", "list_groups", "call_tool"}
            found = (await call("search_tools", query="cost of whole trays")).structured_content["tools"]
            assert found[0]["name"] == "tray_cost" and "plant" in found[0]["parameters"]["properties"]
            assert "plant" in [g["name"] for g in (await call("list_groups")).structured_content["groups"]]

            counts = (1, 7, 13)
            costs = await asyncio.gather(
                *(call("call_tool", name="tray_cost", arguments={"count": n}) for n in counts)
            )
            assert [each.structured_content["rows"] for each in costs] == [[[108]], [[216]], [[324]]]
            page = (
                await call("call_tool", name="numbered", arguments={"count": 500}, offset=50)
            ).structured_content
            assert (page["rows"][0], len(page["rows"]), page["total_rows"]) == ([50], 100, 500)

            refusal = await call("call_tool", name="tray_costs")
            assert refusal.is_error and "Did you mean tray_cost?" in refusal.content[0].text
            answer = (
                await call("ask", question="What is double the price of the plant Peony?")
            ).structured_content
            assert (answer["status"], answer["rows"]) == ("answered", [[36]])

    asyncio.run(use())


def test_mcp_without_a_store_stops_at_once():
    run("mcp", "--store", "missing.db").refused("no store")


def test_schemas_are_valid_and_an_endpoint_takes_them(endpoint):
    schemas = run("tools", "export").json
    assert run("tools", "export", "--out", "tools.json").status == 0
    assert json.loads(Path("tools.json").read_text()) == schemas
    with evolve.open() as workspace:
        for schema in schemas:
            for example in workspace.tools.get(schema["function"]["name"]).examples:
                jsonschema.validate(example.arguments, schema["function"]["parameters"])
    endpoint.reply = lambda _: "Hello."
    with OpenAI(base_url=endpoint.url, api_key=KEY) as client:
        reply = client.chat.completions.create(
            model="test", messages=[{"role": "user", "content": "Hi."}], tools=schemas
        )
    assert reply.choices[0].message.content == "Hello."


def test_a_module_passes_its_own_tests_and_they_catch_a_change():
    result = run("tools", "export", "--format", "python", "--out", "garden.py", "--json").json
    assert result == {
        "tools": run("status", "--json").json["tools"],
        "files": ["garden.py", "test_garden.py"],
        "left_out": {},
    }

    def failures():
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "-q", "test_garden.py"], capture_output=True, text=True
        )
        assert " passed" in done.stdout, done.stdout
        return [line.split()[1] for line in done.stdout.splitlines() if line.startswith("FAILED")]

    assert failures() == []
    Path("garden.py").write_text(Path("garden.py").read_text().replace("TRAY = 6", "TRAY = 5"))
    assert failures() == ["test_garden.py::test_tool[tray_cost]"]


def test_a_users_own_tool_works_from_the_module_without_evolve(garden):
    assert run("tools", "export", "tray_cost", "--format", "python", "--out", "mine.py").status == 0
    with closing(sqlite3.connect(garden.source)) as database:

        class Data:
            def sql(self, query, **parameters):
                return database.execute(query, parameters).fetchall()

        assert runpy.run_path("mine.py")["tray_cost"](Data(), "Lupin", 2) == [(49.5,)]


def test_a_tool_that_cannot_stand_in_a_module_is_named():
    Path("own.py").write_text(
        'from math import *\n\ndef circle(data):\n    """What is pi?"""\n    return pi\n'
    )
    assert run("tools", "add", "own.py").status == 0
    result = run(
        "tools", "export", "circle", "numbered", "--format", "python", "--out", "m.py", "--json"
    ).json
    assert result["tools"] == 1 and "import *" in result["left_out"]["circle"]


def test_an_export_never_replaces_the_store_or_a_source(store, garden):
    for path in (store, garden.source):
        run("tools", "export", "--out", path).refused("not overwritten")


def test_a_function_is_typed_and_may_be_called_from_threads():
    with evolve.open() as workspace, ThreadPoolExecutor() as pool:
        function = workspace.tools.function("tray_cost")
        assert str(inspect.signature(function)).startswith("(plant: str = 'Peony', count: int = 7)")
        assert list(pool.map(function, ["Lupin", "Peony"] * 4)) == [[[99]], [[216]]] * 4


def test_langchain_and_smolagents_accept_every_function():
    import smolagents
    from langchain_core.tools import tool as langchain_tool

    with evolve.open() as workspace:
        for tool in workspace.tools.list():
            function, example = workspace.tools.function(tool.name), tool.examples[0]
            theirs = langchain_tool(function, parse_docstring=True), smolagents.tool(function)
            assert set(theirs[0].args) == set(theirs[1].inputs) == {p.name for p in tool.parameters}
            assert (
                theirs[0].invoke(example.arguments)[:3] == theirs[1](**example.arguments)[:3] == example.rows
            )


def test_a_skill_runs_from_any_folder(tmp_path_factory):
    run("tools", "export", "--format", "skill", "--out", "My Skill").refused("lower-case")
    assert run("tools", "export", "--format", "skill", "--out", "skills/garden-data").status == 0
    folder = Path("skills/garden-data").resolve()
    _, head, body = (folder / "SKILL.md").read_text().split("---\n", 2)
    assert yaml.safe_load(head)["name"] == folder.name and len(yaml.safe_load(head)["description"]) <= 1_024
    assert len(body.splitlines()) < 500 and body.split("## Tools\n\n")[1].startswith("- `numbered(count)`")
    assert "plant.grower_id = grower.id" in (folder / "references" / "schema.md").read_text()

    def script(*arguments):
        command = [sys._base_executable, folder / "scripts" / "run.py", *arguments]
        return json.loads(subprocess.run(command, cwd=tmp_path_factory.getbasetemp(), stdout=-1).stdout)

    assert script("call", "tray_cost", "plant=lupin", "count=2")["rows"] == [[49.5]]
    assert "'Lupin'" in script("call", "tray_cost", "plant=Lupn")["error"]


def test_what_was_written_comes_before_what_is_built_in():
    makers = [tool["made_by"] for tool in run("tools", "list", "--json").json]
    assert makers == sorted(makers, key=["owner", "knowledge", "model", "drill", "builtin"].index)
    assert {"owner", "model", "drill", "builtin"} <= set(makers)
    assert run("tools", "search", "the price of a plant", "--json").json[0]["made_by"] != "builtin"
    (count,) = run("tools", "search", "How many growers are there?", "--limit", "1", "--json").json
    assert count["made_by"] == "builtin"  # Nothing that was written is near it.
