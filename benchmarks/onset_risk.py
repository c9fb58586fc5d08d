"""The censored model's risks, with default settings.

    python -m benchmarks.onset_risk [cohorts] [history] [linear_history] [simulated] [untuned]

The first three need DISTMARKER_DATA. `untuned` needs scikit-survival, whose cohorts tuned no default.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from distmarker import KernelSearchRegressor, OnsetSettings, fit_onset
from distmarker.cli.onset import print_onset
from distmarker.onset.assessment.survival import FollowUp
from distmarker.simulate.people import draw_people
from distmarker.workflows.onset import read_onset_tables

PAQUID = {
    "id": "ID",
    "event": "dem",
    "feature": ("MMSE", "BVRT", "IST", "HIER", "CESD", "age", "CEP", "male"),
}
PBC = {"id": "id", "event": "status=2"}


def public(path):
    return pd.read_csv(Path(os.environ["DISTMARKER_DATA"], path))


def paquid():
    return public("paquid/paquid.csv").sort_values(["ID", "age"]).eval("years = agedem - age")


def fit(table, horizon=5, **settings):
    """The record, and the held-out predictions."""
    with tempfile.TemporaryDirectory() as folder:
        stored = fit_onset(
            table, Path(folder, "m"), OnsetSettings(target="years", risk_at=(horizon,), **settings)
        )
        return stored.record, read_onset_tables(stored.folder.url)["held_out"]


def cohorts():
    print_onset(fit(paquid().drop_duplicates("ID"), **PAQUID)[0])
    trial = public("trials/pbc.csv")[:312]
    print_onset(fit(trial.assign(years=trial.pop("time") / 365.25), **PBC)[0])


def history(**options):
    """Both models are fitted to all visits before onset, and judged at each subject's third."""
    liver = public("trials/pbcseq.csv")
    liver["years"] = (liver.pop("futime") - liver["day"]) / 365.25
    for name, visits, time, settings in (("PAQUID", paquid(), "age", PAQUID), ("pbcseq", liver, "day", PBC)):
        third = ((visits.groupby(settings["id"]).cumcount() == 2) & (visits["years"] > 0)).to_numpy()
        held = {
            label: fit(visits, time=column, **settings, **options)[1][third]
            for label, column in (("that visit", None), ("--time", time))
        }
        rows = held["--time"]
        seen = FollowUp(rows["observed"].to_numpy(), rows["event"].to_numpy() == 1, np.arange(len(rows)))
        compared = seen.compare({label: one["risk_5"].to_numpy() for label, one in held.items()}, 5)
        print(
            f"{name}, {len(rows)} third visits",
            pd.DataFrame(compared).set_index("approach").T.round(4),
            sep="\n",
        )


def linear_history():
    history(kernel="LIN", restarts=0)


def weibull(rows, rng):
    """Proportional hazards, with a curve and an interaction."""
    x = rng.normal(size=(rows, 6))
    hazard = np.exp(0.7 * x[:, 0] + 0.8 * np.tanh(2 * x[:, 1]) + 0.3 * x[:, 0] * x[:, 2])
    return x, 10 * (rng.exponential(size=rows) / hazard) ** (1 / 1.5)


def log_normal(rows, rng):
    x = rng.normal(size=(rows, 6))
    return x, np.exp(2 + 0.5 * x[:, 0] + 0.4 * np.sin(1.5 * x[:, 1]) + 0.5 * rng.normal(size=rows))


def simulator(rows, rng):
    """The volumes and onsets of `distmarker simulate`."""
    people = draw_people(rows, rng, diagnoses=("CN", "MCI"))
    return pd.DataFrame(people.features).to_numpy(float), people.years_to_onset


def simulated(rows=1000):
    """Follow-up is uniform up to an end that gives the share censored. 20,000 new people show the truth."""
    for number, truth in enumerate((weibull, log_normal, simulator)):
        for share in (0.3, 0.6, 0.85):
            rng = np.random.default_rng([number, round(100 * share)])
            (x, onset), (new, later) = truth(rows, rng), truth(20_000, rng)
            end = brentq(lambda end, t=later, s=share: np.minimum(t / end, 1).mean() - s, 1e-3, 1e4)
            last_seen = rng.uniform(0, end, rows)
            times = np.minimum(onset, last_seen)
            model = KernelSearchRegressor().fit(x, times, event=onset <= last_seen)
            forecast, gaps = model.model_.forecast(new, new[:, :0]), []
            for horizon in np.quantile(times, [0.25, 0.5, 0.75]):
                risk = forecast.risk(horizon)
                quartiles = np.array_split(np.argsort(risk), 4)
                gaps.append([100 * np.mean(risk[part] - (later[part] <= horizon)) for part in quartiles])
            low, high = forecast.interval
            print(
                f"{truth.__name__}, {share:.0%} censored: the worst quartile is off by "
                f"{np.abs(gaps).max(1).round(1)} points at the quartiles of follow-up; intervals cover "
                f"{np.mean((low <= later) & (later <= high)):.1%}",
                flush=True,
            )


def untuned():
    from sksurv import datasets

    for name, years in (("whas500", 3), ("veterans_lung_cancer", 0.25), ("aids", 0.5)):
        x, y = getattr(datasets, f"load_{name}")()
        event, days = (y[field] for field in y.dtype.names)
        table = pd.get_dummies(x, drop_first=True).astype(float).assign(years=days / 365.25, event=event)
        print(name)
        print_onset(fit(table, years, event="event", independent_rows=True)[0])


if __name__ == "__main__":
    studies = {study.__name__: study for study in (cohorts, history, linear_history, simulated, untuned)}
    for chosen in sys.argv[1:] or studies:
        studies[chosen]()
