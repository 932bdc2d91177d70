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

from cpfit.accounts import account_of, settings_of_model
from cpfit.data.writing import write_csv
from cpfit.errors import ConvergenceWarning, CpfitError, ModelError
from cpfit.inference import storage, summaries
from cpfit.inference.contrasts import Contrast, contrast_table, read_contrasts
from cpfit.inference.covariates import Covariate
from cpfit.inference.options import Run, Sampling
from cpfit.inference.pilot import prepare
from cpfit.inference.rebuilding import rebuilt
from cpfit.inference.sensitivity import is_unresolved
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
    values as NAME, the group's NAME_median, and NAME_spread on the link scale.

    With a formula, those values are drawn towards each person's own group. To plot or test
    people, use `individual_summary`, which is blind to the groups.
    """

    def __init__(self, idata: xr.DataTree, record: dict[str, Any], task: TaskLike | None) -> None:
        self._idata = idata
        self.record = record
        """What was run, on what, and how it went, as plain JSON values."""
        self._task = task
        self._marginal: Callable[[], xr.Dataset] | None = None
        self._options: Sampling | None = None

    @classmethod
    def of(
        cls,
        idata: xr.DataTree,
        model: Model,
        trials: Trials,
        record: Mapping[str, Any],
        marginal: Callable[[], xr.Dataset],
        options: Sampling,
    ) -> Fit:
        task = model.task
        choices = {c.role: len(c.levels) for c in task.columns() if c.kind == "choice"}
        described = {
            "task": {
                "name": task.name,
                "settings": task.settings,
                "settings_used": settings_of_model(model),
                "choices": choices,
            },
            "agent": account_of(model)._asdict(),
            "model": model.options,
            "parameters": [asdict(parameter) for parameter in model.parameters.values()],
            "priors": model.prior_table().to_dict("records"),
            "data": trials.describe(),
            "trials": storage.attach_trials(idata, trials),
        }
        fit = cls(idata, {**record, **described}, model.task)
        vars(fit).update(model=model, trials=trials, _marginal=marginal, _options=options)
        return fit

    @property
    def idata(self) -> xr.DataTree:
        """Its `log_likelihood` is each participant's, with their own parameters integrated out.
        That takes a moment, and is computed on first use."""
        if self._marginal:
            self._idata["log_likelihood"], self._marginal = self._marginal(), None
        return self._idata

    def __repr__(self) -> str:
        brief = ["sd", "p_direction", "bayes_factor_lower", "bayes_factor_upper"]
        contrasts = self.contrasts().drop(columns=brief, errors="ignore")
        tables = self.group_summary(), contrasts, self.reliability()
        texts = [as_text(table) for table in tables if len(table)]
        verdict = [*self.diagnostics["cautions"], self.notice or "Converged."]
        if self.converged and self.blind_warning:
            verdict.append(self.blind_warning)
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
        """What must be read with the numbers: the warning, or that the fit is approximate."""
        approximate = "Approximate fit. Confirm with --method nuts before you publish."
        return self.warning or approximate * self.diagnostics["approximate"]

    @property
    def stamp(self) -> str:
        """What stands above every figure."""
        if not self.converged:
            return "NOT CONVERGED"
        return "Approximate fit" if self.diagnostics["approximate"] else ""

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

    @property
    def covariates_asked_about(self) -> list[Covariate]:
        """Without those that are only adjusted for."""
        return [c for c in self.covariates if c.name not in self.record["design"]["adjusted"]]

    @cached_property
    def likelihood(self) -> Likelihood:
        """Compiled again, with a sequence for each of `units`. It takes `link_values`."""
        return prepare(self.model, self.trials)[0]

    @property
    def needs_blinding(self) -> bool:
        """Whether `posterior` draws people towards what the formulas expect of them."""
        is_group = self.diagnostics["participants"] > 1
        return bool(is_group and self.parameters and self.record.get("covariates"))

    @property
    def has_individuals(self) -> bool:
        """False only if a blind fit is still to be made, and its task is not at hand."""
        is_made = not self.needs_blinding or "blind_posterior" in self._idata
        return is_made or self._has_task

    def individuals(self, blind: bool = True) -> xr.Dataset:
        """Each parameter's draws for each of `units`. With a formula they come from a second fit
        that ignores its columns, which runs on first use and is then kept."""
        if not (blind and self.needs_blinding):
            return self.posterior[[parameter.name for parameter in self.parameters]]
        if "blind_posterior" not in self._idata:
            from cpfit.inference.fitting import fit_blind

            options = self._options or Sampling.of(self.sampling_options)
            made = fit_blind(self.model, self.trials, options)
            self._idata["blind_posterior"], self.record["blind"] = made
            if self.converged and self.blind_warning:
                warnings.warn(self.blind_warning, ConvergenceWarning, stacklevel=3)
        return self.draws("blind_posterior")

    @property
    def blind_warning(self) -> str:
        """Why the blind fit, if one has run, has not converged."""
        warning = self.record["blind"]["diagnostics"]["warning"] if "blind" in self.record else ""
        return warning and f"The blind fit of individuals has {warning}"

    @property
    def unresolved(self) -> dict[str, str]:
        """The parameters in which people cannot be told apart, each with the reason."""
        if self.diagnostics["participants"] == 1:
            return {}
        shared = [row["parameter"] for row in self.record["priors"] if row["status"] == "shared"]
        vague = [row["parameter"] for row in self.record["sensitivity"] if is_unresolved(row)]
        return dict.fromkeys(vague, "not resolved") | dict.fromkeys(shared, "shared")

    @property
    def sampling_options(self) -> dict[str, Any]:
        """The arguments with which `Model.fit` repeats this fit."""
        done = self.record["sampling"]
        options = {"method": self.diagnostics["method"], "random_seed": done["seed"]}
        if done["runs"] and done["runs"][0] != Run()._asdict():
            options |= done["runs"][0]
        if done["sampler"] == "metropolis":
            options.pop("target_accept", None)
        if done["sampler"] == "pymc":
            options["sampler"] = "pymc"
        if done.get("start"):
            options["start"] = done["start"]
        return options

    def link_values(self, count: int, blind: bool = False) -> np.ndarray:
        """(draw, unit, parameter): evenly spaced posterior draws on the link scale."""
        draws = self.individuals(blind) if self.parameters else self.posterior
        total = draws.sizes["chain"] * draws.sizes["draw"]
        kept = np.linspace(0, total - 1, min(count, total)).astype(int)
        values = np.zeros((len(kept), len(self.units), len(self.parameters)))
        for column, p in enumerate(self.parameters):
            values[..., column] = p.range.to_link(np.concatenate(draws[p.name].values)[kept])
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

    @property
    def _has_task(self) -> bool:
        return self._task is not None or self.record["task"]["name"] in task_names()

    @cached_property
    def model(self) -> Model:
        """The model that was fitted, built again from the record."""
        name, settings = self.record["task"]["name"], self.record["task"]["settings"]
        if not self._has_task:
            raise ModelError(
                f"This fit is of the task {name!r}, which is not installed. Opening a fit never "
                "runs code by itself: name the task's file, as in load_fit(path, task='task.py')."
            )
        return rebuilt(load_task(self._task or name, settings), self.record)

    @cached_property
    def trials(self) -> Trials:
        return storage.detach_trials(self._idata, self.record["trials"], self.model.task)

    def warn_unless_converged(self) -> None:
        if not self.converged:
            warnings.warn(self.warning, ConvergenceWarning, stacklevel=3)

    def flagged(self, table: pd.DataFrame, blind: bool = False) -> pd.DataFrame:
        """`table`, with a `warning` column if the fit has not converged. One that is `blind`
        also rests on the blind fit."""
        if not self.converged:
            return table.assign(warning=self.warning)
        return table.assign(warning=self.blind_warning) if blind and self.blind_warning else table

    def group_summary(self, interval: float = 0.95) -> pd.DataFrame:
        """Each group median, coefficient, spread and correlation. Intervals are equal-tailed."""
        return self.flagged(
            summaries.with_diagnostics(self.posterior[self.group_variables], interval)
        )

    def individual_summary(self, interval: float = 0.95, *, blind: bool = True) -> pd.DataFrame:
        """Each participant's parameters on the natural scale, in each of their conditions.

        blind: they owe nothing to the formula's columns, and so can be plotted and tested against
        them. False gives the formula's own estimates, which must not be.
        """
        table = summaries.of_individuals(self.individuals(blind), self.units, interval)
        return self.flagged(table, blind)

    @cached_property
    def effects(self) -> list[Contrast]:
        """The draws behind each row of `contrasts`."""
        return read_contrasts(self.draws("contrasts"), self.unresolved)

    def contrasts(self, interval: float = 0.95) -> pd.DataFrame:
        """Each difference and slope that the formulas ask for: its size on the natural scale and
        standardised, its Bayes factor, and whether it `stands` up to the number of questions."""
        return self.flagged(contrast_table(self.effects, interval))

    def reliability(self, interval: float = 0.95) -> pd.DataFrame:
        """Test-retest correlations and ICCs, for a formula such as "~ session"."""
        return self.flagged(summaries.of_quantities(self.draws("reliability"), interval))

    def sensitivity(self) -> pd.DataFrame:
        """How much the data taught about each group-level quantity, and how its prior matters."""
        table = pd.DataFrame(self.record["sensitivity"])
        return self.flagged(table.drop(columns=["kind", "distance"], errors="ignore"))

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write one file, which `load_fit` and plain ArviZ can open."""
        if self.has_individuals:
            self.individuals()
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
        if self.has_individuals:
            write_csv(self.individual_summary(), folder / "individual_summary.csv")
        for name in ("contrasts", "reliability", "sensitivity"):
            if len(table := getattr(self, name)()):
                write_csv(table, folder / f"{name}.csv")
        # JSON has no NaN, which is the R-hat of a single chain.
        numbers = {
            name: None if isinstance(value, float) and not math.isfinite(value) else value
            for name, value in self.diagnostics.items()
        }
        if "blind" in self.record:
            numbers["individuals_converged"] = not self.blind_warning
        (folder / "diagnostics.json").write_text(json.dumps(numbers, indent=2) + "\n")


def load_fit(path: str | Path, task: TaskLike | None = None) -> Fit:
    """Open a saved fit, or the one in a folder of results. This runs no code from the file.

    `task` is needed only to rebuild `fit.model` for a task that is not installed.
    """
    path = Path(path)
    return Fit(*storage.load(path / "fit.nc" if path.is_dir() else path), task)
