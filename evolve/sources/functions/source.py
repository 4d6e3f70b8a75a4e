"""A source that answers `data.function`."""

import json
import os
import tempfile
import time
from contextlib import closing
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from evolve.errors import InputError
from evolve.sources.access import AccessSettings
from evolve.sources.copies import cached_copy, fingerprint
from evolve.sources.engines.parent import ChildEngine
from evolve.sources.engines.results import Limits
from evolve.sources.functions.trying import Tried, Trier
from evolve.sources.masking import Masker
from evolve.sources.methods import dispatch
from evolve.sources.projection import Projected, open_tables, write_tables
from evolve.sources.protocol import Answer, Cell, Function, QueryError, Survey, Table

_USAGE = 'use data.function("name", **arguments)'
_ALLOW = "To allow it, name it under [access], in side_effects or in harmless."
_TRIED = TypeAdapter(list[Tried])
_FRESH_SECONDS = 3_600


class FunctionSource:
    """The public functions of a user's module, which run in a child process."""

    def __init__(self, name: str, path: Path, access: AccessSettings, masker: Masker) -> None:
        self.name = name
        self.location = str(path)
        self._access = access
        self._masker = masker
        # Stored tools keep masks as arguments, so a mask must mean the same in every process.
        masker.key = cached_copy("functions", path, "key", "masks.key", _write_key).read()
        self._masked: list[str] = []
        settings = {"path": str(path), "access": access.model_dump(), "environment": dict(os.environ)}
        self._engine = ChildEngine("python", self.location, settings)
        try:
            self._listed = {each["name"]: each for each in self._engine.listing()}
            if not self._listed:
                raise InputError(f"{path} defines no public function.")
        except BaseException:
            self._engine.close()
            raise

    def survey(self) -> Survey:
        return self._survey

    def answer(self, method: str, args: list[Any], kwargs: dict[str, Any]) -> Answer:
        return dispatch({"function": self._function}, _USAGE, method, args, kwargs)

    def acts(self, method: str, args: list[Any], kwargs: dict[str, Any]) -> bool:
        return method == "function" and bool(args) and self._access.may_act(str(args[0]))

    def values(self, table: str, column: str, limit: int) -> list[Cell]:
        """The values that the tried calls showed."""
        rows = next((each.rows for each in self._tried if each.function.name == table), [])
        return sorted({row.get(column) for row in rows} - {None}, key=str)[:limit]

    def close(self) -> None:
        self._engine.close()

    def _function(self, name: object, /, *positional: Any, **named: Any) -> Answer:
        if not isinstance(name, str) or name not in self._listed:
            nearest = ", ".join(get_close_matches(str(name)[:100], self._listed, cutoff=0))
            raise QueryError(f"there is no function {str(name)[:80]!r} (nearest: {nearest})")
        names = [argument["name"] for argument in self._listed[name]["arguments"]]
        if len(positional) > len(names):
            raise QueryError(f"{name} takes {', '.join(names) or 'no arguments'}")
        given = dict(zip(names, positional, strict=False)) | named
        arguments = json.dumps({key: self._masker.unmasked(value) for key, value in given.items()})
        try:
            ((reply,),) = self._engine.run(name, [arguments], Limits()).value
        except QueryError as error:
            reason = str(error).replace(Limits().too_slow, f"{name} ran for more than {Limits.seconds} s")
            reason = f"{name} has a {error}. {_ALLOW}" if reason.startswith("side effect") else reason
            raise QueryError(self._masker.text(reason)) from None
        result = self._masker.data(json.loads(reply), name)
        first = result[0] if isinstance(result, list) and result else result
        return Answer(result, tuple(first) if isinstance(first, dict) else ())

    @cached_property
    def _tried(self) -> list[Tried]:
        def build(draft: Path) -> list[str]:
            tried = [
                Tried(Function(**each, acts=self._access.may_act(name)), each["documentation"])
                for name, each in self._listed.items()
            ]
            for each in tried:
                allowed = each.function.acts or self._access.is_harmless(each.function.name)
                how = self._listed[each.function.name]["suspicion"]
                each.withheld = f"it {how}" if how and not allowed else ""
            Trier(tried, lambda name, arguments: self._function(name, **arguments).value).run()
            draft.write_bytes(_TRIED.dump_json(tried))
            return self._masker.warnings()

        # Trying is not repeated for every question, but what the functions read does change.
        path = Path(self.location)
        name = f"{fingerprint([path], __file__, 1 << 30)}-{time.time() // _FRESH_SECONDS:.0f}.calls"
        variant = self._access.model_dump_json()
        copy = cached_copy("functions", path, variant, f"{self._masker.version}-{name}", build)
        self._masked = copy.warnings
        return _TRIED.validate_json(copy.read())

    @cached_property
    def _survey(self) -> Survey:
        usable = [each for each in self._tried if not each.withheld]
        warnings = [
            f"{e.function.name} is not called: {e.withheld}. {_ALLOW}" for e in self._tried if e.withheld
        ]
        warnings += [
            " ".join([f"No arguments were found for {each.function.name}.", *each.function.errors])
            for each in usable
            if not (each.rows or each.function.acts)
        ]
        if not usable:
            raise InputError(f"{self.location} has no function that may be called. {warnings[0]}")
        tables = self._tables([each for each in usable if each.rows])
        columns = {f"{table.name}.{column.name}": column for table in tables for column in table.columns}
        for each in usable:
            for argument, origin in each.origins.items():
                if origin in columns:
                    joined, domain = (
                        columns[origin].domain,
                        columns[f"{each.function.name}.{argument}"].domain,
                    )
                    for column in columns.values():
                        column.domain = domain if column.domain == joined else column.domain
        functions = [each.function for each in usable]
        return Survey(kind="functions", tables=tables, functions=functions, warnings=warnings + self._masked)

    def _tables(self, tried: list[Tried]) -> list[Table]:
        def table(each: Tried) -> Projected:
            columns = list(dict.fromkeys(column for row in each.rows for column in row))
            return Projected(each.function.name, columns, [[*map(row.get, columns)] for row in each.rows])

        if not tried:
            return []
        with tempfile.TemporaryDirectory(prefix="evolve-") as folder:
            write_tables(path := Path(folder, "calls.sqlite"), map(table, tried))
            with closing(open_tables(self.name, self.location, path)) as calls:
                return calls.survey().tables


def _write_key(draft: Path) -> list[str]:
    draft.write_bytes(os.urandom(32))
    return []
