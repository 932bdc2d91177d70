"""Priors as plain records, which can be printed and drawn from without importing PyMC."""

import ast
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cpfit.errors import ModelError, unknown
from cpfit.parameters import Parameter, Range
from cpfit.xp import Array

_POSITIVE = Range(0)


class Family(NamedTuple):
    arguments: tuple[str, ...]
    """As PyMC names and means them."""
    support: Range
    frozen: Callable[..., Any]
    """From scipy.stats and the arguments to the same distribution in SciPy."""


FAMILIES = {
    # Normal on the parameter's link scale, so log-normal or logit-normal where it has bounds.
    "Around": Family(("median", "sd"), Range(), lambda s, mean, sd: s.norm(mean, sd)),
    "Normal": Family(("mu", "sigma"), Range(), lambda s, mu, sigma: s.norm(mu, sigma)),
    "HalfNormal": Family(("sigma",), _POSITIVE, lambda s, sigma: s.halfnorm(0, sigma)),
    "HalfCauchy": Family(("beta",), _POSITIVE, lambda s, beta: s.halfcauchy(0, beta)),
    "LogNormal": Family(("mu", "sigma"), _POSITIVE, lambda s, m, sd: s.lognorm(sd, 0, math.exp(m))),
    "Exponential": Family(("lam",), _POSITIVE, lambda s, lam: s.expon(0, 1 / lam)),
    "Gamma": Family(("alpha", "beta"), _POSITIVE, lambda s, a, b: s.gamma(a, 0, 1 / b)),
    "InverseGamma": Family(("alpha", "beta"), _POSITIVE, lambda s, a, b: s.invgamma(a, 0, b)),
    "Beta": Family(("alpha", "beta"), Range(0, 1), lambda s, a, b: s.beta(a, b)),
    "Uniform": Family(("lower", "upper"), Range(), lambda s, a, b: s.uniform(a, b - a)),
}
_ANY_SIGN = ("median", "mu", "lower", "upper")


@dataclass(frozen=True)
class Prior:
    """The prior of one number, cut off where it would leave that number's range."""

    family: str
    arguments: dict[str, float]
    range: Range

    @classmethod
    def parse(cls, text: str, of: str, within: Range) -> "Prior":
        """From text such as "Beta(2, 8)" or "Around(0.1, sd=0.5)"."""
        place = f"The prior {of}={text}"
        try:
            call = ast.parse(text.strip(), mode="eval").body
            assert isinstance(call, ast.Call) and isinstance(call.func, ast.Name)
            numbers = [float(ast.literal_eval(argument)) for argument in call.args]
            named = {str(k.arg): float(ast.literal_eval(k.value)) for k in call.keywords}
        except (SyntaxError, ValueError, TypeError, AttributeError, AssertionError):
            example = '"Beta(2, 8)" or "Around(0.1, 0.5)"'
            raise ModelError(f"{place} cannot be read. Write it as text, like {example}.") from None
        family = call.func.id
        if family not in FAMILIES:
            raise ModelError(f"{place}: {unknown('family', family, FAMILIES)}")
        names = FAMILIES[family].arguments
        given = dict(zip(names, numbers, strict=False)) | named
        if len(numbers) + len(named) != len(names) or set(given) != set(names):
            raise ModelError(f"{place} needs these arguments: {family}({', '.join(names)}).")
        for name, value in given.items():
            if not math.isfinite(value) or (value <= 0 and name not in _ANY_SIGN):
                raise ModelError(f"{place} is not valid: {name} must be a positive number.")
        prior = cls(family, {name: given[name] for name in names}, within)
        centred = family != "Around" or within.lower < given["median"] < within.upper
        if not centred or prior.bounds.lower >= prior.bounds.upper:
            raise ModelError(f"{place} must lie strictly inside the range of {of}: {within}.")
        return prior

    def __str__(self) -> str:
        text = f"{self.family}({', '.join(f'{k}={v:g}' for k, v in self.arguments.items())})"
        return f"{text} cut to {self.bounds}" if self.is_cut else text

    @property
    def support(self) -> Range:
        if self.family == "Uniform":
            return Range(**self.arguments)
        return self.range if self.family == "Around" else FAMILIES[self.family].support

    @property
    def bounds(self) -> Range:
        """The values that it allows."""
        lower, upper = self.support.lower, self.support.upper
        return Range(max(lower, self.range.lower), min(upper, self.range.upper))

    @property
    def is_cut(self) -> bool:
        return self.bounds != self.support

    @property
    def is_normal(self) -> bool:
        """On the link scale."""
        return self.family == "Around" or (self.family == "Normal" and self.range == Range())

    def to_unbounded(self, link_value: Array) -> Array:
        """To the link scale of its own bounds, on which a sampler can move freely."""
        if self.bounds == self.range:
            return link_value
        return self.bounds.to_link(self.range.from_link(link_value))

    def from_unbounded(self, x: Array) -> Array:
        return x if self.bounds == self.range else self.range.to_link(self.bounds.from_link(x))

    @property
    def pymc_arguments(self) -> list[float]:
        first, *others = self.arguments.values()
        return [self.range.to_link(first) if self.family == "Around" else first, *others]

    @cached_property
    def _frozen(self) -> Any:
        from scipy import stats

        return FAMILIES[self.family].frozen(stats, *self.pymc_arguments)

    def log_density(self, link_value: np.ndarray) -> np.ndarray:
        """Up to a constant, on the scale on which it is stated: for Around, the link scale."""
        return self._frozen.logpdf(
            link_value if self.is_normal else self.range.from_link(link_value)
        )

    def quantile(self, share: Any) -> np.ndarray:
        """On the natural scale."""
        if self.is_normal:
            from scipy.special import ndtri  # Much quicker to import than scipy.stats.

            mean, sd = self.pymc_arguments
            return self.range.from_link(mean + sd * ndtri(share))
        distribution = self._frozen
        below, above = distribution.cdf([self.bounds.lower, self.bounds.upper])
        if above - below < 1e-9:
            raise ModelError(f"The prior {self} has no weight in that range. Move it inside.")
        return distribution.ppf(below + (above - below) * np.asarray(share))

    def roughly_normal(self) -> tuple[float, float]:
        """The mean and standard deviation of a similar normal on the link scale."""
        low, middle, high = self.range.to_link(self.quantile([0.1587, 0.5, 0.8413]))
        return middle, (high - low) / 2


class ParameterPriors(NamedTuple):
    """link(person's value) ~ Normal(link(median), spread). A shared parameter has no spread."""

    median: Prior
    spread: Prior | None
    effect: Prior
    """Of each difference between two groups, and each slope per SD, on the link scale."""

    @classmethod
    def of(cls, parameter: Parameter, shared: bool, effect: str = "") -> "ParameterPriors":
        name = parameter.name
        median = Prior.parse(
            parameter.prior or f"Around({parameter.default}, 1)", name, parameter.range
        )
        spread = Prior.parse(parameter.spread_prior, f"{name}.spread", _POSITIVE)
        width = median.arguments["sd"] if median.family == "Around" else median.roughly_normal()[1]
        change = Prior.parse(effect or f"Normal(0, {width:.3g})", f"{name}.effect", Range())
        if change.family != "Normal" or change.arguments["mu"]:
            raise ModelError(
                f"The prior {name}.effect={effect} would favour one group or direction. "
                "Give Normal(0, sigma)."
            )
        return cls(median, None if shared else spread, change)
