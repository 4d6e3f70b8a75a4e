from toolstore import Example, Harness, Parameter, Tool, ToolError
from toolstore.duplicates import stand_in


class Expressions(Harness):
    """A tool's code is one expression of the test's own, over `rows` and its parameter."""

    def __init__(self, rows=(5,)):
        self.rows = list(rows)

    def run(self, tool, arguments):
        try:
            return [[eval(tool.code, {"rows": self.rows}, arguments)]]
        except ArithmeticError as error:
            raise ToolError(str(error)) from None

    def trials(self, tool):
        return [{p.name: value for p in tool.parameters} for value in (1, 2, 3)]


class WithEcho(Expressions):
    def echoed(self):
        return Expressions([*self.rows, *(row + 1 for row in self.rows)]).run


def tool(expression, parameter="n", domain="size", **fields):
    parameters = [Parameter(name=parameter, domain=domain)]
    return Tool(name=expression, code=expression, description="", parameters=parameters, **fields)


def duplicate(draft, other, harness=None):
    return stand_in(draft, other, harness or Expressions())


def test_equal_behaviour_is_a_duplicate_under_other_names():
    assert duplicate(tool("2 * n"), tool("n * n")) is None
    forward = duplicate(tool("2 * n"), tool("m + m", "m"))
    assert (forward.to, forward.renamed) == ("m + m", {"n": "m"})


def test_other_operations_or_domains_keep_equal_results_apart():
    assert duplicate(tool("n"), tool("n", operations=["max"])) is None
    assert duplicate(tool("n"), tool("n", domain="weight")) is None


def test_a_sum_and_a_maximum_over_one_row_stay_apart_and_two_spellings_of_a_maximum_do_not():
    assert duplicate(tool("n * sum(rows)"), tool("n * max(rows)"), WithEcho()) is None
    assert duplicate(tool("n * sorted(rows)[-1]"), tool("n * max(rows)"), WithEcho())


def test_null_is_not_zero():
    assert duplicate(tool("(n - 1) or None", reads=["kiln"]), tool("n - 1", reads=["kiln"])) is None
    assert duplicate(tool("None", reads=["kiln"]), tool("0", reads=["kiln"])) is None


def test_limits_that_no_row_lies_between_stay_apart():
    assert duplicate(tool("n + (rows[0] > 100)"), tool("n + (rows[0] > 101)")) is None


def test_the_stored_tools_own_examples_are_tried_too():
    assert duplicate(tool("n"), tool("abs(n)"))
    assert duplicate(tool("n"), tool("abs(n)", examples=[Example(arguments={"n": -1})])) is None


def test_one_equal_result_counts_only_between_tools_that_read_the_same():
    assert duplicate(tool("7", reads=["kiln.shelves"]), tool("7", reads=["kiln.doors"])) is None
    assert duplicate(tool("7", reads=["kiln.shelves"]), tool("3 + 4", reads=["kiln.shelves"]))


def test_tools_that_find_nothing_or_fail_do_not_agree():
    assert duplicate(tool("None", reads=["kiln"]), tool("None", reads=["kiln"])) is None
    assert duplicate(tool("1 / 0", reads=["kiln"]), tool("1 / 0", reads=["kiln"])) is None
    assert duplicate(tool("n"), tool("[0, 1, 2, None][n]")) is None
