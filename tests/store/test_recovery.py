"""Nothing that is damaged or out of date is reused, by a study or by a resumed run."""

import os
import shutil

import nibabel
import numpy as np
import pandas as pd
import pytest

import distmarker
from distmarker.store.output import Output
from distmarker.workflows.inspect import inspect
from tests.store.files import GROUPS, contents, flip, swap


def made_again(study):
    return {stage for stage, state in distmarker.run_study(study).stages.items() if state != "reused"}


@pytest.mark.parametrize(
    ("damage", "stages"),
    [
        (lambda out: swap(out / "cohort.zarr/t1/c/0/0", out / "cohort.zarr/t1/c/1/0"), {"cohort", "report"}),
        (lambda out: flip(out / "mkl/machine.npz"), {"mkl", "report"}),
        (lambda out: os.truncate(out / "mkl/distmarker.json", 200), {"mkl", "report"}),
        (lambda out: (out / "mkl/distmarker.json").unlink(), {"mkl", "report"}),
        (lambda out: os.truncate(out / "report.html", 500), {"report"}),
        (lambda out: os.truncate(out / "distmarker.json", 500), {"report"}),
        (lambda out: flip(out / "stages.json"), set()),
    ],
    ids=["chunks", "weights", "a record", "a lost record", "report", "the study's record", "ledger"],
)
def test_a_study_mends_what_is_damaged_and_nothing_else(results, damage, stages):
    before = contents(results)
    damage(results)
    assert made_again(results.parent / "study.toml") == stages
    assert inspect(results, verify=True)["verified_files"]
    assert {name for name, content in contents(results).items() if before[name] != content} <= {
        "report.html",
        "distmarker.json",
    }


@pytest.mark.parametrize("name", ["stages.json", "distmarker.json"])
@pytest.mark.parametrize("content", ['{"a": 1}', "[]", "notes"])
def test_a_users_file_with_a_studys_name_is_refused_and_kept(cli, stored, tmp_path, name, content):
    (tmp_path / name).write_text(content)
    ran = cli("run", stored / "study.toml", "--out", tmp_path, "--overwrite")
    assert ran.status == 2 and f"{name} that no study wrote" in ran.err
    assert contents(tmp_path) == {name: content.encode()}


def scans_study(folder, suffix):
    """Six scans, with every file at the same time; the .mat of an SPM pair flips each odd one."""
    rng, names = np.random.default_rng(0), [f"s{number}{suffix}" for number in range(6)]
    for number, name in enumerate(names):
        affine = np.diag([2.0, 2, 2, 1])
        affine[0] = [-2, 0, 0, 8] if number % 2 else affine[0]
        kind = nibabel.Spm2AnalyzeImage if suffix == ".img" else nibabel.Nifti1Image
        kind(1 + rng.random((5, 5, 5), np.float32), affine).to_filename(folder / name)
    for path in folder.iterdir():
        os.utime(path, (1e9, 1e9))
    pd.DataFrame({"subject": [f"s{n}" for n in range(6)], "t1": names}).to_csv(folder / "t.csv", index=False)
    (folder / "study.toml").write_text('[ingest]\ntable = "t.csv"\nimage = "t1"\n')
    return folder / "study.toml"


@pytest.mark.parametrize(("suffix", "changed"), [(".nii", ".nii"), (".img", ".img"), (".img", ".mat")])
def test_a_scan_that_changes_but_keeps_its_size_and_time_is_ingested_again(tmp_path, suffix, changed):
    study, cohort = scans_study(tmp_path, suffix), tmp_path / "study-results/cohort.zarr"
    made_again(study)
    before, source, target = distmarker.Cohort.open(cohort), *(tmp_path / f"s{n}{changed}" for n in (1, 2))
    assert not made_again(study) and source.stat().st_size == target.stat().st_size
    shutil.copy2(source, target)
    assert made_again(study) == {"cohort", "report"}
    differs = distmarker.Cohort.open(cohort).modalities["t1"].digests != before.modalities["t1"].digests
    assert np.flatnonzero(differs).tolist() == [2]


def interrupted(cli, monkeypatch, *command):
    """Run a command as far as publishing, and return its work."""

    def stop(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(Output, "publish", stop)
        assert cli(*command).status == 130


@pytest.mark.parametrize("method", ["rda", "mkl"])
def test_damaged_work_is_done_again(cli, stored, tmp_path, monkeypatch, method):
    quick = {"rda": ["--blocks", 6, "--pretraining-epochs", 1, "--tuning-epochs", 2], "mkl": ["--svm-c", 1]}
    train = ["train", stored / "study-results/cohort.zarr", *GROUPS, "--method", method, *quick[method]]
    interrupted(cli, monkeypatch, *train, tmp_path / "stopped")
    shutil.copytree(tmp_path / "stopped", tmp_path / "sound")
    assert cli(*train, tmp_path / "sound").status == 0
    rng, damages = np.random.default_rng(0), [flip, lambda path: os.truncate(path, 9), os.remove]
    work = sorted(name for name in contents(tmp_path / "stopped") if not name.endswith(("lock", ".receipt")))
    # One file of each folder, and a receipt.
    for number, name in enumerate([*{os.path.dirname(n): n for n in work}.values(), f"{work[0]}.receipt"]):
        out = shutil.copytree(tmp_path / "stopped", tmp_path / str(number))
        damages[rng.integers(3)](out / name)
        assert cli(*train, out).status == 0, name
        assert contents(out) == contents(tmp_path / "sound"), name


def test_chunks_swapped_in_an_unfinished_ingest_are_written_again(cli, data, tmp_path, monkeypatch):
    ingest = ["ingest", data / "subjects.csv", "--image", "t1"]
    interrupted(cli, monkeypatch, *ingest, tmp_path / "stopped")
    swap(*sorted((tmp_path / "stopped").glob(".distmarker/*/stage/t1/c/[01]/0")))
    assert cli(*ingest, tmp_path / "stopped").status == cli(*ingest, tmp_path / "sound").status == 0
    assert contents(tmp_path / "stopped") == contents(tmp_path / "sound")


def test_a_study_runs_on_when_its_notices_are_no_longer_read(cli, tmp_path, monkeypatch):
    def closed(_):
        raise BrokenPipeError

    study = scans_study(tmp_path, ".nii")
    with monkeypatch.context() as patched:
        patched.setattr("sys.stderr.write", closed)
        assert cli("run", study).status == 0
    assert not made_again(study)
