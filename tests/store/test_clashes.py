"""Nothing of the user's is replaced, and a refused run leaves nothing hidden."""

import gc
import os
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest

import distmarker
from distmarker.cluster import Runner
from distmarker.errors import ResumableError, UserError
from distmarker.store.output import open_output
from tests.store.files import GROUPS, contents

TIMES = "--marker hippocampus --outcome mmse --time months --time-unit months --horizon 24"
LABELS = " ".join(GROUPS)


@pytest.mark.parametrize(
    "command",
    [
        "init data/subjects.csv --visits data/visits.csv --out data/visits.csv",
        "init data/subjects.csv --out data/../data/subjects.csv",
        "init data/subjects.csv --out data/mask.nii.gz",
        "onset predict out/onset data/regions.csv --out data/regions.csv",
        "onset predict out/onset link/regions.csv --out data/regions.csv",
        "onset predict out/onset data/regions.csv --out link/regions.csv",
        "onset predict out/onset data/regions.csv --out out/onset/held_out.csv",
        "onset fit data/regions.csv data --target years_to_onset --id subject",
        "score out/mkl out/cohort.zarr --out out/cohort.zarr/quality.csv",
        "regions out/cohort.zarr --atlas data/atlas.nii.gz --names data/atlas.csv --out data/atlas.csv",
        "ingest data/subjects.csv data/scans/.. --image t1",
        "ingest data/subjects.csv lost --image t1 --mask lost/mask.nii.gz",
        "ingest data/subjects.csv out/cohort.zarr --image t1 --like out/cohort.zarr",
        f"train out/cohort.zarr out {LABELS}",
        f"train out/cohort.zarr lost {LABELS} --reference lost/mask.nii.gz",
        f"validate out/cohort.zarr --out lost {LABELS} --prior lost/mask.nii.gz",
        "maps out/mkl out/cohort.zarr --out out/mkl",
        f"enrich data/regions.csv data/visits.csv {TIMES} --out link",
    ],
)
def test_an_output_that_is_or_holds_an_input_is_refused(cli, stored, tmp_path, monkeypatch, command):
    shutil.copytree(stored / "data", tmp_path / "data")
    shutil.copytree(stored / "study-results", tmp_path / "out")
    (tmp_path / "lost").mkdir()
    (tmp_path / "lost/distmarker.json").write_text("{")  # So nothing says which files are the user's.
    shutil.copy(tmp_path / "data/mask.nii.gz", tmp_path / "lost")
    (tmp_path / "link").symlink_to("data")
    monkeypatch.chdir(tmp_path)
    before = contents(tmp_path)
    ran = cli(*command.split(), "--overwrite")
    assert ran.status == 2 and "one of this command's inputs" in ran.err
    assert contents(tmp_path) == before


def test_a_result_may_lie_beside_its_inputs_but_not_on_them(cli, stored, tmp_path, monkeypatch):
    for name in ("regions.csv", "visits.csv"):
        shutil.copy(stored / "data" / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    before, options = contents(tmp_path), [*TIMES.split(), "--resamples", "200", "--out", "."]
    assert "pass --overwrite to write beside" in cli("enrich", "regions.csv", "visits.csv", *options).err
    shutil.copy("regions.csv", "summary.csv")
    assert "did not write" in cli("enrich", "summary.csv", "visits.csv", *options, "--overwrite").err
    os.remove("summary.csv")
    for _ in range(2):
        assert cli("enrich", "regions.csv", "visits.csv", *options, "--overwrite").status == 0
    assert before.items() < contents(tmp_path).items()


def test_scores_may_be_kept_in_the_models_folder_and_replaced(results):
    for _ in range(2):
        distmarker.score(results / "mkl", results / "cohort.zarr", results / "mkl/s.csv", overwrite=True)
    assert len(pd.read_csv(results / "mkl/s.csv")) == 180


@pytest.mark.parametrize(
    ("file", "place", "old"),
    [
        ("regions.csv", "mkl-scores.csv", "regions.csv"),
        ("visits.csv", "enrichment/visits.csv", "visits.csv"),
        ("mask.nii.gz", "validation/mask.nii.gz", "mask.nii.gz"),
    ],
)
def test_a_study_does_not_replace_its_inputs(cli, stored, results, file, place, old):
    shutil.copy(stored / "data" / file, results / place)
    study = results.parent / "study.toml"
    study.write_text(
        study.read_text().replace((stored / "data" / old).as_posix(), (results / place).as_posix())
    )
    before = contents(results)
    ran = cli("run", study, "--overwrite")
    assert ran.status == 2 and "one of this command's inputs" in ran.err and contents(results) == before


def test_a_study_does_not_replace_the_folder_of_its_own_file(cli, results):
    study = shutil.copy(results.parent / "study.toml", results / "onset")
    assert "one of this command's inputs" in cli("run", study, "--out", results, "--overwrite").err


@pytest.mark.parametrize("mine", ["training.json", "modality-0", "modality-0/notes.txt", "distmarker.json"])
def test_a_clash_is_found_before_the_work(cli, stored, tmp_path, monkeypatch, mine):
    (tmp_path / mine).parent.mkdir(exist_ok=True)
    (tmp_path / mine).write_text("{}")
    monkeypatch.setattr(Runner, "map", None)
    ran = cli("train", stored / "study-results/cohort.zarr", tmp_path, *GROUPS, "--overwrite")
    assert ran.status == 2 and "distmarker did not write" in ran.err
    assert os.listdir(tmp_path) == [mine.partition("/")[0]] and (tmp_path / mine).read_text() == "{}"


@pytest.mark.parametrize(("mine", "staged"), [("a", "a"), ("a", "a/b"), ("a/b", "a")])
def test_a_clash_that_could_not_be_foreseen_leaves_no_work_behind(tmp_path, mine, staged):
    (tmp_path / mine).parent.mkdir(exist_ok=True)
    (tmp_path / mine).write_text("mine")
    with (
        pytest.raises(UserError, match="did not write"),
        open_output(tmp_path, "thing", "run", overwrite=True, inputs=()) as output,
    ):
        output.scratch.write("scans", b"private")
        output.stage.write(staged, b"private")
        output.publish({})
    assert contents(tmp_path) == {mine: b"mine"} and os.listdir(tmp_path) == ["a"]


def test_work_that_is_kept_after_an_error_is_in_plain_sight_and_is_mentioned(tmp_path, caplog):
    for error in (ResumableError, UserError):  # The second would otherwise lose the first run's work.
        with (
            pytest.raises(error),
            open_output(tmp_path, "thing", "run", overwrite=False, inputs=()) as output,
        ):
            assert output.scratch.files() == ([] if error is ResumableError else ["scans"])
            output.scratch.write("scans", b"private")
            raise error("Stopped.")
        assert os.listdir(tmp_path) == ["distmarker-unfinished"] and "distmarker-unfinished" in caplog.text
    with open_output(tmp_path, "thing", "another run", overwrite=False, inputs=()) as output:
        output.stage.write("a", b"a")
        output.publish({})
    assert sorted(os.listdir(tmp_path)) == ["a", "distmarker.json"]


def test_a_fitted_model_outlives_its_estimator_and_then_leaves_nothing():
    y = np.arange(30) % 2
    x = np.random.default_rng(0).normal(size=(30, 5)) + y[:, None]
    model = distmarker.MKLClassifier(svm_c=1).fit(x, y).model_
    folder, saved = model.folder, pickle.dumps(model)
    del model
    gc.collect()
    path, offset = folder.url, folder.load("machine")["offset"]
    del folder
    gc.collect()
    assert not os.path.exists(path) and pickle.loads(saved).folder.load("machine")["offset"] == offset
