"""The kernel search's accuracy, with default settings.

    python -m benchmarks.onset_accuracy [structures] [noise] [published] [oasis] [untuned]

`published` and `oasis` need DISTMARKER_DATA. No default was tuned on the tables of `untuned`.
"""

import os
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from distmarker.cli.onset import print_onset
from distmarker.estimators.onset import KernelSearchRegressor
from distmarker.onset.data import Data
from distmarker.onset.learner import ALONE, BASELINES, SEARCH, Learner
from distmarker.onset.tasks import drive
from distmarker.settings.onset import KernelSearchSettings, OnsetSettings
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


def beside_fixed_kernels(name, x, y, fold_of):
    """Print the held-out error of the model, of the search's kernel alone, and of the best fixed kernel."""
    data = Data(x.to_numpy(float), np.empty((len(y), 0)), np.asarray(y, float), np.arange(len(y)), tuple(x))
    errors, covered = defaultdict(list), []
    for fold in np.unique(fold_of):
        held = data.take(fold_of == fold)
        learner = Learner("", data.take(fold_of != fold), KernelSearchSettings(), None)
        drive(learner.choose())
        forecasts = drive(learner.assess(held, ())).forecasts
        for approach, forecast in forecasts.items():
            errors[approach].append(np.mean((forecast.median - held.y) ** 2))
        low, high = forecasts[SEARCH].interval
        covered.extend((low <= held.y) & (held.y <= high))
    mse = {approach: np.mean(values) for approach, values in errors.items()}
    fixed, spread = min(BASELINES, key=mse.get), np.std(errors[SEARCH], ddof=1) / len(errors[SEARCH]) ** 0.5
    print(
        f"{name}, {len(y)} × {x.shape[1]}: MSE {mse[SEARCH]:.4g} ± {spread:.2g} (SE); searched kernel alone "
        f"{mse[ALONE]:.4g}; {fixed} {mse[fixed]:.4g}, ratio {mse[SEARCH] / mse[fixed]:.3f}; "
        f"95% intervals cover {np.mean(covered):.1%}",
        flush=True,
    )


def published():
    for name, theirs in PUBLISHED.items():
        x = pd.read_csv(Path(os.environ["DISTMARKER_DATA"], "kernel-search", f"{name}.csv"))
        folds, y = x.pop("test_fold").to_numpy(), x.pop("y")
        beside_fixed_kernels(f"{name} (published {theirs})", x, y, folds)


def oasis():
    volumes = pd.read_csv(Path(os.environ["DISTMARKER_DATA"], "oasis", "oasis1_aseg_joined.csv"))
    regions = tuple(volumes.columns[volumes.columns.get_loc("ICV") + 1 :])
    print_onset(fit(volumes, target="Age", id="ID", feature=regions, adjust=("ICV",)))


def untuned():
    """Tables that come with scikit-learn and statsmodels; at most 400 random rows of each, in five folds."""
    import statsmodels.api as sm
    from sklearn.datasets import load_breast_cancer, load_wine

    tables = {
        "wine": (load_wine(as_frame=True).data, "proline"),
        "breast cancer": (load_breast_cancer(as_frame=True).data.filter(like="mean"), "mean concavity"),
        "anes96": (sm.datasets.anes96.load_pandas().data, "PID"),
        "randhie": (sm.datasets.randhie.load_pandas().data, "mdvis"),
        "modechoice": (sm.datasets.modechoice.load_pandas().data.drop(columns=["individual", "gc"]), "invc"),
    }
    for name, (table, target) in tables.items():
        table = table.sample(min(400, len(table)), random_state=0)
        beside_fixed_kernels(name, table.drop(columns=target), table[target], np.arange(len(table)) % 5)


if __name__ == "__main__":
    studies = {study.__name__: study for study in (structures, noise, published, oasis, untuned)}
    for chosen in sys.argv[1:] or studies:
        studies[chosen]()
