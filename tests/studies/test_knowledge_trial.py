import json
from contextlib import ExitStack

from experiments.knowledge import Trial, summary
from tests.solver.freight import FREIGHT
from tests.solver.scripted import Scripted, gateway, sql
from tests.sources.databases import make_database


def test_each_arm_has_its_own_prompt_and_joins_are_scored_from_the_kept_replies(tmp_path):
    queries = {
        "Who drove 40?": ("SELECT driver_name FROM trip WHERE distance = 40", "Omar"),
        "What wage was paid for 40?": ("SELECT wage FROM trip WHERE distance = 40", 20),
    }
    asked = [{"id": f"own-{q}", "question": q, "answer": [[cell]]} for q, (_, cell) in queries.items()]
    questions = {(source := make_database(tmp_path, "sqlite", FREIGHT)): asked}
    model = Scripted({question: [sql(query)] * 2 for question, (query, _) in queries.items()}, steerable=True)
    with ExitStack() as stack:
        trial = Trial(tmp_path, "scripted", stack)
        gateway(trial.opened(source, "views")[1], model).run_each(
            trial.tasks(["without", "views"], questions)
        )
        assert ["driver_name" in prompt for prompt in model.prompts()] == [False, False, True, True]

        resumed = Trial(tmp_path, "scripted", stack)
        assert list(resumed.tasks(["without", "views"], questions)) == []
        scored = {
            arm + " + joins" * fills: resumed.outcomes(arm, questions, fills)
            for arm in ("without", "views", "values", "names")
            for fills in (False, True)
        }
    result = json.loads(json.dumps(summary(scored)))
    right = {name: row["right"] for name, row in result["rows"].items()}
    assert right == {"without": 0, "without + joins": 1, "views": 1, "views + joins": 2}
    assert result["gains"]["all"]["points"].startswith("+100.0") and "values" not in result["gains"]
