"""A changed setting or input reruns what depends on it, and nothing else."""

import json
import shutil

import nibabel
import pandas as pd
import pytest

import distmarker
from distmarker.errors import UserError

RDA = {"rda", "rda-scores", "enrichment", "report"}
MKL = {"mkl", "mkl-scores", "enrichment", "report"}


def written(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def test_a_second_run_writes_nothing(study, finished):
    before = written(study.out)
    again = study.run()
    assert set(again.stages.values()) == {"reused"} and list(again.stages) == list(finished.result.stages)
    assert written(study.out) == before
    assert again.findings == finished.result.findings


def test_another_power_recomputes_only_the_sizes(study, finished, monkeypatch):
    monkeypatch.setattr("distmarker.workflows.enrich.analyse", None)
    assert study.rerun(enrich={"power": 0.9}) == {"enrichment": "sizes only", "report": "computed"}
    before, after = (pd.read_csv(each.out / "enrichment/summary.csv") for each in (finished, study))
    assert (after.n_unenriched / before.n_unenriched).tolist() == pytest.approx([1.3387] * 6, rel=0.01)
    assert "90% power" in (study.out / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("change", "stages"),
    [
        ({"marker": {"blocks": 15}}, RDA | {"validation"}),
        ({"marker": {"svm_c": 0.1}, "validate": None}, MKL),
        ({"validate": {"method": "demographics"}}, {"validation", "report"}),
        ({"enrich": {"horizon": 18}}, {"enrichment", "report"}),
        ({"onset": {"adjust": "icv"}}, {"onset", "enrichment", "report"}),
        ({"report": {"title": "Another"}}, {"report"}),
        ({"compute": {"device": "cpu"}}, set()),
    ],
)
def test_a_setting_reruns_what_depends_on_it(study, change, stages):
    assert study.rerun(**change) == dict.fromkeys(stages, "computed")


def test_a_table_counts_by_its_content(study, data, tmp_path):
    visits = pd.read_csv(data / "visits.csv")
    shutil.copy(data / "visits.csv", tmp_path)
    assert study.rerun(enrich={"visits": "../visits.csv"}) == {}
    visits[visits.subject != "sub-00002"].to_csv(tmp_path / "visits.csv", index=False)
    assert set(study.rerun()) == {"enrichment", "report"}


def test_scans_and_images_count_by_their_content(study, data, tmp_path):
    def scale(path, factor):
        image = nibabel.load(path)
        values = image.get_fdata(dtype="float32")
        values[: len(values) // 2] *= factor
        nibabel.save(nibabel.Nifti1Image(values, image.affine), path)

    own = shutil.copytree(data, tmp_path / "data")
    scan, paths = own / "scans/sub-00001_t1.nii.gz", {"table": "../data/subjects.csv"}
    assert set(study.rerun(ingest=paths, validate=None, enrich=None, onset=None)) == {"cohort", "report"}
    scale(scan, 1.1)
    assert set(study.rerun()) == (RDA | MKL | {"cohort"}) - {"enrichment"}
    assert set(study.rerun(marker={"prior": "../data/atlas.nii.gz"})) == RDA - {"enrichment"}
    scale(own / "atlas.nii.gz", 5)
    assert set(study.rerun()) == RDA - {"enrichment"}


def test_a_result_that_lost_a_file_is_made_again(study):
    (study.out / "enrichment/summary.csv").unlink()
    (study.out / "mkl-scores.csv").write_text("subject,score\n")
    (study.out / "report.html").unlink()
    assert set(study.rerun()) == {"mkl-scores", "enrichment", "report"}


def test_a_failed_run_leaves_no_report_and_resumes(study, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(
            "distmarker.workflows.onset.tasks.drive", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt)
        )
        study.rerun(validate={"method": "demographics"}, onset={"folds": 3})
    assert not (study.out / "report.html").exists() and not (study.out / "distmarker.json").exists()
    assert set(study.rerun()) == {"onset", "enrichment", "report"}


def test_overwrite_reuses_nothing_and_keeps_other_files(study):
    (study.out / "notes.txt").write_text("mine")
    study.change(ingest=None, marker=None, validate=None, train=None, enrich=None)
    assert study.run(overwrite=True).stages == {"onset": "computed", "report": "computed"}
    assert (study.out / "notes.txt").read_text() == "mine" and (study.out / "rda/distmarker.json").exists()


@pytest.mark.parametrize("name", ["report.html", "rda-scores.csv", "onset/mine.txt"])
def test_what_no_study_wrote_is_not_replaced(fresh, name):
    (fresh.out / name).parent.mkdir(parents=True)
    (fresh.out / name).write_text("mine")
    with pytest.raises(UserError, match="no study wrote"):
        fresh.run()
    assert list(written(fresh.out)) == [fresh.out / name]


def test_the_record_has_versions_settings_seed_and_fingerprints(finished, cli):
    record = json.loads((finished.out / "distmarker.json").read_text())
    assert (
        record["seed"] == record["settings"]["onset"]["seed"] == record["settings"]["validate"]["seed"] == 3
    )
    stage = record["stages"]["enrichment"]
    assert stage["inputs"] == json.loads((finished.out / "enrichment/distmarker.json").read_text())["inputs"]
    assert (stage["versions"]["distmarker"], stage["versions"]["pandas"]) == (
        distmarker.__version__,
        pd.__version__,
    )
    assert cli("inspect", finished.out, "--verify", "--json").json["kind"] == "study"
