import subprocess
import sys

import nibabel
import numpy as np
import pandas as pd
import pytest

import distmarker as dm


@pytest.fixture(scope="module")
def eligible(ridge):
    """A candidate who is well inside every criterion."""
    folder, table, _ = ridge
    answers = dm.screen(folder / "rule", table)
    return table[(answers.eligible == "yes") & (table.mmse > 21)].iloc[0].drop("expected").to_dict()


def test_answers_follow_the_criteria_in_the_tables_order(ridge):
    folder, table, cutoff = ridge
    table = table.sample(frac=1, random_state=0).reset_index(drop=True)
    answers = dm.screen(folder / "rule", table)
    assert list(answers) == ["subject", "eligible", "reason", "score"]
    assert list(answers.subject) == list(table.subject)
    meets = (table.diagnosis != "CN") & (table.mmse >= 20) & (table.expected <= cutoff)
    decided = answers.eligible != "check"
    assert decided.mean() > 0.9 and list(answers.eligible[decided] == "yes") == list(meets[decided])
    assert answers.eligible[table.expected == cutoff].item() == "yes"
    assert (
        answers.reason[table.diagnosis == "CN"].str.contains("diagnosis is CN, and must be MCI or AD").all()
    )


def test_a_doubtful_cell_is_a_check_and_stops_no_other_row(ridge, eligible):
    slips = {
        "mmse is missing": {"mmse": ""},
        "which the MMSE cannot be": {"mmse": 99},
        "mmse is -3": {"mmse": -3},
        "'twenty', which is no number": {"mmse": "twenty"},
        "age is missing": {"age": "NA"},
        "age is 730, outside": {"age": 730},
        "sex is 'X'": {"sex": "X"},
        "diagnosis is 'MIC'": {"diagnosis": "MIC"},
        "diagnosis is missing; mmse is 10": {"diagnosis": "", "mmse": 10},
        "the t1 scan is missing": {"t1": ""},
    }
    respelt = {"diagnosis": " mci ", "sex": eligible["sex"].lower()}
    answers = dm.screen(
        ridge[0] / "rule", pd.DataFrame([eligible | own for own in (*slips.values(), respelt)])
    )
    assert list(answers.eligible) == ["check"] * len(slips) + ["yes"]
    for expected, reason in zip(slips, answers.reason, strict=False):
        assert expected in reason


def test_a_scan_that_cannot_be_trusted_is_a_check(ridge, eligible, tmp_path):
    image = nibabel.load(eligible["t1"])
    values, affine = image.get_fdata(dtype=np.float32), image.affine
    scans = {
        "atypical t1": nibabel.Nifti1Image(np.roll(values, 3, 1), affine),
        "is empty": nibabel.Nifti1Image(0 * values, affine),
        "needs it registered": nibabel.Nifti1Image(values, affine @ np.diag([2, 2, 2, 1])),
        "meets": image.as_reoriented([[1, -1], [0, 1], [2, -1]]),
    }
    for number, scan in enumerate(scans.values()):
        scan.to_filename(tmp_path / f"{number}.nii.gz")
    (tmp_path / "4.nii.gz").write_bytes((tmp_path / "3.nii.gz").read_bytes()[:900])
    pd.DataFrame([eligible | {"t1": f"{n}.nii.gz"} for n in range(6)]).to_csv(
        tmp_path / "new.csv", index=False
    )
    answers = dm.screen(ridge[0] / "rule", tmp_path / "new.csv")
    assert list(answers.eligible) == ["check", "check", "check", "yes", "check", "check"]
    for expected, reason in zip([*scans, "truncated", "does not exist"], answers.reason, strict=True):
        assert expected in reason


def typed(person, *leave_out):
    values = [
        f"{name}={person[name]}" for name in ("age", "sex", "mmse", "diagnosis") if name not in leave_out
    ]
    return ["--scan", f"t1={person['t1']}", *(part for value in values for part in ("--value", value))]


def test_one_person_on_the_command_line(ridge, eligible, cli, tmp_path):
    rule, table = ridge[0] / "rule", ridge[1]
    [answer] = cli("screen", rule, *typed(eligible), "--json").json["candidates"]
    assert answer["eligible"] == "yes"
    assert answer["score"] == pytest.approx(
        table.set_index("subject").expected[eligible["subject"]], abs=1e-6
    )
    ran = cli("screen", rule, *typed(eligible, "mmse"), "--value", "mms=25", "--out", tmp_path / "one.csv")
    assert ran.out.startswith("candidate: check (mmse is missing)") and "'mms'" in ran.err
    assert pd.read_csv(tmp_path / "one.csv").eligible.item() == "check"
    assert "either a table" in cli("screen", rule).err
    with pytest.raises(dm.UserError, match="needs 'mmse' of every candidate"):
        dm.screen(rule, table.drop(columns="mmse"))


def test_features_are_matched_by_name_or_given_as_arrays(site, tmp_path):
    table, random = site.subjects, np.random.default_rng(0)
    vectors = random.normal(size=(len(table), 12)) + (table.diagnosis == "AD").to_numpy()[:, None]
    np.save(tmp_path / "all.npy", vectors)
    table.assign(**{"Left-Hippocampus": vectors[:, 0]}).to_csv(tmp_path / "subjects.csv", index=False)
    features = ("clinic=Left-Hippocampus,age,sex", f"edges={tmp_path / 'all.npy'}")
    dm.ingest(tmp_path / "subjects.csv", tmp_path / "cohort", dm.IngestSettings(features=features))
    scores = site.trained(tmp_path, tmp_path / "cohort", method="ridge")
    rule = dm.lock(
        site.enriched(tmp_path, scores, rule=["score<=1"]), tmp_path / "rule", {"score": tmp_path / "model"}
    )
    np.save(tmp_path / "one.npy", vectors[0])
    person = {"subject": "a", "left.hippocampus": vectors[0, 0], "AGE": table.age[0], "sex": table.sex[0]}
    person["edges"] = tmp_path / "one.npy"
    changes = [{}, {"AGE": None}, {"sex": "other"}, {"edges": tmp_path / "all.npy"}]
    answers = dm.screen(rule, pd.DataFrame([person | own for own in changes]))
    assert list(answers.eligible) == ["yes", "check", "check", "check"]
    assert answers.score[0] == pytest.approx(scores.score[0], abs=1e-6)


def test_screening_loads_no_heavy_library(ridge, eligible):
    heavy = {"zarr", "dask", "distributed", "numba", "torch", "sklearn", "matplotlib", "scipy.stats"}
    code = (
        "import sys, distmarker.markers.rda.method; from distmarker.cli.main import run\n"
        f"assert run(sys.argv[1:]) == 0; assert not {heavy} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code, "screen", ridge[0] / "rule", *typed(eligible)], check=True)
