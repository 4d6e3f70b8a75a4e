"""A capable model as the explorer: it looks, plans, writes many probes at once and mends them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from evolve import clock
from evolve.answering.ties import cuts_a_tie
from evolve.explorer.draft import Draft
from evolve.explorer.explore import probed
from evolve.explorer.replies import Probe, Written, read_reply
from evolve.language.words import locate
from evolve.models.protocol import Message
from evolve.models.tasks import BudgetSpentError, Call, Role, Task, complete
from evolve.notebook import note_of
from evolve.solver.observation import observed
from evolve.solver.policies.policy import Policy
from evolve.store.records import Finding, Note, Operation, Question, key_of
from evolve.tools.maker import ToolMaker
from evolve.tools.programs import ProgramError, read_program
from evolve.tools.results import preview
from toolstore import Tool

TOKENS_PER_PROBE = 250
_MOST_LOOKS = 12
_MOST_SUBJECTS = 20
_MOST_PARAPHRASES = 4
_LONGEST_TITLE = 40


@dataclass(frozen=True)
class Evolving:
    """A kept question that the model is to evolve."""

    parent: Question
    operation: Operation


@dataclass(frozen=True)
class Assignment:
    """One conversation's work. With a `count` of 0 it is to plan, and else to write so many questions."""

    text: str
    count: int = 0
    parents: tuple[Evolving, ...] = ()


class Agent:
    """Holds one conversation, in which the model sees what each of its programs found."""

    def __init__(self, policy: Policy, maker: ToolMaker, model: str, voter: int, sample: int) -> None:
        self.notes: list[Note] = []
        self.plan: list[str] = []
        """The subjects that this source's users would ask about."""
        self._policy, self._maker, self._catalog = policy, maker, policy.catalog
        self._model, self._voter, self._sample = model, voter, sample
        self._drafts: dict[str, Draft] = {}
        self._keys: dict[str, str] = {}
        """The key of each draft that has a fault, by the name of its tool."""
        self._told: set[str] = set()

    def work(self, assignment: Assignment, steps: int) -> Task[list[Draft]]:
        """It goes on while the model has looked at something, or has a fault to mend."""
        role: Role = "evolve" if assignment.parents else "explore"
        turns = [briefing(self._policy, "agent", assignment.text), Message("user", assignment.text)]
        for step in range(steps):
            room = TOKENS_PER_PROBE * assignment.count
            try:
                reply = yield from complete(
                    Call(role, tuple(turns), sample=self._sample, voter=self._voter, room=room)
                )
            except BudgetSpentError:
                break  # What it has written so far is paid for.
            written = read_reply(self._catalog.prompts, reply.text)
            if not (told := self._carry_out(written, assignment, step, steps - step - 1)):
                break
            turns += [Message("assistant", reply.text), Message("user", told)]
        return list(self._drafts.values())

    def _carry_out(self, written: Written, assignment: Assignment, step: int, steps_left: int) -> str:
        """Run what the model wrote. It gives what to tell the model, or nothing if the work is done."""
        source, say = self._catalog.name, self._catalog.prompts.text
        if step:  # Before it has seen a result, a note is only a guess.
            self.notes += [note_of(source, "fact", text, self._model) for text in written.notes]
        if not assignment.count:
            self.plan = written.subjects[:_MOST_SUBJECTS] or self.plan
        results = [self._try(probe, assignment) for probe in written.probes] if assignment.count else []
        looks = [self._look(code) for code in written.looks[:_MOST_LOOKS]]
        if assignment.count and not (self._drafts or looks):
            fault = say("solver.say.unparsed")
            finding = Finding(key=key_of(source, assignment.text, self._sample))
            self._drafts[""] = Draft("model", finding, rejection=("probe", fault))
        faults = {f"{question} {fault}" for question, _, fault in results if fault} - self._told
        self._told |= faults
        if not (steps_left and (looks or faults)):
            return ""
        return say("explorer.agent.results", looks=looks, results=results, mend=faults, left=steps_left)

    def _look(self, code: str) -> str:
        try:
            program = read_program(code)
        except ProgramError as error:
            return self._catalog.prompts.text("solver.say.error", line=None, error=error)
        result = self._maker.runner.run(program.code, program.function, program.arguments)
        return observed(self._catalog, result)

    def _try(self, probe: Probe, assignment: Assignment) -> tuple[str, str, str]:
        """The question, what its code found, and what is wrong with it. A second try replaces the first."""
        try:
            draft, faults = self._draft(probe), []
            draft.finding.is_one_off = probe.is_one_off
            if tool := draft.finding.probe:
                faults = self._maker.failures(tool, draft.arguments)
                if cuts_a_tie(self._catalog, self._maker.runner.call(tool, draft.arguments)):
                    faults.append(self._catalog.prompts["explorer.agent.tie"])
                if self._holds_today(tool, probe.question):
                    faults.append(self._catalog.prompts["explorer.agent.dated"])
                    draft.finding.is_one_off = True
                tool.group = _title(probe.subject) or tool.group
        except ProgramError as error:
            finding = Finding(key=key_of(self._catalog.name, probe.question, probe.code))
            draft, faults = Draft("model", finding, rejection=("probe", str(error))), [str(error)]
        draft.intent, draft.paraphrases = probe.question, probe.paraphrases[:_MOST_PARAPHRASES]
        # Only in evolution does a number tell questions apart. Elsewhere it may start again in each group.
        key = str(probe.number) if probe.number and assignment.parents else probe.question
        earlier = self._drafts.get(key)
        if earlier and earlier.intent == draft.intent and not draft.paraphrases:
            draft.paraphrases = earlier.paraphrases
        if probe.number and probe.number <= len(assignment.parents):
            evolving = assignment.parents[probe.number - 1]
            draft.evolved_from(evolving.parent, evolving.operation)
        # A question that is reworded as it is mended still has its tool's name.
        name = "".join(re.findall(r"(?m)^def (?!answer\b)(\w+)", probe.code)[-1:])
        self._drafts.pop(self._keys.get(name, ""), None)
        self._drafts[key] = draft
        if name and faults:
            self._keys[name] = key
        return key, preview(draft.witness, 5, 300) if draft.witness else "", " ".join(faults[:1])

    def _holds_today(self, tool: Tool, question: str) -> bool:
        """Whether today's date is written into its body, where it would be wrong tomorrow."""
        today, mentions = clock.today().isoformat(), self._catalog.values.mentions(question)
        is_written = tool.code.count(today) > sum(each.default == today for each in tool.parameters)
        return is_written and not any("period" in each.values and not each.reckoned for each in mentions)

    def _draft(self, probe: Probe) -> Draft:
        if probe.code:
            return probed(self._maker, read_program(probe.code), self._model, probe.question)
        catalog, span = self._catalog, probe.span.strip(' "“”')
        for document in self._holding(span, probe.question):
            finding = Finding(key=key_of(catalog.name, probe.question, span), document=document)
            return Draft("model", finding, [[span]])
        raise ProgramError(catalog.prompts["solver.say.no_span"])

    def _holding(self, span: str, question: str) -> Iterable[str]:
        """The documents that have these very words."""
        if not self._catalog.kind.documents:
            return []
        passages = self._catalog.source.answer("search", [f"{question} {span}", 10], {}).passages
        return (name for name, _, text in passages if locate(span, " ".join(text.split())))


def briefing(policy: Policy, job: str, subject: str) -> Message:
    """All that is known of the source, and then the instructions for the job."""
    materials = policy.materials
    known = policy.prompts.text(
        "explorer.known",
        overview=policy.tables_and_rules(subject, documents=True),
        definitions=policy.defined(materials.glossary.definitions),
        notes=[note.text for note in materials.notebook.noted_by_models()],
    )
    told = policy.prompts.text(
        f"explorer.{job}.system",
        api=materials.overview.api,
        documents=policy.catalog.kind.documents,
        dates=policy.dates(""),
    )
    return Message("system", f"{known}\n\n{told}")


def _title(subject: str) -> str:
    """A subject starts with its title, which becomes the group of its tools."""
    return re.split("[:：]", subject)[0].replace("/", " ").strip(" *.")[:_LONGEST_TITLE]
