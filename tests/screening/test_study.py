import shutil

import pandas as pd
import pytest

import distmarker as dm

STUDY = """
cohort = "{root}/cohort"
[marker]
label = "diagnosis"
control = "CN"
case = "AD"
modality = "t1"
[train]
method = "{method}"
maps = false
[enrich]
visits = "{root}/data/visits.csv"
outcome = "cdrsb"
time = "months"
time_unit = "months"
horizon = 24
resamples = 200
{enrich}
[screen]
table = "{root}/data/subjects.csv"
"""


def run(site, folder, enrich, method="ridge"):
    (folder / "study.toml").write_text(STUDY.format(root=site.root, enrich=enrich, method=method))
    return dm.run_study(folder / "study.toml", out=folder / "out")


def test_a_study_locks_and_screens_and_withdraws_a_rule_that_no_longer_stands(site, tmp_path, cli):
    out, fixed = tmp_path / "out", 'rule = ["ridge<=0.7", "age>=60"]'
    result = run(site, tmp_path, fixed)
    answers, scores = pd.read_csv(out / "screening.csv"), pd.read_csv(out / "ridge-scores.csv")
    assert answers.ridge.to_numpy() == pytest.approx(scores.score.to_numpy(), abs=1e-6)
    meets = (scores.score <= 0.7) & (site.subjects.age >= 60) & ~scores.atypical
    assert list(answers.eligible == "yes") == list(meets) and f"{meets.sum()} yes" in result.findings[-1]
    assert set(run(site, tmp_path, fixed).stages.values()) == {"reused"}
    assert cli("inspect", out, "--verify").status == 0 and "sub-0" not in (out / "report.html").read_text()

    shutil.copytree(out / "rule", tmp_path / "earlier")
    assert "ridge<=0.7 and age>=60" in run(site, tmp_path, 'rule_from = "earlier"').findings[-1]
    assert run(site, tmp_path, 'combine = "risk=ridge,age"').summary[0]["marker"] == "risk"
    assert "No rule was locked" in run(site, tmp_path, 'marker = "age"').findings[-1]
    assert not (out / "rule").exists() and not (out / "screening.csv").exists()


def test_a_marker_that_cannot_be_locked_is_refused_before_training(site, tmp_path):
    with pytest.raises(dm.UserError, match=r"\[lock\].*--method rda or --method ridge"):
        run(site, tmp_path, "", method="mkl")
    assert not (tmp_path / "out/mkl").exists()
