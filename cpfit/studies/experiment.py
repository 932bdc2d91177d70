"""One simulated experiment: draw a cohort and fit it. Every study repeats one of these."""

from __future__ import annotations

import hashlib
import sys
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cpfit.errors import ConvergenceWarning
from cpfit.inference.design import Design
from cpfit.inference.options import Run, Sampling
from cpfit.model import Model
from cpfit.studies.population import Population
from cpfit.studies.schedules import Schedules
from cpfit.studies.simulation import Cohort, draw_cohort, resolved

if TYPE_CHECKING:
    from cpfit.inference.fit import Fit
    from cpfit.studies.workers import Record

_DIAGNOSTICS = (
    "method",
    "converged",
    "warning",
    "max_r_hat",
    "min_ess_bulk",
    "min_ess_tail",
    "divergences",
)


@dataclass(frozen=True)
class Experiment:
    model: Model
    population: Population
    sampling: dict[str, Any]
    """Options of `Model.fit`, without the seed, the cores and the progress."""

    @classmethod
    def of(cls, model: Model, population: Population, sampling: Mapping[str, Any]) -> Experiment:
        """A model without a formula gets one for any groups, covariates and sessions."""
        model, population = resolved(model, population)
        varies = any(priors.spread for priors in model.priors.values())
        if varies and population.formula and not model.options["formulas"]:
            options: dict[str, Any] = model.options | {"formulas": [population.formula]}
            model = Model(model.task, **options)
        Sampling.of(sampling).checked_start(model)
        return cls(model, population, dict(sampling))

    def cohort(self, size: int | None, seed: int) -> Cohort:
        return draw_cohort(self.model, self.population, size, seed)

    def rehearsed(self, size: int | None) -> Cohort:
        """A trial cohort, so that bad input is refused at once and not by every worker."""
        cohort = self.cohort(size, 0)
        Design.of(*self.model.with_trials(cohort.trials))
        return cohort

    def fit(self, cohort: Cohort, **changes: Any) -> Fit:
        quietly = {"random_seed": cohort.seed, "cores": 1, "progress": False}
        return self.model.fit(cohort.trials, **self.sampling | quietly | changes)

    def converged_fit(
        self, cohort: Cohort, people: bool = False, is_only: bool = False, **changes: Any
    ) -> tuple[Fit, Record]:
        """A fit that fails is made again by NUTS, with the runs that it needs. With the fit comes
        what a study keeps of how it went.

        people: their own estimates are wanted too, and so must converge as well.
        is_only: it is the study's only fit, so a run of NUTS that the user has set stays as it is.
        """
        options = self.sampling | changes
        is_fast, is_set = options.get("method") == "laplace", options.keys() & set(Run._fields)
        tries = [changes]
        if is_fast or (is_set and not is_only):
            tries.append(changes | {"method": "nuts"} | dict.fromkeys(Run._fields))
        for attempt in tries:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                fit = self.fit(cohort, **attempt)
                if people and fit.converged:
                    fit.individuals()
            if not (warning := fit.warning or fit.blind_warning):
                break
        outcome = {"converged": not warning, "warning": warning, "refitted": attempt is not changes}
        return fit, diagnosed(fit) | outcome

    @property
    def notes(self) -> list[str]:
        formulas = [f"Each fit has the formula {text}." for text in self.model.options["formulas"]]
        return [*formulas, *self.population.notes]

    def describe(self) -> Record:
        """All that its results depend on. Tables and code are given as checksums."""
        task, default = self.model.task, Population()
        population = {f.name: getattr(self.population, f.name) for f in fields(default)}
        source = getattr(sys.modules.get(type(task).__module__), "__file__", None)
        # A script that defines a task may well be edited elsewhere between two runs.
        has_own_file = source and type(task).__module__ != "__main__" and Path(source).is_file()
        code = _checksum(Path(str(source)).read_bytes()) if has_own_file else None
        priors = self.model.prior_table().set_index("parameter")
        return {
            "task": {"name": task.name, "settings": task.settings, "code": code},
            "model": self.model.options,
            "parameters": {n: ", ".join(filter(None, row)) for n, *row in priors.itertuples()},
            "population": {
                name: _plain(value)
                for name, value in population.items()
                if value and value != getattr(default, name)
            },
            "sampling": _plain(self.sampling),
        }


def diagnosed(fit: Fit) -> Record:
    """What every study keeps of how a fit went."""
    return {name: fit.diagnostics[name] for name in _DIAGNOSTICS}


def group_estimates(cohort: Cohort, fit: Fit) -> pd.DataFrame:
    """Each group-level estimate whose true `value` is known."""
    from cpfit.inference.summaries import of_quantities

    estimates = of_quantities(fit.posterior[fit.group_variables], 0.95)
    return estimates.merge(cohort.group) if len(estimates) else estimates


def _plain(value: Any) -> Any:
    if isinstance(value, Schedules):
        arrays = b"".join(entry.tobytes() for entry in value.given.values())
        return {"trials": _plain(value.trials.table), "columns": _checksum(arrays)}
    if isinstance(value, pd.DataFrame):
        return _checksum(value.to_csv(index=False).encode())
    if is_dataclass(value):
        return _plain(vars(value))
    if isinstance(value, Mapping):
        return {name: _plain(entry) for name, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(entry) for entry in value]
    if isinstance(value, str):  # So that 0.5 is the same, typed or not.
        try:
            return float(value)
        except ValueError:
            return value
    return value.item() if isinstance(value, np.generic) else value


def _checksum(content: bytes) -> str:
    return f"checksum {hashlib.sha256(content).hexdigest()[:12]}"
