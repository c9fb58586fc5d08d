"""How every result is written: staged, resumable, and published by a record written last.

A run works in its own folder under `OUTPUT/.distmarker/`, named after its inputs, its settings and the
release. So other runs cannot mix with it, and the same run finds its finished tasks again.
"""

import json
import logging
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import distmarker
from distmarker.errors import DamagedStoreError, ResumableError, UserError
from distmarker.store import clashes, publishing
from distmarker.store.checksums import SEAL, checksum, sealed
from distmarker.store.clashes import Inputs
from distmarker.store.disk import sole_writer, sync_files
from distmarker.store.entries import ENTRIES
from distmarker.store.folder import Folder, Location, fingerprint
from distmarker.store.record import FORMAT, RECORD, SET_ASIDE, WORK, Record, mark_damaged, read_record
from distmarker.store.verify import read_checksums
from distmarker.store.work import WorkFolder, discard_damage

log = logging.getLogger("distmarker")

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
    token: str = field(default_factory=lambda: f"running-{uuid.uuid4().hex}")
    """A file in `work`. Whoever publishes removes it, which tells this run that it has been overtaken."""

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
        self._refuse_if_overtaken()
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
            **{key: value for key, value in details.items() if key not in _STORES_OWN},
            **lineage,
            "files": sorted(checksums),
            "checksums": dict(sorted(checksums.items())),
        }
        if self.folder.is_local:
            sync_files([self.stage.address(name) for name in staged])
        obsolete = sorted(set(old["files"]) - set(checksums))
        self._publish(
            {"record": record, "stage": f"{self.name}/stage", "obsolete": obsolete, "extend": extend}
        )
        return json.loads(sealed(record))

    def _staged_checksums(self) -> dict[str, str]:
        checksums, files = self.stage.receipts(), set(self.stage.files())
        if lost := sorted(checksums.keys() - files):
            self._refuse_if_overtaken()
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
            raise ResumableError(f"Another run is finishing {self.folder}. Try again when it has ended.")
        if not self.work.exists(self.token):
            work.remove(publishing.PLAN)
            raise self._overtaken()
        publishing.carry_out(self.folder, plan)

    def _overtaken(self) -> UserError:
        return UserError(f"Another run finished {self.folder} first; this run's result was dropped.")

    def _refuse_if_overtaken(self) -> None:
        if not self.work.exists(self.token):
            raise self._overtaken()

    def sign_in(self) -> None:
        """Write the token."""
        self.work.put(self.token, b"")


def _finish_earlier_plan(output: Output) -> bool:
    """Finish what a run that died was publishing, and return whether it was this same command."""
    folder = output.folder
    try:
        plan = publishing.read_plan(folder)
    except DamagedStoreError:
        if (folder / WORK).exists(publishing.PLAN):
            mark_damaged(folder)
            output.work.remove()
            (folder / WORK).remove(publishing.PLAN)
        return False
    publishing.carry_out(folder, plan)
    return plan["record"]["fingerprint"] == output.fingerprint


def _move(source: Folder, target: Folder) -> None:
    target.remove()
    os.renames(source.url, target.url)  # It also makes the folders above, and removes those left empty.


def _set_aside(output: Output) -> None:
    """Keep the work of a run that ended in an error, where it can be seen."""
    kept = output.work
    if output.folder.is_local:
        if not (output.stage.files() or output.scratch.files()):
            return
        kept = output.folder / SET_ASIDE / output.name
        output.work.remove(output.token)
        _move(output.work, kept)
    log.warning(
        "The work done so far, which holds subjects' data, is kept in %s. Delete it to give up.", kept
    )


def _begin(output: Output, patterns: tuple[str, ...], overwrite: bool) -> bool:
    """Check that the result may be written, and return whether an earlier run has left work on it."""
    aside = output.folder / SET_ASIDE / output.name
    output.sign_in()
    if (output.folder / WORK).exists(publishing.PLAN):
        # If it was this command that died while publishing, its result must not count against it.
        overwrite |= _finish_earlier_plan(output)
        output.sign_in()
    clashes.refuse_unless_free(output.folder, output.kind, patterns, overwrite)
    if output.folder.is_local and aside.exists():
        _move(aside, output.work)
    if resumed := bool({"stage", "scratch"} & set(output.work.names())):
        discard_damage(WorkFolder(output.work.url))
        output.sign_in()
    return resumed


def _end(output: Output) -> None:
    output.work.remove(output.token)
    if output.folder.is_local and not (output.stage.files() or output.scratch.files()):
        output.work.remove()


@contextmanager
def open_output(
    path: Location,
    kind: str,
    fingerprint: str,
    *,
    overwrite: bool,
    inputs: Inputs,
    entries: Iterable[str] = (),
) -> Iterator[Output]:
    """Start or resume writing a result.

    Args:
        fingerprint: A digest of every input and setting that shapes the result.
        inputs: Every file and result that the command reads. The output may not be or hold any of them.
        entries: What this run writes in the folder, besides the `ENTRIES` of its kind.

    A `UserError` removes the run's work, unless it is a `ResumableError` or the run was itself resumed.
    """
    clashes.refuse_inputs(path, inputs)
    output = Output(Folder.at(path), kind, fingerprint)
    with ExitStack() as stack:
        if output.folder.is_local:
            stack.enter_context(sole_writer(output.folder.url, output.folder.address(WORK)))
        stack.callback(_end, output)
        resumed = _begin(output, (*ENTRIES.get(kind, ()), *entries), overwrite)
        try:
            yield output
        except UserError as error:
            if resumed or isinstance(error, ResumableError):
                _set_aside(output)
            else:
                output.work.remove()
            raise
