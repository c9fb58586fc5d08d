"""Learns site effects, a slab of voxels per task. No target enters, so new sites are learned alike."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from distmarker.cluster import Runner
from distmarker.markers.preparation.combat import Deviations, Pooled
from distmarker.markers.preparation.harmonisation import SiteEffect, SiteEffects, Table, read_table
from distmarker.markers.preparation.kinds import Kind
from distmarker.markers.preparation.recipe import Recipe
from distmarker.markers.scans import Scans
from distmarker.markers.shares import slabs
from distmarker.markers.sites import LEAST_REFERENCE, learnable, numbered
from distmarker.markers.split import Split
from distmarker.store.folder import Arrays, Folder
from distmarker.store.matrix import SLAB, Matrix


@dataclass(frozen=True)
class SiteScans:
    """Scans that are prepared but not harmonised, with each one's site, row of the design and level."""

    name: str
    scans: Scans
    sites: np.ndarray
    design: np.ndarray
    levels: np.ndarray
    """Ones, where the level is no gain of the scanner's."""

    @classmethod
    def of(
        cls,
        name: str,
        viewed: Scans,
        recipe: Recipe,
        sites: np.ndarray,
        design: np.ndarray,
        levels: np.ndarray,
    ) -> Self:
        """From scans as a recipe views them, which has yet to harmonise."""
        scans = replace(viewed, steps=recipe.steps(levels, limit=np.inf))
        is_gain = recipe.kind in (Kind.INTENSITY, Kind.UNSCALED)
        return cls(name, scans, sites, design, levels if is_gain else np.ones(len(levels)))

    def take(self, places: np.ndarray) -> "SiteScans":
        """Some of the scans."""
        rows = self.sites[places], self.design[places], self.levels[places]
        return SiteScans(self.name, self.scans.take(places), *rows)

    def site_levels(self) -> dict[str, float]:
        """Each site's median level, in the order of their numbers."""
        return {
            site: float(np.median(self.levels[self.sites == site])) or 1 for site in np.unique(self.sites)
        }

    @property
    def numbers(self) -> np.ndarray:
        """Each scan's numbered site."""
        return numbered(self.sites, len(self.sites))

    def slabs(self) -> list[tuple[slice, Scans]]:
        """One task for each slab."""
        return [(slab, self.scans.slab(slab)) for slab in slabs(self.scans.width, SLAB)]


def _pooled(table: Matrix, columns: range) -> Pooled:
    rows = read_table(table, columns)
    return Pooled(rows[:-1], rows[-1])


def _measure(pooled: Matrix, design: np.ndarray, sites: np.ndarray, task: tuple[slice, Scans]) -> Arrays:
    slab, scans = task
    common, deviations = Pooled.learn(scans.batches, design, sites)
    pooled.write(0, slab.start, np.vstack([common.slopes, common.sd]))
    return vars(deviations) | {"sums": deviations.sums()}


def _shrink(
    effects: SiteEffects, measured: Folder, counts: np.ndarray, sums: np.ndarray, slab: slice
) -> None:
    deviations = Deviations(**measured.load(str(slab.start), "means", "variances"))
    corrections = _pooled(effects.pooled, range(slab.start, slab.stop)).corrections(deviations, counts, sums)
    for effect, correction in zip(effects.sites.values(), corrections, strict=True):
        assert isinstance(effect.correction, Matrix)
        effect.correction.write(0, slab.start, correction)


def learn_sites(runner: Runner, own: SiteScans, scratch: Folder) -> SiteEffects:
    """What the sites have in common and the effect of each, stored in `scratch`."""
    levels, counts = own.site_levels(), np.bincount(own.numbers)
    described = {
        "pooled": (own.design.shape[1] + 1, own.scans.width),
        "level": float(np.exp(np.average(np.log(list(levels.values())), weights=counts))),
        "sites": [{"name": site, "level": level} for site, level in levels.items()],
    }
    effects, measured = SiteEffects.at(scratch, described), scratch / "measured"
    tasks = {str(task[0].start): task for task in own.slabs()}
    measure = partial(_measure, effects.pooled, own.design, own.numbers)
    runner.save(measure, tasks, measured, label=f"Harmonising {own.name}")
    sums = np.sum([measured.load(task, "sums")["sums"] for task in tasks], 0)
    shrink = partial(_shrink, effects, measured, counts, sums)
    runner.save(shrink, {name: slab for name, (slab, _) in tasks.items()}, scratch / "shrunk")
    return effects


def _deviations(
    pooled: Matrix, design: np.ndarray, sites: np.ndarray, task: tuple[slice, Scans]
) -> Deviations:
    slab, scans = task
    return _pooled(pooled, range(slab.start, slab.stop)).deviations(scans.batches, design, sites)


def learn_new_sites(runner: Runner, effects: SiteEffects, reference: SiteScans) -> dict[str, SiteEffect]:
    """The effect of each site of the reference, held in memory. Each rests on its own scans."""
    found = {}
    for site, level in reference.site_levels().items():
        own = reference.take(np.flatnonzero(reference.sites == site))
        measure = partial(_deviations, effects.pooled, own.design, own.numbers)
        parts = list(runner.map(measure, own.slabs(), label=f"Learning {site} for {own.name}"))
        sums, counts = np.sum([part.sums() for part in parts], 0), np.bincount(own.numbers)
        corrections = [
            _pooled(effects.pooled, range(slab.start, slab.stop)).corrections(part, counts, sums)[0]
            for (slab, _), part in zip(own.slabs(), parts, strict=True)
        ]
        found[site] = SiteEffect(np.hstack(corrections), level)
    return found


def learn_in_split(
    runner: Runner, rows: SiteScans, subjects: np.ndarray, split: Split, scratch: Folder
) -> SiteEffects | None:
    """The effects of the training rows' sites and of any that is left out; None if all are too small."""
    training = split.training[learnable(rows.sites[split.training], subjects[split.training])]
    if not len(training):
        return None
    effects = learn_sites(runner, rows.take(training), scratch)
    if (new := split.new_site) is not None and learnable(
        rows.sites[new], subjects[new], LEAST_REFERENCE
    ).all():
        return effects.adding(learn_new_sites(runner, effects, rows.take(new)))
    return effects


def _copy(task: tuple[Table, Table]) -> None:
    source, target = task
    assert isinstance(target, Matrix)
    target.write(0, 0, read_table(source, range(target.shape[1])))


def save_sites(runner: Runner, effects: SiteEffects, folder: Folder) -> None:
    """Copy the tables to `folder`, where `SiteEffects.at` finds them."""
    saved = SiteEffects.at(folder, effects.to_json())
    pairs = [(effects.sites[site].correction, saved.sites[site].correction) for site in saved.sites]
    list(runner.map(_copy, [(effects.pooled, saved.pooled), *pairs]))
