"""Mixtures of sites, for the people whom one Gaussian does not describe.

In real data some people can be explained in two ways, such as by slow learning or by noisy
choices. Their posterior is bent or has two modes, and a chain that seldom crosses between them
holds back the whole group. Like the pilot, a poor mixture costs time and never accuracy.
"""

from dataclasses import dataclass, replace

import numpy as np

from cpfit.inference.importance import log_excess, log_sum_exp, shared_noise, tempered
from cpfit.inference.pilot import Pilot, site_of
from cpfit.inference.sites import Sites
from cpfit.likelihood import Likelihood

COMPONENTS = 3

_ROUNDS, _DRAWS_A_COMPONENT = 16, 72
_WIDENING = 1.25  # Of the cavity, since far modes matter most when the spread is large.
_MASS_POWER = 0.5  # Counting a component's mass for little keeps some of them out in the tails.
_SMALLEST_MISFIT = 0.15
# Beyond so many people, at most half are split: each costs as much again for every component.
_ALWAYS_AFFORDED = 16
_UNITS_AT_ONCE = 128
_MOST_PARAMETERS = 12  # With more, so few draws say nothing.


@dataclass(frozen=True)
class Mixtures:
    units: np.ndarray
    """Those that are split, at most one for each person."""
    precision: np.ndarray
    """(unit, component, parameter, parameter)"""
    shift: np.ndarray
    """(unit, component, parameter)"""
    level: np.ndarray
    """(unit, component): added to each log site, where they compete for a point."""

    @classmethod
    def of(cls, pilot: Pilot, rng: np.random.Generator) -> "Mixtures":
        design, size = pilot.design, len(pilot.design.common)
        # Under JAX every other number of sequences would be compiled afresh.
        if not design.effects or pilot.likelihood.engine != "kernel" or size > _MOST_PARAMETERS:
            nobody = np.zeros((0, COMPONENTS, size, size))
            return cls(np.zeros(0, int), nobody, nobody[..., 0], nobody[..., 0, 0])
        units = np.arange(len(design.units))
        shares = np.array_split(units, -(-len(units) // _UNITS_AT_ONCE))
        jobs = zip(shares, rng.spawn(len(shares)), strict=True)
        moments = pilot.moments(_WIDENING)
        fits = pilot.in_threads(lambda job: _fitted(pilot.likelihood, moments, *job), jobs)
        misfit, *sites = map(np.concatenate, zip(*fits, strict=True))
        worst = np.argsort(-misfit)
        worst = worst[np.sort(np.unique(design.person[worst], return_index=True)[1])]
        worst = worst[: max(_ALWAYS_AFFORDED, len(design.people) // 2)]
        split = np.sort(worst[misfit[worst] > _SMALLEST_MISFIT])
        return cls(split, *(array[split] for array in sites))

    def in_place_of(self, sites: Sites, component: int) -> Sites:
        """`sites`, with one component's for each unit that is split."""
        precision, shift = sites.precision.copy(), sites.shift.copy()
        precision[self.units] = self.precision[:, component]
        shift[self.units] = self.shift[:, component]
        return replace(sites, precision=precision, shift=shift)


def _fitted(
    likelihood: Likelihood,
    moments: tuple[np.ndarray, ...],
    units: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, ...]:
    """Each unit's misfit under its one site, and the mixture that would replace that.

    Expectation maximisation on importance samples, where the cavity is a standard normal.
    """
    likelihood = likelihood.of_some(units)
    centre, width, single_mean, single_covariance = (array[units] for array in moments)
    size = centre.shape[1]
    # One component starts at the site, and the others far out along its longest axis.
    longest = np.linalg.eigh(single_covariance)[1][..., -1]
    mean = np.stack([single_mean, 2 * longest, -2 * longest], axis=1)
    wide = np.broadcast_to(1.5 * np.eye(size), single_covariance.shape)
    covariance = np.stack([single_covariance, wide, wide], axis=1)
    mass = np.full(mean.shape[:2], 1 / COMPONENTS)

    for round_ in range(_ROUNDS):
        noise, _ = shared_noise(rng, _DRAWS_A_COMPONENT, size)
        draws = mean[:, :, None] + noise @ np.linalg.cholesky(covariance).mT
        draws = draws.reshape(len(units), -1, size)
        loglik = likelihood.values(centre + width * draws.transpose(1, 0, 2)).T
        target = np.nan_to_num(loglik, nan=-1e12, neginf=-1e12) - np.vecdot(draws, draws) / 2
        own, squares = _log_densities(draws, mean, covariance)
        proposal = log_sum_exp(own + log_excess(squares, size), axis=1)

        claims = own + _MASS_POWER * min(1, 2 * round_ / _ROUNDS) * np.log(mass)[..., None]
        gain = target[:, None] + claims - log_sum_exp(claims, axis=1) - own
        weights = tempered(own - proposal, gain, _DRAWS_A_COMPONENT / 4)
        step = 0.8 if round_ < 0.6 * _ROUNDS else 0.35
        move = weights @ draws - mean
        deviations = draws[:, None] - (mean + move)[:, :, None]
        scatter = (deviations * weights[..., None]).mT @ deviations
        scatter += (1 - step) * move[..., None] * move[..., None, :]
        mean, covariance = mean + step * move, covariance + step * (scatter - covariance)
        found = log_sum_exp(own - proposal + gain, axis=2)
        mass += step * (np.exp(found - log_sum_exp(found, axis=1))[..., 0] - mass) + 1e-4

    precision, shift, level, _ = site_of(centre[:, None], width[:, None], mean, covariance)
    # Zero if the posterior over the site is constant, and large if it has a tail or a wall.
    single, _ = _log_densities(draws, single_mean[:, None], single_covariance[:, None])
    log_weights = target - proposal[:, 0] - log_sum_exp(target - proposal[:, 0], axis=1)
    halves = (log_sum_exp(log_weights + s * (target - single[:, 0]), axis=1) for s in (-0.5, 0.5))
    return np.ravel(sum(halves)), precision, shift, level + _MASS_POWER * np.log(mass)


def _log_densities(
    draws: np.ndarray, mean: np.ndarray, covariance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(unit, component, draw): of each Gaussian, and the squared distances from it."""
    root = np.linalg.cholesky(covariance)
    standard = (draws[:, None] - mean[:, :, None]) @ np.linalg.inv(root).mT
    squares = np.einsum("...i,...i->...", standard, standard)
    return -squares / 2 - np.log(np.diagonal(root, 0, -2, -1)).sum(-1, keepdims=True), squares
