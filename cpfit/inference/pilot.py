"""A quick, rough posterior: expectation propagation, with moments by importance sampling.

NUTS takes only its coordinates from it, so there a poor pilot costs time and never accuracy.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import optimize

from cpfit.agents.steps import Binding
from cpfit.inference.design import Design
from cpfit.inference.importance import shared_noise, tempered
from cpfit.inference.scores import Scores
from cpfit.inference.sites import Sites
from cpfit.likelihood import Likelihood

if TYPE_CHECKING:
    from cpfit.data.trials import Trials
    from cpfit.model import Model

_FEWEST_ROUNDS, _MOST_ROUNDS, _DRAWS_A_PARAMETER, _FEWEST_DRAWS = 6, 20, 20, 64
_NARROWEST_CAVITY = 0.2  # Against a tighter prior, noise would swamp what the data add.
_LONGEST_STEP = 0.5


def prepare(model: Model, trials: Trials) -> tuple[Likelihood, Design]:
    """The likelihood of each of the design's units, checked around the prior's centre."""
    design = Design.of(model, trials)
    binding = Binding(model.free, model.fixed, on_link_scale=True)
    likelihood = Likelihood(model, trials, binding, design.unit_of_trial)
    likelihood.checked(np.random.default_rng(0).normal(model.prior_centre, 0.5, design.X.shape[:2]))
    return likelihood, design


@dataclass(frozen=True)
class Pilot:
    likelihood: Likelihood
    sites: Sites
    scores: Scores
    mode: np.ndarray
    """The most likely group level, in normal scores."""
    cores: int
    tilt: np.ndarray | float = 0.0
    """A slope added to the log posterior, to make up for what the sites miss."""

    @classmethod
    def of(
        cls, likelihood: Likelihood, design: Design, rng: np.random.Generator, cores: int | None
    ) -> Pilot:
        start, cores = np.zeros(len(design.terms)), cores or os.cpu_count() or 1
        pilot = cls(likelihood, Sites.flat(design), Scores(design.terms), start, cores)
        if not design.terms:
            return pilot
        # Full steps find the posterior; short ones then average the noise away.
        modes = [start]
        while len(modes) <= _MOST_ROUNDS and (len(modes) <= _FEWEST_ROUNDS or _drifts(modes)):
            pilot = pilot._refined(rng, 1).at_mode(_LONGEST_STEP)
            modes.append(pilot.mode)
        for _ in range(_FEWEST_ROUNDS):
            pilot = pilot._refined(rng, 0.4).at_mode(_LONGEST_STEP)
        return pilot

    @property
    def design(self) -> Design:
        return self.sites.design

    def in_threads[T, R](self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Kernels let go of Python's lock, so threads do run side by side."""
        with ThreadPoolExecutor(self.cores) as pool:
            return list(pool.map(function, items))

    def energy(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        """Minus the log posterior of the group level if the sites were exact, and its gradient."""
        group, slopes = self.scores.to_group(scores)
        value, gradient = self.sites.log_marginal(group)
        return scores @ (scores / 2 - self.tilt) - value, scores - self.tilt - gradient * slopes

    def at_mode(self, reach: float) -> Pilot:
        bounds = optimize.Bounds(self.mode - reach, self.mode + reach)
        options = {"ftol": 1e-8, "maxiter": 100}
        found = optimize.minimize(self.energy, self.mode, jac=True, bounds=bounds, options=options)
        return replace(self, mode=found.x)

    @cached_property
    def axes(self) -> np.ndarray:
        """Columns: one standard deviation along each axis of the posterior, at most the prior's."""
        steps = 0.02 * np.eye(len(self.mode))
        rises = [self.energy(self.mode + s)[1] - self.energy(self.mode - s)[1] for s in steps]
        curvature = np.reshape(rises, steps.shape) / 0.04
        values, vectors = np.linalg.eigh((curvature + curvature.T) / 2)
        return vectors / np.sqrt(np.maximum(values, 1))

    def starting_group(self, rng: np.random.Generator, given: Mapping[str, float]) -> np.ndarray:
        """Scattered more widely than the posterior, so R-hat can tell. `given` sets medians."""
        scores = self.mode + 1.5 * self.axes @ rng.standard_normal(len(self.mode))
        group, _ = self.scores.to_group(np.clip(scores, -5, 5))
        for parameter, value in given.items():
            index = self.design.coefficients_of(parameter)[0]
            group[index] = self.design.terms[index].prior.range.to_link(value)
        return group

    def _cavity(self) -> tuple[np.ndarray, np.ndarray]:
        """(unit, parameter): the centre and width of what is believed without the unit's data."""
        design, count = self.design, len(self.design.coefficients)
        if len(design.people) == 1:
            centre, width = self.scores.to_group(np.zeros(count))
            return design.X @ centre, np.sqrt(design.X**2 @ width**2)
        group, _ = self.scores.to_group(self.mode)
        variances = np.exp(2 * group[design.spread_index])[design.person]
        width = np.sqrt(np.matvec(design.Z**2, variances))
        return design.X @ group[:count], np.maximum(width, _NARROWEST_CAVITY)

    def moments(self, widening: float = 1) -> tuple[np.ndarray, ...]:
        """Each unit's cavity, and its mean and covariance where that is a standard normal."""
        sites, (centre, width) = self.sites, self._cavity()
        width = widening * width
        outer = width[:, :, None] * width[:, None, :]
        covariance = np.linalg.inv(sites.precision * outer + np.eye(width.shape[1]))
        mean = np.matvec(covariance, width * (sites.shift - np.matvec(sites.precision, centre)))
        return centre, width, mean, covariance

    def _refined(self, rng: np.random.Generator, step: float) -> Pilot:
        """With the sites moved by `step` towards those that match each unit's posterior moments."""
        sites, (centre, width, mean, covariance) = self.sites, self.moments()
        size = width.shape[1]
        noise, log_weights = shared_noise(rng, max(_FEWEST_DRAWS, _DRAWS_A_PARAMETER * size), size)
        draws = mean[:, None] + noise @ np.linalg.cholesky(covariance).mT
        shares = np.array_split(centre + width * draws.transpose(1, 0, 2), min(self.cores, 8))
        loglik = np.concatenate(self.in_threads(self.likelihood.values, shares)).T
        gain = np.nan_to_num(loglik, nan=-1e12, neginf=-1e12) - np.vecdot(draws, draws) / 2
        weights = tempered(log_weights, gain + np.vecdot(noise, noise) / 2, len(noise) / 6)
        mean = np.vecmat(weights, draws)
        deviations = draws - mean[:, None]
        covariance = (deviations * weights[:, :, None]).mT @ deviations

        precision, shift, _, excess = site_of(centre, width, mean, covariance)
        moved = Sites(
            self.design,
            sites.precision + step * (precision - sites.precision),
            sites.shift + step * (shift - sites.shift),
        )
        tilt = self._pull_on_spreads(excess / width**2)
        return replace(self, sites=moved, tilt=self.tilt + step * (tilt - self.tilt))

    def _pull_on_spreads(self, excess: np.ndarray) -> np.ndarray:
        """The slope that is lost where the sites understate each (unit, parameter)'s variance by
        `excess` times the cavity's squared. Without it, weakly informed spreads sink to zero."""
        design, (group, slopes) = self.design, self.scores.to_group(self.mode)
        pulls = design.by_person(np.vecmat(excess, design.Z**2))
        pulls *= np.exp(2 * group[design.spread_index])
        return slopes * np.bincount(design.spread_index.ravel(), pulls.ravel(), len(group))


def _drifts(modes: list[np.ndarray]) -> bool:
    """Whether the latest moves went one way, rather than to and fro."""
    moves = np.diff(modes[-5:], axis=0)
    return bool(np.linalg.norm(moves.sum(axis=0)) > max(0.05, 1.2 * np.linalg.norm(moves)))


def site_of(
    centre: np.ndarray, width: np.ndarray, mean: np.ndarray, covariance: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The site that gives a cavity this mean and covariance, which are in the cavity's units.

    Returns its precision and shift, the constant that makes it average 1 over the cavity, and
    each parameter's variance that it leaves out.
    """
    variances, axes = np.linalg.eigh(covariance)
    # A site that widened the prior could leave no proper Gaussian when the spread changes.
    kept = np.clip(variances, 1e-8, 1)
    gained = (axes * (1 / kept - 1)[..., None, :]) @ axes.mT
    precision = gained / (width[..., :, None] * width[..., None, :])
    pull = np.matvec(gained, mean) + mean
    shift = pull / width + np.matvec(precision, centre)
    at_centre = np.vecdot(centre, shift - np.matvec(precision, centre) / 2)
    level = -(np.log(kept).sum(axis=-1) + np.vecdot(mean, pull)) / 2 - at_centre
    return precision, shift, level, np.matvec(axes**2, np.maximum(variances - 1, 0))
