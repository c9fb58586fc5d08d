"""Writes maps of where a marker draws its evidence, with their pictures."""

import re
from collections.abc import Sequence

from distmarker.cluster import Runner, open_runner
from distmarker.cohorts.matching import Matched
from distmarker.errors import UserError
from distmarker.inputs.images import nifti_bytes
from distmarker.markers.maps.volumes import check_mappable, volumes
from distmarker.report.brain_figures import brain_figure
from distmarker.report.figures import png_bytes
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
    where: Sequence[str] = (),
    missing: Sequence[str] = (),
    compute: Compute | Runner | None = None,
    overwrite: bool = False,
) -> Record:
    """Write `<modality>_<map>.nii.gz` and `.png` to `out`, and return its record.

    The maps are `pattern`, `mean`, the method's own, and `subject` if one is named. They are
    measured across the scans that meet `where`. `missing` adds to the model's missing-value codes.
    """
    if session is not None and subject is None:
        raise UserError("--session picks one scan of a subject; name the subject with --subject.")
    matched = Matched.of(model, cohort, where=where, missing=missing)
    model, place = matched.model, None if subject is None else matched.place(subject, session)
    check_mappable(model, matched.design)
    run = fingerprint(
        model.record["fingerprint"], matched.cohort.fingerprint, place, matched.rows, matched.design
    )
    written: dict[str, dict[str, str]] = {}
    with (
        open_output(out, "maps", run, overwrite=overwrite, inputs=[model, matched.cohort]) as output,
        open_runner(compute, small=matched.small) as runner,
    ):
        found = volumes(runner, model, matched.score(runner), matched.design, place)
        for number, (name, grid, by_kind) in enumerate(found):
            stem = re.sub(r"[^\w-]", "_", name) + ("" if re.fullmatch(r"[\w-]+", name) else f"-{number}")
            written[name] = {kind: f"{stem}_{kind}" for kind in by_kind}
            for kind, volume in by_kind.items():
                output.stage.write(f"{stem}_{kind}.nii.gz", nifti_bytes(volume, grid))
                if kind != "mean":
                    title, numeric = (
                        f"{model.record['method']}, {name}",
                        model.record["settings"].get("target"),
                    )
                    figure = brain_figure(volume, by_kind["mean"], grid, kind, title, bool(numeric))
                    output.stage.write(f"{stem}_{kind}.png", png_bytes(figure))
        sources = {"model": model.record["fingerprint"], "cohort": matched.cohort.fingerprint}
        return output.publish(
            {
                "method": model.record["method"],
                **sources,
                "where": list(where),
                "scans": len(matched.rows),
                "maps": written,
            }
        )
