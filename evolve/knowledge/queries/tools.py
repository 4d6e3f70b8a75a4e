"""Makes an owner's tool of each known-good query, and notes what the queries have in common."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from sqlglot import exp

from evolve.environment import Environment
from evolve.errors import InputError
from evolve.files import checked_text
from evolve.knowledge.applying import as_if, holding, spelt
from evolve.knowledge.imported import HOLDS_A_SECRET, Imported, Secrets, cause_of
from evolve.knowledge.queries.describing import description
from evolve.knowledge.queries.files import KnownQuery
from evolve.knowledge.queries.usage import Use, missing_joins, shared_filters
from evolve.knowledge.statements import says
from evolve.knowledge.stored_values import refuse_if_misread
from evolve.sources.database import DatabaseSource
from evolve.sources.dialects import quote
from evolve.sources.parameters import one_part
from evolve.sources.protocol import QueryError
from evolve.sources.references import NamedTables, edited
from evolve.store.records import Note
from evolve.tools.maker import ToolMaker
from evolve.tools.programs import Program, ProgramError, name_for, restated
from evolve.tools.queries import ParsedQuery
from toolstore import Tool
from toolstore.records import PLACEHOLDER

GROUP = "known queries"
_NAMES_NO_VALUE = "?"


def import_queries(
    env: Environment, source: DatabaseSource, queries: Sequence[KnownQuery], secrets: Secrets
) -> Imported:
    """A query that cannot be a tool is named, and the others are taken."""
    done, notes, stored = Imported(), holding(env.store, env.name), env.store.all(Note, env.name)
    tried: list[tuple[KnownQuery, str, ParsedQuery]] = []

    def leave_out(known: KnownQuery, error: Exception) -> None:
        done.left_out.append(secrets.masked(f"{known.place}: {cause_of(error)}."))

    for known in queries:
        try:
            tried.append((known, *_tried(source, notes, known, secrets)))
        except (QueryError, InputError) as error:
            leave_out(known, error)

    def new(found: Sequence[Note]) -> list[Note]:
        return [note for note in found if all(note.id != each.id for each in stored)]

    # The joins come first, since a parameter takes its values from the end of its column's joins.
    done.notes = new(list(missing_joins(env, source, [(query, {}) for *_, query in tried])))
    seen = as_if(env, *done.notes, surveyed=True) if done.notes else env
    shelf, uses = _Shelf(seen), list[Use]()
    for known, sql, query in tried:
        asked = {}
        try:
            asked = shelf.add(sql, known.question or description(env.catalog.prompts, query.tree))
        except ProgramError as error:
            leave_out(known, error)
        uses.append((query, asked if known.question else {}))
    done.notes += new(list(shared_filters(env, uses)))
    with env.store.transaction():
        env.store.save(*done.notes)
        env.tools.save(*shelf.changed.values())
    done.tools = list(shelf.changed)
    return done


def _tried(
    source: DatabaseSource, notes: Sequence[Note], known: KnownQuery, secrets: Secrets
) -> tuple[str, ParsedQuery]:
    if secrets.are_in([known.sql, known.question]):
        raise QueryError(HOLDS_A_SECRET)
    checked_text(known.question or "none", "Its question")
    sql = one_part(known.sql, source.views.dialect, is_query=True)
    query = ParsedQuery(sql, source.survey())
    if not isinstance(query.tree, exp.Query | exp.Null) or query.tree.find(exp.DML, exp.DDL, exp.Into):
        raise QueryError(f"it is no plain SELECT, and sources are only read: {' '.join(sql.split()[:3])} …")
    if query.is_parsed:
        sql = _with_listed_names(source, sql)
        query = ParsedQuery(sql, source.survey())
    refuse_if_misread(source, notes, sql)
    source.answer("sql", [sql], {})
    if not query.is_parsed:
        raise QueryError("it runs, but its syntax cannot be analysed")
    return sql, query


def _with_listed_names(source: DatabaseSource, sql: str) -> str:
    """People write `public.orders`, but where columns are hidden a table has only its listed name."""
    dialect = source.views.dialect
    named = NamedTables(sql, source.views.catalog(), dialect)
    qualified = [each for each in named.references if each.node.db]
    if not qualified:
        return sql
    edits = [edit for each in qualified for edit in named.redirect(each, quote(each.table.name, dialect))]
    return edited(
        sql, [*edits, *named.rename_own_clauses(lambda name: bool(spelt(name, source.views.tables)))]
    )


class _Shelf:
    """The source's known queries, as tools. Nothing is saved here."""

    def __init__(self, env: Environment) -> None:
        self._env, self._maker = env, ToolMaker(env.runner)
        self._tools = {t.name: t for t in env.tools.all(env.name) if t.origin == "user" and t.group == GROUP}
        self._taken, self._confirmed = env.tools.names(), set[str]()
        self.changed: dict[str, Tool] = {}

    def add(self, sql: str, question: str) -> dict[str, Any]:
        """Gives the values that became parameters. A question that comes again with other SQL gets that."""
        tool, arguments = self._draft(sql, question)
        self._maker.teach(tool, arguments, [question])
        phrasing = tool.phrasings[0]
        if same := next((each for each in self._tools.values() if _body(each) == _body(tool)), None):
            if phrasing not in same.phrasings:
                same.phrasings.append(phrasing)
                self.changed[same.name] = same
            self._confirmed.add(same.name)
            return arguments
        outdated = (
            t for t in self._tools.values() if phrasing in t.phrasings and t.name not in self._confirmed
        )
        earlier = next(outdated, None)
        if earlier and len(earlier.phrasings) > 1:
            earlier.phrasings.remove(phrasing)
            earlier.description = earlier.phrasings[0]
            self.changed[earlier.name], earlier = earlier, None
        needless = self._env.catalog.prompts["words.needless_in_names"].split()
        name = earlier.name if earlier else name_for(phrasing, needless, self._taken)
        tool.code = restated(tool.code, tool.name, name, phrasing)
        tool.name, tool.description, tool.group = name, phrasing, GROUP
        self._tools[name] = self.changed[name] = tool
        self._taken.add(name)
        self._confirmed.add(name)
        return arguments

    def _draft(self, sql: str, question: str) -> tuple[Tool, dict[str, Any]]:
        """Where the question's values cannot safely be parameters, the query stays as it is."""
        program = Program(f"def answer(data):\n    return data.sql({sql!r})\n", "answer")
        with suppress(ProgramError):
            tool, arguments = self._maker.draft(program, "user", question)
            phrasing = self._maker.phrasing(question, arguments)
            # A value that is said twice may have got its place in the wrong words.
            words = PLACEHOLDER.sub("", phrasing or "")
            is_clear = phrasing and not any(says(words, str(value)) for value in arguments.values())
            if is_clear and not self._is_half_lifted(tool, arguments):
                return tool, arguments
        return self._maker.draft(program, "user", _NAMES_NO_VALUE)

    def _is_half_lifted(self, tool: Tool, arguments: dict[str, Any]) -> bool:
        """As in "in 2024, against the year before", where 2023 would stay when 2024 is changed."""
        columns = {each.column for each in tool.parameters}
        for sql in self._env.runner.call(tool, arguments).queries if arguments else []:
            for node, at, _ in ParsedQuery(sql, self._env.catalog.survey).compared():
                if at and at[1].type != "text" and not isinstance(node, exp.Placeholder):
                    columns_left = f"{at[0].name}.{at[1].name}"
                    if columns_left in columns:
                        return True
        return False


def _body(tool: Tool) -> str:
    return restated(tool.code, tool.name, "tool", "")
