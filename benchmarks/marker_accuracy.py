"""The default markers against tuned linear models, on public cohorts and the same folds. No times.

python -m benchmarks.marker_accuracy [TASK ...] [--repeats 5] [--seed 7] [--keep FOLDER]
"""

import argparse
import os
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import distmarker
from benchmarks import marker_baselines as baselines
from distmarker.markers.validation import metrics, regression
from distmarker.store.cohort import Cohort

METHODS = ["rda", "mkl", "ridge"]
TASKS = {
    "pet": ("pet", {"label": "Group", "control": "nAD", "case": "AD"}),
    "severity": ("lesions", {"label": "severity", "control": "mild", "case": "severe"}),
    "autism": ("connectomes", {"label": "diagnosis", "control": "control", "case": "autism"}),
    "dementia": ("volumes", {"label": "CDR", "control": "<=0", "case": ">0"}),
    "nihss": ("lesions", {"target": "nihss"}),
    "rankin": ("lesions", {"target": "rankin"}),
}
PREPARATIONS = {
    "pet": baselines.for_intensities,
    "lesions": baselines.for_lesions,
    "connectomes": baselines.for_connectomes,
    "volumes": baselines.for_features,
}


def ingested(name, folder):
    """The cohort, with one modality."""
    if folder.exists():
        return Cohort.open(folder)
    data = Path(os.environ["DISTMARKER_DATA"])
    oasis, grid = data / "oasis/oasis1_aseg_joined.csv", data / "stroke-lesions/brain-3mm.nii.gz"
    volumes = ",".join(pd.read_csv(oasis).loc[:, "BrainMaskNVox":])
    table, settings = {
        "pet": (data / "fdg-pet/subjects.csv", {"image": "fdg", "mask": data / "fdg-pet/mask.img"}),
        "lesions": (
            data / "stroke-lesions/subjects.csv",
            {"image": "lesion", "mask": grid, "resample": grid},
        ),
        "connectomes": (
            data / "connectomes/subjects.csv",
            {"features": f"x={data}/connectomes/connectomes.npy"},
        ),
        "volumes": (oasis, {"features": f"x={volumes}"}),
    }[name]
    return distmarker.ingest(table, folder, distmarker.IngestSettings(**settings))


def compare(cohort, prepare, tested, seed):
    """Each method's AUC or R² on the folds of `tested`, and its paired difference from the best baseline."""
    numeric, first = "target" in tested, tested[tested["repeat"] == 0]
    y, (modality,) = first["target" if numeric else "control"].to_numpy(float), cohort.modalities.values()
    rows = pd.Index(cohort.subjects).get_indexer(first["subject"])
    preparations = prepare(modality.values.read(rows, slice(None)))
    folds, scores = tested["fold"].to_numpy().reshape(-1, len(y)), {}
    for repeat, drawn in enumerate(folds):
        for training in drawn != np.unique(drawn)[:, None]:
            for how, products in preparations.items():
                for model, found in baselines.tuned(products(training), y, training, numeric).items():
                    scores.setdefault(f"{model}, {how}", np.empty(folds.shape))[repeat, ~training] = found

    def skill(values):
        groups = np.arange(len(y))
        return (
            regression.r2(values, y, groups, seed) if numeric else metrics.auc(values, folds, y, groups, seed)
        )

    skills = {name: skill(values) for name, values in scores.items()}
    best = max(skills.values(), key=lambda each: each.value)  # With hindsight, which favours the baselines.
    skills |= {method: skill(tested[method].to_numpy().reshape(folds.shape)) for method in METHODS}
    gaps = {name: each - best for name, each in skills.items()}
    return pd.DataFrame(
        [
            (skills[name].value, gap.value, gap.value - gap.margin, gap.value + gap.margin)
            for name, gap in gaps.items()
        ],
        list(gaps),
        ["R²" if numeric else "AUC", "against the best baseline", "low", "high"],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(TASKS), help=", ".join(TASKS))
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--keep", type=Path, help="A folder for the cohorts and the validations.")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as directory:
        folder = given.keep or Path(directory)
        for task in given.tasks:
            name, target = TASKS[task]
            cohort = ingested(name, folder / name)
            settings = distmarker.ValidateSettings(
                **target, method=METHODS, repeats=given.repeats, seed=given.seed
            )
            tested = distmarker.validate(cohort, folder / f"{task}-validation", settings, overwrite=True)[
                "folds"
            ]
            table = compare(cohort, PREPARATIONS[name], tested, given.seed)
            print(
                f"{task}, {len(tested) // given.repeats} subjects",
                table.round(4).to_string(),
                sep="\n",
                flush=True,
            )


if __name__ == "__main__":
    main()
