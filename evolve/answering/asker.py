"""The fast path of `ask`, which calls no model."""

import re
import time
from functools import cached_property

from evolve.answering.answer import Answer, ToolCall, fill, stored_calls, unanswered
from evolve.answering.composer.composer import COMPOSED
from evolve.answering.doubting import Doubter
from evolve.answering.guessing import Guesser
from evolve.environment import Environment
from evolve.knowledge.statements import names_table
from evolve.matching.chaining import CHAIN
from evolve.matching.fast import Guess
from evolve.matching.matcher import Matcher
from evolve.notebook import Notebook
from evolve.store.records import Note, Question
from evolve.tools.programs import starter_name
from toolstore.records import filled

_WORTH_SHOWING = 0.02


class Asker:
    """Answers questions about one source from its stored tools and from composed queries."""

    def __init__(self, env: Environment) -> None:
        self.env = env
        self.matcher = Matcher(env.catalog, env.tools)
        self._guesser = Guesser(env, self.matcher)
        self._notebook = Notebook(env.catalog, env.store)
        self.doubter, self.has_rules = Doubter(env), bool(self._notebook.rules())

    def fast(self, question: str) -> tuple[Answer, Guess | None]:
        catalog, start = self.env.catalog, time.perf_counter()
        answer, guess = unanswered(catalog, question), self._guesser.guess(question)
        if guess and guess.probability >= _WORTH_SHOWING:
            tool, arguments = guess.match.tool, guess.match.arguments
            own = ToolCall(
                tool=tool.name, arguments=arguments, code=tool.code if tool.origin == COMPOSED else ""
            )
            answer.calls = stored_calls(guess.result) if tool.name == CHAIN else [own]
            answer.doubts = self._doubts(question, guess)
            fill(answer, catalog, guess.result, guess.probability, filled(tool.description, arguments))
        elif search := self.matcher.tools.get(starter_name("search", catalog.name)):
            answer.calls = [ToolCall(tool=search.name, arguments={"query": question, "limit": 1})]
            if (result := self.env.runner.call(search, answer.calls[0].arguments)).found:
                answer.doubts = ["This is only the sentence that shares the most words with the question."]
                fill(answer, catalog, result, _WORTH_SHOWING)
        answer.seconds = time.perf_counter() - start
        return answer, guess

    def familiarity(self, question: str) -> float:
        """The share of the question's words that this source knows. Borrowed tables do not count."""
        catalog = self.env.catalog
        if catalog.kind.documents:
            passages = catalog.source.answer("search", [question, 1], {}).value
            known = {stem for row in passages for stem in catalog.lexicon.stems(row[0])}
            found = [stem in known for stem in catalog.lexicon.stems(question)]
        else:
            tables = [table for table in catalog.survey.tables if not table.lender]
            own = {f"{table.name}.{column.name}" for table in tables for column in table.columns}
            names = [*(table.name for table in tables), *(c.name for table in tables for c in table.columns)]
            stems = {word.key for name in names for word in catalog.names.words(name)}
            stems = stems.union(
                *(self.doubter.glossary.stems(note.title) for note in self._own_terms(question))
            )
            values = [
                mention for mention in self.matcher.linker.link(question).mentions if mention.columns & own
            ]
            found = [
                term.key in stems or any(m.start <= term.start < m.end for m in values)
                for term in catalog.lexicon.terms(question)
                if term.kind == "word"
            ]
        return sum(found) / max(1, len(found))

    def defines(self, question: str) -> bool:
        """Whether the question says a term that the owner has defined for this source."""
        return bool(self._own_terms(question))

    def names_a_table(self, question: str) -> bool:
        return any(
            names_table(self.env.catalog, question, each.name) for each in self.env.catalog.kind.tables
        )

    def _own_terms(self, question: str) -> list[Note]:
        return [note for note in self.doubter.glossary.touched(question) if note.source == self.env.name]

    def _doubts(self, question: str, guess: Guess) -> list[str]:
        doubts = [f'The tool has no place for "{word}".' for word in guess.match.ignored]
        doubts += guess.match.doubts
        procedure = self._notebook.procedure(question)
        if procedure and (procedure.title, guess.match.tool.name) not in self._followed:
            doubts.append(f'The tool was not made by the procedure "{procedure.title}".')
        asks_share = re.search(self.env.catalog.prompts["knowledge.asks.share"], question, re.IGNORECASE)
        if asks_share and len(guess.result.rows) > 1 and len(guess.result.rows[0]) == 1:
            doubts.append("The question asks for one share, and this is a list.")
        if not guess.result.found:
            doubts.append("The tool found nothing.")
        return [*doubts, *self.doubter.of_guess(question, guess)]

    @cached_property
    def _followed(self) -> set[tuple[str, str]]:
        """Each procedure, with each tool that was made by following it."""
        return {(q.procedure, q.tool) for q in self.env.store.each(Question, self.env.name) if q.solved}
