import numba
import numpy as np
import pytest

from distmarker.markers.rda.autoencoders.small_products import multiplying, transpose

GUARD = 64


def guarded(rng, *shape):
    """A matrix, and the memory around it, which is NaN so that reading or writing it shows."""
    room = np.full(np.prod(shape) + 2 * GUARD, np.nan, np.float32)
    room[GUARD:-GUARD] = rng.standard_normal(np.prod(shape))
    return room[GUARD:-GUARD].reshape(shape), room


@pytest.mark.parametrize("lanes", [8, 16])
def test_products_of_any_shape_match_numpy_and_stay_inside_their_matrix(rng, lanes):
    inner = multiplying(lanes)
    multiply = numba.njit(lambda out, a, transposed, b, add: inner(out, a, transposed, b, add))
    for width in range(1, 70):
        for transposed, add in (False, False), (False, True), (True, False), (True, True):
            rows, depth = rng.integers(1, 40, 2)
            (out, room), (b, _) = guarded(rng, rows, width), guarded(rng, depth, width)
            a, _ = guarded(rng, *((depth, rows) if transposed else (rows, depth)))
            expected = (a.T if transposed else a).astype(float) @ b + add * out
            if not add:
                out[...] = np.nan
            multiply(out, a, transposed, b, add)
            np.testing.assert_allclose(out, expected, atol=2e-5)
            assert np.isnan(room).sum() == 2 * GUARD


def test_transposing_any_shape(rng):
    call = numba.njit(lambda out, a: transpose(out, a))
    for rows, width in rng.integers(1, 20, (50, 2)):
        (out, room), (a, _) = guarded(rng, width, rows), guarded(rng, rows, width)
        call(out, a)
        assert np.array_equal(out, a.T) and np.isnan(room).sum() == 2 * GUARD
