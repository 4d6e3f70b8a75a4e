"""The built-in probes that a release stored, as `make_probes.py` recorded them, are still the same probes."""

import json
import lzma
from importlib import import_module
from pathlib import Path

import pytest

from evolve.explorer.builtin import BuiltinProbes
from evolve.grammar.shapes import head_of, operator_of
from evolve.grammar.statements import statements
from evolve.query.tree import Query
from evolve.query.writer import write
from evolve.store.records import ProbeRecord
from evolve.tools.maker import ToolMaker
from tests.explorer.test_probes import HEADS
from toolstore import Tool

RELEASED = json.loads(lzma.decompress(Path(__file__).with_name("probes-4bd3d74.json.xz").read_bytes()))
TOOLS = {tool["name"]: Tool.model_validate(tool) for tool in RELEASED["tools"]}
converted = import_module("evolve.store.migrations.versions.0005_one_query").converted


@pytest.fixture(scope="module")
def resumed(open_env, nursery_path):
    env = open_env(nursery_path, explorer={"probes": 150})
    env.tools.save(*(tool.model_copy(deep=True) for tool in TOOLS.values()))
    env.store.save(*(ProbeRecord(**old | {"query": converted(old["query"])}) for old in RELEASED["probes"]))
    list(BuiltinProbes(env, ToolMaker(env.runner)).make_tools())
    return env


def test_a_converted_query_keeps_its_shape_its_words_and_its_parameters(nursery):
    schema = BuiltinProbes(nursery, ToolMaker(nursery.runner)).grammar.schema
    assert {old["query"]["head"] for old in RELEASED["probes"]} == HEADS
    for old in RELEASED["probes"]:
        query, tool = Query.from_json(converted(old["query"])), TOOLS[old["id"]]
        written = write(query, schema)
        assert head_of(query) == old["query"]["head"]
        assert list(map(operator_of, query.where)) == [
            each["operator"] for each in old["query"]["conditions"]
        ]
        assert statements(query, written, nursery.catalog.prompts)[0] == tool.description
        assert written.parameters == tool.parameters


def test_a_resumed_store_keeps_each_tool_and_gets_no_copy_of_one(resumed):
    now = {tool.name: tool for tool in resumed.tools.all()}
    said = {phrasing for tool in TOOLS.values() for phrasing in tool.phrasings}

    assert {name: now[name].description for name in TOOLS} == {
        name: t.description for name, t in TOOLS.items()
    }
    assert [name for name, tool in now.items() if name not in TOOLS and tool.description in said] == []
    changed = [name for name, tool in TOOLS.items() if now[name].examples[0].rows != tool.examples[0].rows]
    assert changed == []


def test_a_resumed_stores_tools_are_mended(resumed):
    name = next(name for name, tool in TOOLS.items() if "LIKE" in tool.code and len(tool.parameters) == 1)
    old, new = (resumed.runner.call(tool, {"text": "%"}) for tool in (TOOLS[name], resumed.tools.get(name)))

    assert old.rows not in ([], [[0]]) and new.rows in ([], [[0]])
    assert TOOLS[name].code in resumed.tools.versions(name).values()
