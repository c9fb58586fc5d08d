"""Finds whom to enrol, and how many, from baseline markers and a table of visits."""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

import distmarker
from distmarker.errors import UserError
from distmarker.inputs.follow_up.earlier_subjects import digests
from distmarker.inputs.follow_up.outcomes import read_follow_up
from distmarker.inputs.tables import Table, TableSource, csv_bytes, read_table
from distmarker.settings.trials import Analysis, Enrich
from distmarker.store.folder import Location, fingerprint
from distmarker.store.output import open_output
from distmarker.store.result import open_result
from distmarker.trials.analysis import analyse
from distmarker.trials.effects import Effects
from distmarker.trials.protocol import COLUMNS, protocols
from distmarker.trials.sizes import COUNTS, SizeTables, size_tables
from distmarker.workflows.rules import EFFECTS, KIND, SUBJECTS, Fixed, fixed_rules

__all__ = ["Enrichment", "enrich", "measure_effects", "read_effects", "size_tables"]

_LEFT_OUT = [
    "outcome",
    "reason",
    "variable",
    "subjects",
    "mean",
    "sd",
    "kept_mean",
    "kept_sd",
    "difference_in_sd",
]


def _whole_numbers(frame: pd.DataFrame) -> pd.DataFrame:
    """Counts as 566, not 566.0, beside the NaN and infinity that an integer column cannot hold."""
    counts = {
        name: pd.Series(
            [int(value) if math.isfinite(value) else value for value in frame[name]], dtype=object
        )
        for name in COUNTS
        if name in frame
    }
    return frame.assign(**counts)


@dataclass(frozen=True)
class Enrichment:
    """The result of `enrich`."""

    effects: Effects
    sizes: SizeTables
    resampled: bool
    """False where the effects of an earlier run were reused."""
    protocols: list[dict[str, Any]] = field(default_factory=list)
    """A paragraph for each advised trial, with its simulated power and assurance."""

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table, by the name of its CSV file."""
        return {name: _whole_numbers(frame) for name, frame in vars(self.sizes).items()} | {
            "protocol": _whole_numbers(pd.DataFrame(self.protocols, columns=COLUMNS)),
            "checks": pd.DataFrame(self.effects.checks),
            "exclusions": pd.DataFrame(self.effects.exclusions, columns=["outcome", "reason", "subjects"]),
            "left_out": pd.DataFrame(self.effects.left_out, columns=_LEFT_OUT),
        }

    def to_json(self) -> dict[str, Any]:
        """The tables as rows, with the outcomes and the notes."""
        rows = {name: frame.to_dict("records") for name, frame in self.tables.items()}
        return rows | {"outcomes": self.effects.outcomes, "notes": self.effects.notes}


def _read(scores: TableSource, visits: TableSource) -> tuple[Table, Table]:
    """Both tables, as one object where the scores are the visits."""
    second = read_table(visits)
    first = second if scores is visits else read_table(scores)
    return (second if first.frame.equals(second.frame) else first), second


def _measure(scores: Table, visits: Table, analysis: Analysis, fixed: Fixed) -> tuple[Effects, list[str]]:
    """The effects, and the digests of every subject whom their rules have now seen."""
    population, outcomes = read_follow_up(scores, visits, analysis, fixed.rules, fixed.subjects)
    effects = analyse(population, outcomes, analysis, fixed.rules)
    effects.notes += fixed.notes
    used = np.any([outcome.eligible for outcome in outcomes], axis=0)
    return effects, sorted({*fixed.subjects, *compress(digests(population.ids), used)})


def measure_effects(scores: TableSource, visits: TableSource, analysis: Analysis) -> Effects:
    """Do the resampling, and write nothing. `size_tables` turns the result into sizes."""
    analysis = analysis.analysis if isinstance(analysis, Enrich) else analysis
    return _measure(*_read(scores, visits), analysis, fixed_rules(analysis))[0]


def read_effects(path: Location) -> Effects:
    """The effects that `enrich` saved in a folder."""
    folder, _ = open_result(path, KIND)
    return Effects.from_json(folder.read_json(EFFECTS))


def _measured_before(path: Location, measured: str) -> tuple[Effects, list[str]] | None:
    with suppress(UserError):
        folder, record = open_result(path, KIND)
        if (record["version"], record["effects_fingerprint"]) == (distmarker.__version__, measured):
            return read_effects(path), folder.read_json(SUBJECTS)["digests"]
    return None


def enrich(
    scores: TableSource, visits: TableSource, out: Location, settings: Enrich, *, overwrite: bool = False
) -> Enrichment:
    """Write the enrichment curves, the corrected headline and their checks to the folder `out`.

    Overwriting a result of the same tables and `Analysis` recomputes only the sizes.
    """
    from distmarker.report.enrichment import enrichment_part
    from distmarker.report.enrichment_figures import enrichment_curves
    from distmarker.report.figures import figure_files
    from distmarker.report.page import PAGE, page
    from distmarker.report.states import planned_trial

    files, fixed = [scores, visits, *filter(None, [settings.rule_from])], fixed_rules(settings)
    scores, visits = _read(scores, visits)
    inputs = {"scores": scores.fingerprint, "visits": visits.fingerprint}
    inputs |= {"rule": fixed.fingerprint} if settings.rule_from else {}
    measured = fingerprint(inputs, settings.analysis)
    with open_output(out, KIND, fingerprint(inputs, settings), overwrite=overwrite, inputs=files) as output:
        earlier = _measured_before(out, measured)
        effects, subjects = earlier or _measure(scores, visits, settings.analysis, fixed)
        result = Enrichment(
            effects, size_tables(effects, settings), earlier is None, protocols(effects, settings)
        )
        output.stage.write_json(SUBJECTS, {"digests": subjects})
        output.stage.write_json(EFFECTS, effects.to_json())
        for name, frame in result.tables.items():
            output.stage.write(f"{name}.csv", csv_bytes(frame))
        curves = enrichment_curves(result.sizes.enrichment, planned_trial(settings))
        for name, content in figure_files("enrichment", curves, output.simulated).items():
            output.stage.write(name, content)
        details = {
            "settings": settings.model_dump(mode="json"),
            "seed": settings.seed,
            "inputs": inputs,
            "effects_fingerprint": measured,
        }
        part = enrichment_part(details, effects)
        output.stage.write(PAGE, page("Trial enrichment", [part], simulated=output.simulated))
        output.publish(details)
    return result
