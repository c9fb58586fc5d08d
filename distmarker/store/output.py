"""How every result is written: staged, resumable, and published by a record written last.

A run works in its own folder under `OUTPUT/.distmarker/`, named after its inputs, its settings and the
release. So other runs cannot mix with it, and the same run finds its finished tasks again.
"""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

from distmarker.errors import DamagedStoreError, ResumableError, UserError
from distmarker.store import clashes, publishing
from distmarker.store.clashes import Inputs
from distmarker.store.disk import sole_writer
from distmarker.store.entries import ENTRIES
from distmarker.store.folder import Folder, Location
from distmarker.store.origin import from_simulation
from distmarker.store.record import RECORD, SET_ASIDE, WORK, Record, mark_damaged, read_record
from distmarker.store.staging import Output
from distmarker.store.work import WorkFolder, discard_damage

__all__ = ["RECORD", "Output", "Record", "open_output", "read_record"]

log = logging.getLogger("distmarker")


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
    """Keep the work of a run that ended in an error where it can be seen. A bucket hides nothing."""
    if output.folder.is_local and output.has_work():
        kept = output.folder / SET_ASIDE
        output.work.remove(output.token)
        _move(output.work, kept / output.name)
        log.warning("The work done so far, with its subjects' data, is in %s. Delete it to give up.", kept)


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
    if output.folder.is_local and not output.has_work():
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
        inputs: Every file and result that the command reads. The result may not replace any of them.
        entries: What this run writes in the folder, besides the `ENTRIES` of its kind.

    A `UserError` removes the run's work, unless it is a `ResumableError` or the run was itself resumed.
    """
    inputs = list(inputs)
    clashes.refuse_inputs(path, inputs, kind)
    output = Output(Folder.at(path), kind, fingerprint, from_simulation(inputs))
    with ExitStack() as stack:
        if output.folder.is_local:
            stack.enter_context(sole_writer(output.folder.url, output.folder.address(WORK)))
        stack.callback(_end, output)
        resumed = _begin(output, (*ENTRIES.get(kind, ()), *entries), overwrite)
        try:
            yield output
        except ResumableError:
            _set_aside(output)
            raise
        except UserError:
            # In a bucket, a rival that publishes makes files come and go, and may share this run's work.
            lost = output.rivalry()
            if resumed or isinstance(lost, ResumableError):
                _set_aside(output)
            else:
                output.work.remove()
            if lost:
                raise lost from None
            raise
