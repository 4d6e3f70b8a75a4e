"""Has a model name the columns whose names are not plain words. Each name is checked, and kept as a note."""

import re
from collections.abc import Callable, Sequence

from evolve.environment import Environment
from evolve.language.words import spoken
from evolve.models.gateway import Gateway
from evolve.models.tasks import Call, Task, complete
from evolve.prompts.code_blocks import first_object
from evolve.solver.policies.choice import is_guided
from evolve.sources.database import DatabaseSource
from evolve.sources.protocol import Column, Table
from evolve.store.forms import Meaning
from evolve.store.records import Note, Reader, key_of
from evolve.tools.showing import examples_of
from toolstore.embedding import SentenceEmbedder

# Every pair of letters is in a vocabulary, so the short words are listed.
_SHORT_WORDS = frozenset(
    """
    act add age air all an and any app arm art as at bad bag bar bay bed bid big bin bit box bus buy by can
    cap car cup cut day do dog dry due egg end eye fan fat fax fee few fit fix for fun gap gas gym has hit
    hot how hub ice id if in ip is it job key kg kit km lab law leg log lot low map max men min mix net new
    no not now of off oil old on one or out own pay per pet pin pot raw red row run sea set sex sky sum sun
    tag tax ten the tie tip to top two up url use van via war was way web wet who win won yes zip
    """.split()  # noqa: SIM905
)
_LETTERS_IN_A_PIECE, _VOWELS_IN_A_WORD = 4, 0.4
_COLUMNS_IN_A_CALL = 40
_MOST_COLUMNS: dict[Reader, int] = {"coder": 400, "chooser": 24}
_SHARE_OF_BUDGET = 0.2
_LONGEST_LABEL, _LONGEST_DESCRIPTION = 60, 200

_Place = tuple[Table, Column]


def name_columns(env: Environment, gateway: Gateway) -> list[str]:
    """A column that a comment or the owner explains is left to them. A hidden one is not in the survey."""
    if not isinstance(env.catalog.source, DatabaseSource):
        return []
    notes = list(env.store.each(Note, env.name))
    own = {note.id: note for note in notes if _is_a_models(env, note)}
    explained = {
        (form.table.lower(), form.column.lower())
        for note in notes
        if isinstance(form := note.form, Meaning) and note.id not in own
        if note.status == "holds" and not note.dropped and (form.label or form.description)
    }
    places = {
        _id(env.name, table.name, column.name): (table, column)
        for table in env.catalog.survey.tables
        for column in table.columns
        if not table.lender and (table.name.lower(), column.name.lower()) not in explained
    }
    for note in own.values():
        if note.id not in places and not _is_refused(note):
            env.store.remove(Note, note.id)
    if not gateway.models:
        return []
    namer = _Namer(env, gateway.model(0).name, "chooser" if is_guided(env, gateway.model(0)) else "coder")
    due = [place for key, place in places.items() if namer.is_due(place[1], own.get(key))]
    due = due[: _MOST_COLUMNS[namer.reader]]
    budget = gateway.budget
    budget.tokens = budget.spent + _SHARE_OF_BUDGET * max(budget.tokens - budget.spent, 0)
    gateway.run_each(namer.tasks(due))
    return [f"columns that the model named: {namer.count:,} of {len(due):,}"] if namer.count else []


def is_cryptic(name: str, pieces: Callable[[str], Sequence[str]]) -> bool:
    """Whether a word of the name is no plain word. `pieces` splits a word into those of a vocabulary."""

    def is_plain(word: str) -> bool:
        if len(word) <= 3:
            return word in _SHORT_WORDS
        # A rare word is in no vocabulary, but it has the vowels that an abbreviation drops.
        has_vowels = sum(letter in "aeiouy" for letter in word) >= _VOWELS_IN_A_WORD * len(word)
        return has_vowels or len(word) >= _LETTERS_IN_A_PIECE * len(pieces(word))

    return not all(is_plain(word) for word in spoken(name).split() if word.isascii() and word.isalpha())


def spells_out(label: str, name: str) -> bool:
    """Whether the label has the name's letters and digits in their order, as `unit price` has `u_prc`."""
    said, short = label.casefold(), spoken(name).replace(" ", "")
    letters = iter(said)
    # Most words hold any two letters somewhere, so these must be the initials.
    if len(re.sub(r"\d", "", short)) <= 2:
        return len(short) > 1 and "".join(word[0] for word in said.split()) == short
    return said[:1] == short[:1] and all(letter in letters for letter in short)


class _Namer:
    """One model, as it names the columns of one source."""

    def __init__(self, env: Environment, model: str, reader: Reader) -> None:
        self.reader, self.count = reader, 0
        self._env, self._model, self._prompts = env, model, env.catalog.prompts
        self._given: dict[tuple[str, str], str] = {}

    def is_due(self, column: Column, earlier: Note | None) -> bool:
        """What a small model named, a capable one names again."""
        if earlier and (_is_refused(earlier) or self.reader != "coder" or earlier.read_by == "coder"):
            return False
        return column.role not in ("key", "constant") and is_cryptic(column.name, self._pieces)

    def tasks(self, places: list[_Place]) -> list[Task[None]]:
        if self.reader != "coder":
            return [self._spell_out(*place) for place in places]
        starts = range(0, len(places), _COLUMNS_IN_A_CALL)
        return [self._describe(places[start : start + _COLUMNS_IN_A_CALL]) for start in starts]

    def _describe(self, places: list[_Place]) -> Task[None]:
        asked = {f"{table.name}.{column.name}": (table, column) for table, column in places}
        messages = self._prompts.messages(
            "source.naming.describe",
            tables={table.name: [column.name for column in table.columns[:100]] for table, _ in places},
            columns=[(name, column, examples_of(column)) for name, (_, column) in asked.items()],
        )
        reply = yield from complete(Call("read", messages))
        _, given = first_object(reply.text) or (0, {})
        for name, (table, column) in asked.items():
            match given.get(name):
                case [str(label), str(description)]:
                    self._keep(table, column, label, description)

    def _spell_out(self, table: Table, column: Column) -> Task[None]:
        """A small model makes meanings up, so it may only write a name's abbreviations out."""
        messages = self._prompts.messages(
            "source.naming.spell", table=table.name, column=column.name, values=examples_of(column)
        )
        reply = yield from complete(Call("note", messages, pattern="[a-z]+( [a-z0-9]+){0,4}"))
        if reply.finish == "stop" and spells_out(label := reply.text.strip(), column.name):
            self._keep(table, column, "" if is_cryptic(label, self._pieces) else label, "")

    def _keep(self, table: Table, column: Column, label: str, description: str) -> None:
        label, description = " ".join(label.split()), " ".join(description.split())[:_LONGEST_DESCRIPTION]
        # The linker would take a label that is another column's name for that column.
        others = [each for each in table.columns if each is not column]
        taken = {spoken(each.name) for each in others}
        taken |= {self._given.get((table.name, each.name), each.label).casefold() for each in others}
        is_news = description or label.casefold() != spoken(column.name)
        fits = 0 < len(label) <= _LONGEST_LABEL and f"{label}{description}".isprintable()
        if not (fits and is_news) or label.casefold() in taken:
            return
        path = f"{table.name}.{column.name}"
        note = Note(
            id=_id(self._env.name, table.name, column.name),
            source=self._env.name,
            kind="column",
            title=path,
            text=f"{path}: {'. '.join(filter(None, [label, description]))}",
            author=self._model,
            read_by=self.reader,
            form=Meaning(table=table.name, column=column.name, label=label, description=description),
        )
        self._env.store.save(note)
        self._given[table.name, column.name] = label
        self.count += 1

    def _pieces(self, word: str) -> Sequence[str]:
        embedder = self._env.tools.embedder
        return embedder.pieces(word) if isinstance(embedder, SentenceEmbedder) else [word]


def _id(source: str, table: str, column: str) -> str:
    return key_of(source, "named", table, column)[:8]


def _is_a_models(env: Environment, note: Note) -> bool:
    """One that the owner has corrected is the owner's."""
    form = note.form
    is_named = isinstance(form, Meaning) and note.id == _id(env.name, form.table, form.column)
    return is_named and note.author != "user"


def _is_refused(note: Note) -> bool:
    return note.dropped or note.status == "refused"
