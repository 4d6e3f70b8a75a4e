"""Asks the solver to write a stale tool anew."""

from evolve.models.tasks import Task
from evolve.solver.dfsdt import Problem
from evolve.solver.solve import Solver
from evolve.tools.programs import ProgramError, restated
from evolve.tools.runner import Runner
from evolve.tools.showing import essence
from toolstore import Tool
from toolstore.records import digest, filled

_SEARCHES = 2


def repaired(solver: Solver, tool: Tool) -> Task[Tool | None]:
    """A repair must give what each example gave. Votes would accept a dropped column's nearest neighbour."""
    example, maker, catalog = tool.examples[0], solver.maker, solver.env.catalog
    question = example.question or filled(tool.description, example.arguments)
    unsaid = [f"{name}: {value}" for name, value in example.arguments.items() if str(value) not in question]
    question += f" ({', '.join(unsaid)})" if unsaid else ""
    remark = catalog.prompts.text(
        "solver.repair.note",
        reason=f"the source no longer has {', '.join(catalog.missing(tool))}",
        code=essence(catalog, tool.code, tool.name, example.arguments),
    )
    solution = yield from solver.search(Problem(question, without=tool.name, remark=remark), _SEARCHES)
    for candidate, search in solution.candidates.items():
        if candidate.effect.program and digest(candidate.rows) == example.digest:
            try:
                draft, arguments = maker.draft(candidate.effect.program, search.trajectory.model, question)
            except ProgramError:
                continue
            if mended := _in_place_of(maker.runner, tool, draft, arguments):
                return mended
    return None


def _in_place_of(runner: Runner, tool: Tool, draft: Tool, arguments: dict[str, object]) -> Tool | None:
    """The draft under the tool's name and parameters, so that its callers go on working."""
    old = {repr(value): name for name, value in tool.examples[0].arguments.items()}
    names = {name: old.get(repr(value), "") for name, value in arguments.items()}
    if sorted(names.values()) != sorted(parameter.name for parameter in tool.parameters):
        return None
    new = {names[parameter.name]: parameter for parameter in draft.parameters}
    mended = tool.model_copy(update=draft.model_dump(include={"reads", "operations", "calls", "origin"}))
    mended.code = restated(draft.code, draft.name, tool.name, tool.description, names)
    mended.parameters = [
        new[each.name].model_copy(update=each.model_dump(include={"name", "required", "default"}))
        for each in tool.parameters
    ]
    mended.result, mended.retired = draft.result, None
    same = all(digest(runner.call(mended, each.arguments).rows) == each.digest for each in tool.examples)
    return mended if same else None
