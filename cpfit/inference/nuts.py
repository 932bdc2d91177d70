"""The exact fit: sample the posterior, and carry on until it converges."""

from typing import Any

import numpy as np
import xarray as xr

from cpfit.inference.convergence import Convergence
from cpfit.inference.gradient_free import Metropolis
from cpfit.inference.options import BLIND_DRAWS, Run, Sampling
from cpfit.inference.pilot import Pilot
from cpfit.inference.posterior import label_draws
from cpfit.inference.samplers import REPORTED, Nutpie, PyMCSampler
from cpfit.progress import Reporter

_SAMPLERS: dict[str, type[Nutpie | PyMCSampler]] = {
    "nutpie": Nutpie,
    "pymc": PyMCSampler,
    "metropolis": Metropolis,
}


def sample(
    pilot: Pilot, options: Sampling, rng: np.random.Generator, reporter: Reporter
) -> tuple[dict[str, xr.Dataset], dict[str, Any], dict[str, Any]]:
    """The groups of the fit's DataTree, its diagnostics, and what was run."""
    start = options.checked_start(pilot.design.model)
    name = options.sampler if pilot.likelihood.has_gradient else "metropolis"
    sampler = _SAMPLERS[name](pilot, start, rng)
    runs: list[Run] = [options.first_run]
    if pilot.design.is_blind and options.most_runs > 1:
        runs = [Run(draws=BLIND_DRAWS)]
    kept: dict[str, xr.Dataset] = {}
    while True:
        run = runs[-1]
        description = f"Sampling {run.chains} chains of {run.draws} draws"
        with reporter.counting(description, run.chains * (run.tune + run.draws)) as report:
            idata = sampler.sample(
                run, min(run.chains, pilot.cores), int(rng.integers(2**31)), report
            )
        raw = (idata["posterior"].dataset[variable].values for variable in REPORTED)
        groups = label_draws(pilot.design, *raw) | {
            "sample_stats": idata["sample_stats"].to_dataset()
        }
        groups = {key: _joined(kept.get(key), group) for key, group in groups.items()}
        del idata, raw
        convergence = Convergence.of(
            groups["posterior"], groups["sample_stats"]["diverging"], pilot.cores
        )
        if not convergence.faults or len(runs) == options.most_runs:
            done = {
                "sampler": name,
                "start": start,
                "runs": [run._asdict() for run in runs],
                "split_people": sampler.split_people,
            }
            return groups, convergence.diagnostics(convergence.warning(run)), done
        runs.append(convergence.next_run(run))
        # Divergences bias the draws, so those go. Chains that disagree stay: sampling afresh
        # until they happen to agree would hide a second mode.
        kept = {} if convergence.diverged else groups
        action = "Starting again with smaller steps" if convergence.diverged else "Adding draws"
        reporter.say(
            f"Not converged yet: {'; '.join(convergence.faults)}. "
            f"{action} (run {len(runs)} of at most {options.most_runs})."
        )


def _joined(earlier: xr.Dataset | None, draws: xr.Dataset) -> xr.Dataset:
    if earlier is None:
        return draws
    joined = xr.concat([earlier, draws], "draw")
    return joined.assign_coords(draw=np.arange(joined.sizes["draw"]))
