"""A source as an environment for reinforcement learning: its checked questions, its tools, and a reward."""

import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice
from typing import Any, Literal

from pydantic import BaseModel

from evolve import clock
from evolve.environment import Environment
from evolve.errors import InputError
from evolve.matching.matcher import Matcher
from evolve.prompts.formats import FORMATS
from evolve.prompts.steps import FINISH, GIVE_UP, WRITE, Step, StepError
from evolve.prompts.templates import SOLVER
from evolve.solver.outcome import WITNESS_ROWS
from evolve.solver.policies.choice import Policies
from evolve.store.records import Question, key_of
from evolve.tools.programs import signature
from evolve.training.acting import taken
from evolve.training.reward import Key, reward
from evolve.training.trees import family_of, is_held_out
from evolve.training.verdicts import Verdicts
from evolve.training.wordings import Wordings

Split = Literal["train", "validation"]
Row = dict[str, Any]

_WITHOUT_ITS_TOOL = 0.5
_TOOLS_FOUND = 5


class _Task(BaseModel):
    """All that an episode needs. It travels as one text, as Arrow would merge the keys of arguments."""

    key: Key
    without: str
    """The tool that may be neither shown nor called."""
    today: str | None


class TaskSet:
    """The tasks of one source, and what runs and scores a model's steps on them.

    It keeps no state of an episode, so one serves any number of rollouts.
    """

    def __init__(
        self, env: Environment, validation: float = 0.1, questions: int = 0, template: str | None = None
    ) -> None:
        """`questions` are added to the campaigns', with other values.

        With a `template`, a reply is text in the solver's format, and `reward` scores it. With none, the
        model calls the tools of an `episode`.
        """
        if env.catalog.kind.has_side_effects:
            raise InputError(
                f"{env.name} allows side effects, and a model in training would cause thousands."
            )
        if not 0 <= validation < 1 or questions < 0:
            raise InputError("The validation share must lie between 0 and 1, and questions be 0 or more.")
        self._env, self._validation, self._more, self._template = env, validation, questions, template
        self._matcher = Matcher(env.catalog, env.tools)
        self._policy = Policies(env, self._matcher).for_template(template or SOLVER)
        self._wordings = Wordings(env, self._matcher)
        self._turn = threading.RLock()

    def tasks(self, split: Split = "train") -> list[Row]:
        """Rows for `Dataset.from_list`. No family of questions is in both splits."""
        if split not in ("train", "validation"):
            raise InputError(f"The split must be train or validation, and not {split}.")
        held = split == "validation"
        return [row for row in self._all if is_held_out(row["family"], self._validation) == held]

    @cached_property
    def _all(self) -> list[Row]:
        verdicts, rows, seen = (
            Verdicts(self._env.store, self._env.tools, self._env.record),
            list[Row](),
            set(),
        )
        kept = (q for q in self._env.store.each(Question, self._env.name) if q.status in ("kept", "open"))
        more = islice(self._wordings.asked(list(self._matcher.tools.values()), seed=0), self._more)
        for question in chain(kept, (each.question for each in more)):
            standing = verdicts.standing(question)
            # A person's answer needs no solver. Any other must have been reached from the question's words.
            given = question.witness if question.origin == "user" else None
            is_checked = given or (standing.answer and (question.solved or not question.attempt))
            if is_checked and not (standing.objection or standing.doubt or question.text.casefold() in seen):
                seen.add(question.text.casefold())
                rows += self._rows(question, family_of(question, standing.tool), bool(given))
        return rows

    def episode(self) -> "Episode":
        """Pass this as `environment_factory` to TRL's `GRPOTrainer`."""
        return Episode(self)

    def reward(self, completions: Sequence[Any], task: Sequence[str], **_: Any) -> list[float]:
        """A reward function for TRL, for tasks with a template. Each completion is one step, as text."""
        rewards = []
        for completion, own in zip(completions, task, strict=True):
            text, steps = completion if isinstance(completion, str) else completion[-1]["content"], []
            with suppress(StepError):
                steps.append(FORMATS[self._env.settings.solver.format].parse(text))
            rewards.append(self.score(own, steps))
        return rewards

    def observe(self, task: str, step: Step) -> str:
        """Run one step in the sandbox. What it says never depends on the answer."""
        own = _Task.model_validate_json(task)
        with self._turn, clock.on(own.today):
            return taken(self._env.runner, self._policy, own.key.question, step, own.without).observation

    def search(self, task: str, query: str) -> str:
        with self._turn:
            found = self._policy.tools([query], _Task.model_validate_json(task).without)[:_TOOLS_FOUND]
        return "\n".join(f"- {t.name}({signature(t.parameters)}): {t.description}" for t, _ in found)

    def score(self, task: str, steps: Sequence[Step]) -> float:
        """1 if the last step that ran gives the answer, and else 0. Nothing after `finish` counts."""
        own = _Task.model_validate_json(task)
        end = next((at for at, step in enumerate(steps) if step.action in (FINISH, GIVE_UP)), len(steps))
        if not end or any(step.action == GIVE_UP for step in steps[end : end + 1]):
            return 0.0
        said = str(steps[end].arguments.get("answer", "")) if end < len(steps) else ""
        with self._turn, clock.on(own.today):
            effect = taken(self._env.runner, self._policy, own.key.question, steps[end - 1], own.without)
            return reward(self._env.runner, own.key, effect, said)

    def _rows(self, question: Question, family: str, is_given: bool) -> Iterator[Row]:
        """None for a question that a guess could win, or whose answer the data no longer gives."""
        env, today = self._env, self._wordings.day_of(question)
        key = Key(question=question.text, rows=(is_given and question.witness) or question.rows)
        with clock.on(today):
            if stored := env.tools.get(question.tool) if question.tool else None:
                tool, key.arguments = env.tools.resolve(stored, question.arguments)
                now, key.tool = env.runner.call(tool, key.arguments).rows, tool.name
                if is_given and not env.catalog.agree(now, key.rows):
                    return
                key.rows = now
            if key.is_guessable or len(key.rows) > WITNESS_ROWS:
                return
            without = key.tool if is_held_out(key_of(question.id), _WITHOUT_ITS_TOOL) else ""
            prompt = self._prompt(question.text, without)
        task = _Task(key=key, without=without, today=today).model_dump_json()
        yield {"prompt": prompt, "question": question.text, "family": family, "task": task}

    def _prompt(self, question: str, without: str) -> list[dict[str, str]]:
        policy, form = self._policy, self._env.settings.solver.format
        system, asked = policy.prompt_with(question, policy.tools([question], without), form).messages
        told = system.content
        if self._template is None:
            told = policy.prompts.text(
                "training.episode",
                overview=policy.tables_and_rules(question, documents=True),
                api=policy.materials.overview.api,
                documents=self._env.catalog.kind.documents,
            )
        return [{"role": "system", "content": told}, {"role": "user", "content": asked.content}]


class Episode:
    """One rollout, as TRL drives it. TRL shows the model each other public method, with its docstring."""

    def __init__(self, tasks: TaskSet) -> None:
        self._tasks, self._task, self._steps = tasks, "", list[Step]()

    def reset(self, task: str, **_: Any) -> None:
        self._task, self._steps = task, []

    def get_reward(self) -> float:
        return self._tasks.score(self._task, self._steps)

    def search_tools(self, query: str) -> str:
        """Find more stored tools.

        Args:
            query: What the tool should answer.
        """
        return self._tasks.search(self._task, query)

    def call_tool(self, name: str, arguments: dict[str, Any] | None = None) -> str:
        """Run a stored tool, and show its rows.

        Args:
            name: The tool's name.
            arguments: A value for each of its parameters.
        """
        given = json.loads(arguments) if isinstance(arguments, str) else arguments
        return self._take(Step(action=name, arguments=given or {}))

    def write_tool(self, code: str) -> str:
        """Define a new tool in Python, run it with its default arguments, and show its rows.

        Args:
            code: A function whose first parameter is `data`.
        """
        return self._take(Step(action=WRITE, arguments={"code": code}))

    def finish(self, answer: str) -> str:
        """Give the answer, once the last result holds it. No later step counts.

        Args:
            answer: The answer in words, or the span of text that is the answer.
        """
        self._steps.append(Step(action=FINISH, arguments={"answer": answer}))
        return ""

    def _take(self, step: Step) -> str:
        self._steps.append(step)
        return self._tasks.observe(self._task, step)
