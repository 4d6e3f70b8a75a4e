"""Built-in probes of a site's forms: a form to find and fill. The witness is what must be sent."""

import random
import re
from dataclasses import dataclass

from evolve.language.words import Lexicon
from evolve.models.protocol import Message
from evolve.prompts import Prompts
from evolve.sources.protocol import Cell, Source
from evolve.sources.side_effects import side_effect

_CHARACTERS_SHOWN = 240


@dataclass
class FormTask:
    """One form of one page, with a choice for each of its fields."""

    document: str
    title: str
    text: str
    """The start of the page."""
    options: list[str]
    statement: str
    witness: list[list[Cell]]

    is_request = True
    weight = 3.0

    @property
    def identity(self) -> object:
        return self.witness

    def prompt(self, prompts: Prompts, angle: str) -> tuple[Message, ...]:
        return prompts.messages("explorer.word_request", statement=self.statement, page=self.text)

    def fault(self, wording: str, source: Source, prompts: Prompts, lexicon: Lexicon) -> str:
        if not all(re.search(rf"(?i)(?<!\w){re.escape(option)}(?!\w)", wording) for option in self.options):
            return "it drops a value"
        found = [document for _, document, _ in source.answer("search", [wording, 1], {}).value]
        return "" if found == [self.document] else "it does not lead back to its page"


def form_tasks(source: Source, prompts: Prompts) -> list[FormTask]:
    """One for each form that needs no text to be made up."""
    titles = {document.name: document.title for document in source.survey().documents}
    tasks = {}
    for form in source.survey().forms:
        if form.page not in titles or not all(form.fields.values()):
            continue
        chance, title = random.Random(form.page), titles[form.page]
        chosen = {name: chance.choice(each) for name, each in form.fields.items() if isinstance(each, list)}
        witness = [side_effect(form.url, {**form.fields, **chosen})]
        options = [value for value in chosen.values() if value]
        text = " ".join(source.answer("read", [form.page, 1], {}).value.split())[:_CHARACTERS_SHOWN]
        statement = prompts.text("source.request", button=form.button, title=title, options=options)
        tasks[str(witness)] = FormTask(form.page, title, text, options, statement, witness)
    return list(tasks.values())
