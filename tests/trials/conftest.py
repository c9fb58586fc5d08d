import numpy as np
import pandas as pd
import pytest

from distmarker.settings.trials import Enrich
from distmarker.workflows.enrich import Enrichment, measure_effects, size_tables


@pytest.fixture
def study():
    """Scores and visits of 300 subjects, whose MMSE falls faster where the score is low."""
    random = np.random.default_rng(0)
    names, score = [f"{number:03}" for number in range(300)], random.random(300)
    scores = pd.DataFrame({"subject": names, "score": score, "noise": random.normal(size=300)})
    who, months = np.repeat(np.arange(300), 3), np.tile([0, 12, 24], 300)
    pace = 3 * (1 - score) ** 2 + random.normal(0, 0.6, 300)
    mmse = random.normal(26, 2, 300)[who] - pace[who] * months / 12 + random.normal(0, 0.7, 900)
    visits = pd.DataFrame({"subject": np.array(names)[who], "months": months, "mmse": mmse.round(2)})
    return scores, visits.assign(group=np.where((who % 3 == 0) | (months > 0), "AD", "MCI"))


@pytest.fixture
def as_table():
    """Visits (subjects, visits) as a long table, without those that are NaN."""

    def build(values, months, **baseline):
        values, months = np.broadcast_arrays(values, months)
        who, visit = np.nonzero(~np.isnan(values))
        columns = {
            "subject": [f"s{n:04}" for n in who],
            "months": months[who, visit],
            "y": values[who, visit],
        }
        return pd.DataFrame(columns | {name: own[who] for name, own in baseline.items()})

    return build


@pytest.fixture
def analysed():
    """Run `enrich` without its files."""

    def run(scores, visits, **changes):
        usual = {
            "outcome": ["mmse"],
            "time": "months",
            "time_unit": "months",
            "horizon": 24,
            "resamples": 300,
        }
        settings = Enrich(**usual | changes)
        effects = measure_effects(scores, visits, settings)
        return Enrichment(effects, size_tables(effects, settings), resampled=True)

    return run
