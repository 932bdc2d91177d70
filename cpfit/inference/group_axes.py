"""Coordinates in which the pilot expects the group level to be a standard normal.

A position is first turned so that it has the pilot's correlations. Each term is then bent as its
normal scores are, which straightens a spread's long tail, and last mapped into its prior's bounds.
"""

import numpy as np
from scipy import optimize

from cpfit import xp
from cpfit.engine.chain import Chain, Slots
from cpfit.engine.kernels import Differentiable
from cpfit.inference.pilot import Pilot
from cpfit.inference.pymc_priors import log_density
from cpfit.xp import Array


class GroupAxes:
    def __init__(self, pilot: Pilot) -> None:
        self._priors = [term.prior for term in pilot.design.terms]
        sd = np.linalg.norm(pilot.axes, axis=1)
        self._root = np.linalg.cholesky(pilot.axes @ pilot.axes.T) / sd[:, None]
        # Two SDs to each side, as far as normal scores can be turned back into values.
        centre = np.clip(pilot.mode, -5, 5)
        reach = np.minimum(2 * sd, 6 - abs(centre))
        low, middle, high = (
            self._unbounded(pilot.scores.to_group(centre + side * reach)[0]) for side in (-1, 0, 1)
        )
        slope = (high - low) / 4
        bend = (high + low - 2 * middle) / 2 / _bent(2, 0, 0, 1)
        # A bend as large as the slope would fold the axis back on itself.
        self._bends = np.array([middle, slope, np.clip(bend, -0.8 * slope, 0.8 * slope)])

    def position(self, group: np.ndarray) -> np.ndarray:
        goal = self._unbounded(group)
        turned = optimize.newton(lambda t: _bent(t, *self._bends) - goal, np.zeros(len(goal)))
        return np.linalg.solve(self._root, turned)

    def add(self, chain: Chain, position: Slots) -> tuple[Slots, Slots]:
        """The group level on the link scale, and the log prior of its position."""

        def group_level(t: Array, bends: Array) -> Array:
            middle, slope, bend = bends.reshape(3, -1)
            pairs = list(zip(self._priors, _bent(t, middle, slope, bend), strict=True))
            log_prior = sum(log_density(*pair) for pair in pairs)
            log_prior += xp.log(slope + bend * t / xp.sqrt(4 + t * t)).sum()
            return xp.array([*(prior.from_unbounded(x) for prior, x in pairs), log_prior])

        function = Differentiable.of(group_level, len(position), self._bends.size)
        turned = chain.linear(np.zeros((1, len(position))), (self._root, position))
        [results] = chain.rowwise(function, turned, self._bends.reshape(1, -1))
        return results[:-1], results[-1:]

    def _unbounded(self, group: np.ndarray) -> np.ndarray:
        return np.array([p.to_unbounded(x) for p, x in zip(self._priors, group, strict=True)])


def _bent(t: Array, middle: Array, slope: Array, bend: Array) -> Array:
    return middle + slope * t + bend * (xp.sqrt(4 + t * t) - 2)
