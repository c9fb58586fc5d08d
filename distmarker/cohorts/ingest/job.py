"""Works out what an ingest has to read and where it goes, from the table and the headers alone."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from distmarker.cluster import Runner
from distmarker.cohorts.ingest import templates
from distmarker.cohorts.ingest.feature_sets import FeatureSet, feature_sets
from distmarker.cohorts.ingest.headers import ScanFile, commonest_grid, read_headers
from distmarker.cohorts.ingest.problems import Problems, WrongGrid, refusal
from distmarker.cohorts.ingest.rows import list_rows
from distmarker.cohorts.ingest.scan import ScanRecipe, digest
from distmarker.errors import UserError, listing
from distmarker.inputs.averaging import is_coarser
from distmarker.inputs.image_files import ImageError
from distmarker.inputs.images import read_image
from distmarker.inputs.masks import read_mask
from distmarker.inputs.scan_list import ScanList
from distmarker.settings.ingest import IngestSettings
from distmarker.store.cohort import Cohort, Modality
from distmarker.store.folder import Folder, Location, fingerprint
from distmarker.store.grid import Grid

log = logging.getLogger("distmarker")


@dataclass(frozen=True, eq=False)
class ScanSet:
    """One modality's scans, and how they are to be stored."""

    name: str
    recipe: ScanRecipe
    mask: np.ndarray | None
    """The voxels to store; None for the scans' foreground."""
    scans: dict[int, ScanFile]
    """The scans to read, by row."""
    old: Modality | None


@dataclass(frozen=True, eq=False)
class Job:
    """An ingest that is ready to run."""

    rows: ScanList
    parts: list[ScanSet]
    feature_sets: list[FeatureSet]
    preparation: dict[str, Any]
    problems: Problems
    base: Cohort | None
    inputs: list[object]
    """Every file that it reads, but for the cohort that it appends to."""

    @property
    def modalities(self) -> list[str]:
        """Every modality's name, in the order that they are stored in."""
        names = [*(self.base.modalities if self.base else ()), *self.rows.files]
        return list(dict.fromkeys([*names, *(each.name for each in self.feature_sets)]))

    @property
    def fingerprint(self) -> str:
        """Names the run. It leaves out the scans, so that mending one keeps the work done on the others."""
        parts = [(part.name, part.recipe.grid.to_json(), part.mask) for part in self.parts]
        features = [(each.name, each.stamp) for each in self.feature_sets]
        return fingerprint(self.rows.keys, parts, self.preparation, self.base and self.base.index, *features)


def _not_yet_stored(
    urls: dict[int, str], old: Modality | None, workers: Callable[[], Runner] | None
) -> dict[int, str]:
    """The listed files of rows that have no scan yet. The others must be the scans that are stored."""
    if old is None:
        return urls
    assert old.stamps is not None
    stored = {row: urls[row] for row in np.flatnonzero(old.present).tolist() if row in urls}
    changed = []
    for row, scan in read_headers(stored, workers)[0].items():
        with suppress(ImageError):  # The cohort no longer needs the file.
            if scan.stamp != old.stamps[row] and digest(read_image(scan.url).values) != old.digests[row]:
                changed.append(scan.url)
    if changed:
        raise UserError(
            f"The cohort already holds another scan for the subject and session of {listing(changed)}. "
            "Give new scans their own session, or ingest the whole cohort again with --overwrite."
        )
    return {row: url for row, url in urls.items() if row not in stored}


def _off_grid(scans: dict[int, ScanFile], grid: Grid, origin: Folder | None) -> dict[int, WrongGrid]:
    expected = f"{origin} has {grid}" if origin else f"the other scans have {grid}"
    remedy = "Register to that grid." if origin else "For scans in the same space, use --resample IMAGE."
    others = {each for each in {scan.header.grid for scan in scans.values()} if not each.matches(grid)}
    return {
        row: WrongGrid(scan.url, scan.header.grid, expected, remedy)
        for row, scan in scans.items()
        if scan.header.grid in others
    }


def _warn_of_unoriented(scans: Iterable[ScanFile]) -> None:
    if vague := [scan.url for scan in scans if not scan.header.oriented]:
        log.warning(
            "Scans that do not say clearly which side is left are read as nibabel reads them (%d): %s.",
            len(vague),
            listing(vague, 3),
        )


def prepare(
    table: Any, out: Location, settings: IngestSettings, workers: Callable[[], Runner] | None = None
) -> Job:
    """Check the table, the options and every header. Many headers are read by the `workers`, if given."""
    base = Cohort.open(out) if settings.append else None
    listed_rows = list_rows(table, settings, base)
    rows, features = listed_rows.rows, feature_sets(listed_rows, settings.missing, base)
    given = [templates.of_cohort(base)] if base else []
    if settings.like and rows.files:
        given.append(templates.read_template(settings.like, list(rows.files)))
        spelling = {name.casefold(): name for template in given[::-1] for name in template.spaces}
        rows = replace(rows, files={spelling.get(n.casefold(), n): urls for n, urls in rows.files.items()})
    resamples = bool(settings.resample) or any("resample" in each.preparation for each in given)
    stored = base.modalities if base else {}
    listed = [name for name, urls in rows.files.items() if any(urls)]
    if empty := [name for name in rows.files if name not in listed and name not in stored]:
        raise UserError(f"No row of the table has a path for {listing(empty)}.")
    masks = templates.per_modality("--mask", settings.mask, listed)
    references = templates.per_modality("--resample", settings.resample, listed)

    found = {}
    problems: Problems = {}
    for name, urls in rows.files.items():
        unread = _not_yet_stored({row: url for row, url in enumerate(urls) if url}, stored.get(name), workers)
        scans, faults = read_headers(unread, workers)
        grid, mask, origin = templates.space_of(name, given, references.get(name))
        if grid := grid or commonest_grid(list(scans.values())):
            if name not in references and not (origin and resamples):
                off_grid = _off_grid(scans, grid, origin)
                problems |= {(row, name): reason for row, reason in off_grid.items()}
                scans = {row: scan for row, scan in scans.items() if row not in off_grid}
            if name in masks:
                fixed, mask = mask, read_mask(masks[name], grid, settings.mask_threshold)
                if (name in stored or fixed is not None) and (
                    fixed is None or not np.array_equal(fixed, mask)
                ):
                    raise UserError(f"{origin} already fixes the voxels of {name}. Leave out --mask.")
            _warn_of_unoriented(scans.values())
            found[name] = grid, mask, scans
        problems |= {(row, name): reason for row, reason in faults.items()}
    if len(found) < len(rows.files):
        raise UserError(refusal(rows, problems))
    grids = {(grid, scan.header.grid) for grid, _, scans in found.values() for scan in scans.values()}
    preparation = templates.preparation_of(settings, given, any(is_coarser(*pair) for pair in grids))
    parts = [
        ScanSet(name, ScanRecipe.of(grid, preparation), mask, scans, stored.get(name))
        for name, (grid, mask, scans) in found.items()
    ]
    inputs = [table, settings.like, *masks.values(), *references.values(), *chain(*rows.files.values())]
    inputs += [each.url for each in features if each.url]
    return Job(rows, parts, features, preparation, problems, base, inputs)
