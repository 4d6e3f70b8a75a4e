import re

import pytest

from tests.campaign.garden import make_database
from tests.solver.scripted import Scripted, solve, sql


@pytest.mark.parametrize(
    ("query", "is_allowed"),
    [
        (""" "Pot size" FROM pot WHERE colour = 'red'""", True),
        (' "Pot size" FROM pot', True),
        (' colour FROM pot ORDER BY "Pot size" ', True),
        (' colour FROM pot ORDER BY "Pot size"', False),
        (" weight FROM pot", False),
        (' p."Pot size" * 1.5, pot.colour, p.* FROM pot p', True),
        (" pot.pot.colour FROM pot", False),
        (" pot.e FROM pot", False),
    ],
)
def test_a_query_has_real_names_and_ends_where_python_can_close_it(open_env, tmp_path, query, is_allowed):
    script = 'CREATE TABLE pot (colour TEXT, "Pot size" INTEGER)'
    env = open_env(make_database(tmp_path / "pots.sqlite", script, pot=[("red", 3), ("blue", 5)]))
    model = Scripted([sql("SELECT COUNT(*) FROM pot")], steerable=True, summarise="Answer: 2")
    solve(env, "How many pots are there?", [[2]], model)
    (call,) = model.requests("solve")
    assert bool(re.fullmatch(call.pattern, f'{query}""")\n```')) == is_allowed
