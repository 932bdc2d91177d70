"""Find the combinations of parameters that no choice in the data responds to."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from cpfit.likelihood import Likelihood

_STEP = 1e-5
_FLAT = 1e-6  # Far above the error of the differences, and far below any real information.
_INVOLVED = 1e-4


def confounds(likelihood: Likelihood) -> list[str]:
    """A sentence for each such set: the null space of the information matrix."""
    model = likelihood.model
    if not model.free or not likelihood.has_gradient:
        return []
    names = np.array([parameter.name for parameter in model.free])
    # An arbitrary point, since the prior's centre may be special: equal rates, or no bias.
    point = np.random.default_rng(0).normal(model.prior_centre, 0.3) * np.ones(
        (len(likelihood.rows.starts), 1)
    )
    by_trial, steps = likelihood.of_each_trial, _STEP * np.eye(len(names))
    slopes = np.array([by_trial(point + s) - by_trial(point - s) for s in steps]).T / (2 * _STEP)
    sizes = np.linalg.norm(slopes, axis=0)
    inert = sizes < _FLAT
    found = [f"No choice in these data depends on {name}. Fix it (--fix)." for name in names[inert]]
    if inert.all():
        return found
    _, singular, axes = np.linalg.svd(np.linalg.qr(slopes[:, ~inert] / sizes[~inert], mode="r"))
    null = axes[(singular > _FLAT).sum() :]
    projection = null.T @ null
    count, sets = connected_components(abs(projection) > _INVOLVED)
    for members in (sets == label for label in range(count)):
        if spare := round(projection.diagonal()[members].sum()):
            *others, last = names[~inert][members]
            found.append(
                f"The data cannot separate {', '.join(others)} and {last}: they can change "
                "together without changing any choice, so only the prior tells them apart. "
                f"Fix {'one' if spare == 1 else spare} of them (--fix)."
            )
    return found
