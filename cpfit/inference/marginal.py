"""Each participant's likelihood with their own effects integrated out, by importance sampling."""

import numpy as np
import xarray as xr
from scipy import special, stats

from cpfit.inference.importance import heavy_tailed
from cpfit.inference.pilot import Pilot

type Noise = tuple[np.ndarray, np.ndarray]

_GROUP_DRAWS = 400
_FEWEST_DRAWS, _MOST_DRAWS = 32, 512
_WORK_A_DRAW = 250_000_000  # Small studies and models can afford more draws of the effects.
COSTLY_WORK = _WORK_A_DRAW // 2  # Beyond this, fewer draws must do.


def noise_for(
    pilot: Pilot, rng: np.random.Generator, most: int = _MOST_DRAWS, evenly: bool = False
) -> Noise:
    people, size = pilot.design.spread_index.shape
    if not size:
        return np.zeros((1, people, 0)), np.zeros((1, people))
    affordable = _WORK_A_DRAW / pilot.likelihood.work
    draws = int(np.clip(affordable, _FEWEST_DRAWS, most)) // 4 * 4
    return heavy_tailed(rng, draws, people, size, evenly)


def misses(pilot: Pilot, group: np.ndarray, effects: np.ndarray) -> np.ndarray:
    """(draw, person): the log of the true likelihood over the site."""
    design = pilot.design
    values = design.link_values(group, effects)
    loglik = design.by_person(pilot.likelihood.values(values), axis=1)
    return np.nan_to_num(loglik, nan=-np.inf) - pilot.sites(values)


def site_errors(pilot: Pilot, group: np.ndarray, noise: Noise) -> tuple[np.ndarray, np.ndarray]:
    """(person,): the log of the true marginal likelihood over the site's, and its MC variance."""
    z, log_weights = noise
    log_ratios = misses(pilot, group, pilot.sites.effects_at(group, z)) + log_weights
    top = log_ratios.max(axis=0)
    ratios = np.exp(log_ratios - top)
    average = ratios.mean(axis=0)
    if len(z) == 1:
        return top, np.zeros(len(top))
    # Opposite draws are not independent, but pairs are.
    pairs = ratios.reshape(2, -1, len(top)).mean(axis=0) / average
    return top + np.log(average), pairs.var(axis=0, ddof=1) / len(pairs)


def marginal_log_likelihood(
    pilot: Pilot, group: np.ndarray, rng: np.random.Generator, for_loo: bool = True
) -> xr.Dataset:
    """ln p(a participant's choices | the group level), for some of the (chain, draw, term) draws.

    It is what ArviZ needs to leave out whole participants.
    """
    chains, draws, _ = group.shape
    count = _GROUP_DRAWS // (4 if pilot.likelihood.work > COSTLY_WORK else 1)
    kept = np.arange(0, draws, max(1, chains * draws // count))
    points = group[:, kept].reshape(chains * len(kept), -1)

    def at(job: tuple[np.ndarray, np.random.Generator]) -> np.ndarray:
        error, variance = site_errors(pilot, job[0], noise_for(pilot, job[1]))
        # Leaving one out averages 1 / p, which the noise would inflate by 1 + variance.
        return pilot.sites.log_marginals(job[0]) + error + for_loo * np.log1p(variance)

    values = np.array(pilot.in_threads(at, zip(points, rng.spawn(len(points)), strict=True)))
    coords = {
        "chain": np.arange(chains),
        "draw": kept,
        "participant": np.array(pilot.design.people),
    }
    return xr.Dataset({"choices": (list(coords), values.reshape(chains, len(kept), -1))}, coords)


def log_evidence(pilot: Pilot, group: np.ndarray, rng: np.random.Generator) -> tuple[float, float]:
    """For one participant: ln p(choices), and its Monte Carlo error, given (draw, term) draws."""
    design, draws = pilot.design, 20_000
    if not design.terms:
        return float(pilot.likelihood.values(np.zeros((1, 0))).sum()), 0.0
    scores = pilot.scores.of(group)
    shape = np.atleast_2d(np.cov(scores.T)) + 1e-12 * np.eye(scores.shape[1])
    proposal = stats.multivariate_t(scores.mean(axis=0), shape, df=4)
    points = proposal.rvs(draws, rng).reshape(draws, -1)
    values = design.link_values(pilot.scores.to_group(points)[0], np.zeros((draws, 1, 0)))
    loglik = np.nan_to_num(pilot.likelihood.values(values).sum(axis=1), nan=-np.inf)
    log_weights = loglik + stats.norm.logpdf(points).sum(axis=1) - proposal.logpdf(points)
    error = np.sqrt((special.softmax(log_weights) ** 2).sum() - 1 / draws)
    return float(special.logsumexp(log_weights) - np.log(draws)), float(error)
