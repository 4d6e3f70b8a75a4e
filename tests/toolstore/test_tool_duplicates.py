import operator

from toolstore import Example, Parameter, Tool
from toolstore.duplicates import find_duplicate

TRIALS = [{"n": 1}, {"n": 2}, {"n": 3}]


def tool(expression, parameter="n", domain="size", **fields):
    parameters = [Parameter(name=parameter, domain=domain)]
    return Tool(name=expression, code=expression, description="", parameters=parameters, **fields)


def duplicate(draft, *others, trials=TRIALS):
    return find_duplicate(draft, others, trials, lambda each, given: eval(each.code, {}, given), operator.eq)


def test_equal_behaviour_is_a_duplicate_under_other_names():
    twin = tool("m + m", "m")
    assert duplicate(tool("2 * n"), tool("n * n"), twin) == (twin, {"n": "m"})


def test_other_operations_or_domains_keep_equal_results_apart():
    assert duplicate(tool("n"), tool("n", operations=["max"]), tool("n", domain="weight")) is None


def test_the_stored_tools_own_examples_are_tried_too():
    assert duplicate(tool("n"), tool("abs(n)"))
    assert duplicate(tool("n"), tool("abs(n)", examples=[Example(arguments={"n": -1})])) is None


def test_one_equal_result_counts_only_between_tools_that_read_the_same():
    assert duplicate(tool("7", reads=["kiln.shelves"]), tool("7", reads=["kiln.doors"])) is None
    assert duplicate(tool("7", reads=["kiln.shelves"]), tool("3 + 4", reads=["kiln.shelves"]))


def test_tools_that_find_nothing_do_not_agree():
    assert duplicate(tool("None", reads=["kiln"]), tool("None", reads=["kiln"])) is None
    assert duplicate(tool("n"), tool("n if n < 3 else None")) is None
