"""Studies whose markers predict a number."""

import numpy as np
import pandas as pd
import pytest

from distmarker import UserError

SUBJECTS = 300


@pytest.fixture
def trial(blank):
    """Features that foretell a falling memory score, in patients; controls do not fall."""
    rng, folder = np.random.default_rng(0), blank.path.parent
    hidden, ids = rng.normal(size=SUBJECTS), [f"p{number:03}" for number in range(SUBJECTS)]
    patient = np.arange(SUBJECTS) % 6 > 0
    change = -patient.astype(float) - patient * (1.5 * hidden + rng.normal(size=SUBJECTS))
    np.save(folder / "volumes.npy", rng.normal(size=(SUBJECTS, 30)) + 0.5 * hidden[:, None])
    subjects = {"subject": ids, "group": np.where(patient, "patient", "control"), "change": change}
    pd.DataFrame(subjects).to_csv(folder / "subjects.csv", index=False)
    start = rng.normal(50, 5, SUBJECTS)
    visits = {
        "subject": ids * 2,
        "months": np.repeat([0, 24], SUBJECTS),
        "memory": [*start, *(start + change)],
    }
    pd.DataFrame(visits)[:-9].to_csv(folder / "visits.csv", index=False)
    timing = {"time": "months", "time_unit": "months", "horizon": 24, "resamples": 200}
    blank.changes = pd.Series(change, ids)[patient]
    return blank.change(
        ingest={"table": "subjects.csv", "features": "volumes=volumes.npy"},
        marker={"target": "decline"},
        train={"method": "ridge"},
        enrich={"visits": "visits.csv", "outcome": "memory", "worse": "memory=down", "where": "group=patient"}
        | timing,
    )


def test_decline_is_learned_on_the_trials_population_and_judged_out_of_fold(trial):
    (found,) = trial.run().summary
    assert found["demonstrated"] and found["direction"] == "high" and found["marker"] == "ridge"
    tested = pd.read_csv(trial.out / "validation/folds.csv").query("repeat == 0").set_index("subject")
    followed = trial.changes[trial.changes.index < "p291"]
    pd.testing.assert_series_equal(tested["target"], -followed, check_names=False, check_index_type=False)
    scores = pd.read_csv(trial.out / "validation/scores.csv").set_index("subject")["ridge"]
    assert np.isclose(scores, found["cutoff"]).any()
    assert "predict decline" in (trial.out / "report.html").read_text()
    assert set(trial.rerun(enrich={"power": 0.9})) == {"enrichment", "report"}
    assert "validation" in trial.rerun(enrich={"where": None})


def test_a_column_of_change_is_read_the_right_way_round(trial):
    (found,) = trial.change(marker={"target": "change"}).run().summary
    assert found["demonstrated"] and (found["direction"], found["direction_from"]) == ("low", "given")


def test_fitted_values_never_size_the_trial(trial):
    with pytest.raises(UserError, match="has seen every subject's decline"):
        trial.change(enrich={"scores_from": "model"}).run()
    with pytest.raises(UserError, match="used to train the marker"):
        trial.change(marker={"target": "change"}).run()
