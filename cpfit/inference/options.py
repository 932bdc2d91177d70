"""The sampler's options, and how a fit carries on when they are left to it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cpfit.errors import ModelError, unknown

if TYPE_CHECKING:
    from cpfit.model import Model

METHODS = ("nuts", "laplace")
SAMPLERS = ("nutpie", "pymc")


def chosen_seed(given: int | None = None) -> int:
    """The user's seed, or else a new one, so that every result can name its seed."""
    return int(np.random.default_rng().integers(2**31) if given is None else given)


class Run(NamedTuple):
    """One call of the sampler."""

    draws: int = 1000
    tune: int = 100
    chains: int = 4
    target_accept: float = 0.8


MOST_RUNS = 4
"""How often the sampler may be called for one fit, when the user has set none of `Run`."""
BLIND_DRAWS = 500
"""The blind fit's first run. It is held to the same standard, but reports no group level."""

_SMALLEST = {"draws": 4, "tune": 0, "chains": 1, "cores": 1, "random_seed": 0}


@dataclass(frozen=True)
class Sampling:
    """All but `method`, `start`, `sampler` and `progress` mean what they mean in PyMC."""

    method: str = "nuts"
    """Or "laplace", which is fast and approximate."""
    draws: int | None = None
    tune: int | None = None
    chains: int | None = None
    target_accept: float | None = None
    cores: int | None = None
    random_seed: int = field(default_factory=chosen_seed)
    start: Mapping[str, float | str] = field(default_factory=dict)
    """Where the chains start, as group medians. By default they scatter around a pilot's guess."""
    sampler: str = "nutpie"
    """Or "pymc" for PyMC's own NUTS."""
    progress: bool = True

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Sampling:
        names = [option.name for option in fields(cls)]
        for name, value in given.items():
            if name not in names:
                raise ModelError(unknown("sampler option", name, names))
            whole = isinstance(value, Integral) and int(value) >= _SMALLEST.get(name, 0)
            if name in _SMALLEST and value is not None and not whole:
                raise ModelError(f"{name}={value}: give a whole number >= {_SMALLEST[name]}.")
        options = cls(**{name: value for name, value in given.items() if value is not None})
        accept = options.first_run.target_accept
        if not isinstance(accept, Real) or not 0 < accept < 1:
            raise ModelError(f"target_accept={accept}: give a number between 0 and 1.")
        if options.sampler not in SAMPLERS:
            raise ModelError(unknown("sampler", options.sampler, SAMPLERS))
        if options.method in ("ml", "map"):
            raise ModelError(
                "For each person's own estimates use `cpfit estimate`, or Model.estimate."
            )
        if options.method not in METHODS:
            raise ModelError(unknown("method", options.method, METHODS))
        for_nuts = [*options._chosen, *(name for name in ("start", "sampler") if given.get(name))]
        if options.method == "laplace" and for_nuts:
            raise ModelError(f"{for_nuts[0]} is an option of NUTS. Drop it, or use --method nuts.")
        return options

    def checked_start(self, model: Model) -> dict[str, float]:
        start = {}
        for name, value in self.start.items():
            if name not in model.priors:
                raise ModelError(unknown("free parameter", name, model.priors))
            start[name] = model.parameters[name].checked(value)
            bounds = model.priors[name].median.bounds
            if not bounds.lower < start[name] < bounds.upper:
                raise ModelError(
                    f"The chains cannot start at {name}={value}. Move it inside {bounds}."
                )
        return start

    @property
    def _chosen(self) -> dict[str, Any]:
        return {name: value for name in Run._fields if (value := getattr(self, name)) is not None}

    @property
    def first_run(self) -> Run:
        return Run(**self._chosen)

    @property
    def most_runs(self) -> int:
        return 1 if self._chosen else MOST_RUNS
