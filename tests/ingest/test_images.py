import gzip
import struct
import tracemalloc

import nibabel
import numpy as np
import pytest
from nilearn import image as nilearn_image

from distmarker.errors import UserError
from distmarker.inputs.images import nifti_bytes, on_grid, read_header, read_image
from distmarker.store.grid import Grid

FORMATS = {
    "a.nii": nibabel.Nifti1Image,
    "a.nii.gz": nibabel.Nifti1Image,
    "A.NII.GZ": nibabel.Nifti1Image,
    "a.img": nibabel.Nifti1Pair,
    "a.hdr.gz": nibabel.Nifti1Pair,
    "two.nii": nibabel.Nifti2Image,
    "two.hdr": nibabel.Nifti2Pair,
    "spm.img": nibabel.Spm2AnalyzeImage,
    "a.mgz": nibabel.MGHImage,
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_values_and_grid(study, name):
    FORMATS[name](study.volume(0), study.affine).to_filename(study.folder / name)
    image = read_image(study.folder / name)
    np.testing.assert_array_equal(image.values, study.volume(0))
    assert image.grid.matches(Grid(study.shape, study.affine))
    assert read_header(study.folder / name).oriented


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"])
@pytest.mark.parametrize(("slope", "intercept"), [(0.3, 0), (0.3, -7.1), (1, 0), (0, 5), (np.nan, np.nan)])
def test_any_type_is_scaled_unless_its_slope_is_zero_or_nan(tmp_path, dtype, order, slope, intercept):
    raw = np.random.default_rng(0).integers(0, 120, (41, 43, 45))
    header = nibabel.Nifti1Header(endianness=order)
    header.set_data_shape(raw.shape)
    header.set_data_dtype(dtype)
    header.set_sform(np.eye(4))
    header["scl_slope"], header["scl_inter"], header["vox_offset"] = slope, intercept, 352
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(4) + raw.astype(order + dtype).tobytes("F"))
    scaled = raw * float(np.float32(slope)) + float(np.float32(intercept)) if slope > 0 else raw
    np.testing.assert_array_equal(read_image(tmp_path / "a.nii").values, scaled.astype(np.float32))


def test_a_trailing_axis_of_one_is_dropped_and_a_series_is_refused(study):
    volume = study.volume(0)[..., None]
    np.testing.assert_array_equal(read_image(study.save("one.nii", volume)).values, study.volume(0))
    with pytest.raises(UserError, match=r"bold\.nii is a 4D series of 3 volumes"):
        read_image(study.save("bold.nii", volume.repeat(3, -1)))


def flip_a_bit(content):
    return content[:-6] + bytes([content[-6] ^ 1]) + content[-5:]


@pytest.mark.parametrize(
    ("name", "damage", "reason"),
    [
        ("a.nii", lambda content: b"", "is an empty file"),
        ("a.nii.gz", lambda content: b"", "is an empty file"),
        ("a.nii", lambda content: content[:100], "no valid header"),
        ("a.nii", lambda content: content[:-1], "is truncated"),
        ("a.nii.gz", lambda content: content[:-200], "is truncated"),
        ("a.nii.gz", flip_a_bit, "cannot be read.*CRC"),
        ("a.nii.gz", gzip.decompress, "cannot be read.*gzip"),
        ("a.nii", lambda content: b"<html>Please log in</html>" * 40, "no valid header"),
    ],
)
def test_a_damaged_file_is_refused_with_its_reason(study, name, damage, reason):
    path = study.save(name, study.volume(0))
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(UserError, match=f"{name} .*{reason}"):
        read_image(path)


def test_files_that_are_no_volume_are_refused(study):
    study.save("pair.img", study.volume(0), kind=nibabel.Nifti1Pair).unlink()
    flat = nibabel.Nifti1Image(study.volume(0), None)
    flat.header.set_sform(np.diag([1, 1, 0, 1]))
    flat.to_filename(study.folder / "flat.nii")
    for path, reason in {
        study.folder / "pair.hdr": r"lacks its other half, pair\.img",
        study.folder / "absent.nii": "does not exist",
        study.folder / "scan.dcm": "not named as an image",
        study.folder / "flat.nii": "degenerate affine",
        study.save("slice.nii", study.volume(0)[0]): "expected a 3D volume",
        study.save("complex.nii", study.volume(0).astype(np.complex64)): "complex",
    }.items():
        with pytest.raises(UserError, match=reason):
            read_image(path)


def header_bytes(shape=(4, 4, 4), offset=352, kind=nibabel.Nifti1Header):
    header = kind()
    header.set_data_shape(shape)
    header["vox_offset"] = offset
    return header.binaryblock


def mgh_claiming(size):
    header = nibabel.freesurfer.mghformat.MGHHeader()
    header.set_data_shape((size,) * 3)
    return header.binaryblock


EXTENDED = b"\1\0\0\0"
PAST_LIMITS = {
    "huge.nii.gz": lambda: header_bytes((30000,) * 3) + bytes(4),
    "huge2.nii.gz": lambda: header_bytes((2**40,) * 3, 544, nibabel.Nifti2Header) + bytes(4),
    "huge.mgz": lambda: mgh_claiming(20000),
    "endless.nii.gz": lambda: header_bytes() + bytes(4 + 256),
    "far.nii.gz": lambda: header_bytes(offset=2**33) + bytes(4),
    "extension.nii.gz": lambda: header_bytes(offset=2**31) + EXTENDED + struct.pack("<ii", 2**31 - 512, 6),
}


@pytest.mark.parametrize("name", PAST_LIMITS)
def test_input_past_a_limit_is_refused_before_memory_is_allocated(tmp_path, name):
    four_gib = gzip.compress(bytes(2**22), 1) * 1024
    (tmp_path / name).write_bytes(gzip.compress(PAST_LIMITS[name]()) + four_gib)
    tracemalloc.start()
    with pytest.raises(UserError, match="the limit of"):
        read_image(tmp_path / name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**23


def test_resampling_agrees_with_nilearn(study):
    path = study.save("a.nii", study.volume(0))
    affine = np.array([[1.7, 0.1, 0, -10.013], [-0.1, 2.1, 0, -18.017], [0, 0, 3.1, -7.3], [0, 0, 0, 1]])
    for nearest, method in ((True, "nearest"), (False, "linear")):
        expected = nilearn_image.resample_img(path, affine, (11, 16, 7), method).get_fdata()
        found = on_grid(read_image(path), Grid((11, 16, 7), affine), nearest=nearest)
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_written_map_is_float32_with_a_fresh_header_and_overlays_its_input(study):
    source = nibabel.Nifti1Image(study.volume(0), study.affine, dtype=np.int16).as_reoriented(
        [[2, -1], [0, -1], [1, 1]]
    )
    source.to_filename(study.folder / "in.nii")
    image = read_image(study.folder / "in.nii")
    (study.folder / "map.nii.gz").write_bytes(nifti_bytes(image.values.astype(float), image.grid))
    written, given = nibabel.load(study.folder / "map.nii.gz"), nibabel.load(study.folder / "in.nii")
    assert written.get_data_dtype() == np.float32 and written.dataobj.slope == 1
    np.testing.assert_allclose(written.get_qform(), written.get_sform(), atol=1e-5)
    overlaid = nilearn_image.resample_to_img(written, given, "nearest").get_fdata()
    np.testing.assert_allclose(overlaid, given.get_fdata(), atol=1e-5)


def test_public_files_give_nibabels_values_or_the_true_reason(real_data):
    paths = [*real_data.glob("image-formats/*/*.*"), *real_data.glob("fdg-pet/originals/*")]
    assert len(paths) > 30
    for path in paths:
        theirs = nibabel.load(path)
        if np.prod(theirs.shape[3:]) > 1:
            with pytest.raises(UserError, match=f"{theirs.ndim}D series"):
                read_image(path)
            continue
        ours, theirs = read_image(path), nibabel.as_closest_canonical(theirs)
        np.testing.assert_array_equal(ours.values, theirs.get_fdata().astype("f4").reshape(theirs.shape[:3]))
        np.testing.assert_allclose(ours.grid.affine, theirs.affine, atol=1e-6)


@pytest.mark.parametrize(("unit", "per_mm"), [("micron", 1000), ("meter", 0.001), ("meter", 1), ("mm", 1)])
def test_any_unit_of_length_gives_millimetres(study, unit, per_mm):
    image = nibabel.Nifti1Image(study.volume(0), np.diag([per_mm, per_mm, per_mm, 1]) @ study.affine)
    image.header.set_xyzt_units(unit, "sec")
    image.to_filename(study.folder / "a.nii")
    assert read_header(study.folder / "a.nii").grid.matches(Grid(study.shape, study.affine))


def test_an_mgh_file_that_disowns_its_orientation_gets_the_notice(study, caplog):
    path = study.save("a.mgh", study.volume(0), kind=nibabel.MGHImage)
    content = path.read_bytes()
    path.write_bytes(content[:28] + bytes(2) + content[30:])
    study.write(1)
    study.ingest(study.frame.assign(t1="a.mgh"))
    assert "do not say clearly which side is left" in caplog.text


@pytest.mark.parametrize("handedness", [1, -1])
def test_a_good_sform_is_read_beside_an_invalid_quaternion(study, handedness):
    image = nibabel.Nifti1Image(study.volume(0), study.affine)
    image.set_qform(study.affine, 1)
    image.header["quatern_b"], image.header["quatern_c"] = 0.7072, 0.7072
    image.header["pixdim"][0] = handedness
    image.to_filename(study.folder / "a.nii")
    header = read_header(study.folder / "a.nii")
    assert header.grid.matches(Grid(study.shape, study.affine)) and header.oriented == (handedness == 1)
