import numpy as np
import pytest
import xarray

import distmarker


def test_the_dataset_equals_zarrs_view_and_notices_a_missing_chunk_only_on_reading_it(study, narrow_chunks):
    volumes = study.write(19)
    study.ingest(mask=study.mask)
    xarray.testing.assert_equal(distmarker.open_dataset(study.out), xarray.open_zarr(study.out))
    (study.out / "t1/c/1/0").unlink()
    scans = distmarker.open_dataset(study.out)["t1"]
    np.testing.assert_array_equal(scans[3], volumes[3][study.inside])
    with pytest.raises(distmarker.UserError, match="c/1/0"):
        scans[18].load()
