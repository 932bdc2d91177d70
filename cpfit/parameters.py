"""Parameters, each declared once: range, default, symbol, meaning and priors."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from cpfit import xp
from cpfit.errors import ModelError, unknown
from cpfit.xp import Array

# Further out, a logistic function rounds to its bound, and 1 - accuracy would be exactly 0.
_LARGEST_LOGIT = 30.0


@dataclass(frozen=True)
class Range:
    """An interval, and its link: the map onto the whole line, where the hierarchy lives."""

    lower: float = -math.inf
    upper: float = math.inf

    def __str__(self) -> str:
        if math.isinf(self.upper):
            return "any number" if math.isinf(self.lower) else f"{self.lower:g} or more"
        if math.isinf(self.lower):
            return f"{self.upper:g} or less"
        return f"{self.lower:g} to {self.upper:g}"

    @property
    def scale(self) -> str:
        return ("natural", "log", "logit")[math.isfinite(self.lower) + math.isfinite(self.upper)]

    def to_link(self, value: Array, library: Any = xp) -> Array:
        if self.scale == "natural":
            return value
        above = library.log(value - self.lower) if math.isfinite(self.lower) else 0
        below = library.log(self.upper - value) if math.isfinite(self.upper) else 0
        return above - below

    def from_link(self, x: Array, library: Any = xp) -> Array:
        if self.scale == "logit":
            share = library.sigmoid(library.clip(x, -_LARGEST_LOGIT, _LARGEST_LOGIT))
            return self.lower + (self.upper - self.lower) * share
        if math.isfinite(self.lower):
            return self.lower + library.exp(x)
        return self.upper - library.exp(-x) if math.isfinite(self.upper) else x

    def log_slope(self, x: Array) -> Array:
        """Of `from_link`."""
        if self.scale == "logit":
            return math.log(self.upper - self.lower) + xp.log_softmax([0, x]).sum(axis=0)
        return x * (math.isfinite(self.lower) - math.isfinite(self.upper))


@dataclass(frozen=True)
class Parameter:
    name: str
    default: float
    """Its value when it is not fitted, and the centre of its default prior when it is."""
    lower: float = -math.inf
    upper: float = math.inf
    _: KW_ONLY
    symbol: str = ""
    meaning: str = ""
    free: bool = True
    """Whether it is fitted unless the user says otherwise."""
    prior: str | None = None
    """On the group's median, such as "Beta(2, 8)". By default "Around(default, 1)"."""
    spread_prior: str = "HalfNormal(1)"
    """On the standard deviation between people, on the link scale."""

    def __post_init__(self) -> None:
        if not self.name.isidentifier():
            raise ModelError(f"Parameter {self.name!r} needs a name of letters, digits and _.")
        self.checked(self.default)

    @property
    def range(self) -> Range:
        return Range(self.lower, self.upper)

    def but(self, **changes: Any) -> "Parameter":
        """A copy with another default, prior or meaning."""
        return replace(self, **changes)

    def checked(self, value: object, place: str = "") -> float:
        try:
            number = float(value)  # type: ignore[arg-type]
        except (TypeError, ValueError):
            number = math.nan
        if not (math.isfinite(number) and self.lower <= number <= self.upper):
            raise ModelError(f"{place}{self.name} cannot be {value}. Its range is: {self.range}.")
        return number


class Values:
    """What an agent is given: `p.hazard`, or `p["hazard"]`."""

    def __init__(self, values: Mapping[str, Array]) -> None:
        vars(self).update(values)

    def __getitem__(self, name: str) -> Array:
        return getattr(self, name)

    def __getattr__(self, name: str) -> Array:
        raise ModelError(unknown("parameter", name, vars(self)) + " Declare it with the agent's.")


# Ready-made, to go with `cpfit.pomdp.pieces` and the POMDP's own precisions.
POLICY_PRECISION = Parameter(
    "policy_precision", 2, 0, symbol="γ", meaning="how sharply better policies are preferred"
)
ACTION_PRECISION = Parameter(
    "action_precision", 1, 0, symbol="α", meaning="how reliably the favoured action is taken"
)
PREFERENCE_PRECISION = Parameter(
    "preference_precision", 1, 0, symbol="c", meaning="the strength of preferences (C)"
)
OUTCOME_ACCURACY = Parameter(
    "outcome_accuracy", 0.8, 0.5, 1, symbol="ρ", meaning="how reliable outcomes are held to be (A)"
)
HINT_ACCURACY = OUTCOME_ACCURACY.but(
    name="hint_accuracy",
    default=1,
    symbol="ρₕ",
    meaning="the chance that the hint is right (A)",
    free=False,
    prior="Around(0.9, 1)",
)
PRIOR_BIAS = Parameter(
    "prior_bias", 0, symbol="b", meaning="the logit of the first state at the start (D)"
)
STICKINESS = Parameter(
    "stickiness", 0, symbol="κ", meaning="the logit of the most recent choice (E)", free=False
)
LEARNING_RATE = Parameter(
    "learning_rate", 0.5, 0, 1, symbol="η", meaning="the count added by each observation"
)
FORGETTING_RATE = Parameter(
    "forgetting_rate",
    0,
    0,
    1,
    symbol="ω",
    meaning="the share of what was learned that fades on each trial",
    free=False,
    prior="Around(0.1, 1)",
)
