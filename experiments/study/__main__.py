"""Runs a study from its settings file. The same command resumes it, as campaigns and calls are stored."""

import json
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path

from evolve.models.providers import DEFAULT_MODEL
from experiments.common import RESULTS, parser_for
from experiments.study import report
from experiments.study.design import Study
from experiments.study.running import run
from experiments.study.stores import Stores


def main(arguments: Sequence[str] | None = None) -> None:
    parser = parser_for(__doc__)
    parser.add_argument("settings", type=Path, help="a file such as experiments/studies/spider.toml")
    parser.add_argument("--tokens", type=int, help="of each campaign, in place of the file's")
    parser.add_argument("--only", nargs="+", metavar="ARM", help="the others keep their recorded answers")
    parser.add_argument("--config", type=Path, help="Evolve's settings, as for a model's address")
    parser.add_argument("--out", type=Path, default=RESULTS / "studies")
    given = parser.parse_args(arguments)
    study, name = Study.read(given.settings), given.settings.stem
    if unknown := set(given.only or ()) - {arm.name for arm in study.arms}:
        parser.error(f"{given.settings} has no arm called {unknown.pop()}")
    if given.tokens not in (None, study.tokens):
        study.tokens, name = given.tokens, f"{name}-{given.tokens}"
    if given.model != DEFAULT_MODEL:
        name += "-" + re.sub(r"\W+", "-", given.model)
    config = tomllib.loads(given.config.read_text(encoding="utf-8")) if given.config else {}
    sources = [database.path for database in study.sample(given.data, None)]
    stores, file = Stores(study, sources, given.runs, given.model, config), given.out / f"{name}.json"
    setup = {"model": given.model, "study": study.model_dump(exclude={"arms"})}
    for arm in study.arms:
        if given.only and arm.name not in given.only:
            continue
        outcome = run(study, arm, stores, study.sample(given.data, arm.questions), given.model, config)
        earlier = json.loads(file.read_bytes()) if file.exists() else {}
        known = (earlier["arms"] if earlier.get("study") == setup["study"] else {}) | {arm.name: outcome}
        arms = {each.name: known[each.name] for each in study.arms if each.name in known}
        for each in arms.values():
            each["figures"] = report.figures(each["answers"], next(iter(arms.values()))["answers"])
        print(report.write({**setup, "arms": arms}, given.out / name), flush=True)


if __name__ == "__main__":
    main()
