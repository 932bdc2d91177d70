"""The fast, approximate fit: each person's likelihood is replaced by its Gaussian site.

People then integrate out in closed form, which leaves a small and cheap posterior of the group
level. Importance weights against the true likelihood correct its slope, and judge what remains.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from cpfit.inference.importance import heavy_tailed, log_excess
from cpfit.inference.marginal import COSTLY_WORK, Noise, misses, noise_for, site_errors
from cpfit.inference.pilot import Pilot

CHAINS, DRAWS = 4, 300
SMALLEST_SHARE = 0.4
"""The importance weights' effective sample size, as a share of the draws that were checked."""
_CHECKED_DRAWS, _CROSSED_AXES, _TUNING = 60, 16, 30
_MOST_EFFECT_DRAWS, _MOST_CORRECTIONS = 128, 4


@dataclass(frozen=True)
class Approximation:
    group: np.ndarray
    """(chain, draw, term)"""
    effects: np.ndarray
    """(chain, draw, person, effect)"""
    importance_share: float


def approximate(pilot: Pilot, rng: np.random.Generator) -> Approximation:
    # The same draws of the effects serve throughout, so their noise cancels from differences.
    noise = noise_for(pilot, rng, _MOST_EFFECT_DRAWS, evenly=True)
    for _attempt in range(_MOST_CORRECTIONS):
        before, (pilot, _) = pilot, _corrected(pilot, noise, 0)
        if abs(np.linalg.solve(before.axes, pilot.mode - before.mode)).max() < 1:
            break
    pilot, stretch = _corrected(pilot, noise, _CROSSED_AXES)
    drawn = np.array([_chain(pilot, stream) for stream in rng.spawn(CHAINS)])
    scores = pilot.mode + (drawn - pilot.mode) @ stretch.T

    chosen = rng.choice(CHAINS * DRAWS, _CHECKED_DRAWS, replace=False)
    plain, after = np.concatenate(drawn)[chosen], np.concatenate(scores)[chosen]
    moves = [pilot.energy(a)[0] - pilot.energy(b)[0] for a, b in zip(plain, after, strict=True)]
    # Other draws of the effects, or the check would share whatever luck misled the correction.
    fresh = noise_for(pilot, rng.spawn(1)[0], _MOST_EFFECT_DRAWS, evenly=True)
    weights = special.softmax(_errors(pilot, after, fresh) + moves)
    group, _ = pilot.scores.to_group(scores)
    jobs = zip(group, rng.spawn(CHAINS), strict=True)
    effects = np.array(pilot.in_threads(lambda job: _effects(pilot, *job), jobs))
    return Approximation(group, effects, float(1 / (weights @ weights) / _CHECKED_DRAWS))


def _effects(pilot: Pilot, group: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(draw, person, effect) along one chain. Unless the likelihood is costly they get its skew:
    each person's last whitened effects compete with fresh ones, by their importance weights."""
    people, size = pilot.design.spread_index.shape
    if not size or pilot.likelihood.work > COSTLY_WORK:
        return np.array(
            [pilot.sites.effects_at(g, rng.normal(size=(1, people, size)))[0] for g in group]
        )
    effects, z = np.zeros((len(group), people, size)), rng.standard_normal((1, people, size))
    for draw, point in enumerate(group):
        rivals = np.concatenate([z, heavy_tailed(rng, 4, people, size)[0]])
        tried = pilot.sites.effects_at(point, rivals)
        gain = misses(pilot, point, tried)
        gain += rng.gumbel(size=gain.shape) - log_excess(np.vecdot(rivals, rivals), size)
        winners = gain.argmax(axis=0), np.arange(people)
        effects[draw], z = tried[winners], rivals[winners][None]
    return effects


def _corrected(pilot: Pilot, noise: Noise, crossed: int) -> tuple[Pilot, np.ndarray]:
    """The pilot, tilted so that its mode is the true one, and the matrix that gives its draws
    the true width. Both come from the sites' error: one step to either side along each axis, and
    one along each pair of the `crossed` widest axes.

    The sites overstate what is known along a ridge, and a ridge need not follow their axes.
    """
    axes = pilot.axes
    first, second = np.triu_indices(min(crossed, len(axes)), 1)
    steps = np.vstack([0 * pilot.mode, axes.T, -axes.T, axes.T[first] + axes.T[second]])
    errors = _errors(pilot, pilot.mode + steps, noise)
    ahead, behind, along_both = np.split(errors[1:] - errors[0], [len(axes), 2 * len(axes)])
    # The sites' own curvature is 1 along these axes, and the prior's is their squared length.
    curvature, prior = np.diag(1 - (ahead + behind)), np.diag((axes**2).sum(axis=0))
    curvature[second, first] = curvature[first, second] = ahead[first] + ahead[second] - along_both
    gained, turn = np.linalg.eigh(curvature - prior)
    values, turn = np.linalg.eigh(turn * np.maximum(gained, 0) @ turn.T + prior)
    widening = turn / np.sqrt(np.clip(values, 0.1, 4)) @ turn.T
    # A longer step than this would leave the region that the sites describe.
    step = np.clip(widening @ widening @ (ahead - behind) / 2, -1.5, 1.5)
    tilt = pilot.tilt + np.linalg.solve(axes.T, step)
    return replace(pilot, tilt=tilt).at_mode(reach=1), axes @ widening @ np.linalg.inv(axes)


def _errors(pilot: Pilot, scores: np.ndarray, noise: Noise) -> np.ndarray:
    """How far the tilted sites fall short of the whole log-likelihood, at each of these points."""
    points, _ = pilot.scores.to_group(scores)
    errors = pilot.in_threads(lambda point: site_errors(pilot, point, noise)[0].sum(), points)
    return errors - (scores * pilot.tilt).sum(axis=1)


@np.errstate(all="ignore")  # A trajectory that overflows is rejected.
def _chain(pilot: Pilot, rng: np.random.Generator) -> np.ndarray:
    """Hamiltonian Monte Carlo along the posterior's axes, where it needs next to no tuning.

    A Gaussian would be quicker still, but its intervals are too narrow in small groups.
    """
    axes, step = pilot.axes, 1.1 * len(pilot.mode) ** -0.25
    position = pilot.mode + axes @ rng.standard_normal(len(pilot.mode))
    energy, slope = pilot.energy(position)
    draws = []
    for iteration in range(_TUNING + DRAWS):
        count = int(np.clip(np.ceil(1.6 / step), 1, 20))
        size, momentum = (
            min(step, 1.8 / count) * rng.uniform(0.8, 1.1),
            rng.standard_normal(len(position)),
        )
        before, end, end_slope = energy + momentum @ momentum / 2, position, slope
        for _ in range(count):
            momentum = momentum - size / 2 * (end_slope @ axes)
            end = np.clip(end + size * (axes @ momentum), -50, 50)
            end_energy, end_slope = pilot.energy(end)
            momentum = momentum - size / 2 * (end_slope @ axes)
        chance = np.nan_to_num(np.exp(np.minimum(before - end_energy - momentum @ momentum / 2, 0)))
        if rng.random() < chance:
            position, energy, slope = end, end_energy, end_slope
        if iteration < _TUNING:
            step = min(1.0, step * np.exp(0.2 * (chance - 0.85)))
        draws.append(position)
    return np.array(draws[_TUNING:])
