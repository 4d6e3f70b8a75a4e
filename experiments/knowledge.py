"""Measures what knowledge gives a small model alone: no composer, no stored tool, one greedy try.

Every reply is kept, and the same command resumes. Joins filled in are scored from the same replies.
"""

import json
import random
import shutil
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import evolve
from evolve.environment import Environment
from evolve.files import QuestionLine
from evolve.matching.matcher import Matcher
from evolve.models.tasks import Task, complete
from evolve.prompts.formats import FORMATS
from evolve.query.lookups import Lookups
from evolve.query.ways import Ways
from evolve.solver.overview import Overview
from evolve.solver.policies.choice import Policies
from evolve.solver.policies.policy import Turn
from evolve.solver.policies.query import QueryPolicy
from evolve.store.records import Note
from evolve.tools.programs import ProgramError, read_program
from evolve.tools.results import Result, preview
from evolve.training.scoring import is_right
from evolve.workspace.resources import Resources
from experiments.common import empty_store, opened, parser_for, save
from experiments.no_model import FIELD_SETS, Outcomes, Question, databench_cells, gain, questions_by_source

SAMPLE, SEED = 150, 0
_ALONE = {"solver": {"tools": 0}, "explorer": {"probes": 0}}


class WithoutViews(Overview):
    """Shows values and meanings, but no name that a table looks up."""

    @cached_property
    def lookups(self) -> Lookups:
        return {table: [] for table in self.schema.tables}


class NamesAndOneRow(WithoutViews):
    """The prompt without knowledge: the names of the columns, one row of each table, and the join paths."""

    def brief(self, subject: str, reads: Sequence[str] = ()) -> str:
        fitting = self._fitting(subject, reads, most_columns=100)
        tables = [
            {
                "name": self._quoted(table.name),
                "meaning": "",
                "columns": [self._quoted(column.name) for column in table.columns],
                "sample": [
                    preview([[cell[:24] if isinstance(cell, str) else cell for cell in row]])[1:-1]
                    for row in table.sample[:1]
                ],
                "remarks": [],
            }
            for table in fitting
        ]
        return self._catalog.prompts.text(
            "source.overview",
            dialect={"sqlite": "SQLite", "duckdb": "DuckDB"}[self._catalog.survey.dialect],
            tables=tables,
            facts=[note.text for note in self._facts(fitting)],
            functions=[],
            documentation="",
            titles=[],
        )


class NoWays(Ways):
    """Finds no join, so that only the names that the views show are fetched."""

    def clear(self, starts: Mapping[str, str], ends: Collection[str]) -> None:
        return None


@dataclass(frozen=True)
class Arm:
    """One way to prompt the model."""

    overview: type[Overview]
    notes: str
    """`none`, those that are `found` with no model, or those and the columns that the model has `named`."""


ARMS = {
    "without": Arm(NamesAndOneRow, "none"),
    "views": Arm(Overview, "found"),
    "values": Arm(WithoutViews, "found"),
    "names": Arm(Overview, "named"),
}
# Each part's gain is that of the first row over the second.
_PARTS = {
    "all": ("views + joins", "without"),
    "values and views": ("views", "without"),
    "values": ("values", "without"),
    "views": ("views", "values"),
    "joins, after views": ("views + joins", "views"),
    "joins alone": ("without + joins", "without"),
    "a model's names": ("names + joins", "views + joins"),
}


def sample(data: Path) -> dict[Path, list[Question]]:
    """The same questions each time, drawn evenly from all the field sets' dev questions."""
    pool = [
        (source, question)
        for name in FIELD_SETS
        for source, questions in sorted(questions_by_source(data, name).items())
        for question in questions
    ]
    drawn: dict[Path, list[Question]] = {}
    for index in sorted(random.Random(SEED).sample(range(len(pool)), SAMPLE)):
        drawn.setdefault(pool[index][0], []).append(pool[index][1])
    return dict(sorted(drawn.items(), key=lambda each: -len(each[1])))


def store_for(runs: Path, source: Path, notes: str, model: str) -> Path:
    """A store with no tools. One that is already there is used again."""
    store = runs / notes / f"{source.stem}.db"
    if store.exists():
        return store
    store.parent.mkdir(parents=True, exist_ok=True)
    partial = store.with_suffix(".partial")
    if notes == "found":
        return empty_store(partial, source).rename(store)
    shutil.copy(store_for(runs, source, "found", model), partial)
    if notes == "none":
        with opened(partial) as (_, env):
            running = [note for note in env.store.each(Note, env.name) if note.form]
            env.store.save(*(note.model_copy(update={"status": "refused"}) for note in running))
    with evolve.open(partial) as workspace:
        workspace.explore(source, model=model if notes == "named" else "none", questions=0, config=_ALONE)
    return partial.rename(store)


class Trial:
    """Asks the sample in each arm, and keeps the replies in one file."""

    def __init__(self, runs: Path, model: str, stack: ExitStack) -> None:
        self._runs, self._model, self._stack = runs, model, stack
        self._file = runs / "replies.jsonl"
        lines = self._file.read_text(encoding="utf-8").splitlines() if self._file.exists() else []
        self.replies: dict[tuple[str, str], dict[str, Any]] = {
            (each["arm"], each["id"]): each for each in map(json.loads, lines) if each["model"] == model
        }
        self.opened = cache(self._open)

    def ask(self, arms: Sequence[str], questions: dict[Path, list[Question]]) -> None:
        """One source at a time, so that its prefix is computed once, and a run cut short has pairs."""
        resources, env, _ = self.opened(next(iter(questions)), arms[0])
        resources.gateway([self._model], env.settings).run_each(self.tasks(arms, questions))

    def tasks(self, arms: Sequence[str], questions: dict[Path, list[Question]]) -> Iterator[Task[None]]:
        for source, asked in questions.items():
            for arm in arms:
                for question in asked:
                    if (arm, question["id"]) not in self.replies:
                        yield self._ask(arm, self.opened(source, arm)[2], question)

    def _ask(self, arm: str, policy: QueryPolicy, question: Question) -> Task[None]:
        prompt = yield from policy.prompt(question["question"], "", 0)
        turn = Turn(question["question"], prompt, list(prompt.messages), [], None, None, "any", "", 0, 0)
        reply = yield from complete(policy.next_call(turn))
        self.replies[arm, question["id"]] = kept = {
            "arm": arm,
            "id": question["id"],
            "model": self._model,
            "reply": reply.text,
            "finish": reply.finish,
            "tokens": reply.computed_tokens,
        }
        with self._file.open("a", encoding="utf-8") as file:
            file.write(json.dumps(kept, ensure_ascii=False) + "\n")

    def outcomes(self, arm: str, questions: dict[Path, list[Question]], fills: bool) -> Outcomes:
        """Whether each reply is right, with the joins filled in or with only the views' names fetched."""
        found: Outcomes = {}
        for source, asked in questions.items():
            for question in asked:
                if kept := self.replies.get((arm, question["id"])):
                    _, env, policy = self.opened(source, arm)
                    policy.ways = (Ways if fills else NoWays)(policy.materials.overview.schema)
                    found[question["id"]] = _outcome(env, policy, question, kept)
        return found

    def _open(self, source: Path, arm: str) -> tuple[Resources, Environment, QueryPolicy]:
        store = store_for(self._runs, source, ARMS[arm].notes, self._model)
        resources, env = self._stack.enter_context(opened(store, _ALONE))
        materials = Policies(env, Matcher(env.catalog, env.tools)).free.materials
        overview = ARMS[arm].overview(env.catalog, materials.notebook)
        return resources, env, QueryPolicy(replace(materials, overview=overview))


def _outcome(
    env: Environment, policy: QueryPolicy, question: Question, kept: dict[str, Any]
) -> dict[str, Any]:
    try:
        if kept["finish"] != "stop":
            raise ProgramError("it was cut off")
        program = read_program(policy.completed(FORMATS["code"].parse(kept["reply"]).arguments["code"]))
        result = env.runner.run(program.code, program.function, program.arguments)
    except ProgramError as error:
        result = Result(error=str(error))
    if question["id"].startswith("databench"):
        right = databench_cells(result.rows) == databench_cells(question["answer"])
    else:
        right = is_right(result.rows, QuestionLine.model_validate(question), env.catalog.kind.equality)
    return {"right": right and not result.error, "ran": not result.error, "tokens": kept["tokens"]}


def summary(scored: dict[str, Outcomes]) -> dict[str, Any]:
    """Each row's score, and each part's gain on the questions that both of its rows have."""
    rows = {
        name: {
            "questions": len(outcomes),
            **{key: sum(each[key] for each in outcomes.values()) for key in ("right", "ran", "tokens")},
            "right by set": dict(Counter(key.partition("-")[0] for key, e in outcomes.items() if e["right"])),
        }
        for name, outcomes in scored.items()
        if outcomes
    }
    gains = {}
    for part, names in _PARTS.items():
        if both := sorted(scored[names[0]].keys() & scored[names[1]].keys()):
            now, before = ([{key: scored[name][key] for key in both}] for name in names)
            gains[part] = {"questions": len(both), "points": gain(now, before)}
    return {"rows": rows, "gains": gains}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--arms", nargs="*", choices=ARMS, default=list(ARMS), help="none: only score")
    parser.add_argument("--sources", nargs="+", help="only these, by their files' names without the ending")
    parser.add_argument("--each", type=int, help="only the sample's first so many questions of each source")
    given = parser.parse_args(arguments)
    whole = sample(given.data)
    if unknown := set(given.sources or ()) - {source.stem for source in whole}:
        parser.error(f"the sample has no source called {min(unknown)}")
    questions = {
        source: asked[: given.each]
        for source, asked in whole.items()
        if not given.sources or source.stem in given.sources
    }
    with ExitStack() as stack:
        trial = Trial(given.runs / "knowledge", given.model, stack)
        # The first two arms go together, as the main figure needs both.
        for arms in filter(None, [given.arms[:2], *([arm] for arm in given.arms[2:])]):
            trial.ask(arms, questions)
        scored = {
            arm + " + joins" * fills: trial.outcomes(arm, questions, fills)
            for arm in ARMS
            for fills in (False, True)
        }
    sets = Counter(each["id"].partition("-")[0] for asked in questions.values() for each in asked)
    result = {"model": given.model, "sample": dict(sets), **summary(scored)}
    print(json.dumps(result, indent=1))
    if questions == whole:
        save("knowledge", result)


if __name__ == "__main__":
    main()
