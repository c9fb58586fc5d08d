import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import distmarker as dm
from distmarker.store.folder import Folder

MODELS = {
    "rda": {"method": "rda", "modality": ("t1", "fdg"), "adjust": ("age",), "blocks": 10},
    "features": {"method": "ridge", "modality": ("t1", "clinic")},
    "numeric": {"method": "ridge", "modality": ("fdg",), "target": "age"},
}


@pytest.mark.parametrize("name", MODELS)
def test_a_rule_scores_as_its_model_did_and_holds_nobody(site, tmp_path, name):
    scores = site.trained(tmp_path, **MODELS[name])
    result = site.enriched(
        tmp_path, scores, rule=[f"score<={scores.score.mean()}"], where=["subject!=sub-00005"]
    )
    dm.lock(result, tmp_path / "rule", {"score": tmp_path / "model"})
    trained_on = json.loads((tmp_path / "model/training.json").read_text())
    shutil.rmtree(tmp_path / "model"), shutil.rmtree(result)
    rule = shutil.move(tmp_path / "rule", tmp_path / "sent")
    hidden = shutil.move(site.root / "cohort", tmp_path / "hidden")
    try:
        answers = dm.screen(rule, site.root / "data/subjects.csv")
    finally:
        shutil.move(hidden, site.root / "cohort")
    np.testing.assert_allclose(answers.score, scores.score, rtol=0, atol=1e-6)
    assert list(answers.eligible == "check") == list(scores.atypical)

    cohort, files = dm.Cohort.open(site.root / "cohort"), Folder.at(rule).files()
    content = b"".join((rule / file).read_bytes() for file in files)
    digests = [digest for own in trained_on["digests"].values() for digest in own]
    for text in ["sub-0", str(site.root), str(tmp_path), *digests]:
        assert not any(text.encode(encoding) in content for encoding in ("utf-8", "utf-32-le"))
    for scan in cohort.modality("t1").values.read(np.arange(len(cohort)), slice(300, 304)):
        assert scan.tobytes() not in content
    arrays = [a for file in files if file.endswith(".npz") for a in np.load(rule / file).values()]
    assert not any({len(cohort), len(trained_on["subjects"])} & set(array.shape) for array in arrays)


def test_what_a_model_comes_to_store_stays_behind(ridge):
    record = json.loads((ridge[0] / "rule/distmarker.json").read_text())
    assert record["files"] == [f"model-0/modality-0/{name}.npz" for name in ("mask", "ridge", "typical")]
    assert not {"cohort", "left_out", "files"} & record["models"]["score"].keys()


def test_inspect_describes_and_verifies_a_rule(ridge, cli, tmp_path):
    rule = shutil.copytree(ridge[0] / "rule", tmp_path / "rule")
    facts = cli("inspect", rule, "--verify", "--json").json
    assert facts["criteria"] == f"(diagnosis=MCI or diagnosis=AD) and mmse>=20 and score<={ridge[2]}"
    assert facts["design"]["horizon"] == 24 and facts["models"]["score"]["preparation"] == {"smooth": 6}
    weights = rule / "model-0/modality-0/ridge.npz"
    weights.write_bytes(weights.read_bytes()[:-1] + b"x")
    assert "ridge.npz" in cli("inspect", rule, "--verify").err
    with pytest.raises(dm.UserError, match="checksum"):
        dm.screen(rule, ridge[1])
    record = rule / "distmarker.json"
    record.write_text(record.read_text().replace('"20"', '"10"'))
    assert "altered" in cli("screen", rule, "--value", "mmse=15").err


def test_a_missing_or_misplaced_model_is_refused(site, ridge, cli, tmp_path):
    folder, table, _ = ridge
    lock, model = ("lock", folder / "result", tmp_path / "rule"), folder / "model"
    assert "--model score=MODEL" in cli(*lock).err
    assert "no marker 'amyloid'" in cli(*lock, "--model", f"amyloid={model}").err
    assert "MARKER=MODEL" in cli(*lock, "--model", model).err
    assert "mmse averages" in cli(*lock, "--model", f"score={model}", "--model", f"mmse={model}").err
    result = site.enriched(tmp_path, table.rename(columns={"expected": "rda"}), rule=["rda<=0.5"])
    assert "it is ridge on t1" in cli("lock", result, tmp_path / "rule", "--model", f"rda={model}").err
    assert not (tmp_path / "rule").exists()


def test_models_that_keep_their_subjects_are_refused(site, ridge, cli, tmp_path):
    site.trained(tmp_path, method="svm", modality=("t1",))
    record = {"kind": "onset", "format": 1, "version": "0.2.0", "fingerprint": "", "files": []}
    Folder.at(tmp_path / "onset").write_json("distmarker.json", record)
    for model in ("model", "onset"):
        ran = cli("lock", ridge[0] / "result", tmp_path / "rule", "--model", f"score={tmp_path / model}")
        assert ran.status == 2 and "--method rda or --method ridge" in ran.err


@pytest.fixture(scope="module")
def trial():
    """Decline follows a + b, and not the noise."""
    random = np.random.default_rng(0)
    people = pd.DataFrame(random.normal(size=(500, 3)), columns=["a", "b", "noise"])
    people = people.assign(subject=[f"p{n}" for n in range(500)], half=["x", "y"] * 250, arm="placebo")
    later = people.assign(months=24, y=2 + people.a + people.b / 2 + random.normal(size=500))
    return people, pd.concat([people.assign(months=0, y=0.0), later])


def enriched(trial, out, **settings):
    common = {"outcome": ["y"], "worse": ["y=up"], "time": "months", "time_unit": "months", "horizon": 24}
    return dm.enrich(*trial, out, dm.Enrich(**common, **settings, resamples=200)).tables["summary"]


def test_the_best_demonstrated_rule_is_locked_unless_one_is_named(trial, tmp_path):
    where = ["half=x", "arm=placebo"]
    summary = enriched(trial, tmp_path / "result", marker=["noise", "b"], combine=["risk=a,b"], where=where)
    locked = dm.lock(tmp_path / "result", tmp_path / "rule", drop=["half"])
    assert locked.criteria == summary.set_index("marker").rule["risk"]
    score, people = locked.rule.scores["risk"], trial[0]
    risk = score.intercept + people[["a", "b"]] @ pd.Series(score.weights)
    answers = dm.screen(locked, people[["subject", "a", "b"]])
    np.testing.assert_allclose(answers.risk, risk)
    assert list(answers.eligible) == list(np.where(risk >= locked.rule.bounds[0].limit, "yes", "no"))
    with pytest.raises(dm.UserError, match=r"enrol everyone.*--rule 'noise"):
        dm.lock(tmp_path / "result", tmp_path / "other", marker="noise")


def test_a_locked_rule_is_confirmed_with_overlap_unchecked(trial, tmp_path):
    found = enriched(trial, tmp_path / "result", marker=["a"], where=["half=x"])
    dm.lock(tmp_path / "result", tmp_path / "rule")
    confirmed = enriched(trial, tmp_path / "again", rule_from=str(tmp_path / "rule"), where=["half=y"])
    assert confirmed.rule[0] == found.rule[0] and confirmed.direction_from[0] == "fixed"
    assert "overlap with this cohort was not checked" in (tmp_path / "again/effects.json").read_text()


def test_a_harmonised_rule_checks_a_new_site_until_it_has_a_reference(site, ridge, tmp_path):
    table = site.candidates().assign(site=np.repeat(["old-a", "old-b", "New"], 40))
    table.to_csv(tmp_path / "subjects.csv", index=False)
    dm.ingest(tmp_path / "subjects.csv", cohort := tmp_path / "cohort", dm.IngestSettings(image=("t1",)))
    scores = site.trained(
        tmp_path, cohort, method="ridge", harmonise=True, adjust=("age",), where=("site!=New",)
    )
    result, models = site.enriched(tmp_path, scores, rule=["score<=0.7"]), {"score": tmp_path / "model"}
    unknown = dm.screen(dm.lock(result, tmp_path / "plain", models), table)
    np.testing.assert_allclose(unknown.score, scores.score, rtol=0, atol=1e-6)
    assert set(unknown.eligible[80:]) == {"check"} and unknown.reason[80:].str.contains("site is 'New'").all()

    taught = dm.screen(dm.lock(result, tmp_path / "taught", models, site_reference=cohort), table)
    expected = dm.score(tmp_path / "model", cohort, site_reference=cohort)
    np.testing.assert_allclose(taught.score, expected.score, rtol=0, atol=1e-6)
    assert list(taught.eligible == "check") == list(expected.atypical) and not np.allclose(
        taught.score, unknown.score
    )
    with pytest.raises(dm.UserError, match="this rule has none"):
        dm.lock(ridge[0] / "result", tmp_path / "x", {"score": ridge[0] / "model"}, site_reference=cohort)


def test_a_model_of_the_first_release_is_locked(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "formats/1-study.zip", tmp_path)
    scores = pd.read_csv(tmp_path / "study-results/rda-scores.csv")
    trial = {"outcome": ["cdrsb"], "time": "months", "time_unit": "months", "horizon": 24, "resamples": 200}
    settings = dm.Enrich(**trial, rule=["score<=0.5"])
    dm.enrich(scores.assign(in_training=False), tmp_path / "data/visits.csv", tmp_path / "result", settings)
    rule = dm.lock(tmp_path / "result", tmp_path / "rule", {"score": tmp_path / "study-results/rda"})
    np.testing.assert_allclose(dm.screen(rule, tmp_path / "data/subjects.csv").score, scores.score, atol=1e-6)
