"""Checks that a wording leads back to the finding that it came from."""

from evolve.language.words import EXTREMES
from evolve.linking.cues import check_cues, operations
from evolve.linking.linker import RELATED
from evolve.matching.calibration import log_odds
from evolve.matching.fast import best_guess
from evolve.matching.matcher import Match, Matcher
from evolve.models.tasks import Task
from evolve.store.records import Question
from evolve.tools.checks import doubts
from evolve.tools.maker import ToolMaker
from evolve.tools.runner import Runner
from toolstore import Tool

_RIVAL_MARGIN = 1.0
# The matcher's features that show a wording to be unfaithful, and the reason that each gives.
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
    """Tells, with no model, whether a wording still asks for what its probe does."""

    def __init__(self, runner: Runner, matcher: Matcher, maker: ToolMaker, chained: bool = True) -> None:
        """`chained` says whether the fast path may chain tools, so that `held_out` measures it as it runs."""
        self._runner, self._catalog = runner, runner.catalog
        self._matcher, self._maker, self._chained = matcher, maker, chained
        self._to_embed: list[str] = []

    def prepare(self, questions: list[Question]) -> Task[None]:
        """Embed their words. The other tasks add theirs first, as one large batch is three times faster."""
        matcher = self._matcher
        for question in questions:
            self._to_embed += [question.text, *matcher.to_embed(matcher.linker.link(question.text))]
        yield []
        matcher.linker.vectors(self._to_embed)
        self._to_embed.clear()

    def fault(self, question: Question) -> str:
        """Why the wording is unfaithful, or nothing if no reason is seen."""
        if (tool := self._tool(question)) is None:
            return ""
        if not self.keeps_values(question):
            return "it drops a value"
        against = self._against_statement if question.finding.exact else self._against_code
        return against(question, tool) or self._against_columns(question.text, tool)

    def keeps_values(self, question: Question) -> bool:
        return self._maker.phrasing(question.text, question.arguments) is not None

    def drift(self, question: Question) -> float:
        """How far its words only resemble those of the probe's statement."""
        tool = self._tool(question)
        ways = self._matcher.against(question.text, tool) if tool and question.finding.exact else []
        return ways[0].features.get("looseness", 0.0) if ways else 0.0

    def held_out(self, question: Question) -> list[tuple[float, bool]]:
        """The matcher's log odds on a new wording, and whether it is right: with its tool, and without."""
        if not (question.witness and question.finding.query):
            return []
        guesses = (
            best_guess(self._runner, self._matcher, question.text, without, chained=self._chained)
            for without in dict.fromkeys(["", question.tool])
        )
        return [
            (round(log_odds(guess.odds), 2), self._catalog.agree(guess.result.rows, question.witness))
            for guess in guesses
            if guess and not guess.match.ignored
        ]

    def _tool(self, question: Question) -> Tool | None:
        return self._runner.tools.get(question.tool) if question.tool else question.finding.probe

    def _against_statement(self, question: Question, tool: Tool) -> str:
        """A built-in probe has a literal statement, with which the matcher compares the wording."""
        ways = self._matcher.against(question.text, tool)
        own = next((match for match in ways if match.arguments == question.arguments), None)
        if own is None:
            return "its values cannot be told apart"
        if fault := next((fault for feature, fault in _FAULTS.items() if own.features.get(feature)), ""):
            return fault
        # "The tallest" says which quantity it ranks by, and "the most" does not.
        extremes = [term for term in self._catalog.lexicon.terms(question.text) if term.key in EXTREMES]
        if own.features.get("missing_implied") and extremes and all(term.counts for term in extremes):
            return "it drops a quantity"
        return self._changed_condition(own) or self._closer_rival(question, own)

    def _changed_condition(self, match: Match) -> str:
        """A new word may stand in for a lost one. A surplus of either changes a condition."""

        def count(*features: str) -> float:
            return sum(match.features.get(name, 0) for name in features)

        # "Which shrub" names a kind of plant, and so need not say "plant".
        columns = (self._catalog.columns.get(parameter.column) for parameter in match.tool.parameters)
        one_table = sum("." not in name for name in match.tool.reads) == 1
        by_kind = one_table and any(column and column.role == "category" for column in columns)
        lost = count("missing_column") + max(0, count("missing_noun") - by_kind)
        if lost > count("left_unknown", "left_link", "left_degree"):
            return "it drops a condition"
        if count("left_unknown") > count("missing_column", "missing_role", "missing_noun"):
            return "it adds a condition"
        return ""

    def _closer_rival(self, question: Question, own: Match) -> str:
        for rival in self._matcher.match(question.text, own.tool.name)[:1]:
            if rival.score > own.score + _RIVAL_MARGIN:
                rows = self._runner.call(rival.tool, rival.arguments).rows
                if not self._catalog.agree(rows, question.witness or []):
                    return f"it reads more like {rival.tool.name}"
        return ""

    def _against_code(self, question: Question, tool: Tool) -> str:
        """A model's probe has no statement, so the wording is compared with its code."""
        runner, catalog = self._runner, self._catalog
        result = runner.call(tool, question.arguments)
        if found := doubts(runner, question.text, f"{tool.code} {question.arguments}", result):
            return found[0]
        terms = catalog.names.terms(question.text)
        # A list may be sorted without being asked for in that order.
        done = set(tool.operations) - ({"sort", "max", "min"} if "sort" in tool.operations else set())
        if unsaid := check_cues(catalog.lexicon, terms, operations(done), is_code=True).unsaid:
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
        names = self._catalog.names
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
