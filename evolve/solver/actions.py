"""Carries out a step, and says what came of it."""

import re
from dataclasses import dataclass, field, replace
from typing import Self

from evolve.errors import InputError
from evolve.language.words import locate
from evolve.prompts.steps import WRITE, Step
from evolve.solver.observation import observed
from evolve.sources.protocol import Cell
from evolve.store.records import Failure
from evolve.tools.checks import doubts, is_constant
from evolve.tools.parameters import checked_arguments
from evolve.tools.programs import Program, ProgramError, quoted, read_program
from evolve.tools.results import Result, preview
from evolve.tools.runner import Runner


@dataclass
class Effect:
    """What one step did, and what the model is told of it."""

    step: Step
    observation: str = ""
    failure: Failure | None = None
    program: Program | None = None
    result: Result = field(default_factory=Result)
    doubts: list[str] = field(default_factory=list)
    general: bool = True
    """False where the code holds an earlier step's result as a constant, and so would go stale."""
    call: str = ""
    """For a call of a stored tool, the expression that makes it."""
    repairs: tuple[str, ...] = ()
    """The kinds of repair that the policy made to what the model wrote."""


@dataclass(eq=False)
class Candidate:
    """An answer that a search puts forward for the vote."""

    rows: list[list[Cell]]
    effect: Effect
    sentence: str = ""
    caveat: str = ""
    """What the model chose, where another plausible reading would give other rows."""
    is_span: bool = False
    """The rows are words copied from the effect's result, not the result itself."""
    sure: bool = True
    """False where the model has not seen the doubts about it, and so has not stood by it."""

    @classmethod
    def of(cls, effect: Effect) -> Self:
        """A step's result, taken as the answer with no word from the model."""
        return cls(effect.result.rows, effect, sure=not effect.doubts)


def act(
    runner: Runner, question: str, step: Step, earlier: list[Effect], without: str, rows_shown: int,
    capable: bool,
) -> Effect:  # fmt: skip
    """`without` names a tool that the step may not use. A capable model's code is not held to any words."""
    say = runner.catalog.prompts.text
    earlier = [effect for effect in earlier if effect.program]
    # Lone values that earlier steps found, and that the question does not give.
    learnt = {
        value: effect
        for effect in earlier
        if [len(row) for row in effect.result.rows] == [1]
        for value in _news(effect, question, rows_shown)
    }
    try:
        program, call = _program(runner, step, earlier, learnt, without)
    except (ProgramError, InputError) as error:
        return Effect(step, say("solver.say.error", line=None, error=error), Failure.ERROR)
    result = runner.run(program.code, program.function, program.arguments, acts=True)
    if without and any(access.method == "call" and access.subject == without for access in result.accesses):
        return Effect(step, say("solver.say.unknown", name=without), Failure.UNKNOWN_TOOL)
    effect = Effect(step, program=program, result=result, call=call)
    if result.error:
        line = result.line if not call and program.code.count("\n") > 1 else None
        told = say("solver.say.error", line=line, error=result.error[:300])
        return replace(effect, observation=told, failure=Failure.ERROR)
    if not result.found:
        return replace(effect, observation=say("solver.say.empty"), failure=Failure.EMPTY)
    if not result.side_effects and is_constant(runner, program, result):
        effect.failure, effect.doubts = Failure.CONSTANT, [say("solver.say.constant")]
    else:
        code = f"{program.code} {program.arguments}"
        own = doubts(runner, question, code, result)
        # A step that copies an earlier result may rely on what that step did with the question's words.
        copied = [e for e in earlier if any(locate(value, code) for value in _news(e, question, rows_shown))]
        effect.doubts = [doubt for doubt in own if all(doubt in each.doubts for each in copied)]
        stale = effect.doubts != own or any(locate(value, code) for value in learnt if value not in (0, 1))
        effect.general = result.read_prose or not stale
        effect.doubts = [] if capable else effect.doubts
    shown = observed(runner.catalog, result) if capable else preview(result.rows, rows_shown)
    effect.observation = " ".join([shown, *effect.doubts])
    return effect


def _program(
    runner: Runner, step: Step, earlier: list[Effect], learnt: dict[Cell, Effect], without: str
) -> tuple[Program, str]:
    """The code that a step runs. For a stored tool, also the expression that calls it."""
    if step.action == WRITE:
        return read_program(str(step.arguments.get("code", ""))), ""
    written = {each.program.function: each.program for each in earlier if each.program and not each.call}
    if own := written.get(step.action):
        return replace(own, arguments={**own.arguments, **step.arguments}), ""
    tool = runner.tools.get(step.action) if step.action != without else None
    call = _call(step.action, checked_arguments(tool, step.arguments) if tool else step.arguments, learnt)
    return Program(f"def answer(data):\n    return {call}", "answer"), call


def _news(effect: Effect, question: str, rows_shown: int) -> list[Cell]:
    """The values that a step showed, and that the question does not give."""
    cells = dict.fromkeys(cell for row in effect.result.rows[:rows_shown] for cell in row)
    return [cell for cell in cells if cell is not None and str(cell).strip() and not locate(cell, question)]


def _call(tool: str, arguments: dict[str, object], learnt: dict[Cell, Effect]) -> str:
    """An argument that an earlier call found is written as that call, which makes the two a chain."""
    passed = [quoted(tool)]
    for name, value in arguments.items():
        if not re.fullmatch(r"[^\W\d]\w*", name):
            raise ProgramError(f"{name!r} is not the name of a parameter")
        origin = learnt.get(value) if isinstance(value, str | int | float) else None
        passed.append(f"{name}={origin.call}[0][0]" if origin and origin.call else f"{name}={value!r}")
    return f"data.call({', '.join(passed)})"
