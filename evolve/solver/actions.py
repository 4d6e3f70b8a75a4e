"""Carries out a step, and says what came of it."""

import re
from dataclasses import dataclass, field

from evolve.linking.values import locate
from evolve.prompts.steps import WRITE, Step
from evolve.results import Result, preview
from evolve.toolmaking.checks import doubts
from evolve.toolmaking.programs import Program, ProgramError, quoted, read_program
from evolve.workbench import Workbench


@dataclass
class Effect:
    observation: str
    program: Program | None = None
    result: Result = field(default_factory=Result)
    doubts: list[str] = field(default_factory=list)
    general: bool = True
    """False where the code holds an earlier step's result as a constant, and so would go stale."""
    call: str = ""
    """For a call of a stored tool, the expression that makes it."""


def act(
    bench: Workbench, question: str, step: Step, earlier: list[Effect], without: str, rows_shown: int
) -> Effect:
    say = bench.prompts.text
    # Lone values that earlier steps found, and that the question does not give.
    learnt = {
        effect.result.rows[0][0]: effect
        for effect in earlier
        if [len(row) for row in effect.result.rows] == [1] and not locate(effect.result.rows[0][0], question)
    }
    call = ""
    try:
        if step.action == WRITE:
            program = read_program(str(step.arguments.get("code", "")))
        else:
            call = _call(step, learnt)
            program = Program(f"def answer(data):\n    return {call}", "answer")
    except ProgramError as error:
        return Effect(say("solver.say.error", line=None, error=error))
    result = bench.run(program.code, program.function, program.arguments)
    if any(access.method == "call" and access.subject == without for access in result.accesses):
        return Effect(say("solver.say.unknown", name=without))
    if result.error:
        line = result.line if step.action == WRITE and program.code.count("\n") > 1 else None
        return Effect(say("solver.say.error", line=line, error=result.error[:300]), program, result)
    if not result.found:
        return Effect(say("solver.say.empty"), program, result)
    code = f"{program.code} {program.arguments}"
    # A later step may rely on what an earlier one did with the question's words.
    found = [] if learnt else doubts(bench, question, code, result)
    general = bench.is_text or not any(locate(value, code) for value in learnt if value not in (0, 1))
    return Effect(" ".join([preview(result.rows, rows_shown), *found]), program, result, found, general, call)


def _call(step: Step, learnt: dict[object, Effect]) -> str:
    """An argument that an earlier call found is written as that call, which makes the two a chain."""
    passed = [quoted(step.action)]
    for name, value in step.arguments.items():
        if not re.fullmatch(r"[^\W\d]\w*", name):
            raise ProgramError(f"{name!r} is not the name of a parameter")
        origin = learnt.get(value) if isinstance(value, str | int | float) else None
        passed.append(f"{name}={origin.call}[0][0]" if origin and origin.call else f"{name}={value!r}")
    return f"data.call({', '.join(passed)})"
