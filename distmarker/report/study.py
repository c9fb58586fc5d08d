"""The parts of a study's page, from the results that its stages saved."""

from collections.abc import Mapping

import pandas as pd

from distmarker.inputs.tables import read_table
from distmarker.report.enrichment import enrichment_part
from distmarker.report.markers import markers_part
from distmarker.report.onset import onset_part
from distmarker.report.part import Part, Rows
from distmarker.report.validation import TABLES, validation_part
from distmarker.store.cohort import Cohort
from distmarker.store.folder import Folder
from distmarker.store.model import Model
from distmarker.store.output import Record, read_record
from distmarker.trials.effects import Effects

_TEXT = ("method", "against", "group", "site")
_SOURCES = {
    "model": "They come from the final models, whose training subjects were left out.",
    "validation": "They are out-of-fold scores, each from models that had not seen the subject.",
}


def _rows(folder: Folder, name: str) -> Rows:
    if not folder.read(f"{name}.csv").partition(b"\n")[2]:
        return []
    frame = read_table(folder.address(f"{name}.csv")).frame
    flags = frame.filter(["left_out_of_training"]) == "True"
    numbers = frame.drop(columns=[*frame.filter(_TEXT), *flags]).apply(pd.to_numeric)
    return frame.filter(_TEXT).join(flags).join(numbers).to_dict("records")


def _source(scores: str | None, records: Mapping[str, Record]) -> str:
    if not scores:
        return ""
    settings = next(r["settings"] for r in records.values() if r["kind"] in ("marker", "validation"))
    if target := settings.get("target"):
        return f"Imaging markers predict {target} from a subject's scans. {_SOURCES[scores]}"
    return (
        f"Imaging markers score a subject's scans from 0 (like {settings['case']}) to 1 "
        f"(like {settings['control']}). {_SOURCES[scores]}"
    )


def study_parts(results: Mapping[str, Folder], identify: bool, scores: str | None) -> list[Part]:
    """The parts of the `results`, by stage. `scores` says which stage gave the enrichment its markers."""
    records, parts = {name: read_record(folder.url) for name, folder in results.items()}, []
    if "cohort" in results:
        from distmarker.report.quality import quality_part

        cohort = Cohort.open(results["cohort"].url)
        parts.append(quality_part(cohort, records["cohort"].get("settings", {}), identify))
    if validation := records.get("validation"):
        saved = [name for name in TABLES if f"{name}.csv" in validation["files"]]
        parts.append(
            validation_part(validation, {name: _rows(results["validation"], name) for name in saved})
        )
    if models := {name: Model(results[name], r) for name, r in records.items() if r["kind"] == "marker"}:
        maps = {name: results[f"{name}-maps"] for name in models if f"{name}-maps" in results}
        parts.append(markers_part(models, maps, validation["methods"] if validation else []))
    if folder := results.get("enrichment"):
        effects, source = Effects.from_json(folder.read_json("effects.json")), _source(scores, records)
        parts.append(enrichment_part(records["enrichment"], effects, source))
    if "onset" in results:
        parts.append(onset_part(records["onset"], results["onset"]))
    return parts
