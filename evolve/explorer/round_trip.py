"""Checks that a wording leads back to the finding that it came from."""

from evolve.linking.cues import check_cues, operations
from evolve.linking.linker import RELATED
from evolve.linking.words import EXTREMES
from evolve.matching.calibration import log_odds
from evolve.matching.fast import best_guess
from evolve.matching.matcher import Matcher
from evolve.models.tasks import Task
from evolve.store.records import Question
from evolve.tools.checks import doubts
from evolve.tools.maker import ToolMaker
from evolve.workbench import Workbench
from toolstore import Tool

_RIVAL_MARGIN = 1.0
_FAULTS = {
    "left_value": "it adds a value",
    "left_cue": "it adds or flips an operation",
    "missing_cue": "it drops or flips an operation",
    "left_modifier": "it adds a condition",
    "left_column": "it speaks of another column",
    "left_noun": "it speaks of another thing",
    "missing_measure": "it drops a quantity",
}


class RoundTrip:
    def __init__(self, bench: Workbench, matcher: Matcher, maker: ToolMaker) -> None:
        self._bench = bench
        self._matcher = matcher
        self._maker = maker
        self._expected: list[str] = []

    def prepare(self, questions: list[Question]) -> Task[None]:
        """It lets the other tasks have a turn, as a text is embedded three times faster in a batch."""
        matcher = self._matcher
        for question in questions:
            self._expected += [question.text, *matcher.to_embed(matcher.linker.link(question.text))]
        yield []
        matcher.linker.vectors(self._expected)
        self._expected.clear()

    def fault(self, question: Question) -> str:
        tool = self._bench.tools.get(question.tool) if question.tool else question.finding.probe
        if tool is None:
            return ""
        if not self.keeps_values(question):
            return "it drops a value"
        against = self._against_code if not question.finding.exact else self._against_readings
        return against(question, tool) or self._against_columns(question.text, tool)

    def keeps_values(self, question: Question) -> bool:
        return self._maker.phrasing(question.text, question.arguments) is not None

    def drift(self, question: Question) -> float:
        """How many of its words only resemble the literal reading's."""
        tool = self._bench.tools.get(question.tool) if question.tool else question.finding.probe
        ways = self._matcher.against(question.text, tool) if tool and question.finding.exact else []
        return ways[0].features.get("looseness", 0.0) if ways else 0.0

    def held_out(self, question: Question) -> list[tuple[float, bool]]:
        """How the matcher does on a wording that it has not learnt, with the right tool and without."""
        outcomes = []
        for without in (
            dict.fromkeys(["", question.tool]) if question.witness and question.finding.query else []
        ):
            guess = best_guess(
                self._bench.runner,
                self._matcher,
                question.text,
                without,
                chained=self._bench.settings.solver.compose,
            )
            if guess and not guess.match.ignored:
                outcomes.append(
                    (
                        round(log_odds(guess.probability), 2),
                        self._bench.catalog.agree(guess.result.rows, question.witness or []),
                    )
                )
        return outcomes

    def _against_readings(self, question: Question, tool: Tool) -> str:
        ways = self._matcher.against(question.text, tool)
        own = next((match for match in ways if match.arguments == question.arguments), None)
        if own is None:
            return "its values cannot be told apart"
        features = own.features
        if fault := next((fault for feature, fault in _FAULTS.items() if features.get(feature)), ""):
            return fault
        # "The tallest" says which quantity it ranks by, and "the most" does not.
        extremes = [term for term in self._bench.catalog.lexicon.terms(question.text) if term.key in EXTREMES]
        if features.get("missing_implied") and extremes and all(term.counts for term in extremes):
            return "it drops a quantity"
        new, lost = (
            sum(features.get(name, 0) for name in names)
            for names in (
                ("left_unknown", "left_link", "left_degree"),
                ("missing_column", "missing_role", "missing_noun"),
            )
        )
        # "Which shrub" names a kind of plant, and so need not say "plant".
        columns = [self._bench.catalog.columns.get(parameter.column) for parameter in tool.parameters]
        by_kind = sum("." not in name for name in tool.reads) == 1 and any(
            c and c.role == "category" for c in columns
        )
        if features.get("missing_column", 0) + max(0, features.get("missing_noun", 0) - by_kind) > new:
            return "it drops a condition"
        if features.get("left_unknown", 0) > lost:
            return "it adds a condition"
        for rival in self._matcher.match(question.text, tool.name)[:1]:
            closer = rival.score > own.score + _RIVAL_MARGIN
            if closer and not self._bench.catalog.agree(
                self._bench.runner.call(rival.tool, rival.arguments).rows, question.witness or []
            ):
                return f"it reads more like {rival.tool.name}"
        return ""

    def _against_code(self, question: Question, tool: Tool) -> str:
        runner, catalog = self._bench.runner, self._bench.catalog
        result = runner.call(tool, question.arguments)
        if found := doubts(runner, question.text, f"{tool.code} {question.arguments}", result):
            return found[0]
        terms = catalog.names.terms(question.text)
        if unsaid := check_cues(catalog.lexicon, terms, operations(tool.operations), is_code=True).unsaid:
            return f"it drops an operation: {unsaid[0].key}"
        if len(tool.result) == 1 and any(t.kind == "cue" and t.key in ("count", *EXTREMES) for t in terms):
            return ""
        words = [term for term in terms if term.kind == "word"]
        for field in (each for each in tool.result if each.domain in catalog.columns):
            is_label = catalog.columns[field.domain].role == "label"
            name = catalog.names.content_words(field.domain if is_label else field.name)
            if name and all(self._matcher.linker.closest(word, name) < RELATED for word in words):
                return f"it does not ask for {field.name}"
        return ""

    def _against_columns(self, text: str, tool: Tool) -> str:
        """A question must single out each column that its program chose, and name no quantity beside them."""
        names = self._bench.catalog.names
        terms, values = names.terms(text), self._matcher.linker.link(text).mentions
        said, read = {term.key for term in terms}, names.stems_of(tool.reads)
        for term in terms if tool.reads else []:
            if names.kinds.get(term.key) == "measure" and term.key not in read and not term.is_in(values):
                return f"it speaks of {term.text}, which the program does not read"
        for column in (parameter.column for parameter in tool.parameters if parameter.column in tool.reads):
            own = names.stems_of([column])
            for other in sorted({name for mention in values for name in mention.columns} - {column}):
                if (plainer := names.stems_of([other])) < own and not (own - plainer) & said:
                    return f"it could mean {other}"
        return ""
