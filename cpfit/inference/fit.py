"""A finished fit: its draws, its summaries, and all that is needed to read them."""

from __future__ import annotations

import json
import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from cpfit.data.writing import write_csv
from cpfit.errors import ConvergenceWarning, CpfitError, ModelError
from cpfit.inference import storage, summaries
from cpfit.inference.covariates import Covariate
from cpfit.inference.pilot import prepare
from cpfit.inference.summaries import as_text
from cpfit.output import FIT_FILES, whole_results, with_seed
from cpfit.parameters import Parameter
from cpfit.registry import TaskLike, load_task, task_names

if TYPE_CHECKING:
    from cpfit.data.trials import Trials
    from cpfit.likelihood import Likelihood
    from cpfit.model import Model
    from cpfit.studies.predictive import PredictiveCheck
    from cpfit.studies.schedules import Headers


class Fit:
    """`idata` is for ArviZ. Its posterior has, for each free parameter NAME, the participants'
    values as NAME, the group's NAME_median, and NAME_spread on the link scale."""

    def __init__(self, idata: xr.DataTree, record: dict[str, Any], task: TaskLike | None) -> None:
        self._idata = idata
        self.record = record
        """What was run, on what, and how it went, as plain JSON values."""
        self._task = task
        self._marginal: Callable[[], xr.Dataset] | None = None

    @classmethod
    def of(
        cls,
        idata: xr.DataTree,
        model: Model,
        trials: Trials,
        record: Mapping[str, Any],
        marginal: Callable[[], xr.Dataset],
    ) -> Fit:
        task = model.task
        choices = {c.role: len(c.levels) for c in task.columns() if c.kind == "choice"}
        described = {
            "task": {"name": task.name, "settings": task.settings, "choices": choices},
            "model": model.options,
            "parameters": [asdict(parameter) for parameter in model.parameters.values()],
            "priors": model.prior_table().to_dict("records"),
            "data": trials.describe(),
            "trials": storage.attach_trials(idata, trials),
        }
        fit = cls(idata, {**record, **described}, model.task)
        vars(fit).update(model=model, trials=trials, _marginal=marginal)
        return fit

    @property
    def idata(self) -> xr.DataTree:
        """Its `log_likelihood` is each participant's, with their own parameters integrated out.
        That takes a moment, and is computed on first use."""
        if self._marginal:
            self._idata["log_likelihood"], self._marginal = self._marginal(), None
        return self._idata

    def __repr__(self) -> str:
        tables = self.group_summary(), self.contrasts(), self.reliability()
        texts = [as_text(table) for table in tables if len(table)]
        verdict = [*self.diagnostics["cautions"], self.notice or "Converged."]
        return "\n\n".join([*texts, "\n".join(verdict)])

    def _repr_html_(self) -> str:
        from cpfit.plots.notebook import fit_html

        return fit_html(self)

    @property
    def diagnostics(self) -> dict[str, Any]:
        return self.record["diagnostics"]

    @property
    def converged(self) -> bool:
        return self.diagnostics["converged"]

    @property
    def warning(self) -> str:
        """Why the fit has not converged, and what to try. Empty if it has."""
        return self.diagnostics["warning"]

    @property
    def notice(self) -> str:
        """What must stand above every figure: the warning, or that the fit is approximate."""
        approximate = "Approximate fit (Laplace). Confirm with --method nuts before you publish."
        return self.warning or approximate * self.diagnostics["approximate"]

    def draws(self, group: str) -> xr.Dataset:
        """One group of `idata`, such as "prior" or "contrasts". Empty if there is none."""
        return self._idata[group].to_dataset() if group in self._idata else xr.Dataset()

    @property
    def posterior(self) -> xr.Dataset:
        return self.draws("posterior")

    @property
    def units(self) -> pd.DataFrame:
        """The participant, and any conditions, of each entry of a parameter's posterior."""
        return pd.DataFrame(self.record["design"]["units"])

    @property
    def covariates(self) -> list[Covariate]:
        """The columns that the formulas name, with a value for each of `units`."""
        saved = self.record.get("covariates", ())
        return [Covariate(**c | {"values": np.array(c["values"])}) for c in saved]

    @cached_property
    def likelihood(self) -> Likelihood:
        """Compiled again, with a sequence for each of `units`. It takes `link_values`."""
        return prepare(self.model, self.trials)[0]

    def link_values(self, count: int) -> np.ndarray:
        """(draw, unit, parameter): evenly spaced posterior draws on the link scale."""
        total = self.posterior.sizes["chain"] * self.posterior.sizes["draw"]
        kept = np.linspace(0, total - 1, min(count, total)).astype(int)
        values = np.zeros((len(kept), len(self.units), len(self.parameters)))
        for column, p in enumerate(self.parameters):
            values[..., column] = p.range.to_link(
                np.concatenate(self.posterior[p.name].values)[kept]
            )
        return values

    @property
    def parameters(self) -> list[Parameter]:
        """The free ones."""
        return [Parameter(**p) for p in self.record["parameters"] if p["name"] in self.posterior]

    @property
    def group_variables(self) -> list[str]:
        """The names in the posterior of the group-level quantities, parameter by parameter."""
        owners = {str(name): v.attrs.get("parameter") for name, v in self.posterior.items()}
        return [name for p in self.parameters for name, owner in owners.items() if owner == p.name]

    @cached_property
    def model(self) -> Model:
        """The model that was fitted, built again from the record."""
        from cpfit.model import Model

        name, settings = self.record["task"]["name"], self.record["task"]["settings"]
        if self._task is None and name not in task_names():
            raise ModelError(
                f"This fit is of the task {name!r}, which is not installed. Opening a fit never "
                "runs code by itself: name the task's file, as in load_fit(path, task='task.py')."
            )
        return Model(load_task(self._task or name, settings), **self.record["model"])

    @cached_property
    def trials(self) -> Trials:
        return storage.detach_trials(self._idata, self.record["trials"], self.model.task)

    def warn_unless_converged(self) -> None:
        if not self.converged:
            warnings.warn(self.warning, ConvergenceWarning, stacklevel=3)

    def flagged(self, table: pd.DataFrame) -> pd.DataFrame:
        """`table`, with a `warning` column if the fit has not converged."""
        return table if self.converged else table.assign(warning=self.warning)

    def group_summary(self, interval: float = 0.95) -> pd.DataFrame:
        """Each group median, coefficient, spread and correlation. Intervals are equal-tailed."""
        return self.flagged(
            summaries.with_diagnostics(self.posterior[self.group_variables], interval)
        )

    def individual_summary(self, interval: float = 0.95) -> pd.DataFrame:
        """Each participant's parameters on the natural scale, in each of their conditions."""
        draws = self.posterior[[parameter.name for parameter in self.parameters]]
        return self.flagged(summaries.of_individuals(draws, self.units, interval))

    def contrasts(self, interval: float = 0.95) -> pd.DataFrame:
        """Each difference and slope that the formulas ask for, on the natural scale, with the
        probability of its direction and a standardised effect size."""
        return self.flagged(summaries.of_contrasts(self.draws("contrasts"), interval))

    def reliability(self, interval: float = 0.95) -> pd.DataFrame:
        """Test-retest correlations and ICCs, for a formula such as "~ session"."""
        return self.flagged(summaries.of_quantities(self.draws("reliability"), interval))

    def sensitivity(self) -> pd.DataFrame:
        """How much the data taught about each group-level quantity, and how its prior matters."""
        return self.flagged(pd.DataFrame(self.record["sensitivity"]))

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write one file, which `load_fit` and plain ArviZ can open."""
        storage.save(self.idata, self.record, Path(path), overwrite)

    @property
    def check(self) -> PredictiveCheck | None:
        """The posterior predictive check that `write` made and kept, if it has."""
        from cpfit.studies.kept_check import restored

        return restored(self.record.get("check", {}))

    def write(
        self,
        folder: str | Path,
        overwrite: bool = False,
        *,
        schedule: Headers | None = None,
        command: str = "",
    ) -> None:
        """Write all that `cpfit fit` does: the fit, its summaries, figures and report.

        schedule: for the report's predictive check, as in `posterior_predictive`.
        command: the command line that made the fit, for the report.
        """
        from cpfit.plots.fit_report import fit_report
        from cpfit.studies.kept_check import run_check

        failure = None
        with whole_results(Path(folder), FIT_FILES, overwrite) as scratch:
            if schedule or self.check is None:
                self.record["check"] = run_check(self, schedule)
            if command:
                self.record["command"] = with_seed(command, self.record["sampling"]["seed"])
            self.write_results(scratch)
            try:
                fit_report(self).write(scratch)
            except Exception as error:  # A figure that cannot be drawn must not cost the fit.
                failure = error
        if failure:
            raise CpfitError(
                f"The fit and its tables are saved in {folder}, but its report failed: {failure!r}"
            ) from failure

    def write_results(self, folder: Path) -> None:
        self.save(folder / "fit.nc")
        write_csv(self.group_summary(), folder / "group_summary.csv")
        write_csv(self.individual_summary(), folder / "individual_summary.csv")
        for name in ("contrasts", "reliability", "sensitivity"):
            if len(table := getattr(self, name)()):
                write_csv(table, folder / f"{name}.csv")
        # JSON has no NaN, which is the R-hat of a single chain.
        numbers = {
            name: None if isinstance(value, float) and not math.isfinite(value) else value
            for name, value in self.diagnostics.items()
        }
        (folder / "diagnostics.json").write_text(json.dumps(numbers, indent=2) + "\n")


def load_fit(path: str | Path, task: TaskLike | None = None) -> Fit:
    """Open a saved fit, or the one in a folder of results. This runs no code from the file.

    `task` is needed only to rebuild `fit.model` for a task that is not installed.
    """
    path = Path(path)
    return Fit(*storage.load(path / "fit.nc" if path.is_dir() else path), task)
