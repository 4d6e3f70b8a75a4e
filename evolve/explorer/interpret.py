"""Turns the owner's notes, and the documents beside a source's tables, into notes that run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import get_args

from evolve.catalog import Catalog
from evolve.environment import Environment
from evolve.explorer.choosing import Chooser
from evolve.explorer.coding import Coder
from evolve.explorer.reading import Reading
from evolve.knowledge.applying import as_if
from evolve.knowledge.glossary import Glossary
from evolve.knowledge.statements import Statement, bearing, stems_of, terms
from evolve.knowledge.withdrawing import forget_document, made_from, withdraw
from evolve.matching.matcher import Matcher
from evolve.models.gateway import Gateway
from evolve.models.tasks import BudgetSpentError, PromptRefusedError
from evolve.solver.policies.choice import Policies, is_guided
from evolve.solver.policies.policy import Policy
from evolve.sources.tabular import tables_of
from evolve.store.forms import Citation, Definition
from evolve.store.masking import MASK
from evolve.store.records import Note, Reader, key_of

_STRENGTH = get_args(Reader).index
_MOST_PASSAGES, _MOST_KNOWN = 60, 8
_NO_MODEL = "text"
"""The author of what is found in the owner's words with no model."""
WAITS = "It becomes a rule, if it states one, at the next `evolve explore` with a model."


@dataclass
class Text:
    """A note of the owner's or a document, with the passages of it that bear on the source."""

    note: Note
    statements: list[Statement]
    instead_of: Note | None = None
    """A rule that the owner has put in new words."""

    @property
    def digest(self) -> str:
        return key_of([(each.heading, each.text) for each in self.statements])


def read_owners_words(env: Environment, gateway: Gateway, only_unread: bool = False) -> Iterator[str]:
    """Read what is new or has changed, and what only a weaker model has read. Gives the news."""
    if not tables_of(env.catalog.source):
        return
    yield from _forget_lost_documents(env)
    keys, reader = [text.note.id for text in _texts(env)], None
    # Reading one text may send back an earlier one, whose definitions rest on it.
    for key, is_second_pass in (*((key, only_unread) for key in keys), *((key, True) for key in keys)):
        text, reader = (
            next(each for each in _texts(env) if each.note.id == key),
            reader or _reader(env, gateway),
        )
        note = text.note
        is_due = note.digest != text.digest or _STRENGTH(note.read_by) < _STRENGTH(reader)
        if (note.digest and not note.read_by) if is_second_pass else is_due:
            reading = interpreted(env, gateway, text)
            env = keep(env, text, reading)
            if note.kind == "document" or reading.notes or reading.faults:
                yield note.evidence if note.kind == "document" else f"note {note.id}: {note.evidence}"


def interpreted(env: Environment, gateway: Gateway, text: Text) -> Reading:
    """What the model makes of the text. With no model or no budget, only its terms are found."""
    reader = _reader(env, gateway)
    if reader == "rules" or not text.statements:
        return _with_terms(Reading(env, [], _NO_MODEL, reader), text)
    replaced = [*_replaced(env, text, reader), *filter(None, [text.instead_of])]
    reading = Reading(env, replaced, gateway.model(0).name, reader)
    others = [note for note in env.store.each(Note, env.name) if note not in replaced]
    known = Glossary(env.catalog, others).near(" ".join(each.text for each in text.statements))
    model = Coder(reading, _free_policy, known[:_MOST_KNOWN]) if reader == "coder" else Chooser(reading)
    try:
        gateway.run(model.read(text.statements))
    except (BudgetSpentError, PromptRefusedError):
        reading = Reading(env, [], _NO_MODEL, "rules")
    return _with_terms(reading, text)


def keep(env: Environment, text: Text, reading: Reading, remark: str = "") -> Environment:
    """Save the reading in place of the earlier one, and give the environment that obeys it."""
    store, replaced = env.store, _replaced(env, text, reading.reader)
    earlier = {note.id: note for note in made_from(store, text.note, dropped=True)}
    staying = [note for note in earlier.values() if note not in replaced and not note.dropped]
    # What the owner has removed stays so, unless they say it in a note of their own again.
    removed = [
        note for note in earlier.values() if note.dropped and note.author == "user" and text.note.digest
    ]
    settled, titles = {n.id for n in (*staying, *removed)}, {n.title.casefold() for n in (*staying, *removed)}
    made = [
        n
        for n in reading.notes.values()
        if n.id not in settled and (n.form or n.title.casefold() not in titles)
    ]
    text.note.digest, text.note.read_by = text.digest, reading.reader
    text.note.evidence = f"{_outcome([*staying, *made], reading, text)} {remark}".strip()
    with store.transaction():
        same = {note.id for note in made if note.id in earlier and earlier[note.id].citation == note.citation}
        withdraw(store, env.tools, [note for note in replaced if note.id not in same], sparing=text.note)
        store.save(text.note, *made)
        env.tools.save(*(reading.tools[n.form.tool] for n in made if isinstance(n.form, Definition)))
    return as_if(env, surveyed=True) if any(note.form for note in (*made, *replaced)) else env


def text_of(note: Note, instead_of: Note | None = None) -> Text:
    return Text(note, [Statement(note.id, note.text)], instead_of)


def faults(reading: Reading) -> list[str]:
    return [
        f'No rule was made of "{sentence}": {why}.' if sentence else f"No rule was made: {why}."
        for sentence, why in reading.faults
    ]


def _reader(env: Environment, gateway: Gateway) -> Reader:
    if gateway.models and not is_guided(env, gateway.model(0)):
        return "coder"
    return "chooser" if gateway.models and env.catalog.kind.tables else "rules"


def _free_policy(env: Environment) -> Policy:
    return Policies(env, Matcher(env.catalog, env.tools)).free


def _replaced(env: Environment, text: Text, reader: Reader) -> list[Note]:
    """What a stronger reader made, or the owner accepted, stays for as long as its sentence does."""
    return [
        note
        for note in made_from(env.store, text.note)
        if not (note.citation and any(each.cite(note.citation.sentence) for each in text.statements))
        or (
            _STRENGTH(note.read_by) <= _STRENGTH(reader)
            and note.author != "user"
            and note.status != "refused"
        )
    ]


def _with_terms(reading: Reading, text: Text) -> Reading:
    """A term that has no code is still defined, and no guess may pass over it."""
    catalog = reading.env.catalog
    coded = [stems_of(catalog, note.title) for note in reading.notes.values() if note.title]
    cited = [
        note.citation.sentence for note in reading.notes.values() if note.citation and note.kind != "column"
    ]
    for statement in text.statements:
        for term, sentence in terms(catalog, statement):
            if stems_of(catalog, term) not in coded and not any(sentence in each for each in cited):
                reading.add(None, Citation(origin=statement.origin, sentence=sentence), term)
    return reading


def _outcome(made: Sequence[Note], reading: Reading, text: Text) -> str:
    kinds = {
        "rule": sum(note.kind == "rule" and note.status == "holds" for note in made),
        "proposal": sum(note.status == "proposed" for note in made),
        "meaning": sum(note.kind == "column" for note in made),
        "definition": sum(note.kind == "definition" and note.form is not None for note in made),
        "term": sum(note.form is None for note in made),
    }
    counts = ", ".join(f"{count} {kind}{'s' * (count > 1)}" for kind, count in kinds.items() if count)
    subject = text.note.title or "It"
    said = [f"{subject} gave {counts}."] * bool(counts) + faults(reading)
    if reading.reader == "rules":
        said.append(
            f"{subject} is read for rules at the next `evolve explore` with a model."
            if text.note.title
            else WAITS
        )
    return " ".join(said) or f"{subject} states no rule."


def _texts(env: Environment) -> list[Text]:
    """Documents come first, since a note may use their terms."""
    notes, texts = {note.id: note for note in env.store.each(Note, env.name)}, []
    for (holder, name), sections in groupby(
        env.catalog.beside.sections.values(), lambda s: (s.source, s.document)
    ):
        key = key_of(env.name, "document", name)[:8]
        statements = _bearing(env.catalog, [Statement(name, each.text, each.heading) for each in sections])
        new = Note(
            id=key, source=env.name, kind="document", title=name, text=name, author=_NO_MODEL, holder=holder
        )
        if statements or key in notes:
            texts.append(Text(notes.get(key, new), statements))
    texts += [text_of(note) for note in notes.values() if note.kind == "fact" and note.author == "user"]
    # A note in which a hidden value is masked would be saved back without that value.
    return [text for text in texts if not (text.note.dropped or MASK in text.note.text)]


def _bearing(catalog: Catalog, statements: list[Statement]) -> list[Statement]:
    """The passages that say more of this source's tables than of those that it borrows."""
    own = [table for table in catalog.survey.tables if not table.lender]
    lent = [table for table in catalog.survey.tables if table.lender]

    def lead(text: str) -> int:
        return bearing(catalog, text, own) - (bearing(catalog, text, lent) if lent else 0)

    scores = {each: bearing(catalog, f"{each.heading} {each.text}", own) for each in statements}
    is_home = any(scores.values()) and sum(lead(each.text) for each in statements) >= 0
    leads = {each: max(map(lead, each.sentences), default=0) for each in statements}
    chosen = [each for each in statements if leads[each] > 1 or (is_home and leads[each] >= 0)]
    if not catalog.beside.are_short:
        chosen = [each for each in chosen if scores[each] > 1]
    best = set(sorted(chosen, key=lambda each: -scores[each])[:_MOST_PASSAGES])
    return [each for each in statements if each in best]


def _forget_lost_documents(env: Environment) -> Iterator[str]:
    """Those that a folder no longer holds. One whose whole source cannot be read may only be out of reach."""
    beside = env.catalog.beside
    present = {section.document for section in beside.sections.values()}
    for note in env.store.all(Note, env.name):
        if note.kind == "document" and note.title not in present and note.holder in beside.sources:
            forget_document(env.store, env.tools, note)
            yield f"{note.title} is gone, and its rules with it"
