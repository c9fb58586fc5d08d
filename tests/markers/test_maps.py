import nibabel
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from distmarker import score
from tests.markers.cohorts import voxels, with_voxels


def test_maps_find_the_planted_regions(cli, model, cohort, study, tmp_path):
    scores = score(model, cohort)["score"].to_numpy()
    subject = cohort.subjects[scores.argmin()]
    assert cli("maps", model.folder, cohort.folder, "--out", tmp_path, "--subject", subject).status == 0
    mask = nibabel.load(study / "mask.nii.gz")
    inside = mask.get_fdata() > 0
    planted = nibabel.load(study / "truth_fdg.nii.gz").get_fdata()[inside] > 0

    def read(kind):
        image = nibabel.load(tmp_path / f"fdg_{kind}.nii.gz")
        assert image.get_data_dtype() == "f4" and np.allclose(image.affine, mask.affine)
        return image.get_fdata()[inside]

    assert roc_auc_score(planted, -read("pattern")) > 0.9
    assert roc_auc_score(planted, read("subject")) > 0.8
    x = voxels(cohort, "fdg")
    evidence = np.log(1 / scores - 1)
    expected = [np.corrcoef(column, evidence)[0, 1] for column in (x / x.mean(1, keepdims=True)).T[::100]]
    np.testing.assert_allclose(read("pattern")[::100], expected, atol=1e-4)
    if model.record["method"] == "rda":
        assert read("tau").sum() == pytest.approx(1, 1e-4) and roc_auc_score(planted, read("tau")) > 0.8


@pytest.mark.parametrize("fault", ["flipped", "shifted", "another tracer", "empty"])
def test_scans_unlike_the_training_set_are_flagged(model, cohort, tmp_path, fault):
    modality = cohort.modalities["fdg"]
    volumes = np.zeros((len(cohort), *modality.grid.shape), "f4")
    volumes.reshape(len(cohort), -1)[:, modality.voxels] = voxels(
        cohort, "av45" if "tracer" in fault else "fdg"
    )
    changed = {"flipped": volumes[:, :, ::-1], "shifted": np.roll(volumes, 2, 1), "empty": 0 * volumes}
    x = changed.get(fault, volumes).reshape(len(cohort), -1)[:, modality.voxels]
    assert score(model, with_voxels(cohort, "fdg", x, tmp_path))["atypical"].mean() >= 0.95
    assert score(model, cohort)["atypical"].mean() <= 0.05
