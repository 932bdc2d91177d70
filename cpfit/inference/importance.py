"""Draws and weights for importance sampling around a Gaussian."""

import numpy as np
from scipy import special


def _widening(size: int) -> float:
    return min(1.8, 1 + 1.4 / np.sqrt(size))


def log_excess(squares: np.ndarray, size: int) -> np.ndarray:
    """The density of `heavy_tailed` over the standard normal's, at these squared distances."""
    wide = _widening(size)
    return np.logaddexp(0, squares * (1 - wide**-2) / 2 - size * np.log(wide)) - np.log(2)


def heavy_tailed(
    rng: np.random.Generator, draws: int, people: int, size: int, evenly: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """(draw, person, size) from an even mixture of a standard and a wider normal, in opposite
    pairs, and the log weights that make them stand for the standard normal.

    Spread `evenly`, they are less noisy, but the pairs are no longer independent.
    """
    half = rng.standard_normal((draws // 2, people, size))
    if evenly:
        from scipy.stats import qmc

        # Each person's own random shift of one Sobol sequence, whose halves serve the two widths.
        sequence = qmc.Sobol(size, rng=rng).random_base2((draws // 2).bit_length())[: draws // 2]
        shares = (sequence.reshape(2, -1, 1, size) + rng.random((2, 1, people, size))) % 1
        half = special.ndtri(shares.swapaxes(0, 1).reshape(half.shape).clip(1e-12, 1 - 1e-12))
    half[::2] *= _widening(size)
    noise = np.concatenate([half, -half])
    return noise, -log_excess((noise**2).sum(axis=2), size)


def shared_noise(rng: np.random.Generator, draws: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """`heavy_tailed` draws for everybody, scaled to have exactly the right covariance, so that a
    flat likelihood gives a flat site."""
    noise, log_weights = (array[:, 0] for array in heavy_tailed(rng, draws, 1, size))
    scatter = noise.T * special.softmax(log_weights) @ noise
    return noise @ np.linalg.inv(np.linalg.cholesky(scatter)).T, log_weights


def log_sum_exp(terms: np.ndarray, axis: int) -> np.ndarray:
    """Keeps the axis. SciPy's takes several times as long, in guarding against infinities."""
    top = terms.max(axis, keepdims=True)
    return top + np.log(np.exp(terms - top).sum(axis, keepdims=True))


def tempered(log_weights: np.ndarray, gain: np.ndarray, fewest: float) -> np.ndarray:
    """Weights over the last axis, with as much of `gain` as leaves `fewest` effective draws."""
    log_weights = np.broadcast_to(log_weights, gain.shape)
    weights, unsettled = np.zeros_like(gain), np.ones(gain.shape[:-1], bool)
    for share in (*np.geomspace(1, 1e-3, 10), 0):
        tried = special.softmax(log_weights[unsettled] + share * gain[unsettled], axis=-1)
        weights[unsettled] = tried
        unsettled[unsettled] = np.vecdot(tried, tried) > 1 / fewest
        if not unsettled.any():
            break
    return weights
