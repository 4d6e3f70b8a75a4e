"""The sources that requests may name: the operator's, the store's, and uploads. Never a path or a URL."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from evolve.errors import EvolveError, InputError
from evolve.server.errors import RefusedError
from evolve.server.policy import Policy
from evolve.settings import load_settings
from evolve.store.records import CampaignRecord, Note, Question, SourceRecord
from evolve.workspace.resources import Resources
from toolstore.private import private_file, private_folder, scratch_folder

MOST_UPLOADS = 100
_LONGEST_NAME_BYTES = 200


class Catalogue:
    def __init__(self, resources: Resources, policy: Policy) -> None:
        self._resources, self._policy = resources, policy
        self._counted: dict[str, tuple[object, int]] = {}
        on_disk = isinstance(resources.location, Path)
        takes_uploads = policy.upload_bytes and (on_disk or policy.uploads)
        self._uploads = resources.folder(policy.uploads, "uploads") if takes_uploads else None
        # Together first: a mistyped one then leaves no store, and they may share one list of hidden columns.
        self._add(*policy.sources)
        self._given = {self._add(url)[0].id: url for url in policy.sources if "://" in url}
        """Addresses as the operator wrote them. The store's have no password."""
        if load_settings(policy.config).hidden_columns:
            for record in self.records():
                resources.bench(record, policy.config)  # It refuses to hide what the store holds already.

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
        return self._given.get(name) or self.record(name).location

    def tools(self, record: SourceRecord) -> int:
        """Every page asks, and counting reads every tool."""
        tools = self._resources.tools(record)
        revision = tools.revision()
        counted = self._counted.get(record.id)
        if counted is None or counted[0] != revision:
            counted = self._counted[record.id] = revision, len(tools.all(record.id))
        return counted[1]

    def is_upload(self, record: SourceRecord) -> bool:
        return self._uploads is not None and Path(record.location).parent.parent == self._uploads

    @contextmanager
    def receiving(self, name: str) -> Iterator[Path]:
        """Where to write an upload. What `keep` has not taken is removed."""
        if self._uploads is None:
            raise RefusedError(403, "The store is on a server, so uploads need `--uploads FOLDER`.")
        unsafe = name.startswith(".") or not name.isprintable() or set(name) & set("/\\")
        if unsafe or len(name.encode()) > _LONGEST_NAME_BYTES:
            raise InputError(f"Give a file's plain name, of at most {_LONGEST_NAME_BYTES} bytes.")
        if name.lower().endswith(".py"):
            raise InputError("Python modules cannot be uploaded. Name one when you start the server.")
        if sum(map(self.is_upload, self.records())) >= MOST_UPLOADS:
            raise RefusedError(409, f"This server holds {MOST_UPLOADS} uploads, and takes no more.")
        try:
            if not self._uploads.exists():
                private_folder(self._uploads)
            with scratch_folder(self._uploads) as folder:
                yield private_file(folder / name)
        except OSError as error:
            raise EvolveError(f"Cannot keep the upload: {error.strerror}.") from None

    def keep(self, received: Path) -> SourceRecord:
        """The same file again is the same source, and another of the same name is another."""
        with received.open("rb") as file:
            digest = hashlib.file_digest(file, lambda: hashlib.sha256(received.name.encode())).hexdigest()
        path = received.parent.with_name(digest[:16]) / received.name
        if is_new := not path.exists():
            private_folder(path.parent)
            received.rename(path)
        try:
            return self._add(str(path))[0]
        except EvolveError as error:
            if is_new:
                shutil.rmtree(path.parent)
            raise InputError(str(error).replace(str(path), path.name)) from None

    def is_removable(self, record: SourceRecord) -> bool:
        resources = self._resources
        return self.is_upload(record) and not (
            resources.tools(record).all(record.id, retired=True) or resources.store.all(Question, record.id)
        )

    def remove(self, record: SourceRecord) -> None:
        store = self._resources.store
        self._resources.survey_again(record)
        with store.transaction():
            for kind in (CampaignRecord, Note, SourceRecord):
                for each in store.all(kind, record.id):
                    store.remove(kind, each.id)
        with suppress(FileNotFoundError):
            shutil.rmtree(Path(record.location).parent)

    def _add(self, *locations: str) -> list[SourceRecord]:
        """A source is stored before it is explored, so that it keeps its name."""
        resources, policy, added = self._resources, self._policy, []
        for record, _ in resources.register(locations, policy.config, policy.language, None):
            earlier = resources.store.get(SourceRecord, record.id)
            fresh = {"location": record.location} if earlier else {"models": ["none"], "companions": []}
            added.append((earlier or record).model_copy(update=fresh))
            if added[-1] != earlier:
                resources.store.save(added[-1])
        return added
