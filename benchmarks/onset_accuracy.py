"""The kernel search's accuracy, with default settings.

    python -m benchmarks.onset_accuracy [structures] [noise] [published] [cohorts]

The last two need DISTMARKER_DATA.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from distmarker.cli.onset import print_onset
from distmarker.estimators.onset import KernelSearchRegressor
from distmarker.onset.model import Z95
from distmarker.settings.onset import OnsetSettings
from distmarker.workflows.onset import fit_onset

PUBLISHED = {"servo": 0.102, "puma": 0.315, "concrete": 0.087}
"""Ten-fold mean squared errors of the search in Duvenaud et al. 2013."""


def structure(expression):
    """The kernel's terms as sorted (family, feature) pairs.

    A sum of one-feature logistics is one ARD logistic, and a product of SEs one ARD SE: both are spelt out.
    """
    terms = []
    for term in expression.terms:
        pairs = sorted((base.family, feature) for base in term.factors for feature in base.features)
        additive = len(term.factors) == 1 and term.factors[0].family in ("LIN", "LOGISTIC")
        terms += [[pair] for pair in pairs] if additive else [pairs]
    return sorted(terms)


def periodic_plus_linear(x, rng):
    return np.sin(2 * np.pi * x[:, 0] / rng.uniform(0.5, 1.2) + rng.uniform(0, 6)) + 0.7 * x[:, 1]


def sum_of_logistics(x, rng):
    return (2 / (1 + np.exp(-rng.uniform(3, 6, 3) * (x[:, :3] - rng.uniform(-0.7, 0.7, 3))))).sum(1)


def linear_times_periodic(x, rng):
    return x[:, 1] * np.sin(2 * np.pi * x[:, 0] / rng.uniform(0.9, 1.5) + rng.uniform(0, 6))


STRUCTURES = {
    periodic_plus_linear: [[("LIN", 1)], [("PER", 0)]],
    sum_of_logistics: [[("LOGISTIC", 0)], [("LOGISTIC", 1)], [("LOGISTIC", 2)]],
    linear_times_periodic: [[("LIN", 1), ("PER", 0)]],
}


def recover(function, seed, rows=200):
    """The model found on data from `function`, among five features."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (rows, 5))
    y = function(x, rng) + 0.2 * rng.normal(size=rows)
    return KernelSearchRegressor(random_state=seed).fit(x, y).model_


def structures():
    for function, truth in STRUCTURES.items():
        models = [recover(function, seed) for seed in range(10)]
        wrong = [model.kernel for model in models if structure(model.expression) != truth]
        print(f"{function.__name__}: exactly recovered in {10 - len(wrong)} of 10 seeds", *wrong, sep="\n  ")


def fit(table, **settings):
    with tempfile.TemporaryDirectory() as folder:
        return fit_onset(table, Path(folder, "model"), OnsetSettings(**settings)).record


def noise():
    scores = []
    for seed in range(10):
        table = pd.DataFrame(np.random.default_rng(seed).normal(size=(150, 21))).add_prefix("v")
        scores.append(fit(table, target="v0", seed=seed)["comparison"][-1]["r2"])
    print(f"Pure noise, 150 × 20: R² {np.mean(scores):.3f}, from {min(scores):.3f} to {max(scores):.3f}")


def published():
    for name, theirs in PUBLISHED.items():
        x = pd.read_csv(Path(os.environ["DISTMARKER_DATA"], "kernel-search", f"{name}.csv"))
        folds, y, errors, covered = x.pop("test_fold"), x.pop("y"), [], []
        for fold in np.unique(folds):
            test = folds == fold
            mean, sd = KernelSearchRegressor().fit(x[~test], y[~test]).predict(x[test], return_std=True)
            errors.append(np.mean((mean - y[test]) ** 2))
            covered.extend(np.abs(mean - y[test]) <= Z95 * sd)
        spread = np.std(errors, ddof=1) / np.sqrt(len(errors))
        print(
            f"{name}: MSE {np.mean(errors):.4f} ± {spread:.4f} (SE), published {theirs}, "
            f"ratio {np.mean(errors) / theirs:.3f}; 95% intervals cover {np.mean(covered):.1%}"
        )


def cohorts():
    data = Path(os.environ["DISTMARKER_DATA"])
    visits = pd.read_csv(data / "paquid" / "paquid.csv").query("dem == 1")
    visits["years_to_dementia"] = visits["agedem"] - visits["age"]
    features = ("MMSE", "BVRT", "IST", "HIER", "CESD", "age", "CEP", "male")
    print_onset(fit(visits, target="years_to_dementia", id="ID", feature=features))
    volumes = pd.read_csv(data / "oasis" / "oasis1_aseg_joined.csv")
    regions = tuple(volumes.columns[volumes.columns.get_loc("ICV") + 1 :])
    print_onset(fit(volumes, target="Age", id="ID", feature=regions, adjust=("ICV",)))


if __name__ == "__main__":
    studies = {study.__name__: study for study in (structures, noise, published, cohorts)}
    for chosen in sys.argv[1:] or studies:
        studies[chosen]()
