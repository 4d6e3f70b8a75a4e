"""Turns a dbt project into notes of one source. Each is checked on the rows, and none is saved here."""

from collections.abc import Iterator
from contextlib import contextmanager
from graphlib import CycleError, TopologicalSorter

import sqlglot
from sqlglot import exp

from evolve.environment import Environment
from evolve.errors import InputError
from evolve.knowledge.applying import holding, spelt, through
from evolve.knowledge.checking import check_among
from evolve.knowledge.comments import unit_in
from evolve.knowledge.dbt.manifest import Manifest, Metric, Node
from evolve.knowledge.dbt.metrics import MetricWriter
from evolve.knowledge.imported import HOLDS_A_SECRET, Secrets, cause_of
from evolve.knowledge.statements import in_words
from evolve.knowledge.stored_values import refuse_if_misread
from evolve.sources.database import DatabaseSource
from evolve.sources.dialects import quote
from evolve.sources.protocol import QueryError
from evolve.store.forms import Citation, Definition, DerivedTable, Form, Key, Meaning, Reference
from evolve.store.records import Note, NoteKind, key_of
from evolve.tools.programs import ProgramError
from evolve.tools.queries import ParsedQuery

_LONGEST_DESCRIPTION = 1_000
_MOST_VALUES = 200
_RELATIONS = ("model", "seed", "snapshot", "source")


class Project:
    """One manifest, read against one source."""

    def __init__(
        self, env: Environment, source: DatabaseSource, manifest: Manifest, secrets: Secrets
    ) -> None:
        self.author = f"dbt {manifest.metadata.project_name}".strip()
        self.notes: dict[str, Note] = {}
        self.left_out: list[str] = []
        self._env, self._source, self._manifest, self._secrets = env, source, manifest, secrets
        self._stored = {note.id: note for note in env.store.each(Note, env.name)}
        held = holding(env.store, env.name)
        self._in_force = [n for n in held if n.author != self.author and not isinstance(n.form, Meaning)]
        self._own = source.views.dialect
        adapter = manifest.metadata.adapter_type
        self._dialect = adapter if sqlglot.Dialect.get(adapter) else self._own
        everything = manifest.nodes | manifest.sources
        self._nodes = {key: node for key, node in everything.items() if node.resource_type in _RELATIONS}
        self._tables = self._find_tables()
        """Each node's table in the source."""

    def read(self) -> None:
        if not self._tables:
            raise InputError(f"{self._env.name} has none of the dbt project's models or sources.")
        self._derive_missing_models()
        self._describe(self._read_tests())

    def metric_queries(self) -> Iterator[tuple[Metric, str, bool]]:
        """Each metric's query for all time, and then for a period."""
        writer = MetricWriter(self._manifest, self._dialect, self._spelt_for_the_project)
        for metric in self._manifest.metrics.values():
            with self.leaving_out(f"The metric {metric.name}"):
                for for_period in (False, True):
                    sql = self._in_own_dialect(writer.query(metric.name, for_period))
                    if not for_period:
                        refuse_if_misread(self._source, self._in_force, sql)
                    yield metric, sql, for_period

    def definition(self, metric: Metric, for_period: bool, tool: str = "") -> Note:
        term = self._plain(metric.label or metric.name.replace("_", " "))
        text = self._plain(metric.description) or term
        note = self._note(("metric", metric.name, for_period), "definition", Definition(tool=tool), text)
        note.title = term
        return note

    @contextmanager
    def leaving_out(self, what: str) -> Iterator[None]:
        try:
            yield
        except (InputError, QueryError, ProgramError, sqlglot.errors.SqlglotError) as error:
            self.left_out.append(self._secrets.masked(f"{what}: {cause_of(error)}."))

    def _find_tables(self) -> dict[str, str]:
        """A manifest of another target has other schemas. A name that only one table has then serves."""
        declared, found = self._source.whole[1], {}
        for key, node in self._nodes.items():
            named = [t for t in declared if (t.path or [t.name])[-1].lower() == node.relation.lower()]
            exact = [t for t in named if node.schema_name.lower() in map(str.lower, t.path[:-1])]
            rivals = {n.schema_name for n in self._nodes.values() if n.relation == node.relation}
            if tables := exact or (named if len(named) == len(rivals) == 1 else []):
                found[key] = tables[0].name
        return found

    def _derive_missing_models(self) -> None:
        try:
            needs = {key: node.depends_on.nodes for key, node in self._nodes.items()}
            ordered = list(TopologicalSorter(needs).static_order())
        except CycleError:
            raise InputError("The dbt project's models depend on each other in a circle.") from None
        for key in ordered:
            node = self._nodes.get(key)
            if node and node.resource_type == "model" and key not in self._tables:
                with self.leaving_out(f"The model {node.name}"):
                    if not node.compiled_code:
                        raise QueryError("the source lacks it, and it is not compiled. Run `dbt compile`")
                    sql = self._in_own_dialect(node.compiled_code)
                    refuse_if_misread(self._source, self._in_force, sql)
                    text = self._plain(node.description) or node.relation
                    self._add(self._note(key, "view", DerivedTable(name=node.relation, sql=sql), text))
                    self._tables[key] = node.relation

    def _read_tests(self) -> dict[tuple[str, str], list[str]]:
        """Add the keys and joins, and give each column's accepted values."""
        accepted: dict[tuple[str, str], list[str]] = {}
        for node in self._manifest.nodes.values():
            if not (test := node.test_metadata) or test.namespace not in ("", "dbt"):
                continue
            needs = node.depends_on.nodes
            own = node.attached_node or self._manifest.meant(test.kwargs.get("model"), needs)
            table, column = self._tables.get(own, ""), _unquoted(test.kwargs.get("column_name"))
            if not table or self._is_hidden(table, column):
                continue
            # A test's own name spells out its values.
            with self.leaving_out(f"The {test.name} test of {table}.{column}"):
                if test.name == "unique":
                    self._add_key(Key(table=table, columns=[column]))
                elif test.name == "relationships":
                    target = self._table_of(self._manifest.meant(test.kwargs.get("to"), needs))
                    theirs = [_unquoted(test.kwargs.get("field"))]
                    self._add_key(
                        Reference(table=table, columns=[column], target=target, target_columns=theirs)
                    )
                elif test.name == "accepted_values" and isinstance(values := test.kwargs.get("values"), list):
                    clean = [str(each) for each in values if not self._secrets.are_in(each)]
                    accepted[table, column.lower()] = clean[:_MOST_VALUES]
        return accepted

    def _describe(self, accepted: dict[tuple[str, str], list[str]]) -> None:
        tables = through(self._source, self._in_force).views.tables
        surveyed = self._env.catalog.columns
        described: dict[tuple[str, str], str] = dict.fromkeys(accepted, "")
        for key, table in self._tables.items():
            parts: dict[str, str] = {"": self._nodes[key].description}
            parts |= {name: column.description for name, column in self._nodes[key].columns.items()}
            described |= {
                (table, _unquoted(name).lower()): text for name, text in parts.items() if text.strip()
            }
        for (table, name), text in described.items():
            if table not in tables or self._is_hidden(table, name):
                continue
            if not (column := spelt(name, tables[table].columns)) and name:
                self.left_out.append(f"The description of {table}.{name}: no such column.")
                continue
            form = Meaning(table=table, column=column, description=self._plain(text))
            form.values = accepted.get((table, name), [])
            known = surveyed.get(f"{table}.{column}")
            if known and known.type in ("integer", "real") and not self._is_rewritten(table, column):
                form.unit = unit_in(form.description, known)
            note = self._note(("meaning", table, column), "column", form)
            self.notes[note.id] = note

    def _add_key(self, form: Key | Reference) -> None:
        self._add(self._note(form.model_dump(), "view", form))

    def _add(self, note: Note) -> None:
        """What the owner has changed or removed stays so."""
        earlier = self._stored.get(note.id, note)
        if earlier.author == self.author and earlier.status == "holds" and not earlier.dropped:
            # Keys and joins bear on no other note's check.
            others = [each for each in self._in_force if not isinstance(each.form, Key | Reference)]
            note.evidence = check_among(self._source, [*others, note], note)
            self._in_force.append(note)
        self.notes[note.id] = note

    def _note(self, identity: object, kind: NoteKind, form: Form, text: str = "") -> Note:
        text = text or in_words(self._env.catalog.prompts, form)
        return Note(
            id=key_of(self._env.name, self.author, identity)[:8], source=self._env.name, kind=kind,
            text=text, author=self.author, form=form, citation=Citation(origin=self.author, sentence=text),
        )  # fmt: skip

    def _in_own_dialect(self, sql: str) -> str:
        """With each relation under the name that the source gives it, and without comments."""
        query = ParsedQuery("", self._source.as_stored.survey())
        query.tree = sqlglot.parse_one(sql, read=self._dialect)
        names = {
            (self._nodes[key].schema_name.lower(), self._nodes[key].relation.lower()): table
            for key, table in self._tables.items()
        }
        for node in query.tree.walk():
            node.comments = None
        for node in list(query.tree.find_all(exp.Table)):
            if table := names.get((node.db.lower(), node.name.lower())):
                if not node.alias and table != node.name:
                    node.set("alias", exp.TableAlias(this=node.this))
                node.set("this", exp.to_identifier(table, quoted=quote(table, self._own) != table))
                node.set("db", None)
                node.set("catalog", None)
        if self._secrets.are_in(written := query.sql()):
            raise QueryError(HOLDS_A_SECRET)
        return written

    def _spelt_for_the_project(self, key: str) -> str:
        return exp.to_identifier(self._table_of(key), quoted=True).sql(self._dialect)

    def _table_of(self, key: str) -> str:
        if key not in self._tables:
            node: Node | None = self._nodes.get(key)
            raise QueryError(f"the source lacks {node.name if node else 'its table'}")
        return self._tables[key]

    def _is_hidden(self, table: str, column: str) -> bool:
        return bool(spelt(f"{table}.{column}", self._env.record.hidden or []))

    def _is_rewritten(self, table: str, column: str) -> bool:
        """What the project says of its unit is then no longer true."""
        forms = [note.form for note in self._in_force if note.kind == "rule"]
        return any((getattr(f, "table", ""), getattr(f, "column", "")) == (table, column) for f in forms)

    def _plain(self, text: str) -> str:
        return " ".join(self._secrets.masked(text).split())[:_LONGEST_DESCRIPTION]


def _unquoted(name: object) -> str:
    return str(name or "").strip('"`')
