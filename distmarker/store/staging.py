"""A result while it is being written, and the making of its record."""

import json
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import distmarker
from distmarker.errors import DamagedStoreError, ResumableError, UserError
from distmarker.store import clashes, publishing
from distmarker.store.checksums import SEAL, checksum, sealed
from distmarker.store.disk import sync_files
from distmarker.store.folder import Folder, fingerprint
from distmarker.store.record import FORMAT, RECORD, WORK, Record, read_record
from distmarker.store.verify import read_checksums
from distmarker.store.work import WorkFolder

_STORES_OWN = ("kind", "format", "version", "files", "checksums", "extends", SEAL)


@dataclass
class Output:
    """A result being written.

    Write the result under `stage`, and what only this run needs under `scratch`. Both outlive an
    interruption. Finish with `publish`.
    """

    folder: Folder
    kind: str
    fingerprint: str
    simulated: bool = False
    """Whether an input was simulated, which the record and any page must then say."""
    token: str = field(default_factory=lambda: f"running-{uuid.uuid4().hex}")
    """A file in `work`. Whoever publishes removes it, which tells this run that it has been overtaken."""
    published: bool = False

    @property
    def name(self) -> str:
        """The name of this run's work, which only the same run of the same release finds again."""
        return fingerprint(self.fingerprint, distmarker.__version__, FORMAT)

    @property
    def work(self) -> Folder:
        """This run's own folder."""
        return self.folder / WORK / self.name

    @property
    def stage(self) -> WorkFolder:
        """The result, until it is published."""
        return WorkFolder(self.work.address("stage"), is_published=True)

    @property
    def scratch(self) -> Folder:
        """Files that are removed on publishing."""
        return WorkFolder(self.work.address("scratch"))

    def publish(
        self, details: Mapping[str, Any], *, extend: bool = False, drop: Iterable[str] = ()
    ) -> Record:
        """Make the staged files the result, and return its record, which includes `details`.

        With `extend`, the old result stays readable throughout and keeps its files, except those in
        `drop`. A staged file that replaces one of them must also be valid for the old record.
        """
        if lost := self.rivalry():
            raise lost
        checksums = self._staged_checksums()
        staged, lineage = set(checksums), {}
        old = self._old_record(staged)
        clashes.refuse_others_files(self.folder, staged, set(old["files"]))
        if extend:
            kept, known = set(old["files"]) - staged - set(drop), old.get("checksums", {})
            checksums |= {name: known[name] for name in kept & known.keys()}
            checksums |= read_checksums(self.folder, kept - known.keys())
            lineage = {"extends": [*old.get("extends", ()), old[SEAL]]} if SEAL in old else {}
        record = {
            "kind": self.kind,
            "format": FORMAT,
            "version": distmarker.__version__,
            "fingerprint": self.fingerprint,
            **({"simulated": True} if self.simulated or (extend and old.get("simulated")) else {}),
            **{key: value for key, value in details.items() if key not in _STORES_OWN},
            **lineage,
            "files": sorted(checksums),
            "checksums": dict(sorted(checksums.items())),
        }
        if self.folder.is_local:
            sync_files([self.stage.address(name) for name in staged])
        obsolete = sorted(set(old["files"]) - set(checksums))
        stage = f"{self.name}/stage"
        self._publish({"record": record, "stage": stage, "obsolete": obsolete, "extend": extend})
        return json.loads(sealed(record))

    def _staged_checksums(self) -> dict[str, str]:
        checksums, files = self.stage.receipts(), set(self.stage.files())
        if lost := sorted(checksums.keys() - files):
            raise self.stage.damaged(lost[0], "is missing")
        return checksums | {name: checksum(self.stage.read(name)) for name in files - checksums.keys()}

    def _old_record(self, staged: set[str]) -> Record:
        try:
            return read_record(self.folder.url) if self.folder.exists(RECORD) else {"files": []}
        except DamagedStoreError:
            return {"files": clashes.remains_of_result(self.folder, staged)}

    def _publish(self, plan: publishing.Plan) -> None:
        work = self.folder / WORK
        if not work.create(publishing.PLAN, sealed(plan | {"run": self.token})):
            raise self._rival_is_finishing()
        if not self.work.exists(self.token):
            work.remove(publishing.PLAN)
            raise self._overtaken()
        self.published = True
        publishing.carry_out(self.folder, plan)

    def _rival_is_finishing(self) -> UserError:
        return ResumableError(f"Another run is finishing {self.folder}. Try again when it has ended.")

    def _overtaken(self) -> UserError:
        return UserError(f"Another run finished {self.folder} first; this run's result was dropped.")

    def rivalry(self) -> UserError | None:
        """The error to raise if another run is publishing here, or has done so since this one began."""
        if self.published:
            return None
        if (self.folder / WORK).exists(publishing.PLAN):
            return self._rival_is_finishing()
        return None if self.work.exists(self.token) else self._overtaken()

    def has_work(self) -> bool:
        """Whether anything has been written to the stage or the scratch."""
        return bool(self.stage.files() or self.scratch.files())

    def sign_in(self) -> None:
        """Write the token."""
        self.work.put(self.token, b"")
