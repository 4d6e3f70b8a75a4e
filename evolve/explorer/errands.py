"""Things to get done on a site: a form to find and fill. The witness is what must be sent."""

import random
import re

from evolve.store.records import Question, key_of
from evolve.tools.results import side_effect
from evolve.workbench import Workbench

ERRAND = "errand"
_EXCERPT = 240


def errands(bench: Workbench) -> list[Question]:
    """Drafts, for the forms that need no text to be made up."""
    titles = {document.name: document.title for document in bench.catalog.survey.documents}
    drafts = {}
    for form in bench.catalog.survey.forms:
        if form.page not in titles or not all(form.fields.values()):
            continue
        chance = random.Random(form.page)
        chosen = {name: chance.choice(each) for name, each in form.fields.items() if isinstance(each, list)}
        witness = [side_effect(form.url, {**form.fields, **chosen})]
        options = [value for value in chosen.values() if value]
        drafts[str(witness)] = Question(
            id="",
            source=bench.name,
            text="",
            origin="builtin",
            finding=key_of(bench.name, witness),
            reading=bench.catalog.prompts.text(
                "source.errand", button=form.button, title=titles[form.page], options=options
            ),
            witness=witness,
            arguments={
                "kind": ERRAND,
                "document": form.page,
                "options": options,
                "excerpt": " ".join(bench.catalog.source.answer("read", [form.page, 1], {}).value.split())[
                    :_EXCERPT
                ],
            },
        )
    return list(drafts.values())


def is_errand(question: Question) -> bool:
    return question.arguments.get("kind") == ERRAND and "options" in question.arguments


def errand_fault(bench: Workbench, question: Question) -> str:
    for option in question.arguments["options"]:
        if not re.search(rf"(?i)(?<!\w){re.escape(option)}(?!\w)", question.text):
            return "it drops a value"
    found = [
        document for _, document, _ in bench.catalog.source.answer("search", [question.text, 1], {}).value
    ]
    return "" if found == [question.arguments["document"]] else "it does not lead back to its page"
