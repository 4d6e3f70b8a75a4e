"""The notes that the survey alone can write: join paths and traps."""

from collections.abc import Iterator
from string import Template

from evolve.grammar.entities import Entity
from evolve.notebook import note_of
from evolve.sources.dialects import quote
from evolve.store.records import Note
from evolve.workbench import Workbench


def note_the_survey(bench: Workbench, entities: dict[str, Entity]) -> None:
    """A note that a user corrected or removed stays so. One that no longer holds is dropped."""
    measured = [note_of(bench.name, "fact", text, "survey") for text in _facts(bench, entities)]
    known = {note.id: note for note in bench.store.each(Note, bench.name)}
    holding = {note.id for note in measured}
    outdated = [note for note in known.values() if note.author == "survey" and note.id not in holding]
    bench.store.save(
        *(note for note in measured if note.id not in known),
        *(note.model_copy(update={"dropped": True}) for note in outdated),
    )


def _facts(bench: Workbench, entities: dict[str, Entity]) -> Iterator[str]:
    def say(kind: str, table: str, column: str, **parts: object) -> str:
        table, column = (quote(name, bench.catalog.survey.dialect) for name in (table, column))
        return Template(bench.catalog.prompts[f"readings.notes.{kind}"]).substitute(
            parts, table=table, column=column
        )

    for join in bench.catalog.survey.joins:
        target = bench.catalog.in_sql(f"{join.target_table}.{join.target_column}")
        also = " AND ".join(
            " = ".join(map(bench.catalog.in_sql, (f"{join.table}.{own}", f"{join.target_table}.{other}")))
            for own, other in join.also
        )
        yield say("composite_join" if also else "join", join.table, join.column, target=target, also=also)
    for name, entity in entities.items():
        if entity.repeats:
            yield say("repeats", thing=entity.noun, table=name, column=entity.identity[0])
        for column in entity.having("measure"):
            if column.stored_as_text:
                yield say("as_text", table=name, column=column.name)
            if (share := column.nulls / entity.table.rows) >= 0.2:
                yield say("missing", table=name, column=column.name, percent=round(100 * share))
