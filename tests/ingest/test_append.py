import os
import shutil
from itertools import count

import numpy as np
import pandas as pd
import pytest
import xarray

from distmarker.errors import UserError
from distmarker.store.cohort import Cohort
from distmarker.workflows.inspect import inspect

pytestmark = pytest.mark.usefixtures("narrow_chunks")


def growing(study):
    """Scans whose foreground grows from the twentieth on."""

    def volume(number):
        values = study.volume(number)
        values[0] = number >= 20
        values[1, :, : max(0, number - 30)] = 2
        return values

    return volume


@pytest.mark.parametrize(("masked", "cuts"), [(True, (19,)), (False, (16, 25, 26))])
def test_appended_parts_hold_what_one_go_does_without_the_old_files(study, masked, cuts):
    volumes, mask = study.write(36, growing(study)), study.mask if masked else ()
    whole = study.ingest(out=study.folder / "whole", mask=mask)
    for start, stop in zip((0, *cuts), (*cuts, 36), strict=True):
        parts = study.ingest(study.frame[start:stop], mask=mask, append=start > 0)
        for name in study.frame["t1"][start:stop]:
            (study.folder / name).unlink()
    np.testing.assert_array_equal(study.volumes(parts), volumes * (study.inside if masked else 1))
    ours, theirs = parts.modalities["t1"], whole.modalities["t1"]
    assert parts.table.equals(whole.table) and ours.digests.tolist() == theirs.digests.tolist()
    pd.testing.assert_frame_equal(ours.quality[["level", "missing"]], theirs.quality[["level", "missing"]])
    assert not masked or (parts.fingerprint == whole.fingerprint and ours.quality.equals(theirs.quality))
    viewed = xarray.open_zarr(study.out)["t1"].sortby("t1_voxel")
    np.testing.assert_array_equal(viewed, xarray.open_zarr(study.folder / "whole")["t1"])
    assert (
        inspect(study.out, verify=True)["verified_files"] and len(list((study.out / "index").iterdir())) == 1
    )


def test_a_longer_table_reads_only_its_new_scans_and_finds_duplicates_of_old_ones(study, reads):
    volumes = study.write(8)
    study.save("s7.nii.gz", volumes[1] * 2)
    study.ingest(study.frame[:5], mask=study.mask, smooth=3)
    reads.clear()
    cohort = study.ingest(study.frame[::-1], append=True)
    assert sorted(reads) == ["s5.nii.gz", "s6.nii.gz", "s7.nii.gz"] and cohort.preparation == {"smooth": 3}
    assert [outlier["subject"] for outlier in cohort.outliers()] == ["s1", "s7"]
    assert study.ingest(append=True).fingerprint == cohort.fingerprint


def test_a_modality_can_be_added_for_old_and_new_subjects(study):
    volumes = study.write(20)
    study.ingest(study.frame[:16], mask=study.mask)
    cohort = study.ingest(
        study.frame[[False, True] * 10].rename(columns={"t1": "pet"}), image="pet", append=True
    )
    assert cohort.subjects[16:].tolist() == ["s17", "s19"]
    np.testing.assert_array_equal(study.volumes(cohort, "pet"), volumes[1::2])
    np.testing.assert_array_equal(study.volumes(cohort, "t1"), volumes[:16])
    assert np.isnan(cohort.modalities["t1"].values.read(np.array([16, 17]), slice(None))).all()


def test_the_table_can_be_updated_without_scans(study, cli, reads):
    volumes = study.write(3)
    before = study.ingest(study.frame.assign(subject=["a", "a", "b"], visit=[1, 2, 1]), session="visit")
    reads.clear()
    study.table.write_text("ID,GROUP,apoe\na,MCI,4\nzz,CN,3\n")
    ran = cli("ingest", study.table, study.out, "--append")
    assert "left out (1): zz" in ran.err and "keep their cells (1): b (session 1)" in ran.err and not reads
    cohort = Cohort.open(study.out)
    assert cohort.table[["group", "apoe"]].values.tolist() == [["MCI", "4"], ["MCI", "4"], ["CN", ""]]
    assert cohort.fingerprint != before.fingerprint
    np.testing.assert_array_equal(study.volumes(cohort), volumes)


def test_an_append_that_disagrees_with_the_cohort_is_refused(study):
    study.write(4)
    before = study.ingest(study.frame[:3])
    shutil.copy(study.folder / "s0.nii.gz", study.folder / "moved.nii.gz")
    assert study.ingest(study.frame[:1].assign(t1="moved.nii.gz"), append=True).modalities["t1"].present.all()
    for frame, settings, message in [
        (study.frame[:1].assign(t1="s3.nii.gz"), {}, "already holds another scan"),
        (study.frame, {"smooth": 4}, "were not smoothed"),
        (study.frame, {"mask": study.mask}, "already fixes the voxels"),
        (study.frame, {"session": "group"}, "has no sessions"),
        (study.frame, {"overwrite": True}, "Choose one"),
        (study.frame[3:], {"image": ()}, "No row of the table"),
    ]:
        with pytest.raises(UserError, match=message):
            study.ingest(frame, append=True, **settings)
    np.testing.assert_array_equal(study.volumes(Cohort.open(study.out)), study.volumes(before))


def test_an_append_stopped_at_any_point_leaves_the_old_cohort_whole_and_resumes(study, monkeypatch):
    volumes = study.write(22, growing(study))
    study.ingest(study.frame[:18], out=study.folder / "old")
    replace, left = os.replace, [0]

    def stopping(source, target):
        left[0] -= 1
        if left[0] == 0:
            raise KeyboardInterrupt
        replace(source, target)

    monkeypatch.setattr(os, "replace", stopping)
    for step in count(2, 13):
        out = shutil.copytree(study.folder / "old", study.folder / f"stopped-{step}")
        left[0] = step
        try:
            study.ingest(study.frame[18:], out=out, append=True)
            break
        except KeyboardInterrupt:
            np.testing.assert_array_equal(study.volumes(Cohort.open(out)), volumes[:18])
        np.testing.assert_array_equal(study.volumes(study.ingest(out=out, append=True)), volumes)
    assert step > 60
