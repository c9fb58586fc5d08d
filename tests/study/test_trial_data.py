"""`init` and `run` take trial data as they come."""

import numpy as np
import pandas as pd
import pytest

RANDOM = np.random.default_rng(5)
SUBJECTS = pd.DataFrame({"USUBJID": [f"s{n}" for n in range(80)], "TRTP": ["Placebo", "Drug"] * 40})
WAVES = {week: RANDOM.integers(15, 25, 80) + week // 4 for week in (0, 12, 24)}
ADAM = pd.concat(
    SUBJECTS.assign(PARAMCD=code, AVISIT=f"Week {week}", AVAL=values // divisor)
    for week, values in WAVES.items()
    for code, divisor in (("ACTOT", 1), ("ACITM01", 4))
)
WIDE = SUBJECTS.assign(**{f"ACTOT_w{week}": values for week, values in WAVES.items()})


@pytest.mark.parametrize(("table", "marker"), [(ADAM, "ACITM01"), (WIDE, "ACTOT")])
def test_init_finds_the_outcome_the_horizon_and_the_placebo_arm(cli, tmp_path, table, marker):
    table.to_csv(tmp_path / "trial.csv", index=False)
    study = tmp_path / "study.toml"
    found = cli("init", tmp_path / "trial.csv", "--out", study, "--json").json
    guessed = found["settings"]["enrich"]
    assert (guessed["outcome"], guessed["horizon"], guessed["where"]) == (["ACTOT"], "24w", ["TRTP=Placebo"])
    assert found["fill_in"] == ["[enrich] marker"]
    study.write_text(study.read_text().replace("[enrich]\n", f'[enrich]\nmarker = "{marker}"\n'))
    ran = cli("run", study)
    assert ran.status == 0, ran.err
    everyone = pd.read_csv(next(tmp_path.rglob("enrichment.csv"))).iloc[0]
    assert everyone.mean_change == pytest.approx((WAVES[24] - WAVES[0])[::2].mean())


def test_a_copy_of_the_baseline_is_no_outcome(cli, tmp_path):
    visits = pd.DataFrame({"RID": [1, 1, 2, 2], "VISCODE": ["bl", "m36"] * 2, "MMSE": 25, "MMSE_bl": 25})
    visits.to_csv(tmp_path / "merged.csv", index=False)
    guessed = cli("init", tmp_path / "merged.csv", "--out", tmp_path / "s.toml", "--json").json["settings"]
    assert (guessed["enrich"]["outcome"], guessed["enrich"]["horizon"]) == (["MMSE"], 24)
