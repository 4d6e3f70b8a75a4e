"""What the official MCP client is told, while the store and its sources change."""

import asyncio
import shutil

import pytest
from mcp import Client

import evolve
from evolve.server.hints import hints_for_asking, hints_for_calling
from evolve.server.mcp import server_for
from evolve.store.records import SourceRecord
from tests.campaign.garden import NOVEL, query
from tests.server.running import until

SETTINGS = {"sandbox": {"kind": "bubblewrap"}, "explorer": {"probes": 20}}
READERS = {"ask", "search_tools", "list_groups", "describe_source", "read_knowledge"}
DESK = '''
from pathlib import Path

def opening_hours() -> list[dict]:
    """The hours of each day."""
    return [{"day": "Monday", "hours": 8}, {"day": "Friday", "hours": 5}]

def ring_bell(times: int) -> str:
    """Ring the bell."""
    Path(__file__).with_name("rung").write_text(str(times))
    return "rung"
'''


@pytest.mark.parametrize(
    ("location", "side_effects", "stored", "named", "calling", "asking"),
    [
        ("/a.sqlite", ["/buy"], ["local/small"], [], (True, False), (True, False)),
        ("/a.sqlite", [], ["none"], ["openai/big"], (True, False), (True, True)),
        ("http://shop.example/", [], ["local/small"], [], (True, True), (True, True)),
        ("http://shop.example/", ["/buy"], ["local/small"], [], (False, True), (False, True)),
        ("/desk.py", ["ring"], ["local/small"], ["none"], (False, True), (True, True)),
        ("/desk.py", ["ring"], ["none"], ["local/small"], (False, True), (False, True)),
    ],
)
def test_hints_say_whether_a_tool_only_reads_and_whether_it_reaches_out(
    location, side_effects, stored, named, calling, asking
):
    settings = {"access": {"side_effects": side_effects}}
    records = [SourceRecord(id="a", source="a", location=location, models=stored, settings=settings)]
    hints = hints_for_calling(records), hints_for_asking(records, named, None)
    assert [(each.read_only_hint, each.open_world_hint) for each in hints] == [calling, asking]


def test_side_effects_that_only_the_servers_config_allows_count_for_asking():
    records = [SourceRecord(id="a", source="a", location="/desk.py", models=["local/small"])]
    assert not hints_for_asking(records, [], {"access": {"side_effects": ["ring"]}}).read_only_hint


def test_a_tool_that_was_listed_as_read_only_never_acts(tmp_path):
    (desk := tmp_path / "desk.py").write_text(DESK)
    store, ring = tmp_path / "evolve.db", {"name": "ring_bell", "arguments": {"times": 2}}

    def explore(**access):
        with evolve.open(store) as other:
            other.explore(desk, model="none", config={**SETTINGS, "access": access})

    async def use(server):
        async with Client(server) as client:

            async def read_only():
                tools = (await client.list_tools()).tools
                return {tool.name for tool in tools if tool.annotations.read_only_hint}

            assert await read_only() == {*READERS, "call_tool"}
            explore(side_effects=["ring_bell"])
            refusal = await client.call_tool("call_tool", ring)
            assert "List the tools again" in refusal.content[0].text and not (tmp_path / "rung").exists()
            assert await read_only() == READERS
            await client.call_tool("call_tool", ring)
            assert (tmp_path / "rung").read_text() == "2"

    explore()
    with evolve.open(store) as workspace:
        asyncio.run(use(server_for(workspace, "none", None)))


def test_a_running_server_follows_its_sources_values_and_columns(garden, policy_for, tmp_path):
    source, store = shutil.copy(garden.source, tmp_path), policy_for().store
    height = "What is the height of the plant {}?"

    async def use(server):
        async with Client(server) as client:

            async def call(tool, **arguments):
                return (await client.call_tool(tool, arguments)).structured_content

            async def found():
                return [
                    tool["name"] for tool in (await call("search_tools", query=height, limit=20))["tools"]
                ]

            tool = (await call("ask", question=height.format("Peony")))["calls"][0]["tool"]
            assert tool in await found()
            query(source, "INSERT INTO plant VALUES (13, 'Hollyhock', 'pink', 99.0, 300, 2)")
            assert (await call("ask", question=height.format("Hollyhock")))["rows"] == [[300]]
            query(source, "ALTER TABLE plant RENAME height TO stature")
            assert tool not in (others := await found()) and len(others) == 20
            query(source, "ALTER TABLE plant RENAME stature TO height")
            assert tool in await found()

    with evolve.open(store) as workspace:
        workspace.sources.repoint("garden", source)
        asyncio.run(use(server_for(workspace, "none", None)))


def test_the_schema_the_knowledge_the_choices_and_today_are_served(policy_for, tmp_path):
    (own := tmp_path / "own.py").write_text(
        'def echo_day(data, day: str = "2020-01-01"):\n    """Which day is {day}?"""\n    return day\n'
    )

    async def use(server):
        async with Client(server) as client:

            async def call(tool, **arguments):
                return (await client.call_tool(tool, arguments)).structured_content

            (schema,) = (await call("describe_source", table="plant"))["sources"]
            assert [column["name"] for column in schema["tables"][0]["columns"]][:2] == ["id", "name"]
            assert schema["joins"] == ["plant.grower_id = grower.id"]
            assert (await client.call_tool("describe_source", {"table": "tree"})).is_error
            assert "Prices are per pot." in [note["text"] for note in (await call("read_knowledge"))["notes"]]
            found = (await call("search_tools", query="plants of a colour", limit=20))["tools"]
            enums = [tool["parameters"]["properties"].get("colour", {}).get("enum") for tool in found]
            assert ["blue", "pink", "purple", "yellow"] in enums
            yesterday = {"name": "echo_day", "arguments": {"day": "yesterday"}}
            assert (await call("call_tool", **yesterday))["rows"] == [["2031-05-16"]]
            assert (await call("call_tool", **yesterday, today="2032-03-01"))["rows"] == [["2032-02-29"]]

    with evolve.open(policy_for().store) as workspace:
        workspace.notes.add("Prices are per pot.", model="none")
        workspace.tools.add(own)
        asyncio.run(use(server_for(workspace, "none", None, "2031-05-17")))


def test_a_slow_search_reports_progress_holds_nothing_up_and_can_be_ended(policy_for, gate):
    policy, reports = policy_for(), []

    async def report(progress, total, message):
        reports.append(progress)

    async def use(server):
        async with Client(server) as client:
            slow = asyncio.ensure_future(
                client.call_tool("ask", {"question": NOVEL}, progress_callback=report)
            )
            await asyncio.to_thread(until, lambda: gate.is_holding and reports)
            assert not (await client.call_tool("list_groups", {})).is_error and not slow.done()
            slow.cancel()
            # The model is still silent, so this is answered only if the first search has let go.
            late = (await client.call_tool("ask", {"question": NOVEL, "seconds": 3})).structured_content
            assert late["status"] != "answered" and "The search was stopped after 3 s." in late["doubts"]

    gate.allow(0)
    try:
        with evolve.open(policy.store) as workspace:
            asyncio.run(use(server_for(workspace, list(policy.models), policy.config)))
    finally:
        gate.allow()
