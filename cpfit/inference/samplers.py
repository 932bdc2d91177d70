"""Run NUTS, by nutpie or by PyMC's own sampler."""

import itertools
import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import nutpie
import pymc as pm
import xarray as xr

from cpfit.inference.density import Density
from cpfit.inference.mixtures import Mixtures
from cpfit.inference.options import Run
from cpfit.inference.pilot import Pilot

REPORTED = ("group", "link_values")
"""The variables whose draws every sampler returns."""

type Point = dict[str, np.ndarray]
type Report = Callable[[int], None]
"""Is told how many draws, tuning included, all chains have made."""


def _longest_step(target_accept: float) -> float:
    """A trajectory turns after 15 steps of any size from 0.21 to 0.45, so by default the longer
    ones are ruled out: they only diverge more. Rejections go with the square of the step."""
    rejections = (1 - target_accept) / (1 - Run().target_accept)
    return 0.28 * np.sqrt(rejections) if rejections <= 1 else np.pi


class Nutpie:
    def __init__(self, pilot: Pilot, start: Mapping[str, float], rng: np.random.Generator) -> None:
        self.pilot, self.start = pilot, start
        mixtures = Mixtures.of(pilot, rng)
        self.density, self.split_people = Density(pilot, mixtures), len(mixtures.units)

    def _starting_position(self, seed: int) -> np.ndarray:
        rng = np.random.default_rng(seed)
        # nutpie's first metric comes from the gradient here, and is right if that is 1 in size.
        z = rng.choice([-1.0, 1.0], self.pilot.design.spread_index.shape)
        return self.density.position(self.pilot.starting_group(rng, self.start), z)

    def _recorder(self, *seeds: int) -> Callable[[np.ndarray], Point]:
        workspace, rng = self.density.workspace(), np.random.default_rng(seeds)

        def record(position: np.ndarray) -> Point:
            workspace(position)
            return self.density.draw(workspace.values, rng)

        return record

    def sample(self, run: Run, cores: int, seed: int, report: Report) -> xr.DataTree:
        # A long kernel needs more stack than the 2 MB that Rust gives a thread.
        os.environ.setdefault("RUST_MIN_STACK", str(64 * 2**20))
        design = self.pilot.design
        compiled = nutpie.compiled_pyfunc.from_pyfunc(
            self.density.size,
            self.density.workspace,
            self._recorder,
            [np.dtype(float)] * len(REPORTED),
            [(len(design.terms),), design.X.shape[:2]],
            list(REPORTED),
            make_initial_point_fn=self._starting_position,
        )
        return nutpie.sample(
            compiled,
            **run._asdict(),
            # The posterior is nearly a standard normal, whose part of the motion is known exactly.
            exact_normal_trajectory=True,
            max_step_size=_longest_step(run.target_accept),
            cores=cores,
            seed=seed,
            save_warmup=False,
            progress_bar=False,
            progress_callback=lambda chains: report(sum(c.finished_draws for c in chains)),
            progress_rate=250,
            # Blocking, nutpie would swallow Ctrl-C and return a short posterior padded with NaN.
            blocking=False,
        ).wait()


class PyMCSampler:
    """NUTS on the PyMC model, unless a subclass has other `steps`."""

    split_people = 0

    def __init__(self, pilot: Pilot, start: Mapping[str, float], rng: np.random.Generator) -> None:
        from cpfit.inference.hierarchy import pymc_model

        self.pilot, self.start, self.model = pilot, start, pymc_model(pilot)

    def steps(self, run: Run, example: Point) -> dict[str, Any]:
        return {"nuts_sampler": "pymc", "init": "adapt_diag", "target_accept": run.target_accept}

    def starting_point(self, rng: np.random.Generator) -> Point:
        design, group = self.pilot.design, self.pilot.starting_group(rng, self.start)
        parts = [t.prior.to_unbounded(x) for t, x in zip(design.terms, group, strict=True)]
        parts.append(rng.standard_normal(design.spread_index.shape))
        return {v.name: np.array(x) for v, x in zip(self.model.value_vars, parts, strict=False)}

    def sample(self, run: Run, cores: int, seed: int, report: Report) -> xr.DataTree:
        model, made = self.model, itertools.count(1)
        points = [self.starting_point(rng) for rng in np.random.default_rng(seed).spawn(run.chains)]
        # PyMC takes starting values before its transforms.
        untransformed = model.compile_fn(
            model.replace_rvs_by_values(model.free_RVs),
            inputs=model.value_vars,
            mode="FAST_COMPILE",
        )
        idata = pm.sample(
            run.draws,
            tune=run.tune,
            chains=run.chains,
            model=model,
            initvals=[dict(zip(model.free_RVs, untransformed(p), strict=True)) for p in points],
            var_names=REPORTED,
            cores=1 if self.pilot.likelihood.uses_jax else cores,
            random_seed=seed,
            quiet=True,
            compute_convergence_checks=False,
            callback=lambda **_: report(next(made)),
            **self.steps(run, points[0]),
        )
        if idata.posterior["group"].shape[:2] != (run.chains, run.draws):
            raise KeyboardInterrupt  # PyMC swallows it, and returns the draws so far.
        return idata
