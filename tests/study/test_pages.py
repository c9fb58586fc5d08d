"""What the pages say, and what they keep to themselves."""

import html
import re
import shutil

import nibabel
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from distmarker.report.validation_figures import score_boxes, variation_bars
from distmarker.store.record import read_record


def source(path):
    return re.sub(r"data:image/png;base64,[\w+/=]+", "", path.read_text("utf-8"))


def words(path, section):
    markup = re.search(rf'<section id="{section}">(.*?)</section>', source(path), re.DOTALL)[1]
    return " ".join(html.unescape(re.sub(r"<script.*</script>|<[^>]+>", " ", markup)).split())


def sections(path):
    return re.findall(r'<section id="([\w-]+)">', source(path))


def test_the_report_opens_with_the_first_pairs_answer(finished):
    page, first = finished.out / "report.html", finished.result.summary[0]
    parts = ["quality", "validation", "markers", "enrichment", "onset"]
    assert sections(page) == ["answer", "left-out", *parts, "methods"]
    assert (first["marker"], first["outcome"], first["demonstrated"]) == ("rda", "cdrsb", True)
    assert words(page, "answer").startswith(
        f"Enrol the {first['keep']:.0%} with the lowest rda Subjects per arm {first['n_per_arm']} against "
        f"{first['n_unenriched']} unenriched People to screen {first['screened']:,}"
    )
    assert "180 subjects outside the population by diagnosis" in words(page, "left-out")


@pytest.mark.parametrize("stage", ["validation", "enrichment", "onset"])
def test_each_job_writes_its_own_section_as_a_page(finished, stage):
    own = finished.out / stage / "report.html"
    assert sections(own) == ["answer", "left-out", stage, "methods"]
    assert words(own, stage) == words(finished.out / "report.html", stage)


def test_the_simulated_mark_follows_the_data_and_no_other(finished, data, cli, tmp_path):
    for record in finished.out.glob("*/distmarker.json"):
        assert read_record(record.parent)["simulated"], record
    for page in finished.out.rglob("report.html"):
        assert "Simulated data." in source(page)
    shutil.copy(data / "visits.csv", tmp_path)
    cli("ingest", data / "subjects.csv", tmp_path / "cohort", "--image", "t1")
    classes = "--label diagnosis --control CN --case AD --method demographics --folds 2 --repeats 1"
    cli("validate", tmp_path / "cohort", "--out", tmp_path / "validation", *classes.split())
    assert "Simulated data." in source(tmp_path / "validation/report.html")
    trial = "--marker mmse --outcome cdrsb --time months --time-unit months --horizon 24 --resamples 200"
    for folder, marked in ((data, True), (tmp_path, False)):
        out = tmp_path / str(marked)
        cli("enrich", folder / "visits.csv", folder / "visits.csv", "--out", out, *trial.split())
        assert ("simulated" in read_record(out), "Simulated data" in source(out / "report.html")) == (
            marked,
        ) * 2


def test_a_new_reader_is_told_each_term_once_and_each_table_names_itself(finished):
    page = source(finished.out / "report.html")
    for term in ("rDA", "CN", "CDR-SB (cdrsb)", "ARD", "AUC"):
        assert page.count(f"<strong>{term}</strong>: ") == 1
    assert page.index("<strong>rDA</strong>: ") < page.index('id="controls"')
    assert not re.search(r"<table[^>]*>(?!\s*<caption>)", page)
    assert page.count("<figure>") == page.count("<figcaption>")
    assert re.search(r"error of [\d.]+ years", page) and re.search(r"<time>\d{4}-\d\d-\d\d</time>", page)


def test_each_method_stands_beside_age_and_sex_at_each_site(finished):
    auc = pd.read_csv(finished.out / "validation/sites.csv").pivot(index="site", columns="method").auc
    text = words(finished.out / "report.html", "validation").partition("By site")[2]
    assert f"rDA ran from {auc.rda.min():.2f} to {auc.rda.max():.2f}" in text
    assert f"age and sex alone (Demographics) at {(auc.rda > auc.demographics).sum()} of them" in text
    assert all(f"{value:.3f}" in text for value in auc.to_numpy().ravel())


def test_maps_name_their_regions(study, data):
    atlas = {"atlas": str(data / "atlas.nii.gz"), "names": str(data / "atlas.csv")}
    study.rerun(train={"maps": True} | atlas)
    top = pd.read_csv(study.out / "rda-maps/regions.csv").iloc[0]
    row = f"{top.region} {top.voxels} {top.lower} {top.higher} {top.peak_t:.1f}".replace(" -", " −")
    assert row in words(study.out / "report.html", "markers")


@pytest.mark.parametrize("figure", ["enrichment/enrichment", "onset/predicted"])
def test_figures_are_saved_for_print(finished, figure):
    assert (finished.out / f"{figure}.pdf").read_bytes().startswith(b"%PDF")
    with Image.open(finished.out / f"{figure}-300dpi.png") as picture:
        assert picture.info["dpi"] == pytest.approx((300, 300), abs=0.1) and picture.width >= 1500


def test_methods_follow_the_settings_and_cite_only_what_was_used(study):
    study.without_rda().rerun(
        marker={"norm": 2, "adjust": "age"}, validate=None, train={"method": "mkl"}, enrich=None, onset=None
    )
    methods = words(study.out / "report.html", "methods")
    for text in ("ℓ2 norm (Kloft et al. 2011), with C = 1.", "adjusted for age", "Kloft M,", "Hinrichs C,"):
        assert text in methods
    assert not re.search("Ithapu|Canas|Haufe", methods)
    assert "Accuracy on new subjects was not measured" in words(study.out / "report.html", "answer")


def test_a_validation_by_site_with_shuffles_says_so(study):
    design = {"method": "demographics", "leave_site_out": True, "permutations": 9}
    study.without_rda().change(marker={"svm_c": None}, validate={"folds": None, "repeats": None})
    study.rerun(validate=design, train=None, enrich=None, onset=None)
    page, (row, _) = study.out / "report.html", pd.read_csv(study.out / "validation/metrics.csv").itertuples()
    assert "leaving out each of 4 sites" in words(page, "methods") and "9 shuffles" in words(page, "methods")
    assert f"{row.calibration_slope:.2f} {row.p_value:g} ".replace("-", "−") in words(page, "validation")
    assert "divided by" not in words(page, "methods")


def test_no_page_holds_an_id_a_path_or_a_scan_unless_asked(fresh, data, tmp_path):
    subjects = pd.read_csv(data / "subjects.csv").assign(t1=lambda table: f"{data}/" + table.t1)
    image = nibabel.load(subjects.t1[0])
    nibabel.save(nibabel.Nifti1Image(image.get_fdata() * 400, image.affine), tmp_path / "bright.nii")
    subjects.loc[:1, "t1"] = "bright.nii", "lost.nii"
    subjects.to_csv(tmp_path / "roster.csv", index=False)
    ingest = {"table": "roster.csv", "exclude_unreadable": True}
    fresh.rerun(ingest=ingest, marker={"prior": str(data / "atlas.nii.gz")}, train={"method": "rda"})
    pages = list(fresh.out.rglob("report.html"))
    assert len(pages) == 4
    for page in pages:
        assert not re.search(
            rf"sub-\d|\.nii|roster|visits\.csv|{re.escape(str(tmp_path.parent))}", source(page)
        )
    report = fresh.out / "report.html"
    assert "1 scan of t1 that" in words(report, "left-out") and "1 bright" in words(report, "quality")
    pictures = source(report).count("<img")
    fresh.rerun(report={"identify": True})
    assert "sub-00001 (bright)" in words(report, "quality") and source(report).count("<img") == pictures + 1


@pytest.mark.parametrize(
    ("design", "text"),
    [
        ({"marker": "noise"}, "No demonstrated gain from noise: enrol everyone"),
        ({"marker": "noise", "worse": "cdrsb=down"}, "The whole sample does not decline"),
        ({"design": "slope", "dropout": 0.2, "allocation": 2}, "Subjects in the control arm"),
        ({"design": "conversion", "outcome": "converted"}, "the proportion that converts"),
        ({"design": "ancova", "adjust_marker": True, "test": "t"}, "adjusted for baseline, t-test"),
    ],
)
def test_each_design_and_verdict_has_its_answer(blank, data, tmp_path, design, text):
    visits = pd.read_csv(data / "visits.csv")
    visits.assign(noise=np.random.default_rng(0).random(len(visits))).to_csv(tmp_path / "v.csv", index=False)
    trial = {"visits": "v.csv", "outcome": "cdrsb", "marker": "mmse", "time": "months", "time_unit": "months"}
    blank.rerun(enrich=trial | {"horizon": 24, "resamples": 200} | design)
    assert text in words(blank.out / "report.html", "answer")
    assert not re.search(r"\b(nan|inf|None)\b", words(blank.out / "report.html", "answer"))


def test_figures_place_the_saved_numbers(finished):
    groups = pd.read_csv(finished.out / "validation/groups.csv").to_dict("records")
    scores = pd.read_csv(finished.out / "validation/scores.csv")[1::3]
    boxes = score_boxes(groups)["MKL"]
    assert [box.name for box in boxes] == ["CN (90)", "MCI (90)", "AD (90)"]
    assert boxes[1].places == pytest.approx(100 * np.percentile(scores.mkl, [10, 25, 50, 75, 90]))
    ((group, (rda, mkl)),) = variation_bars(groups).items()
    variation = scores[["rda", "mkl"]].std() / scores[["rda", "mkl"]].mean()
    assert group == "MCI" and rda.places[0] / mkl.places[0] == pytest.approx(variation.rda / variation.mkl)


def test_real_scans_with_no_visits(blank, real_data, cli):
    cli("init", real_data / "fdg-pet/subjects.csv", "--out", blank.path)
    quick = {"blocks": 20, "svm_c": 1.0}
    blank.rerun(marker=quick, validate={"folds": 2, "repeats": 1}, train={"method": "rda"})
    page = blank.out / "report.html"
    assert sections(page) == ["answer", "left-out", "quality", "validation", "markers", "methods"]
    assert re.search(r"rDA told AD from nAD with an AUC of 0\.[89].* no trial size", words(page, "answer"))
    assert " dim" in words(page, "quality") and not re.search(r"AD\d", words(page, "quality"))


def test_real_visits_with_no_scans(blank, real_data, cli):
    cli("init", real_data / "oasis/oasis_longitudinal.csv", "--out", blank.path)
    blank.rerun(enrich={"marker": "nWBV", "outcome": ["MMSE", "CDR"]})
    page = blank.out / "report.html"
    assert sections(page) == ["answer", "left-out", "enrichment", "methods"]
    assert words(page, "answer").startswith(
        "No demonstrated gain from nWBV: enrol everyone Subjects per arm 4,471"
    )
    assert "OAS2" not in source(page)
