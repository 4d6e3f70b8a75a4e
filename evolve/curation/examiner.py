"""Tells the tool store what is known of each tool: its questions, its errors and better descriptions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import partial

from evolve.explorer.builtin import BuiltinProbes
from evolve.query.tree import Query
from evolve.store.records import Question
from evolve.store.store import Store
from evolve.tools.harness import SourceHarness
from evolve.tools.maker import ToolMaker
from toolstore import Tool
from toolstore.records import Rows

# Each kind of tool, with the operations that show it. The first that fits is taken.
_KINDS = {
    "changes": {"change"},
    "shares": {"ratio"},
    "rankings": {"max", "min", "sort"},
    "breakdowns": {"each"},
    "totals": {"sum", "avg"},
    "counts": {"count"},
}


class Examiner(SourceHarness):
    """Tests each tool against the questions that it was kept for."""

    def __init__(self, store: Store, maker: ToolMaker, probes: BuiltinProbes) -> None:
        super().__init__(maker.runner, maker.trials)
        self._maker = maker
        self._probes = probes
        self.questions: dict[str, list[Question]] = defaultdict(list)
        self._disputed = Counter[str]()
        self.offered: dict[str, list[str]] = {}
        for question in store.each(Question, self.runner.catalog.name):
            if question.status == "kept" and question.tool:
                self.questions[question.tool].append(question)
            elif question.stage == "review" and question.attempt and not question.finding.exact:
                self._disputed[question.tool] += 1

    def cases(self, tool: Tool) -> Iterator[bool]:
        """Each witness is computed anew, so that new rows change both sides."""
        if tool.origin not in ("builtin", "user") and not (self.questions[tool.name] or tool.evidence.usable):
            # A model wrote it for these questions alone, and people rejected its answer to each.
            yield from [False] * self._disputed[tool.name]
        for question in self.questions[tool.name]:
            if question.arguments.keys() == {p.name for p in tool.parameters} and (
                rows := self._witness(question)
            ):
                yield self.runner.catalog.agree(self.result(tool, question.arguments).rows, rows)

    def enrich(self, tool: Tool) -> None:
        runner = self.runner.for_trials(*tool.reads)
        run = (
            partial(self.result, tool) if runner is self.runner else partial(runner.run, tool.code, tool.name)
        )
        if not tool.result:
            self._maker.describe(tool, run(tool.examples[0].arguments))
        self._maker.note_errors(tool, run)

    def descriptions(self, tool: Tool) -> Iterable[str]:
        return self.offered.get(tool.name, [])

    def _witness(self, question: Question) -> Rows:
        if question.finding.probe:
            result = self.runner.call(question.finding.probe, question.arguments)
        elif question.finding.query:
            result = self._probes.run(Query.from_json(question.finding.query), question.arguments)
        else:
            return []
        return result.rows if result.found else []
