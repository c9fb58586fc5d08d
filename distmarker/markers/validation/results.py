"""A validation that is laid out, and the tables that its fits lead to."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from distmarker.markers.split import Split
from distmarker.markers.subjects import Subjects
from distmarker.markers.validation import tables
from distmarker.markers.validation.comparison import Comparison, Fits
from distmarker.markers.validation.repeats import Repeat
from distmarker.markers.validation.tables import Tested
from distmarker.settings.markers import DEMOGRAPHICS, SITE


def _splits(repeats: list[Repeat]) -> dict[str, Split]:
    return {name: split for repeat in repeats for name, split in repeat.splits.items()}


@dataclass(frozen=True)
class Validation:
    """What is compared, on whom, and in which folds. Arrays have one entry per row of the cohort."""

    comparison: Comparison
    subjects: Subjects
    labels: np.ndarray | None
    """Each row's group as the table names it, for summaries. A numeric target has none."""
    repeats: list[Repeat]
    shuffles: list[Repeat]

    @property
    def splits(self) -> dict[str, Split]:
        """Every split to fit, by name."""
        return _splits(self.repeats + self.shuffles)

    def record(self, fits: Fits) -> dict[str, Any]:
        """What the result's record says of it."""
        several = len(self.comparison.source.modalities) > 1
        return {
            "methods": self.comparison.names,
            "modalities": list(self.comparison.source.modalities),
            "kinds": fits.kinds,
            "fused": [
                name for name, m in self.comparison.methods.items() if several and not m.joins_modalities
            ],
            "demographics": list(self.comparison.baselines.get(DEMOGRAPHICS, ())),
            "site": self.subjects.site_column if self.subjects.several_sites else None,
            "folds": len(set(self.repeats[0].folds)),
            "repeats": len(self.repeats),
        }

    def tabulate(self, fits: Fits, rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """The tables by name. `rows` identifies the cohort's rows."""
        names, seed, labelled = (
            self.comparison.names,
            self.comparison.source.settings.seed,
            self.subjects.labelled,
        )
        tested, first = (
            Tested.collect(repeats, fits.scores, names) for repeats in (self.repeats, self.repeats[:1])
        )
        shuffled = [Tested.collect([shuffle], fits.scores, names) for shuffle in self.shuffles]
        result = tables.comparison(tested, first, shuffled, seed)
        # In a table of subjects or sites, a column `site` that held scores would mislead.
        tested, names, sites = (
            tested.without(SITE),
            [name for name in names if name != SITE],
            self.subjects.sites,
        )
        if sites is not None and any(sites[labelled]):
            result["sites"] = tables.by_site(tested, sites[labelled], seed)
        scores = tables.out_of_fold(_splits(self.repeats), fits.scores, self.subjects.groups, names)
        if self.labels is not None:
            result["groups"] = tables.by_group(scores, self.labels, set(self.labels[labelled]))
        atypical = pd.Series(fits.unlikeness, scores.index).reindex(rows.index) > 1
        flags = {"in_training": False, "atypical": atypical}
        if (
            self.subjects.numeric
        ):  # `enrich` allows for each subject's target having trained the others' scores.
            flags["out_of_fold"] = True
        result["scores"] = rows.assign(score=scores[names[0]], **flags).join(scores)
        result["folds"] = tables.by_fold(tested, rows.iloc[labelled])
        return result
