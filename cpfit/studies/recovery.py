"""Parameter recovery: fit simulated cohorts, and set the estimates against the truth."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np
import pandas as pd
from scipy import stats

from cpfit.errors import ModelError, require_count
from cpfit.inference.migration import kind_of_term
from cpfit.model import Model
from cpfit.output import COHORT_FILES, FIT_FILES, require_room
from cpfit.studies.agreement import excludes_zero
from cpfit.studies.experiment import Experiment, group_estimates
from cpfit.studies.study import Running, Study, seeded, split_options

if TYPE_CHECKING:
    from cpfit.inference.fit import Fit
    from cpfit.studies.model_recovery import ModelRecovery
    from cpfit.studies.simulation import Cohort
    from cpfit.studies.workers import Record

GOOD_CORRELATION, LEAST_COVERAGE = 0.7, 0.9
FEWEST_PEOPLE = 3
_DRAWABLE = 5  # So many cohorts keep their people, and the first that converged is drawn.
_COHORT_CORRELATION = 0.05
"""Of two people's intervals holding the truth. They share one estimate of the group."""


class Recovery(Study):
    kind, title = "recovery", "Parameter recovery"
    table_names = ("recovery", "tradeoffs", "group_recovery")
    fit: Fit | None = None
    """With one replicate, the whole fit is kept, and so is its cohort."""
    cohort: Cohort | None = None

    def __repr__(self) -> str:
        return self._text(self.summary(), self.tradeoffs(), self.group())

    @classmethod
    def file_names(cls) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*super().file_names(), *COHORT_FILES, *FIT_FILES)))

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        from cpfit.inference.fit import load_fit

        recovery = super().load(folder)
        if recovery.settings["whole_fit"]:
            recovery.fit = load_fit(folder)
        return recovery

    def individuals(self) -> pd.DataFrame:
        """The first cohort: each participant's estimates, beside the true `value`."""
        kept = (
            result["individuals"]
            for result in (*self.finished, *self.results)
            if result.get("individuals")
        )
        return pd.DataFrame(next(kept, []))

    def summary(self) -> pd.DataFrame:
        """For each parameter, on the natural scale: how well the posterior means match the truth,
        and the share of 95% intervals that contain it."""
        return self._flagged(summarise(self.gathered("recovery"), ["parameter"]))

    def tradeoffs(self) -> pd.DataFrame:
        """The correlation of each row's true values with each column's estimates. One that is far
        from 0 off the diagonal means that one parameter passes for another."""
        cells = self.gathered("tradeoffs").drop(columns=["replicate", "seed"])
        return self._flagged(cells.groupby("true parameter", sort=False).mean().reset_index())

    def group(self) -> pd.DataFrame:
        """The same for group medians, spreads and effects, with the share of an effect's
        intervals that exclude zero."""
        each = self.gathered("group")
        if each.empty:
            return each
        kinds = each["kind"] if "kind" in each else each["term"].map(kind_of_term)
        error, is_effect = each["mean"] - each["value"], kinds.isin(["effect", "correlation"])
        each = each.assign(
            true=each["value"],
            recovered=each["mean"],
            bias=error,
            rmse=error**2,
            coverage=each["value"].between(each["lower"], each["upper"]),
            excludes_zero=excludes_zero(each).astype(float).where(is_effect),
        )
        columns = ["true", "recovered", "bias", "rmse", "coverage", "excludes_zero"]
        table = each.groupby(["parameter", "term", "scale"], sort=False)[columns].mean()
        return self._flagged(table.assign(rmse=np.sqrt(table["rmse"])).reset_index())

    def _flagged(self, table: pd.DataFrame) -> pd.DataFrame:
        return self.fit.flagged(table) if self.fit else table

    @property
    def cautions(self) -> list[str]:
        if self.fit is None:
            return super().cautions
        lines = [self.fit.notice, self.fit.blind_warning]
        if self.results[0].get("refitted"):
            lines.insert(0, "The fit failed at first, and NUTS ran again.")
        return [*self.record["cautions"], *filter(None, lines)]

    @property
    def verdict(self) -> str:
        table = self.summary().set_index("parameter")
        varying = table["correlation"].dropna()
        weak = [f"{name} (r = {r:.2f})" for name, r in varying.items() if r < GOOD_CORRELATION]
        narrow = []
        for name, share in table["coverage"].items():
            # Where everybody has one value, a cohort is a single try.
            size = self.settings["size"] if name in varying else 1
            chance = chance_of_coverage(share, size, len(self.finished))
            if share < LEAST_COVERAGE and chance < 0.05 / len(table):
                narrow.append(f"{name} ({share:.0%})")
        lines = [f"This design measures individuals poorly in {', '.join(weak)}."] * bool(weak)
        lines += [f"The 95% intervals hold the truth too seldom for {', '.join(narrow)}."] * bool(
            narrow
        )
        if varying.empty:
            lines.append("No parameter varies between these people, so there is no correlation.")
        return " ".join(lines) or (
            f"Every correlation is {GOOD_CORRELATION} or more, and no coverage is clearly too low."
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = self.summary(), self.tradeoffs(), self.group()
        return dict(zip(self.table_names, tables, strict=True))

    def write_results(self, folder: Path) -> None:
        super().write_results(folder)
        if self.cohort:
            self.cohort.write(folder)
        if self.fit:
            self.fit.write_results(folder)


def chance_of_coverage(share: float, size: int, cohorts: int) -> float:
    """That true 95% intervals hold the truth as seldom as this, in `cohorts` of `size` people."""
    weight = 1 / _COHORT_CORRELATION - 1
    in_one, in_all = (
        stats.betabinom.pmf(range(size + 1), size, 0.95 * weight, 0.05 * weight),
        np.ones(1),
    )
    for _ in range(cohorts):
        in_all = np.convolve(in_all, in_one)
    return float(np.sum(in_all[: round(share * size * cohorts) + 1]))


def summarise(each: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """The mean over cohorts. Pooled, their differences would pass for recovery of individuals."""
    cohorts = each.assign(rmse=each["rmse"] ** 2).groupby(keys, sort=False)
    table = cohorts[["correlation", "bias", "rmse", "coverage"]].mean()
    table["rmse"] = np.sqrt(table["rmse"])
    if each["replicate"].nunique() > 1:
        table["correlation_se"] = cohorts["correlation"].sem()
    return table.reset_index()


def recovered(cohort: Cohort, fit: Fit, with_individuals: bool = False) -> Record:
    """What is kept of one fit: a few numbers for each parameter, however many people there are."""
    people = fit.individual_summary().drop(columns="warning", errors="ignore").merge(cohort.truth)
    each = dict(list(people.groupby("parameter", sort=False)))

    def correlation(true: str, estimated: str) -> float:
        values, means = each[true]["value"].to_numpy(), each[estimated]["mean"].to_numpy()
        return (
            float(np.corrcoef(values, means)[0, 1]) if np.ptp(values) and np.ptp(means) else np.nan
        )

    rows = [
        {
            "parameter": name,
            "correlation": correlation(name, name),
            "bias": (own["mean"] - own["value"]).mean(),
            "rmse": np.sqrt(((own["mean"] - own["value"]) ** 2).mean()),
            "coverage": own["value"].between(own["lower"], own["upper"]).mean(),
        }
        for name, own in each.items()
    ]
    return {
        "trials": len(cohort.table) / len(cohort.people),
        "recovery": rows,
        "tradeoffs": [{"true parameter": a} | {b: correlation(a, b) for b in each} for a in each],
        "group": group_estimates(cohort, fit).to_dict("records"),
        "individuals": people.to_dict("records") if with_individuals else [],
    }


def _recover_one(experiment: Experiment, size: int, job: Record) -> Record:
    cohort = experiment.cohort(size, job["seed"])
    fit, outcome = experiment.converged_fit(cohort, people=True)
    return outcome | recovered(cohort, fit, with_individuals=job["replicate"] <= _DRAWABLE)


@overload
def recover(
    model: Model, size: int | None = ..., *, replicates: int | None = ..., **options: Any
) -> Recovery: ...
@overload
def recover(
    model: Sequence[Model], size: int | None = ..., *, replicates: int | None = ..., **options: Any
) -> ModelRecovery: ...
def recover(
    model: Model | Sequence[Model],
    size: int | None = None,
    *,
    replicates: int | None = None,
    **options: Any,
) -> Study:
    """Simulate cohorts of `size` people as `simulate` does, and fit them as `Model.fit` does.

    model: given several agents of one task, each is fitted to the cohorts of each.
    replicates: how many cohorts. By default 1, or 10 for each of several agents.
    options: those of `simulate`, of `Model.fit`, and of `cpfit.studies.study.Running`.
    """
    if not isinstance(model, Model):
        if len(model) != 1:
            from cpfit.studies.model_recovery import recover_models

            return recover_models(model, size, replicates, options)
        [model] = model
    if not model.free:
        raise ModelError(f"The agent {model.agent_name} has no free parameter to recover.")
    population, sampling, running = split_options(options)
    replicates = require_count("replicates", 1 if replicates is None else replicates, 1)
    experiment = Experiment.of(model, population, sampling)
    size = checked_size(experiment, size)
    whole_fit = replicates == 1 and running.scheduler is None
    settings = experiment.describe() | {"size": size, "whole_fit": whole_fit}
    if whole_fit:
        return _recover_here(experiment, settings, running)
    jobs = [{"replicate": number + 1} for number in range(replicates)]
    work = partial(_recover_one, experiment, size)
    return Recovery.run([experiment], settings, work, jobs, running)


def checked_size(experiment: Experiment, size: int | None) -> int:
    size = len(experiment.rehearsed(size).people)
    if size < FEWEST_PEOPLE:
        raise ModelError(
            f"Recovery needs at least {FEWEST_PEOPLE} people for a correlation, not {size}."
        )
    return size


def _recover_here(experiment: Experiment, settings: Record, running: Running) -> Recovery:
    """One fit, with all the cores and its own progress."""
    if running.folder is not None:
        require_room(Path(running.folder), Recovery.file_names(), running.overwrite)
    record = seeded(Recovery.asked([experiment], settings, [{"replicate": 1}], running))
    cohort = experiment.cohort(settings["size"], record["seed"])
    fit, outcome = experiment.converged_fit(
        cohort, people=True, is_only=True, cores=running.cores, progress=running.progress
    )
    fit.warn_unless_converged()
    job = {"replicate": 1, "seed": record["seed"]}
    recovery = Recovery(record, [{"job": job} | outcome | recovered(cohort, fit, True)])
    recovery.cohort, recovery.fit = cohort, fit
    if running.folder is not None:
        recovery.write(running.folder, running.overwrite)
    return recovery
