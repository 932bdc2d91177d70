"""The study's questions: how large each effect is, the evidence for it, and whether it stands."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from cpfit.inference.summaries import summarise

LARGEST_BAYES_FACTOR = 1000.0
"""Beyond this, zero lies where there are no draws, and the factor is only known to be large."""
FOR_NO_EFFECT = 1 / 3
_PRIOR_WIDTHS = np.geomspace(0.5, 2, 5)
_JOINT_LEVEL, _LEANING = 0.95, 0.9


@dataclass(frozen=True)
class Contrast:
    parameter: str
    name: str
    scale: str
    difference: xr.DataArray
    """Its draws on that scale."""
    link: np.ndarray
    """(draw,): on the link scale, where its prior is Normal(0, `prior_sd`)."""
    prior_sd: float
    measure: str
    """Either "d" or "r"; or "" where people are not known to differ, so that neither exists."""
    spread: float
    """The posterior root mean square of the SD between people."""
    simultaneous: np.ndarray
    """The ends of its link-scale interval, widened to allow for all of the fit's questions."""

    @property
    def stands(self) -> bool:
        return bool(self.simultaneous[0] > 0 or self.simultaneous[1] < 0)

    def size(self, interval: float = 0.95) -> np.ndarray:
        """Its d or r: the median, and the ends of the interval."""
        shares = [0.5, (1 - interval) / 2, (1 + interval) / 2]
        return self.standardised(np.quantile(self.link, shares))

    def standardised(self, link: np.ndarray) -> np.ndarray:
        """Each draw's own spread would do as the unit, were it never near zero."""
        return link / (np.hypot(self.spread, link) if self.measure == "r" else self.spread)


def read_contrasts(draws: xr.Dataset, unresolved: Collection[str]) -> list[Contrast]:
    """From a fit's group `contrasts`. The `unresolved` parameters get no effect size."""
    found = {(v.parameter, v.attrs.get("contrast"), v.measure): v for v in draws.values()}
    links = [v for v in draws.values() if v.measure == "link"]
    if not links:
        return []
    joint = simultaneous_intervals(np.column_stack([link.values.ravel() for link in links]))
    contrasts = []
    for link, ends in zip(links, joint.T, strict=True):
        parameter = link.parameter
        difference = found[parameter, link.contrast, "difference"]
        spread = None if parameter in unresolved else found.get((parameter, None, "spread"))
        contrasts.append(
            Contrast(
                parameter,
                link.contrast,
                difference.scale,
                difference,
                link.values.ravel(),
                link.prior_sd,
                "" if spread is None else link.standardised,
                np.nan if spread is None else np.sqrt(np.mean(spread.values**2)),
                ends,
            )
        )
    return contrasts


def simultaneous_intervals(draws: np.ndarray) -> np.ndarray:
    """(2, effect), from (draw, effect): intervals that hold all effects at once in 95% of draws.

    All reach equally many posterior SDs from the mean (the sup-t band), so effects that move
    together count as fewer questions. None is narrower than its own 95% interval.
    """
    own = np.quantile(draws, [(1 - _JOINT_LEVEL) / 2, (1 + _JOINT_LEVEL) / 2], axis=0)
    if draws.shape[1] == 1:
        return own
    mean, sd = draws.mean(axis=0), np.maximum(draws.std(axis=0), 1e-12)
    reach = sd * np.quantile((abs(draws - mean) / sd).max(axis=1), _JOINT_LEVEL)
    return np.array([np.minimum(mean - reach, own[0]), np.maximum(mean + reach, own[1])])


def bayes_factors(draws: np.ndarray, prior_sd: float, widths: np.ndarray) -> np.ndarray:
    """For an effect against none, were its Normal(0, prior_sd) prior each of `widths` as wide.

    This is the Savage-Dickey ratio of the prior's density at zero to the posterior's. Another
    width changes the evidence by the posterior mean of the ratio of the two priors.
    """
    log_factor = -np.log(np.sqrt(2 * np.pi) * prior_sd) - _log_density_at_zero(draws)
    ratios = np.exp(np.outer(1 - widths**-2.0, (draws / prior_sd) ** 2 / 2).clip(-50, 50))
    log_factors = log_factor + np.log(ratios.mean(axis=1) / widths)
    return np.minimum(np.exp(np.minimum(log_factors, 50)), LARGEST_BAYES_FACTOR)


def _log_density_at_zero(draws: np.ndarray) -> float:
    """By local likelihood: a normal curve is fitted to the draws near zero (Loader, 1996).

    It is exact for a normal posterior, and unlike a kernel estimate it holds in the tails.
    """
    bandwidth = max(0.7 * draws.std(), abs(draws.mean()) / 2, 1e-9)
    kernel = np.exp(-((draws / bandwidth) ** 2) / 2)
    mean = np.average(draws, weights=kernel)
    variance = max(np.average((draws - mean) ** 2, weights=kernel), 1e-18)
    return np.log(kernel.mean() / np.sqrt(2 * np.pi * variance)) - mean**2 / variance / 2


def contrast_table(contrasts: Sequence[Contrast], interval: float) -> pd.DataFrame:
    rows = []
    for contrast in contrasts:
        positive = float((contrast.link > 0).mean())
        numbers = summarise(contrast.difference, interval)
        size, lower, upper = contrast.size(interval)
        factors = bayes_factors(contrast.link, contrast.prior_sd, _PRIOR_WIDTHS)
        rows.append(
            {
                "parameter": contrast.parameter,
                "contrast": contrast.name,
                "scale": contrast.scale,
                **numbers,
                "p_direction": max(positive, 1 - positive),
                "measure": contrast.measure or None,
                "effect_size": size,
                "effect_lower": lower,
                "effect_upper": upper,
                "stands": contrast.stands,
                "bayes_factor": factors[len(factors) // 2],
                "bayes_factor_lower": factors.min(),
                "bayes_factor_upper": factors.max(),
            }
        )
    return pd.DataFrame(rows)


def favours_no_effect(table: pd.DataFrame) -> pd.Series:
    """By at least three to one, under every width of the prior that was tried.

    In a large study even an estimate that leans well to one side can pass that, only because the
    prior expected more. Such an effect is left undecided.
    """
    return (table["bayes_factor_upper"] < FOR_NO_EFFECT) & (table["p_direction"] < _LEANING)
