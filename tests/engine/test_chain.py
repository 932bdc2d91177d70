"""Kernels and linear maps joined into one function, against the same sums in NumPy."""

import numpy as np
import pytest

from cpfit import xp
from cpfit.engine.chain import Chain
from cpfit.engine.kernels import Differentiable

SOFT_LARGEST = Differentiable.of(lambda x, scale: xp.logsumexp(scale * x), 3, 1)


def test_value_and_gradient_match_a_hand_calculation():
    rng, chain = np.random.default_rng(0), Chain()
    weights, offset, scale = (
        rng.normal(size=(11, 3, 4)),
        rng.normal(size=(11, 3)),
        rng.random((11, 1)),
    )
    x = chain.slots(np.zeros(4))
    rows = chain.rowwise(SOFT_LARGEST, chain.linear(offset, (weights, x)), scale)
    workspace = chain.workspace(x, chain.linear(7.0, (2, rows.ravel()), (-1, x[:1])))
    for point in rng.normal(size=(3, 4)):
        terms = np.exp(scale * (offset + weights @ point))
        value, gradient = workspace(point)
        assert value == pytest.approx(7 + 2 * np.log(terms.sum(axis=1)).sum() - point[0])
        shares = scale * terms / terms.sum(axis=1, keepdims=True)
        np.testing.assert_allclose(gradient, 2 * np.tensordot(shares, weights) - [1, 0, 0, 0])


def test_arrays_that_would_take_a_kernel_out_of_bounds_are_refused():
    chain = Chain()
    x = chain.slots(np.zeros((5, 6)))
    with pytest.raises(ValueError, match="another shape"):
        chain.rowwise(SOFT_LARGEST, x, np.ones((5, 1)))
    y = chain.rowwise(SOFT_LARGEST, x[:, ::2], np.ones((5, 1)))
    with pytest.raises(ValueError, match="scattered"):
        chain.workspace(x, y[0, 0])
