"""Learns, from a reference cohort, the sites that a harmonised model was not trained on."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from distmarker.cluster import Runner
from distmarker.cohorts.matching import Matched
from distmarker.errors import UserError, listing
from distmarker.markers.models import harmonised_sites
from distmarker.markers.new_sites import NewSites
from distmarker.markers.scoring import learn_reference
from distmarker.markers.sites import LEAST_REFERENCE, LEAST_SUBJECTS, learnable
from distmarker.store.cohort import Cohort
from distmarker.store.folder import Location
from distmarker.store.model import Model

log = logging.getLogger("distmarker")


@dataclass(frozen=True)
class SiteReference:
    """The scans of the new sites that have enough. Their labels are never read."""

    matched: Matched

    @classmethod
    def of(cls, model: Model, cohort: Location | Cohort, missing: Sequence[str] = ()) -> Self:
        """Check a reference, and refuse one that teaches nothing."""
        if not (known := harmonised_sites(model)):
            raise UserError(
                f"--site-reference is for a model that harmonises sites, and {model.folder} does not. "
                "Leave it out, or train with --harmonise."
            )
        matched = Matched.of(model, cohort, missing=missing)
        assert matched.sites is not None
        sites = np.where(np.isin(matched.sites, known), "", matched.sites)
        enough = learnable(sites, matched.cohort.subjects[matched.rows], LEAST_REFERENCE)
        few = listing(f"{site!r} has {count}" for site, count in Counter(sites[~enough]).items() if site)
        needs = f"A new site needs {LEAST_REFERENCE} reference scans, of {LEAST_SUBJECTS} subjects or more"
        if not enough.any():
            found = (
                few if any(sites) else f"the reference has no site beside the model's own ({listing(known)})"
            )
            raise UserError(f"{needs}: {found}. Add scans of that site, or leave out --site-reference.")
        if any(sites[~enough]):
            log.warning("%s, so some are not learned: %s.", needs, few)
        return cls(matched.take(np.flatnonzero(enough)))

    def learn(self, runner: Runner) -> NewSites:
        """Each site's effects, which rest on its own reference scans and on nothing else."""
        matched, cohort = self.matched, self.matched.cohort
        assert matched.sites is not None
        runner.expect(matched.model.folder.url, *([cohort.folder.url] if cohort.folder else []))
        return learn_reference(runner, matched.model, matched.scans, matched.design, matched.sites)
