import nibabel
import numpy as np
import pandas as pd
import pytest

from distmarker.inputs.tables import read_table
from distmarker.settings.simulate import SimulateSettings
from distmarker.simulate.brain import build_brain
from distmarker.workflows import simulate as workflow
from distmarker.workflows.simulate import simulate

SMALL = SimulateSettings(subjects=24, voxels=700, modalities=3)


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated") / "study"
    simulate(folder, SMALL)
    return folder


@pytest.mark.parametrize("voxels", [50, 51, 999, 20_000, 123_457])
def test_the_mask_has_the_voxels_asked_for_and_a_margin(voxels):
    mask = build_brain(voxels).mask
    assert mask.sum() == mask[1:-1, 1:-1, 1:-1].sum() == voxels


def test_the_brain_has_a_front_and_lies_where_mni_brains_do():
    brain = build_brain(20_000)
    assert (brain.mask != brain.mask[:, ::-1]).sum() > 1000
    places = nibabel.affines.apply_affine(brain.affine, np.argwhere(brain.mask))
    np.testing.assert_allclose(places, brain.places.T, atol=1e-4)
    np.testing.assert_allclose([places.min(0), places.max(0)], [[-68, -106, -52], [68, 70, 76]], atol=5)


def test_every_image_is_on_the_masks_grid(study):
    mask = nibabel.load(study / "mask.nii.gz")
    inside = mask.get_fdata() > 0
    subjects = pd.read_csv(study / "subjects.csv")
    assert list(subjects) == ["subject", "diagnosis", "age", "sex", "site", "t1", "fdg", "av45"]
    assert subjects.diagnosis.value_counts().to_dict() == {"CN": 8, "MCI": 8, "AD": 8}
    for path in [*subjects[["t1", "fdg", "av45"]].to_numpy().flat, "atlas.nii.gz"]:
        image = nibabel.load(study / path)
        np.testing.assert_array_equal(image.affine, mask.affine)
        np.testing.assert_array_equal(image.get_fdata() > 0, inside)
    labels = nibabel.load(study / "atlas.nii.gz").get_fdata()[inside]
    assert set(labels) == set(pd.read_csv(study / "atlas.csv")["index"])
    for name in ("t1", "fdg", "av45"):
        assert 0.02 < (nibabel.load(study / f"truth_{name}.nii.gz").get_fdata()[inside] > 0).mean() < 0.15


@pytest.mark.parametrize("name", ["subjects", "visits", "regions", "truth"])
def test_the_tables_read_as_pandas_reads_them(study, name):
    table, reference = read_table(study / f"{name}.csv"), pd.read_csv(study / f"{name}.csv")
    assert len(set(table.text("subject"))) == 24
    for column in reference.select_dtypes("number"):
        np.testing.assert_array_equal(table.numbers(column), reference[column])


def test_a_smaller_study_is_part_of_a_larger_one(study, tmp_path):
    simulate(tmp_path, SimulateSettings(subjects=5, voxels=700))
    small, large = contents(tmp_path), contents(study)
    assert all(small[name] == large[name] for name in small if name.endswith(".gz"))
    assert large["visits.csv"].startswith(small["visits.csv"])


def test_the_seed_changes_every_scan(study, tmp_path):
    simulate(tmp_path, SimulateSettings(subjects=5, voxels=700, seed=1))
    large = contents(study)
    assert all(scan != large[f"scans/{name}"] for name, scan in contents(tmp_path / "scans").items())


def test_an_interrupted_run_resumes_without_redrawing(study, tmp_path, monkeypatch):
    def fail(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(workflow, "_write_tables", fail)
        simulate(tmp_path, SMALL)
    assert not (tmp_path / "subjects.csv").exists()
    monkeypatch.setattr(workflow, "draw_scan", None)
    simulate(tmp_path, SMALL)
    assert contents(tmp_path) == contents(study)


def test_the_command_overwrites_only_when_told_and_only_its_own_files(cli, tmp_path):
    arguments = ("simulate", tmp_path, "--voxels", 100, "--json", "--subjects")
    assert cli(*arguments, 6).json["modalities"] == ["t1"]
    (tmp_path / "notes.txt").write_text("mine")
    assert "--overwrite" in cli(*arguments, 3).err
    assert cli(*arguments, 3, "--overwrite").json["subjects"] == 3
    assert len(contents(tmp_path / "scans")) == 3
    assert (tmp_path / "notes.txt").exists()


@pytest.mark.parametrize(("flag", "value"), [("--modalities", 4), ("--subjects", 0), ("--voxels", 10**10)])
def test_an_impossible_size_is_refused(cli, tmp_path, flag, value):
    ran = cli("simulate", tmp_path / "study", flag, value)
    assert ran.status == 2
    assert flag[2:] in ran.err
    assert not (tmp_path / "study").exists()
