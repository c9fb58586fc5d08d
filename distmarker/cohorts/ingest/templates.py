"""The grids, masks and preparation that a model, a cohort or the user's options lay down."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from distmarker.errors import UserError, listing, unknown
from distmarker.inputs.images import read_header
from distmarker.settings.ingest import IngestSettings
from distmarker.store.cohort import Cohort, in_words
from distmarker.store.folder import Folder
from distmarker.store.grid import Grid
from distmarker.store.model import Model
from distmarker.store.output import read_record

log = logging.getLogger("distmarker")


@dataclass(frozen=True, eq=False)
class Template:
    """What new scans must be like."""

    origin: Folder | None
    preparation: dict[str, Any]
    spaces: dict[str, tuple[Grid, np.ndarray | None]]
    """Each modality's grid and mask; the mask is None where the foreground is kept."""


def of_cohort(cohort: Cohort) -> Template:
    """A cohort as a template."""
    spaces = {
        name: (m.grid, m.voxels if m.masked else None) for name, m in cohort.modalities.items() if m.grid
    }
    return Template(cohort.folder, cohort.preparation, spaces)


def read_template(path: str, modalities: Sequence[str]) -> Template:
    """The model or cohort that `--like` names, which must have one of `modalities`."""
    if read_record(path, "marker", "cohort")["kind"] == "cohort":
        template = of_cohort(Cohort.open(path))
    else:
        model = Model.open(path)
        whole = {entry["name"] for entry in model.record["modalities"] if entry.get("unmasked")}
        spaces = {
            name: (grid, None if name in whole else model.voxels(name))
            for name, grid in model.grids.items()
            if grid
        }
        if not spaces:
            raise UserError(f"{path} was trained on plain arrays, so it has no grid for --like to take.")
        template = Template(model.folder, model.preparation, dict(spaces))
    if not {name.casefold() for name in modalities} & {name.casefold() for name in template.spaces}:
        raise UserError(
            f"{path} has the modalities {listing(template.spaces)}, not {listing(modalities)}. "
            f"Name the scans alike, as in --image {next(iter(template.spaces))}=COLUMN."
        )
    return template


def space_of(
    name: str, templates: Sequence[Template], reference: str | None
) -> tuple[Grid | None, np.ndarray | None, Folder | None]:
    """A modality's grid and mask, as far as they are laid down, and the model or cohort that does so."""
    wanted = read_header(reference).grid if reference else None
    for template in templates:
        if name in template.spaces:
            grid, mask = template.spaces[name]
            if wanted and not wanted.matches(grid):
                raise UserError(f"{reference} has {wanted}, but {template.origin} has {grid} for {name}.")
            return grid, mask, template.origin
    return wanted, None, None


def preparation_of(settings: IngestSettings, templates: Sequence[Template], coarsens: bool) -> dict[str, Any]:
    """The preparation to apply: the templates', which the options may repeat but not change.

    `coarsens` says that some scan is much finer than its grid.
    """
    wanted = dict(templates[0].preparation) if templates else {}
    if settings.smooth is not None:
        wanted["smooth"] = float(settings.smooth)
    if settings.resample:
        wanted.setdefault("resample", "average" if coarsens else "trilinear")
    if coarsens and wanted.get("resample") == "trilinear":
        log.warning(
            "The scans of %s were sampled, not averaged, so these finer ones are too, and small details may "
            "vanish. To average them, ingest all scans afresh.",
            templates[0].origin,
        )
    wanted = {step: value for step, value in wanted.items() if value}
    for template in templates:
        if template.preparation != wanted:
            raise UserError(
                f"The scans of {template.origin} were {in_words(template.preparation)}, but these would be "
                f"{in_words(wanted)}. Leave out --smooth and --resample to prepare them alike."
            )
    return wanted


def per_modality(option: str, given: Sequence[str], modalities: Sequence[str]) -> dict[str, str]:
    """Each modality's image, from values that are `NAME=IMAGE`, or `IMAGE` for all the rest."""
    names = {name.casefold(): name for name in modalities}
    chosen: dict[str, str] = {}
    for text in given:
        name, named, path = text.partition("=")
        if not named or ("/" in name and name.casefold() not in names):
            name, path = "", text
        elif name.casefold() not in names:
            raise unknown("modality", name, modalities, f"{option} {text}: this ingest")
        if chosen.setdefault(names.get(name.casefold(), ""), path) != path:
            raise UserError(f"{option} is given twice. Write {option} NAME=IMAGE for each modality.")
    return {name: path for name in modalities if (path := chosen.get(name, chosen.get("", "")))}
