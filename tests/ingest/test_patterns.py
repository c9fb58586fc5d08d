import nibabel
import numpy as np
import pandas as pd
import pytest

from distmarker.errors import UserError
from distmarker.store.cohort import Cohort

BIDS = "derivatives/sub-{subject}/ses-{session}/anat/*_label-GM_probseg.nii.gz"


def write_bids(study, keys):
    for number, (subject, session) in enumerate(keys):
        stem = f"derivatives/sub-{subject}/ses-{session}/anat/sub-{subject}_ses-{session}_label"
        study.save(f"{stem}-GM_probseg.nii.gz", study.volume(number))
        study.save(f"{stem}-WM_probseg.nii.gz", study.volume(99))


def test_a_bids_folder_joins_its_participants_and_shows_both_sides(study, cli):
    write_bids(study, [("01", "a"), ("01", "b"), ("02", "a"), ("0050772", "a")])
    table = study.folder / "participants.tsv"
    table.write_text("participant_id\tage\nsub-02\t70\nsub-01\tn/a\n50772\t60\n")
    ran = cli("ingest", table, study.out, "--image", f"gm={BIDS}", "--json")
    assert ran.json["unmatched"]["rows"] == ["50772"] and len(ran.json["unmatched"]["files"]) == 1
    assert "3 files match" in ran.err and ": 50772" in ran.err and "sub-0050772_ses-a" in ran.err
    cohort = Cohort.open(study.out)
    assert cohort.table.values.tolist() == [
        ["sub-02", "a", "70"],
        ["sub-01", "a", "n/a"],
        ["sub-01", "b", "n/a"],
    ]
    np.testing.assert_array_equal(study.volumes(cohort, "gm"), [study.volume(number) for number in (2, 0, 1)])


def test_a_table_of_sessions_joins_on_both_keys(study):
    write_bids(study, [("01", "a"), ("01", "b"), ("01", "c")])
    frame = pd.DataFrame({"id": ["01", "01", "01"], "visit": ["ses-b", "ses-a", "ses-d"]})
    cohort = study.ingest(frame, image=BIDS, session="visit")
    np.testing.assert_array_equal(study.volumes(cohort, "image"), [study.volume(1), study.volume(0)])
    assert cohort.unmatched["rows"] == ["01 (session ses-d)"] and "ses-c" in cohort.unmatched["files"][0]


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("scans/{subject}.nii", "scans/{}.nii"),
        ("mri [v2]/mwp1{subject}_*.nii", "mri [v2]/mwp1{}_MPRAGE_2.nii"),
        ("scans/{subject}*", "scans/{}_T1w.nii.gz"),
        ("scans/*_{subject}_*.nii", "scans/ADNI_GO_{}_MR_x.nii"),
        ("**/{subject}/{subject}.*", "site/a/{0}/{0}.img"),
        ("scans\\{subject}\\t1.nii", "scans/{}/t1.nii"),
    ],
)
def test_ids_are_found_whole_in_file_names(study, pattern, name):
    ids = ["011_S_0002", "011_S_00021", "1", "10", "AD1"]
    for number, subject in enumerate([*ids, "AD11", "12"]):
        study.save(name.format(subject), study.volume(number))
    cohort = study.ingest(pd.DataFrame({"id": ids}), image=f"t1={pattern}")
    np.testing.assert_array_equal(study.volumes(cohort), [study.volume(number) for number in range(5)])
    assert len(cohort.unmatched["files"]) == 2


def test_a_file_is_never_given_to_a_subject_whose_id_is_only_part_of_its_own(study):
    for number, name in enumerate(["A1_t1", "A2b_t1", "xA2_t1"]):
        study.save(f"scans/{name}.nii", study.volume(number))
    for pattern in ("scans/{subject}*.nii", "scans/*{subject}_t1.nii"):
        cohort = study.ingest(pd.DataFrame({"id": ["A1", "A2"]}), image=pattern, overwrite=True)
        assert cohort.subjects.tolist() == ["A1"]


def test_a_pattern_and_a_column_can_serve_together(study):
    volumes = study.write(3)
    study.save("pet/s1.hdr", volumes[0], kind=nibabel.Nifti1Pair)
    cohort = study.ingest(image=["t1", "pet=pet/{subject}.*"])
    assert cohort.modalities["pet"].present.tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("derivatives/sub-{subject}/ses-*/anat/*GM*", r"several files for one scan: .*ses-a.* and .*ses-b"),
        ("derivatives/sub-{subject}/ses-{session}/anat/*", r"several files for one scan: .*GM.* and .*WM"),
        ("derivs/sub-{subject}/*.nii", "No image matches"),
        ("derivatives/{id}/*.nii", "must have {subject}"),
        (BIDS, r"No file of .* The files are .*sub-01.*; the rows are 1\."),
    ],
)
def test_a_pattern_that_cannot_be_joined_is_refused(study, pattern, message):
    write_bids(study, [("01", "a"), ("01", "b")])
    with pytest.raises(UserError, match=message):
        study.ingest(pd.DataFrame({"id": ["1" if pattern == BIDS else "01"], "age": [70]}), image=pattern)


def test_a_file_that_two_subjects_could_claim_is_refused(study):
    study.save("scan_12_3_t1.nii", study.volume(0))
    with pytest.raises(UserError, match="could belong to 12, 3"):
        study.ingest(pd.DataFrame({"id": ["12", "3"]}), image="*_{subject}_*.nii")


@pytest.mark.parametrize("folder", ["run{1}", "why?", "a*b [2]"])
def test_a_folders_own_name_is_no_part_of_the_pattern(study, folder):
    volumes = study.write(2)
    for number, values in enumerate(volumes):
        study.save(f"{folder}/s{number}.nii", values)
    cohort = study.ingest(image=f"t1={study.folder / folder}/{{subject}}.nii")
    assert (study.volumes(cohort) == volumes).all()
