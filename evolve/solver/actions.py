"""Carries out a step, and says what came of it."""

import re
from dataclasses import dataclass, field, replace

from evolve.errors import InputError
from evolve.linking.values import locate
from evolve.prompts.steps import WRITE, Step
from evolve.sources.protocol import Cell
from evolve.tools.checks import doubts, is_constant
from evolve.tools.parameters import checked_arguments
from evolve.tools.programs import Program, ProgramError, quoted, read_program
from evolve.tools.results import Result, preview
from evolve.workbench import Workbench

_CHARACTERS, _PAGE_CHARACTERS = 1_024, 6_000


@dataclass
class Effect:
    observation: str
    program: Program | None = None
    result: Result = field(default_factory=Result)
    doubts: list[str] = field(default_factory=list)
    general: bool = True
    """False where the code holds an earlier step's result as a constant, and so would go stale."""
    constant: bool = False
    """The result owes nothing to the data, so it is never an answer."""
    call: str = ""
    """For a call of a stored tool, the expression that makes it."""


def act(
    bench: Workbench, question: str, step: Step, earlier: list[Effect], without: str, rows_shown: int
) -> Effect:
    say = bench.catalog.prompts.text
    earlier = [effect for effect in earlier if effect.program]
    # Lone values that earlier steps found, and that the question does not give.
    learnt = {
        value: effect
        for effect in earlier
        if [len(row) for row in effect.result.rows] == [1]
        for value in _news(effect, question, rows_shown)
    }
    written = {each.program.function: each.program for each in earlier if each.program and not each.call}
    call = ""
    try:
        if step.action == WRITE:
            program = read_program(str(step.arguments.get("code", "")))
        elif own := written.get(step.action):
            program = replace(own, arguments={**own.arguments, **step.arguments})
        else:
            tool = bench.tools.get(step.action) if step.action != without else None
            call = _call(
                step.action, checked_arguments(tool, step.arguments) if tool else step.arguments, learnt
            )
            program = Program(f"def answer(data):\n    return {call}", "answer")
    except (ProgramError, InputError) as error:
        return Effect(say("solver.say.error", line=None, error=error))
    result = bench.runner.run(program.code, program.function, program.arguments, acts=True)
    if without and any(access.method == "call" and access.subject == without for access in result.accesses):
        return Effect(say("solver.say.unknown", name=without))
    if result.error:
        line = result.line if not call and program.code.count("\n") > 1 else None
        return Effect(
            say("solver.say.error", line=line, error=result.error[:300]), program, result, call=call
        )
    if not result.found:
        return Effect(say("solver.say.empty"), program, result, call=call)
    code = f"{program.code} {program.arguments}"
    constant = not result.side_effects and is_constant(bench.runner, program, result)
    own_doubts = [say("solver.say.constant")] if constant else doubts(bench.runner, question, code, result)
    # A step that copies an earlier result may rely on what that step did with the question's words.
    copied = [e for e in earlier if any(locate(value, code) for value in _news(e, question, rows_shown))]
    found = [doubt for doubt in own_doubts if constant or all(doubt in effect.doubts for effect in copied)]
    stale = found != own_doubts or any(locate(value, code) for value in learnt if value not in (0, 1))
    room = _PAGE_CHARACTERS if bench.catalog.survey.kind == "web" and rows_shown >= 30 else _CHARACTERS
    observation = " ".join([preview(result.rows, rows_shown, room), *found])
    return Effect(observation, program, result, found, bench.catalog.is_text or not stale, constant, call)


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
