"""Simulation-based calibration: does the whole pipeline give the posterior that it claims to?

If the truth is drawn from the prior, it is as likely to take any rank among posterior draws as
any other. The ranks' distribution is held against a band that covers all ranks at once.
"""

from __future__ import annotations

from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import stats

from cpfit.errors import ModelError, require_count
from cpfit.studies.experiment import Experiment, diagnosed
from cpfit.studies.study import Study, split_options

if TYPE_CHECKING:
    from cpfit.inference.fit import Fit
    from cpfit.model import Model
    from cpfit.studies.simulation import Cohort
    from cpfit.studies.workers import Record

RANKS = 50
"""The truth is ranked among one fewer draws, spaced out so that they are nearly independent."""
FALSE_ALARMS = 0.05
"""How often a correct pipeline fails, over all quantities together."""
FEWEST_REPLICATES, MOST_FAILED = 100, 0.05
_SIMULATIONS = 40_000
LEVELS = np.arange(1, RANKS) / RANKS


class Calibration(Study):
    kind, title = "calibration", "Simulation-based calibration"
    table_names = ("calibration", "ranks")
    counts_every_fit = True  # To choose among the cohorts would itself bend the ranks.
    LEVELS = LEVELS

    def __repr__(self) -> str:
        return self._text(self.summary())

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """For each replicate and quantity: how many of the spaced-out draws lie below the truth."""
        return self.gathered("ranks")

    def ecdfs(self) -> dict[tuple[str, str], np.ndarray]:
        """For each parameter and term: how many ranks lie below each of `LEVELS`."""
        each = self.ranks.groupby(["parameter", "term"], sort=False)["rank"]
        return {key: np.bincount(own, minlength=RANKS).cumsum()[:-1] for key, own in each}

    def band(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and most counts, at each of `LEVELS`, with which a quantity passes."""
        count = len(self.finished)
        tails = _tails(count)
        inside = _p_value(tails, count) * len(self.ecdfs()) >= FALSE_ALARMS
        return inside.argmax(axis=0), count - inside[::-1].argmax(axis=0)

    def summary(self) -> pd.DataFrame:
        """For each quantity: the mean rank as a share, the coverage of the 95% interval, the
        chance of ranks this uneven (times the number of quantities), and what is amiss."""
        each = self.ranks.assign(mean_rank=self.ranks["rank"] / (RANKS - 1))
        each["distance"] = (each["mean_rank"] - 0.5).abs()
        table = each.groupby(["parameter", "term"], sort=False)[
            ["mean_rank", "coverage", "distance"]
        ].mean()
        count = len(self.finished)
        worst = _smallest_tail(np.array(list(self.ecdfs().values())), count)
        table["p_value"] = np.minimum(_p_value(worst, count) * len(table), 1)
        table["passed"] = table["p_value"] >= FALSE_ALARMS
        # Both in standard deviations of what uniform ranks would give.
        shift = (table["mean_rank"] - 0.5) * np.sqrt(12)
        spread = (table.pop("distance") - 0.25) * np.sqrt(48)
        faults = np.where(
            shift.abs() > spread,
            np.where(shift > 0, "estimates too low", "estimates too high"),
            "intervals too narrow",
        )
        faults = np.where(-spread > shift.abs(), "intervals too wide", faults)
        faults = np.where(
            table.index.get_level_values("term") == _LOGLIK, "wrong fit to the data", faults
        )
        return table.assign(fault=np.where(table["passed"], "", faults)).reset_index()

    @property
    def passed(self) -> bool:
        return self.verdict.startswith("PASSED")

    @property
    def verdict(self) -> str:
        table, count = self.summary(), len(self.finished)
        failed = table[~table["passed"]]
        if len(failed):
            faults = ", ".join(f"{r.parameter} {r.term} ({r.fault})" for r in failed.itertuples())
            return (
                f"FAILED: over {count} replicates, the ranks are not uniform for {faults}. Check "
                "that the fits converge, and that the model is the one that made the data. "
                f"A correct pipeline fails at most {FALSE_ALARMS:.0%} of the time."
            )
        if count < (1 - MOST_FAILED) * len(self.results):
            return "INCONCLUSIVE: too many fits failed, and those that are left are no fair sample."
        if count < FEWEST_REPLICATES:
            return (
                f"INCONCLUSIVE: nothing is amiss, but {count} replicates would show only a gross "
                f"fault. Give --replicates {FEWEST_REPLICATES} or more."
            )
        return f"PASSED: over {count} replicates, all {len(table)} quantities have uniform ranks."

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"calibration": self.summary(), "ranks": self.ranks}


_LOGLIK = "log-likelihood"


@cache
def _tails(count: int) -> np.ndarray:
    """(number below, level): the chance of a number as far out, on its own side."""
    below = np.arange(count + 1)[:, None]
    return np.minimum(
        stats.binom.cdf(below, count, LEVELS), stats.binom.sf(below - 1, count, LEVELS)
    )


def _smallest_tail(ecdfs: np.ndarray, count: int) -> np.ndarray:
    return _tails(count)[ecdfs, np.arange(len(LEVELS))].min(axis=-1)


@cache
def _under_uniformity(count: int) -> np.ndarray:
    counts = np.random.default_rng(0).multinomial(count, [1 / RANKS] * RANKS, _SIMULATIONS)
    return np.sort(_smallest_tail(counts.cumsum(axis=1)[:, :-1], count))


def _p_value(tail: np.ndarray, count: int) -> np.ndarray:
    """How often uniform ranks stray as far as this, at any level."""
    return (np.searchsorted(_under_uniformity(count), tail, "right") + 1) / (_SIMULATIONS + 1)


def _ranked(cohort: Cohort, fit: Fit) -> list[Record]:
    """Every group-level quantity, one person's parameters, and the log-likelihood. Without that
    last, a fit that ignored the data and returned the prior would pass."""
    truth = cohort.group.set_index(["parameter", "term"])["value"]
    own = fit.units.merge(cohort.truth).pivot_table("value", list(fit.units), "parameter")
    own = fit.units.merge(own.reset_index())
    variables = [fit.posterior[name] for name in fit.group_variables]
    quantities = {(v.parameter, v.term): (truth[v.parameter, v.term], v.values) for v in variables}
    for p in fit.parameters:
        if np.ptp(own[p.name].to_numpy()):
            quantities[p.name, "first person"] = (
                own[p.name][0],
                fit.posterior[p.name].values[..., 0],
            )
    true_links = np.column_stack([p.range.to_link(own[p.name].to_numpy()) for p in fit.parameters])
    links = np.concatenate([true_links[None], fit.link_values(4 * (RANKS - 1))])
    loglik = fit.likelihood.values(links).sum(axis=1)
    quantities["all", _LOGLIK] = loglik[0], loglik[1:]
    rows = []
    for (parameter, term), (value, draws) in quantities.items():
        if draws.size < RANKS - 1:
            raise ModelError(f"Ranks need at least {RANKS - 1} draws in all. Raise --draws.")
        spaced = draws.ravel()[np.linspace(0, draws.size - 1, RANKS - 1).astype(int)]
        lower, upper = np.quantile(draws, [0.025, 0.975])
        numbers = {"rank": int((spaced < value).sum()), "coverage": float(lower <= value <= upper)}
        rows.append({"parameter": parameter, "term": term, **numbers})
    return rows


def _calibrate_one(experiment: Experiment, size: int, job: Record) -> Record:
    cohort = experiment.cohort(size, job["seed"])
    fit = experiment.fit(cohort)
    return diagnosed(fit) | {"ranks": _ranked(cohort, fit)}


def calibrate(
    model: Model, size: int = 12, *, replicates: int = 200, **options: Any
) -> Calibration:
    """Draw `replicates` cohorts of `size` people from the model's priors, fit each, and rank the
    truth among the draws.

    options: those of `simulate`, of `Model.fit`, and of `cpfit.studies.study.Running`. `values`
    gives the simulated people something that the model lacks, which makes its likelihood wrong.
    """
    if not model.free:
        raise ModelError(f"The agent {model.agent_name} has no free parameter to calibrate.")
    population, sampling, running = split_options(options | {"from_prior": True})
    jobs = [{"replicate": n + 1} for n in range(require_count("replicates", replicates, 1))]
    experiment = Experiment.of(model, population, sampling)
    size = len(experiment.rehearsed(size).people)
    work = partial(_calibrate_one, experiment, size)
    settings = experiment.describe() | {"size": size}
    return Calibration.run([experiment], settings, work, jobs, running)
