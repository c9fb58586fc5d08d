"""Gives candidates a model's score, by the code that `score` runs, with their scans in memory."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from distmarker.cluster import Runner
from distmarker.errors import UserError
from distmarker.inputs.column_names import Role, first_named
from distmarker.inputs.tables import MissingCodes, label_key
from distmarker.markers.models import harmonised_sites
from distmarker.markers.new_sites import NewSites
from distmarker.markers.preparation.covariates import FAR, Covariates, Design, complete
from distmarker.markers.scans import Scans
from distmarker.markers.scoring import score_scans
from distmarker.markers.shares import slabs
from distmarker.screening.candidates import Candidates
from distmarker.screening.modalities import Source, open_source
from distmarker.store.arrays import InMemory
from distmarker.store.model import Model
from distmarker.store.rule import new_sites_folder

_BATCH_VALUES = 2**25
"""How many voxels, over all of a batch's scans, are held at once."""


def _covariates(candidates: Candidates, design: Design, codes: MissingCodes) -> Covariates:
    return {
        name: candidates.categories(name, codes, term["categories"])
        if "categories" in term
        else candidates.numbers(name, codes, [term["mean"] + side * FAR * term["sd"] for side in (-1, 1)])
        for name, term in design.terms.items()
    }


def _sites(candidates: Candidates, model: Model, new_sites: NewSites) -> np.ndarray | None:
    """Each row's site, if the model harmonises. One that it does not know is doubted, and left as it is."""
    if not (trained := harmonised_sites(model)):
        return None
    known, table = {label_key(site): site for site in (*trained, *new_sites.names)}, candidates.table
    column = model.record["site"]
    column = column if table.has(column) else first_named(Role.SITE, table.columns) or column
    return np.array(
        [known.get(key, "") for key in candidates.categories(column, MissingCodes(), known)], object
    )


def _read(sources: Mapping[str, Source], row: int) -> list[np.ndarray] | str:
    """A candidate's values in each modality, or what is wrong with them."""
    try:
        return [source.read(row) for source in sources.values()]
    except UserError as error:
        return str(error).removesuffix(".")


def _in_memory(rows: tuple[np.ndarray, ...]) -> Scans:
    values = np.array(rows, np.float32)
    return Scans(InMemory(values, values.shape), np.arange(len(values)), range(values.shape[1]))


def score_candidates(
    runner: Runner, candidates: Candidates, marker: str, model: Model, codes: MissingCodes
) -> np.ndarray:
    """Each candidate's score. It is NaN, and doubted, where there can be none; an atypical one is doubted."""
    design, scores = Design(model.record["design"]), np.full(len(candidates), np.nan)
    covariates, sources = _covariates(candidates, design, codes), {}
    usable = complete(covariates, len(candidates))
    new_sites = NewSites.load(new_sites_folder(model.folder)) if model.record["new_sites"] else NewSites()
    sites = _sites(candidates, model, new_sites)
    for name in model.grids:
        sources[name], present = open_source(candidates, model, name, codes)
        usable &= present
    waiting, width = np.flatnonzero(usable), sum(entry["voxels"] for entry in model.record["modalities"])
    for batch in slabs(len(waiting), int(np.clip(_BATCH_VALUES // width, 1, 256))):
        sound = {}
        for row, found in zip(
            waiting[batch], runner.map(partial(_read, sources), waiting[batch]), strict=True
        ):
            if isinstance(found, str):
                candidates.doubt(row, found)
            else:
                sound[row] = found
        if not sound:
            continue
        rows, scans = np.array(list(sound)), [_in_memory(each) for each in zip(*sound.values(), strict=True)]
        scored = score_scans(
            runner,
            model,
            scans,
            design.matrix(covariates, rows),
            None if sites is None else sites[rows],
            new_sites,
        )
        scores[rows] = np.where(np.isfinite(scored.logits), scored.scores, np.nan)
        for row, unlikeness in zip(rows, scored.unlikeness, strict=True):
            if not unlikeness <= 1 or np.isnan(scores[row]):
                candidates.doubt(
                    row,
                    f"atypical {' or '.join(sources)}: {unlikeness:.3g} times as unlike the training data of "
                    f"{marker} as is allowed, so check the registration, orientation and units",
                )
    return scores
