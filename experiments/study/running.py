"""Has one arm answer its questions, and scores it."""

from typing import Any

import evolve
from evolve.environment import Environment
from evolve.training.scoring import score
from evolve.workspace.identity import named_source
from evolve.workspace.resources import Resources
from experiments.common import Database, evaluate
from experiments.engines import processor
from experiments.study.baselines import Baselines
from experiments.study.design import Arm, Study
from experiments.study.stores import Stores

_KEPT_OF_AN_ANSWER = ("right", "status", "confidence", "path", "tokens")


def run(
    study: Study, arm: Arm, stores: Stores, sample: list[Database], model: str, config: dict[str, Any]
) -> dict[str, Any]:
    store = stores.of(arm)
    with stores.sharing_answers(store), evolve.open(store) as workspace:
        if arm.baseline:
            scored = _baseline(workspace.resources, study, arm.baseline, sample, model, config)
        else:
            settings = {**config, "solver": {"tokens": study.answer_tokens, **arm.solver}}
            options = {"mode": arm.mode, "model": model, "config": settings}
            sources = [(env_for(workspace.resources, each, config).name, each.questions) for each in sample]
            scored = [
                a for name, qs in sources for a in evaluate(workspace, qs, source=name, **options)["answers"]
            ]
        status = workspace.status()
    ids = [str(known.id) for database in sample for known in database.questions]
    return {
        "settings": arm.model_dump(exclude_defaults=True),
        "processor": processor(),
        "campaigns": {key: status[key] for key in ("tokens", "questions", "tools_by_origin")},
        "answers": {
            key: {field: answer[field] for field in _KEPT_OF_AN_ANSWER}
            for key, answer in zip(ids, scored, strict=True)
        },
    }


def env_for(resources: Resources, database: Database, config: dict[str, Any]) -> Environment:
    record = named_source(resources.records(), database.path.name)
    assert record
    return resources.environment(record, config)


def _baseline(
    resources: Resources, study: Study, baseline: str, sample: list[Database], model: str,
    config: dict[str, Any],
) -> list[dict[str, Any]]:  # fmt: skip
    """All sources' questions go to the model together, so that its batches are full."""
    envs = [env_for(resources, database, config) for database in sample]
    gateway = resources.gateway([model], envs[0].settings, study.seed)
    gateway.payer = "ask"
    methods = [Baselines(env, study.answer_tokens) for env in envs]
    asked = [
        (each, known) for each, database in zip(methods, sample, strict=True) for known in database.questions
    ]
    if baseline == "code_agent":
        from experiments.study.code_agent import answer

        answers = [answer(each, gateway, known.question) for each, known in asked]
    else:
        tasks = (each.answer(baseline, known.question) for each, known in asked)
        answers = list(filter(None, gateway.run_each(tasks)))
    equalities = {env.name: env.catalog.kind.equality for env in envs}
    return list(score(answers, [known for _, known in asked], equalities)["answers"])
