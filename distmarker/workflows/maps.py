"""Writes maps of where a marker has evidence, with their pictures and what they show."""

import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

from distmarker.cluster import Runner, open_runner
from distmarker.cohorts.mapping import Mapping, read_atlases
from distmarker.cohorts.matching import Matched
from distmarker.cohorts.site_reference import SiteReference
from distmarker.inputs.tables import csv_bytes
from distmarker.markers.maps.regions import by_region
from distmarker.report.map_files import feature_table, finding, images
from distmarker.settings.compute import Compute
from distmarker.store.cohort import Cohort
from distmarker.store.folder import Location, fingerprint
from distmarker.store.model import Model
from distmarker.store.output import open_output
from distmarker.store.record import Record


def maps(
    model: Location | Model,
    cohort: Location | Cohort,
    out: Location,
    *,
    subject: str | None = None,
    session: str | None = None,
    atlas: Location | None = None,
    names: Any = None,
    training_cohort: Location | Cohort | None = None,
    site_reference: Location | Cohort | None = None,
    where: Sequence[str] = (),
    missing: Sequence[str] = (),
    compute: Compute | Runner | None = None,
    overwrite: bool = False,
) -> Record:
    """Write `<modality>_<map>.nii.gz` and `.png` to `out`, and return its record, with the `findings`.

    The maps are `significant`, `pattern`, `mean`, the method's own, and `subject` if one is named. They are
    measured across the scans that meet `where`, or across the training scans if those are too few or have no
    labels. `training_cohort` is needed only if that has moved. An `atlas`, with a table of its regions'
    `names`, adds `regions.csv`. `site_reference` and `missing` are as for `score`.
    """
    matched = Matched.of(model, cohort, where=where, missing=missing)
    mapping = Mapping.of(matched, subject, session, training_cohort, missing)
    reference = None if site_reference is None else SiteReference.of(matched.model, site_reference, missing)
    atlases, record = read_atlases(matched.model, atlas, names), mapping.record()
    run = fingerprint(mapping.fingerprint, [(each.labels, str(each.names)) for each in atlases.values()])
    inputs = [*mapping.inputs, atlas, names, site_reference]
    written, findings, regions = {}, {}, {}
    with (
        open_output(out, "maps", run, overwrite=overwrite, inputs=inputs) as output,
        open_runner(compute, small=mapping.small) as runner,
    ):
        for number, mapped in enumerate(mapping.measure(runner, reference)):
            name, table = mapped.name, None
            stem = re.sub(r"[^\w-]", "_", name) + ("" if re.fullmatch(r"[\w-]+", name) else f"-{number}")
            for ending, content in images(mapped, record):
                output.stage.write(f"{stem}_{ending}", content)
            if mapped.grid:
                written[name] = {kind: f"{stem}_{kind}" for kind in mapped.maps}
                if atlases:
                    table = regions[name] = by_region(atlases[name], mapped.grid, mapped.voxels, mapped.maps)
            elif mapped.evidence and (features := matched.model.features(name)):
                table = feature_table(mapped.evidence, features.names)
                output.stage.write(f"{stem}_features.csv", csv_bytes(table))
            findings[name] = finding(mapped, record, table)
        if regions:
            output.stage.write(
                "regions.csv", csv_bytes(pd.concat(regions, names=["modality"]).reset_index(0))
            )
        output.stage.write("findings.txt", "".join(f"{text}\n" for text in findings.values()).encode())
        return output.publish(record | {"where": list(where), "maps": written, "findings": findings})
