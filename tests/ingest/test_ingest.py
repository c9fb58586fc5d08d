import hashlib
import json
import struct
import warnings

import fsspec
import nibabel
import numpy as np
import pandas as pd
import pytest
import xarray
from nilearn import image as nilearn_image
from nilearn.maskers import NiftiMasker

from distmarker.errors import DamagedStoreError, UserError
from distmarker.inputs.tables import read_table
from distmarker.settings.ingest import IngestSettings
from distmarker.store.cohort import Cohort
from distmarker.workflows.ingest import ingest
from distmarker.workflows.inspect import inspect


def test_xarray_opens_what_nilearn_would_extract(study, narrow_chunks):
    study.write(19)
    study.ingest(mask=study.mask)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        data = xarray.open_zarr(study.out).load()
    expected = (
        NiftiMasker(study.mask, standardize=None)
        .fit()
        .transform([study.folder / name for name in study.frame["t1"]])
    )
    np.testing.assert_array_equal(data["t1"], expected)
    np.testing.assert_array_equal(data["t1_mask"], study.inside)
    np.testing.assert_array_equal(data["t1_affine"], study.affine)
    assert data["t1"].dtype == np.float32 and data.attrs["format_version"] == 2
    assert data["t1"]["subject"].values.tolist() == study.frame["subject"].tolist()
    assert data["table"].sel(column="group").values.tolist() == study.frame["group"].tolist()


def test_without_a_mask_every_voxel_that_any_scan_has_is_kept(study):
    def volume(number):
        values = study.volume(number)
        values[0, number % 14, number // 14] = -1
        return values

    volumes = study.write(18, volume)
    cohort = study.ingest()
    assert not cohort.modalities["t1"].masked
    np.testing.assert_array_equal(cohort.modalities["t1"].voxels, np.flatnonzero(volumes.any(0)))
    np.testing.assert_array_equal(study.volumes(cohort), volumes)


@pytest.mark.parametrize("masked", [True, False])
def test_all_48_axis_orders_are_stored_alike(study, orientations, masked):
    study.write(48)
    volume = study.volume(0)
    volume[5, 5, 5] = np.nan
    for number, turn in enumerate(orientations):
        nibabel.Nifti1Image(volume, study.affine).as_reoriented(turn).to_filename(
            study.folder / f"s{number}.nii.gz"
        )
    cohort = study.ingest(mask=study.mask if masked else ())
    assert (study.volumes(cohort) == np.nan_to_num(volume)).all()
    assert len(set(cohort.modalities["t1"].digests)) == 1
    assert (cohort.modalities["t1"].quality["not_finite"] == masked).all()


def test_a_digest_follows_the_scan_and_not_the_mask(study):
    volume = study.volume(0)
    nudged = volume.copy()
    nudged[4, 4, 4] = np.nextafter(nudged[4, 4, 4], np.float32(99))
    versions = [
        volume,
        np.where(study.inside, volume, np.nan),
        nudged,
        -volume,
        volume[::-1],
        volume[..., ::-1],
    ]
    study.write(6, versions.__getitem__)
    digests = study.ingest().modalities["t1"].digests
    assert digests[0] == digests[1] and len(set(digests)) == 5
    smoothed = study.ingest(mask=study.mask, smooth=4, overwrite=True)
    assert smoothed.modalities["t1"].digests.tolist() == digests.tolist()


@pytest.mark.parametrize(("shape", "step"), [((9, 8, 7), 1), ((70, 64, 60), 5)])
def test_digests_follow_the_documented_format(study, shape, step):
    volume = study.write(1, lambda _: np.random.default_rng(0).standard_normal(shape, np.float32))[0]
    sums = 2 * volume.view("<u4").astype(np.int64).sum(2) % 2**32
    content = (
        struct.pack("<3q", *shape) + sums.astype("<u4").tobytes() + volume[::step, ::step, ::step].tobytes()
    )
    assert study.ingest().modalities["t1"].digests[0] == hashlib.sha256(content).hexdigest()[:32]


def test_rounding_in_an_affine_is_accepted_and_another_grid_is_not(study):
    study.write(6)
    study.save("s1.nii.gz", study.volume(1), study.affine + np.r_[np.full((3, 4), 1e-4), np.zeros((1, 4))])
    assert study.ingest().modalities["t1"].present.all()
    study.save("s0.nii.gz", study.volume(0)[:-1])
    study.save("s3.nii.gz", study.volume(3), study.affine + np.eye(4, k=3) * 0.5)
    study.save("s4.nii.gz", study.volume(4), study.affine + np.eye(4, k=1) * [0, 0.03, 0, 0])
    with pytest.raises(UserError, match="3 scans cannot be used") as refusal:
        study.ingest(overwrite=True)
    for part in (
        "s0.nii.gz",
        "11×14×10",
        "12×14×10",
        "s3.nii.gz",
        "(-10.5,",
        "(-11,",
        "tilted by 0.573°",
        "--resample",
    ):
        assert part in str(refusal.value)


def test_each_modality_has_its_own_grid_mask_and_absences(study):
    volumes = study.write(4)
    coarse = study.affine @ np.diag([2, 2, 2, 1])
    pets = [study.save(f"pet{i}.nii", volume[::2, ::2, ::2], coarse).name for i, volume in enumerate(volumes)]
    frame = study.frame.assign(**{"FDG / PET": [pets[0], "", "n/a", pets[3]]})
    cohort = study.ingest(frame, image=["t1", "FDG / PET"], mask=f"t1={study.mask}")
    assert [modality.masked for modality in cohort.modalities.values()] == [True, False]
    assert cohort.describe()["modalities"]["FDG / PET"]["absent"] == 2
    np.testing.assert_array_equal(study.volumes(cohort, "FDG / PET"), volumes[[0, 3], ::2, ::2, ::2])
    assert np.isnan(xarray.open_zarr(study.out)["FDG___PET"][1:3]).all()


def test_a_modality_may_be_named_like_any_other_variable(study):
    study.write(2)
    study.ingest(image=["table=t1", "t1", "t1_mask=t1"])
    data = xarray.open_zarr(study.out)
    for name in data.attrs["modalities"].values():
        np.testing.assert_array_equal(data[name][1], study.volume(1)[study.inside])


@pytest.mark.parametrize(
    ("kind", "notice"),
    [
        ("fine", "Resampled the mask"),
        ("probability", "thresholded at 0.5"),
        ("labels", "several labels"),
        ("nan", ""),
    ],
)
def test_a_mask_is_resampled_or_thresholded_and_says_so(study, cli, kind, notice):
    study.write(2)
    inside, affine, chance = study.inside, study.affine, np.random.default_rng(0).random(study.shape)
    if kind == "fine":
        values = np.kron(inside, np.ones((3, 3, 3)))
        affine = affine @ nibabel.affines.from_matvec(np.eye(3) / 3, [-1 / 3] * 3)
    else:
        values = {
            "probability": (chance + inside) / 2,
            "labels": inside * np.ceil(chance * 5),
            "nan": np.where(inside, 1, np.nan),
        }[kind]
    ran = cli(
        "ingest", study.table, study.out, "--image", "t1", "--mask", study.save("m.nii", values, affine)
    )
    assert ran.status == 0 and (notice in ran.err if notice else not ran.err)
    np.testing.assert_array_equal(Cohort.open(study.out).modalities["t1"].voxels, np.flatnonzero(inside))


def test_nan_is_stored_as_background_and_counted_inside_the_mask(study):
    def volume(number):
        values = np.where(study.inside, study.volume(number), np.nan)
        values[5, 5, 3 : 3 + number] = [np.nan, np.inf, -np.inf][:number]
        return values

    volumes = study.write(4, volume)
    cohort = study.ingest(mask=study.mask)
    np.testing.assert_array_equal(study.volumes(cohort), np.nan_to_num(volumes, posinf=0, neginf=0))
    quality = pd.read_csv(study.out / "quality.csv")
    assert quality["not_finite"].tolist() == [0, 1, 2, 3]
    np.testing.assert_allclose(quality["missing"], np.arange(4) / study.inside.sum())
    np.testing.assert_array_equal(
        study.ingest(overwrite=True).modalities["t1"].voxels, np.flatnonzero(study.inside)
    )


def test_a_scan_that_does_not_say_its_orientation_is_named(study, cli):
    study.write(2)
    for number in range(2):
        nibabel.AnalyzeImage(study.volume(number), None).to_filename(study.folder / f"old{number}.img")
    study.frame.assign(t1=["old0.img", "old1.hdr"]).to_csv(study.table, index=False)
    assert (
        "which side is left are read as nibabel reads them (2)"
        in cli("ingest", study.table, study.out, "--image", "t1").err
    )


def test_ids_stay_text_and_sessions_tell_scans_apart(study):
    study.write(6)
    ids, sessions = ["007", "007", "1e5", "NA", "=1+1", "<b>é"], ["bl", "m06", "bl", "bl", "01", "1"]
    cohort = study.ingest(study.frame.assign(RID=ids, visit=sessions), id="rid", session="visit")
    assert (cohort.subjects.tolist(), cohort.sessions.tolist()) == (ids, sessions)
    assert xarray.open_zarr(study.out)["subject"].values.tolist() == ids


def test_a_table_saved_by_another_spreadsheet_gives_the_same_cohort(study):
    study.write(2)
    study.table.write_text(
        "\ufeffSubject;SUVR;T1\r\n007;1,234; s0.nii.gz\r\n;;\r\n8;1,12;.\\s1.nii.gz\r\n", "utf-8"
    )
    cohort = study.ingest()
    assert cohort.subjects.tolist() == ["007", "8"] and cohort.modalities["t1"].present.all()
    assert read_table(cohort.table).numbers("suvr").tolist() == [1.234, 1.12]


def test_smoothing_and_resampling_agree_with_nilearn_and_like_repeats_them(study):
    study.write(3)
    affine = nibabel.affines.from_matvec(np.diag([2.5, 2.5, 3]), [-10, -19, -7])
    reference = study.save("reference.nii", np.ones((9, 15, 7), np.uint8), affine)
    cohort = study.ingest(smooth=6, resample=reference)
    resampled = nilearn_image.resample_to_img(study.folder / "s2.nii.gz", reference, "linear")
    np.testing.assert_allclose(
        study.volumes(cohort)[2], nilearn_image.smooth_img(resampled, 6).get_fdata(), atol=1e-5
    )
    assert cohort.preparation == {"smooth": 6, "resample": "trilinear"}
    assert study.ingest(out=study.folder / "new", like=study.out).fingerprint == cohort.fingerprint
    with pytest.raises(UserError, match=r"were smoothed by 6 mm and resampled, but .* by 8 mm"):
        study.ingest(out=study.folder / "other", like=study.out, smooth=8)


def test_like_takes_the_mask_and_refuses_another_grid_or_modality(study):
    study.write(3)
    half = study.inside & (np.arange(10) < 5)
    study.ingest(mask=study.save("half.nii", half.astype(np.uint8)))
    new = study.ingest(out=study.folder / "new", image="T1=t1", like=study.out).modalities["t1"]
    assert new.masked and new.voxels.tolist() == np.flatnonzero(half).tolist()
    with pytest.raises(UserError, match="--image t1=COLUMN"):
        study.ingest(out=study.folder / "a", image="pet=t1", like=study.out)
    with pytest.raises(UserError, match="already fixes the voxels"):
        study.ingest(out=study.folder / "a", like=study.out, mask=study.mask)
    study.write(3, lambda number: study.volume(number)[1:])
    with pytest.raises(UserError, match=r"3 scans cannot be used:\n.*cohort\.zarr has 12×14×10"):
        study.ingest(out=study.folder / "a", like=study.out)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Name the scans with --image"),
        (["--image", "t11"], "Did you mean 't1'"),
        (["--image", "t1", "--id", "group"], "repeats CN, AD"),
        (["--image", "t1", "--id", "group", "--session", "group"], "repeats CN (session CN)"),
        (["--image", "t1", "--image", "T1"], "both named"),
        (["--image", "group"], "4 scans cannot be used"),
        (["--image", "t1", "--mask", "absent.nii"], "absent.nii does not exist"),
        (["--image", "t1", "--mask", "t2=mask.nii.gz"], "no modality 't2'"),
        (["--image", "t1", "--mask", "mask.nii.gz", "--mask-threshold", "2"], "is empty"),
        (["--image", "t1", "--mask", "far.nii"], "lies outside the scans"),
        (["--image", "t1", "--smooth", "-1"], "smooth"),
        (["--image", "t1", "--like", "."], "is no distmarker"),
        (["--image", "t1", "--append"], "does not exist"),
    ],
)
def test_a_mistake_is_one_message_before_any_scan_is_read(study, cli, reads, monkeypatch, arguments, message):
    study.write(4)
    study.save("far.nii", study.inside.astype(np.uint8), study.affine + np.eye(4, k=3) * 100)
    monkeypatch.chdir(study.folder)
    ran = cli("ingest", study.table, study.out, *arguments)
    assert ran.status == 2 and message in ran.err and ran.err.count("Error") == 1
    assert not reads and not study.out.exists()


def test_too_many_rows_are_refused(tmp_path):
    table = pd.DataFrame({"subject": np.arange(200_001), "t1": "a.nii"})
    with pytest.raises(UserError, match="the limit for a cohort is 200,000"):
        ingest(table, tmp_path / "cohort", IngestSettings(image="t1"))


def test_overwrite_is_needed_and_spares_the_users_files(study):
    study.write(20)
    study.ingest()
    (study.out / "notes.txt").write_text("mine")
    with pytest.raises(UserError, match="--overwrite"):
        study.ingest()
    assert len(study.ingest(study.frame[:3], overwrite=True)) == 3
    assert (study.out / "notes.txt").read_text() == "mine" and not (study.out / "t1/c/1/0").exists()


def test_scans_and_cohorts_may_be_urls(study):
    volumes = study.write(3)
    study.save("s2.img", volumes[2], kind=nibabel.Nifti1Pair)
    (study.folder / "s2.nii.gz").unlink()
    root, fs = f"memory://{study.folder.name}", fsspec.filesystem("memory")
    fs.put(str(study.folder), f"{root}/in", recursive=True)
    fs.pipe(f"{root}/tables/a.csv", b"subject,t1\ns0,../in/s0.nii.gz\ns2,./../in/s2.hdr\n")
    ingest(
        f"{root}/tables/a.csv", f"{root}/c.zarr", IngestSettings(image="t1", mask=f"{root}/in/mask.nii.gz")
    )
    cohort = ingest(
        f"{root}/in/subjects.csv", f"{root}/c.zarr", IngestSettings(image="t1={subject}.*", append=True)
    )
    np.testing.assert_array_equal(study.volumes(cohort), volumes[[0, 2, 1]])
    fs.rm(root, recursive=True)


def test_damage_to_any_file_is_found(study):
    study.write(3)
    study.ingest()
    names = json.loads((study.out / "distmarker.json").read_text())["files"]
    assert inspect(study.out, verify=True)["verified_files"] == len(names)
    for name in names:
        content = (study.out / name).read_bytes()
        (study.out / name).write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
        with pytest.raises(DamagedStoreError, match=name):
            inspect(study.out, verify=True)
        (study.out / name).write_bytes(content)


def test_a_mistake_behind_every_scan_is_not_listed_for_each(study):
    study.write(12)
    with pytest.raises(UserError, match="None of the 12 scans") as refusal:
        study.ingest(study.frame.assign(t1="elsewhere/" + study.frame["t1"]))
    assert str(refusal.value).count("does not exist") == 5
    with pytest.raises(UserError, match="11 scans cannot be used") as refusal:
        study.ingest(study.frame.assign(t1=["s0.nii.gz", *("elsewhere/" + study.frame["t1"][1:])]))
    assert str(refusal.value).count("does not exist") == 11
