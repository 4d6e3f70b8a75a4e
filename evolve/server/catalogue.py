"""The sources that requests may name: the operator's, the store's, and uploads."""

import hashlib
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from evolve.errors import EvolveError, InputError
from evolve.server.errors import RefusedError
from evolve.server.policy import Policy
from evolve.settings import load_settings
from evolve.sources import hidden_names
from evolve.store.records import Note, Question, SourceRecord
from evolve.workspace.identity import move
from evolve.workspace.workspace import Workspace
from toolstore.private import private_file, private_folder, scratch_folder

MOST_UPLOADS = 100
_LONGEST_NAME_BYTES = 200


class Catalogue:
    def __init__(self, workspace: Workspace, policy: Policy) -> None:
        self._resources = resources = workspace.resources
        self._sources, self._policy = workspace.sources, policy
        self._counted: dict[str, tuple[object, int]] = {}
        on_disk = isinstance(resources.location, Path)
        takes_uploads = policy.upload_bytes and (on_disk or policy.uploads)
        self._uploads = resources.folder(policy.uploads, "uploads") if takes_uploads else None
        # Together first: a mistyped one then leaves no store, and they may share one list of hidden columns.
        self._add(*policy.sources)
        self._given = {self._add(url)[0].location: url for url in policy.sources if "://" in url}
        """Addresses as the operator wrote them. The store's have no password."""
        if load_settings(policy.config).hidden_columns:
            for record in self.records():
                resources.environment(
                    record, policy.config
                )  # It refuses to hide what the store holds already.

    @property
    def takes_uploads(self) -> bool:
        return self._uploads is not None

    def records(self) -> list[SourceRecord]:
        return self._resources.store.all(SourceRecord)

    def record(self, name: str) -> SourceRecord:
        if (record := self._resources.store.get(SourceRecord, name)) is None:
            raise RefusedError(404, "This server has no source of that name.")
        return record

    def location(self, name: str) -> str:
        location = self.record(name).location
        return self._given.get(location, location)

    def tools(self, record: SourceRecord) -> int:
        """Every page asks, and counting reads every tool."""
        tools = self._resources.tools(record)
        revision = tools.revision()
        counted = self._counted.get(record.id)
        if counted is None or counted[0] != revision:
            counted = self._counted[record.id] = revision, len(tools.all(record.id))
        return counted[1]

    def is_upload(self, record: SourceRecord) -> bool:
        """The folder for uploads may hold others of the user's, which must never be taken for one."""
        folder = Path(record.location).parent
        return folder.parent == self._uploads and bool(re.fullmatch("[0-9a-f]{16}", folder.name))

    @contextmanager
    def receiving(self, name: str, replaced: str | None = None) -> Iterator[Path]:
        """Where to write an upload. What `keep` has not taken is removed."""
        if self._uploads is None:
            raise RefusedError(403, "The store is on a server, so uploads need `--uploads FOLDER`.")
        unsafe = name.startswith(".") or not name.isprintable() or set(name) & set("/\\")
        if unsafe or len(name.encode()) > _LONGEST_NAME_BYTES:
            raise InputError(f"Give a file's plain name, of at most {_LONGEST_NAME_BYTES} bytes.")
        if name.lower().endswith(".py"):
            raise InputError("Python modules cannot be uploaded. Name one when you start the server.")
        if sum(self.is_upload(each) for each in self.records() if each.id != replaced) >= MOST_UPLOADS:
            raise RefusedError(409, f"This server holds {MOST_UPLOADS} uploads, and takes no more.")
        try:
            if not self._uploads.exists():
                private_folder(self._uploads)
            with scratch_folder(self._uploads) as folder:
                yield private_file(folder / name)
        except OSError as error:
            raise EvolveError(f"Cannot keep the upload: {error.strerror}.") from None

    def keep(self, received: Path, take: Callable[[str], SourceRecord] | None = None) -> SourceRecord:
        """Make an upload a new source, or give its path to `take`. A file that is refused is not kept.

        The same file again is the same source, and another of the same name is another.
        """
        with received.open("rb") as file:
            digest = hashlib.file_digest(file, lambda: hashlib.sha256(received.name.encode())).hexdigest()
        path = received.parent.with_name(digest[:16]) / received.name
        if is_new := not path.exists():
            private_folder(path.parent)
            received.rename(path)
        try:
            return take(str(path)) if take else self._add(str(path))[0]
        except EvolveError as error:
            if is_new:
                shutil.rmtree(path.parent)
            status = error.status if isinstance(error, RefusedError) else 400
            raise RefusedError(status, str(error).replace(str(path), path.name)) from None

    def is_unused_upload(self, record: SourceRecord) -> bool:
        resources = self._resources
        is_taught = any(note.author == "user" for note in resources.store.each(Note, record.id))
        return self.is_upload(record) and not (
            is_taught
            or resources.store.count(Question, record.id)
            or resources.tools(record).all(record.id, retired=True)
        )

    def repoint(self, name: str, location: str) -> SourceRecord:
        """The caller has checked that the place is allowed."""
        earlier = self.record(name)
        self._check_hiding(earlier, location)
        self._sources.repoint(name, location)
        self._discard_upload(earlier)
        return self.record(name)

    def remove(self, name: str) -> None:
        record = self.record(name)
        self._sources.remove(name)
        self._counted.pop(name, None)
        self._discard_upload(record)

    def _check_hiding(self, record: SourceRecord, location: str) -> None:
        """A source keeps its own hidden columns, so another's data could show what the server hides."""
        own = load_settings(record.settings)
        if not (names := load_settings(self._policy.config).hidden_columns):
            return
        with closing(self._resources.sources.open(location, own, record.stem).source) as source:
            if hidden_names.columns(source, names) - hidden_names.columns(source, own.hidden_columns):
                raise RefusedError(
                    403, f"This server hides columns of that data that {record.id} would show."
                )

    def _discard_upload(self, record: SourceRecord) -> None:
        """Delete the server's own copy of a file, once no source reads it. No other file is ever deleted."""
        folder = Path(record.location).parent
        in_use = any(Path(each.location).is_relative_to(folder) for each in self.records())
        if self.is_upload(record) and not in_use:
            shutil.rmtree(folder, ignore_errors=True)

    def _add(self, *locations: str) -> list[SourceRecord]:
        """A source is stored before it is explored, so that it keeps its name."""
        resources, policy, added = self._resources, self._policy, []
        for record, _ in resources.register(locations, policy.config, policy.language, None):
            stored = {each.id: each for each in self.records()}
            if record.id not in stored:
                resources.store.save(record.model_copy(update={"models": ["none"], "companions": []}))
            elif stored[record.id].location != record.location:
                move(stored[record.id], record.location, stored.values())
                resources.store.save(*stored.values())
            added.append(self.record(record.id))
        return added
