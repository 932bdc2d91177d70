"""Sample the same PyMC model without gradients, for agents that search a tree.

PyMC's Metropolis moves the group level, one number at a time. Given the group, people are
independent, so a single evaluation of the likelihood tries a move for every one of them.
"""

from typing import Any, ClassVar

import numpy as np
import pymc as pm
import xarray as xr
from pymc.step_methods.compound import BlockedStep
from pytensor.compile import Mode

from cpfit.inference.design import Design
from cpfit.inference.options import Run
from cpfit.inference.samplers import Point, PyMCSampler, Report

# The likelihood takes nearly all of the time, so compiling the rest would only add a wait.
_UNCOMPILED = {"mode": Mode("vm", "fast_compile")}
_TAILS = 4
"""The degrees of freedom of the Student's t from which fresh values are proposed."""


class EachPersonMetropolis(BlockedStep):
    """Proposes new effects for everybody, and accepts or rejects them person by person.

    The effects are whitened, so their posterior is near a standard normal. Half of the proposals
    are fresh draws from a wider version of that, which can cross the likelihood's cliffs. The
    rest are steps of random size, for the people whom the whitening does not suit.
    """

    name = "each_person_metropolis"
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {"people_moved": (np.float64, [])}

    def __init__(self, vars: list[Any], design: Design, model: pm.Model, **_: Any) -> None:
        self.vars, self._design = vars, design
        terms = model.logp([model["effects"], model["choices"]], sum=False)
        self._terms = model.compile_fn(terms, inputs=model.value_vars, **_UNCOMPILED)

    def _log_density(self, point: Point) -> np.ndarray:
        prior, choices = self._terms(point)
        return prior + self._design.by_person(choices)

    def step(self, point: Point) -> tuple[Point, list[dict[str, float]]]:
        rng, name = self.rng, self.vars[0].name
        now = point[name]
        people, size = now.shape
        fresh = rng.random(people) < 0.5
        reach = np.exp(rng.uniform(-2, 0.5, (people, 1))) * 2.4 / np.sqrt(size)
        stepped = now + reach * rng.standard_normal(now.shape)
        proposed = np.where(fresh[:, None], rng.standard_t(_TAILS, now.shape), stepped)
        gain = self._log_density(point | {name: proposed}) - self._log_density(point)
        gain += fresh * (_log_t(now) - _log_t(proposed))
        moved = -rng.standard_exponential(people) < gain
        after = np.where(moved[:, None], proposed, now)
        return point | {name: after}, [{"people_moved": moved.mean()}]


def _log_t(values: np.ndarray) -> np.ndarray:
    return -(_TAILS + 1) / 2 * np.log1p(values**2 / _TAILS).sum(axis=1)


class Metropolis(PyMCSampler):
    def steps(self, run: Run, example: Point) -> dict[str, Any]:
        pilot, model = self.pilot, self.model
        terms = len(pilot.design.terms)
        group, personal = model.value_vars[:terms], model.value_vars[terms:]
        axes = pilot.scores.to_group(pilot.mode)[1][:, None] * pilot.axes
        # Each number's spread while the others stand still, which is what a move has room for.
        widths = np.diag(np.linalg.inv(axes @ axes.T)) ** -0.5
        steps = [
            pm.Metropolis(
                group,
                S=2 * widths,
                tune_interval=50,
                blocked=True,
                model=model,
                initial_point=example,
                compile_kwargs=_UNCOMPILED,
            )
        ]
        if personal:
            steps.append(EachPersonMetropolis(personal, pilot.design, model=model))
        return {"step": steps, "compile_kwargs": _UNCOMPILED}

    def sample(self, run: Run, cores: int, seed: int, report: Report) -> xr.DataTree:
        idata = super().sample(run, cores, seed, report)
        # Metropolis follows no trajectory, so none can diverge.
        never = np.zeros((run.chains, run.draws), bool)
        idata["sample_stats"]["diverging"] = xr.DataArray(never, dims=("chain", "draw"))
        return idata
