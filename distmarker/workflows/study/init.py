"""`init`: writes a commented study file from the user's tables."""

import os
from typing import Any

from distmarker.inputs.adam import parameters
from distmarker.inputs.tables import read_table
from distmarker.store.clashes import refuse_existing
from distmarker.store.folder import Folder, Location, locate
from distmarker.workflows.study import guesses
from distmarker.workflows.study.text import study_text

_MASKS = ("mask.nii.gz", "mask.nii", "mask.img")


def _relative(path: Location, base: Folder) -> str:
    """A path as the study file gives it: relative, unless it lies far from the file."""
    url = locate(path)
    if "://" in url or not base.is_local:
        return url
    relative = os.path.relpath(url, base.url).replace(os.sep, "/")
    return url if relative.startswith("../../") else relative


def init_study(
    table: Location,
    out: Location = "study.toml",
    *,
    visits: Location | None = None,
    regions: Location | None = None,
    overwrite: bool = False,
) -> dict[str, dict[str, Any]]:
    """Write the study file `out`, and return its settings by section; those to fill in are None.

    `table` lists the scans. One with no paths serves as the `regions` if it has a time to onset, or as
    the `visits` if it has follow-up. Beside ADaM `visits`, it holds the baseline markers.
    """
    beside = Folder.beside(table)[0]
    refuse_existing(out, overwrite, inputs=[table, visits, regions, *map(beside.address, _MASKS)])
    (base, name), first = Folder.beside(out), read_table(table)
    scans, markers = bool(guesses.image_columns(first)), {}
    if not scans and not regions and guesses.has_target(first):
        regions = table
    elif not scans and not visits and guesses.has_follow_up(first):
        visits = table
    elif not scans and visits and parameters(read_table(visits)):
        markers = {"scores": _relative(table, base)}
    else:
        scans = True
    sections: dict[str, dict[str, Any]] = {"": {}}
    if scans:
        mask = next(({"mask": _relative(beside.address(m), base)} for m in _MASKS if beside.exists(m)), {})
        sections["ingest"] = {"table": _relative(table, base), **guesses.ingest(first), **mask}
        sections |= {"marker": guesses.marker(first), "validate": {}, "train": {}}
    if visits:
        found = guesses.enrich(read_table(visits), first if scans else None)
        sections["enrich"] = {"visits": _relative(visits, base), **markers, **found}
    if regions:
        sections["onset"] = {"table": _relative(regions, base), **guesses.onset(read_table(regions))}
    base.write(name, study_text(sections | {"report": {}, "compute": {}}, every_key=True))
    return {section: values for section, values in sections.items() if section}
