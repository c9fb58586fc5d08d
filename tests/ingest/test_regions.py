import nibabel
import numpy as np
import pandas as pd
import pytest
from nilearn.maskers import NiftiLabelsMasker

from distmarker.errors import UserError
from distmarker.inputs.region_names import read_region_names
from distmarker.settings.ingest import RegionSettings
from distmarker.workflows.regions import regions

pytestmark = pytest.mark.usefixtures("narrow_chunks")
LABELS = [3, 17, 53, 2035]


def labels_like(shape):
    return np.random.default_rng(3).choice([0, *LABELS], shape).astype(np.int16)


@pytest.mark.parametrize("masked", [True, False])
@pytest.mark.parametrize("fine", [True, False])
def test_means_match_nilearn(study, masked, fine):
    study.write(18)
    study.ingest(mask=study.mask if masked else ())
    affine = nibabel.affines.from_matvec(np.diag([-1.1, 1.3, 1.2]), [14, -23.1, -10]) if fine else None
    atlas = study.save("atlas.nii.gz", labels_like((26, 36, 24) if fine else study.shape), affine)
    masker = NiftiLabelsMasker(atlas, mask_img=study.mask if masked else None, standardize=None)
    expected = masker.fit_transform([study.folder / name for name in study.frame["t1"]])
    table = regions(study.out, atlas)
    np.testing.assert_allclose(table[[f"t1_{label}" for label in LABELS]], expected, rtol=1e-5)


def test_volumes_are_named_and_follow_the_subject_table(study, cli):
    volumes, labels = study.write(3), labels_like(study.shape)
    labels[0, 0, 0] = 9
    frame = study.frame.assign(t1=["s0.nii.gz", "", "s2.nii.gz"])[["group", "subject", "t1"]]
    study.ingest(frame, id="subject", mask=study.mask)
    names, out = study.folder / "dseg.tsv", study.folder / "regions.csv"
    names.write_text("index\tname\tcolor\n17\tLeft-Hippocampus\t#fff\n53\tRight-Hippocampus\t#000\n")
    command = ["regions", study.out, "--atlas", study.save("atlas.nii", labels), "--out", out]
    ran = cli(*command, "--measure", "volume", "--names", names, "--column", "GROUP", "--json")
    assert ran.json["regions"] == ["t1_3", "t1_Left-Hippocampus", "t1_Right-Hippocampus", "t1_2035"]
    assert "outside the mask are left out (1): 9" in ran.err
    table = pd.read_csv(out)
    assert list(table.columns[:2]) == ["subject", "group"]
    expected = volumes[:, labels == 17].sum(1) * 2 * 3 * 2.5 * [1, np.nan, 1]
    np.testing.assert_allclose(table["t1_Left-Hippocampus"], expected, rtol=1e-5)
    assert "--overwrite" in cli(*command).err
    assert "written as CSV" in cli(*command[:-1], study.folder / "regions.xlsx").err


def test_only_the_keys_and_the_columns_asked_for_come_along(study):
    study.write(4)
    frame = study.frame.assign(code=[7, 7, 8, 8], VISCODE=["bl", "m24"] * 2, age=70, final_mmse=21)
    study.ingest(frame.drop(columns="subject"), id="code", session="VISCODE")
    atlas = study.save("atlas.nii", labels_like(study.shape))
    measured = [f"t1_{label}" for label in LABELS]
    table = regions(study.out, atlas, settings=RegionSettings(modality=("T1", "t1")))
    assert list(table.columns) == ["subject", "session", *measured]
    assert table[["subject", "session"]].to_numpy().tolist()[1] == ["7", "m24"]
    table = regions(study.out, atlas, settings=RegionSettings(column=("Age",)))
    assert list(table.columns) == ["subject", "session", "age", *measured]
    with pytest.raises(UserError, match="Did you mean 'age'"):
        regions(study.out, atlas, settings=RegionSettings(column=("ages",)))


def test_an_unfit_atlas_or_modality_is_refused(study):
    study.write(2)
    study.ingest()
    labels = labels_like(study.shape)
    for values, affine, message in [
        (study.volume(0), None, "one whole number"),
        (labels * 0, None, "is empty"),
        (labels * ~study.inside, None, "No region of the atlas overlaps"),
        (labels, study.affine + np.eye(4, k=3) * 90, "lies outside the scans"),
    ]:
        with pytest.raises(UserError, match=message):
            regions(study.out, study.save("atlas.nii", values, affine))
    with pytest.raises(UserError, match="Did you mean 't1'"):
        regions(study.out, study.mask, settings=RegionSettings(modality=("t11",)))


@pytest.mark.parametrize(
    "text", ["3,Left\n17,Right\n53,Third\n", "3 Precentral_L 2001\n17 Precentral_R 2002\n"]
)
def test_names_without_a_header_are_refused(study, text):
    study.write(2)
    study.ingest()
    (names := study.folder / "names.txt").write_text(text)
    with pytest.raises(UserError, match="with a header"):
        regions(study.out, study.save("atlas.nii", labels_like(study.shape)), names=names)


@pytest.mark.parametrize(
    ("labels", "text", "expected"),
    [
        ([1, 2], ",name\n0,Left\n1,Right\n", "not its row number"),
        ([1], "index,name\n0,Left\n1,Right\n2,Third\n", "not its row number"),
        ([2, 7], "index,name\n1,Left\n2,Right\n", "not its row number"),
        ([2, 7], ",name\n0,Background\n1,Left\n2,Right\n", "not its row number"),
        ([1, 2], "1|L|left|1\n2|R|right|2\n", "with a header"),
        ([1, 2], ",name\n0,Background\n1,Left\n2,Right\n", ["Left", "Right"]),
        ([1, 2], "index,name\n0,Unknown\n1,Left\n2,Right\n3,Third\n", ["Left", "Right"]),
        ([2, 7], ",index,name\n0,2,Left\n1,7,Right\n", ["Left", "Right"]),
    ],
)
def test_names_are_the_right_ones_or_refused(tmp_path, labels, text, expected):
    (path := tmp_path / "names.csv").write_text(text)
    if isinstance(expected, str):
        with pytest.raises(UserError, match=expected):
            read_region_names(path, np.array([0, *labels]))
    else:
        assert [read_region_names(path, np.array([0, *labels]))[label] for label in labels] == expected
