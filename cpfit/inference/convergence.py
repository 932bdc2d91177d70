"""Whether a posterior can be trusted, and what to try when it cannot."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from typing import Any

import arviz as az
import numpy as np
import xarray as xr

from cpfit.inference.options import Run

GROUP_R_HAT, GROUP_ESS, INDIVIDUAL_R_HAT, DIVERGENT_SHARE = 1.01, 400, 1.05, 0.001
_PEOPLE_AT_ONCE = 256


@dataclass(frozen=True)
class Convergence:
    max_r_hat: float
    """Over the group-level quantities, like the effective sample sizes."""
    min_ess_bulk: float
    min_ess_tail: float
    max_individual_r_hat: float
    divergences: int
    total_draws: int
    worst: str
    """The group-level quantity with the smallest effective sample size."""

    @classmethod
    def of(cls, posterior: xr.Dataset, diverging: xr.DataArray, cores: int = 1) -> "Convergence":
        individual = [name for name in posterior if posterior[name].ndim > 2]
        group = posterior.drop_vars(individual)
        r_hat, ess = _extremes(r_hats(group), np.max), _extremes(az.ess(group), np.min)
        tail = _extremes(tail_ess(group), np.min)
        # In pieces: ranking all the draws at once takes several times their memory.
        pieces = [
            posterior[[name]].isel({posterior[name].dims[2]: slice(first, first + _PEOPLE_AT_ONCE)})
            for name in individual
            for first in range(0, posterior[name].shape[2], _PEOPLE_AT_ONCE)
        ]
        with ThreadPoolExecutor(cores) as pool:
            personal = list(
                pool.map(lambda piece: r_hats(piece).to_dataarray().values.max(), pieces)
            )
        return cls(
            float(np.max(list(r_hat.values()))),
            float(np.min(list(ess.values()))),
            float(np.min(list(tail.values()))),
            float(np.max(personal or [np.nan])),
            int(diverging.sum()),
            diverging.size,
            min(ess, key=lambda name: min(ess[name], tail[name])),
        )

    @property
    def diverged(self) -> bool:
        return self.divergences >= DIVERGENT_SHARE * self.total_draws

    @property
    def mixing_faults(self) -> list[str]:
        """Each test is written so that NaN fails it."""
        fewest = np.minimum(self.min_ess_bulk, self.min_ess_tail)
        where = " in its tails" if fewest < self.min_ess_bulk else ""
        faults = {
            f"R-hat is {self.max_r_hat:.3f} at the group level (limit {GROUP_R_HAT})": (
                self.max_r_hat <= GROUP_R_HAT
            ),
            f"{self.worst} has {fewest:.0f} effective draws{where} (it needs {GROUP_ESS})": (
                fewest >= GROUP_ESS
            ),
            f"one person's R-hat is {self.max_individual_r_hat:.3f} (limit {INDIVIDUAL_R_HAT})": (
                self.max_individual_r_hat <= INDIVIDUAL_R_HAT
            ),
        }
        return [fault for fault, passed in faults.items() if not passed]

    @property
    def faults(self) -> list[str]:
        diverged = [f"{self.divergences} of {self.total_draws} draws diverged"]
        return diverged * self.diverged + self.mixing_faults

    def diagnostics(self, warning: str) -> dict[str, Any]:
        return {"converged": not warning, "warning": warning, **asdict(self)}

    def next_run(self, last: Run) -> Run:
        """Longer tuning, and smaller steps after divergences or else as many draws again."""
        draws, last = self.total_draws // last.chains, last._replace(tune=max(300, last.tune))
        if not self.diverged:
            return last._replace(draws=draws)
        accept = max(0.95, round(1 - (1 - last.target_accept) / 4, 3))
        return last._replace(draws=draws * (2 if self.mixing_faults else 1), target_accept=accept)

    def warning(self, last: Run) -> str:
        """Empty if the fit has converged."""
        if not self.faults:
            return ""
        draws = max(Run().draws, 4 * self.total_draws // last.chains)
        step = f"--draws {draws} --tune {max(1000, last.tune)}"
        if last.chains < Run().chains:
            step += f" --chains {Run().chains}"
        if self.diverged:
            step += f" --target-accept {min(0.999, self.next_run(last).target_accept)}"
        return (
            f"NOT CONVERGED: {'; '.join(self.faults)}. Do not report these estimates. Next, try "
            f"{step}. If that fails too, the data may not determine every parameter: --fix one, "
            f"starting with the one behind {self.worst}."
        )


def r_hats(draws: xr.Dataset) -> xr.Dataset:
    """NaN for a single chain, which has nothing to be compared with."""
    if draws.sizes["chain"] < 2:
        return xr.full_like(draws.mean(("chain", "draw")), np.nan)
    return az.rhat(draws)


def tail_ess(draws: xr.Dataset) -> xr.Dataset:
    """For the ends of the 95% intervals that are reported."""
    return az.ess(draws, method="tail", prob=(0.025, 0.975))


def _extremes(statistics: xr.Dataset, extreme: Callable[[np.ndarray], float]) -> dict[str, float]:
    return {str(name): float(extreme(values.values)) for name, values in statistics.items()}
