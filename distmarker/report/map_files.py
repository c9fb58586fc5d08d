"""The files of a modality's maps, and the sentences that say what they show."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from distmarker.inputs.images import nifti_bytes
from distmarker.markers.maps.measuring import Mapped
from distmarker.markers.maps.permutation import ALPHA, Evidence
from distmarker.report.figures import png_bytes
from distmarker.report.part import in_words, method_name, sentences

_NAMED = 4
"""Regions or features in a sentence, on each side."""


def _threshold(mapped: Mapped, test: Mapping[str, Any]) -> str:
    assert mapped.evidence
    return (
        f"|t| > {mapped.evidence.threshold:.2f}: p < {ALPHA:g}, corrected over "
        f"{'the brain' if mapped.grid else 'the features'} by {test['shuffles']:,} shuffles of "
        f"{test['scans']:,} {'training ' * test['training_scans']}scans"
        + (f" within {test['sites']} sites" if test["sites"] > 1 else "")
        + (f", adjusted for {in_words(test['covariates'])}" if test["covariates"] else "")
    )


def _places(names: pd.Series, sizes: pd.Series) -> str:
    """The names with the largest sizes above 0."""
    found = names[sizes[sizes > 0].sort_values(ascending=False, kind="stable").index].tolist()
    return (
        in_words(found[:_NAMED] + [f"{len(found) - _NAMED:,} more"] * (len(found) > _NAMED)) if found else ""
    )


def _where(table: pd.DataFrame, target: str) -> str:
    if "feature" in table:
        names, t = table["feature"], table["t"].where(table["significant"], 0)
        sizes = {"lower": -t, "higher": t}
    else:
        names, sizes = table["region"], {side: table[side] for side in ("lower", "higher")}
    sides = [f"{side} in {places}" for side, size in sizes.items() if (places := _places(names, size))]
    whose = f"With a higher {target}" if target else "In cases"
    return f"{whose}, values are {'; and '.join(sides)}." if sides else "None lies in a region of the atlas."


def finding(mapped: Mapped, record: Mapping[str, Any], table: pd.DataFrame | None) -> str:
    """What the maps show, or why they show nothing. `table` has the regions or the features."""
    if record["lacks_skill"]:
        return (
            f"{method_name(record['method'])} did no better than chance on training subjects that it had "
            f"not seen{', within their sites' * bool(record['site'])}, so it has no map of {mapped.name}."
        )
    if not record["test"]:
        return f"Nothing is drawn for {mapped.name}, since no test could be made. {record['untested']}"
    units, threshold = "voxels" if mapped.grid else "features", _threshold(mapped, record["test"])
    if not (shown := np.count_nonzero(mapped.maps["significant"])):
        return f"None of the {units} of {mapped.name} survives the test ({threshold}), so nothing is shown."
    return sentences(
        f"Of {len(mapped.voxels):,} {units} of {mapped.name}, the test leaves {shown:,} ({threshold}).",
        table is not None and _where(table, record["target"]),
    )


def feature_table(evidence: Evidence, names: Sequence[str]) -> pd.DataFrame:
    """Each feature's t and corrected p, the largest first."""
    columns = {"feature": names, "t": evidence.t, "p": evidence.p, "significant": evidence.significant != 0}
    return pd.DataFrame(columns).sort_values("t", key=np.abs, ascending=False, kind="stable")


def images(mapped: Mapped, record: Mapping[str, Any]) -> Iterator[tuple[str, bytes]]:
    """Each map as KIND.nii.gz and, if any voxel survives, drawn on those voxels alone as KIND.png."""
    if not mapped.grid:
        return
    volumes = {kind: mapped.volume(kind) for kind in mapped.maps}
    for kind, volume in volumes.items():
        yield f"{kind}.nii.gz", nifti_bytes(volume, mapped.grid)
        if kind != "mean" and volumes["significant"].any():
            from distmarker.report.brain_figures import brain_figure

            title = f"{method_name(record['method'])}, {mapped.name}"
            note = f"Drawn where the cohort's {_threshold(mapped, record['test'])}."
            figure = brain_figure(kind, volumes, mapped.grid, title, note, bool(record["target"]))
            yield f"{kind}.png", png_bytes(figure)
