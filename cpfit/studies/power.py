"""Power: how often a planted effect is found, over a grid of cohort sizes and task lengths."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cpfit.errors import LARGEST_COUNT, ModelError, require_count
from cpfit.inference.design import Design
from cpfit.inference.options import Run
from cpfit.model import Model
from cpfit.studies import agreement
from cpfit.studies.experiment import Experiment, group_estimates
from cpfit.studies.population import Population
from cpfit.studies.power_curve import needed_size, share_interval
from cpfit.studies.study import Study, split_options

if TYPE_CHECKING:
    from cpfit.studies.workers import Record

_OF_NUTS = (*Run._fields, "start", "sampler")
_NOMINAL = 0.05


class Power(Study):
    kind, title = "power", "Power"
    table_names = ("power", "nuts_check")

    def __repr__(self) -> str:
        table = self.summary()
        for name in ("power", "false_positives"):
            shares = zip(
                table[name], table.pop(f"{name}_lower"), table.pop(f"{name}_upper"), strict=True
            )
            table[name] = ["{:.0%} ({:.0%} to {:.0%})".format(*share) for share in shares]
        if "stands" in table:
            table["stands"] = table["stands"].map("{:.0%}".format)
        return self._text(table.drop(columns=["cohorts", "null_cohorts"]))

    @cached_property
    def _estimates(self) -> pd.DataFrame:
        """Of the effect in question, from each fit."""
        rows = (r["job"] | r["effect"] | {"method": r["method"]} for r in self.finished)
        return pd.DataFrame(rows)

    def summary(self) -> pd.DataFrame:
        """For each design and size: how often the 95% interval excludes zero on the side of the
        planted effect, and on either side if none is planted. Each has its Monte Carlo interval.
        `stands` is the power if the effect must also stand up to the fit's number of questions."""
        fits, estimates = self.fits().query("not check"), self._estimates.query("not check")
        right_side = np.sign(estimates["lower"]) == np.sign(estimates["value"])
        found = agreement.excludes_zero(estimates) & (right_side | ~estimates["planted"])
        estimates, rows = estimates.assign(found=found), []
        for design, size in product(self.settings["designs"], self.settings["sizes"]):
            cell, statuses = (
                table[(table["design"] == design) & (table["size"] == size)]
                for table in (estimates, fits)
            )
            row = {"design": design, "trials": self.settings["designs"][design], "size": size}
            for name, count, planted in (
                ("power", "cohorts", True),
                ("false_positives", "null_cohorts", False),
            ):
                own = cell.loc[cell["planted"] == planted, "found"]
                lower, upper = share_interval(own.sum(), len(own))
                row |= {
                    name: own.mean(),
                    f"{name}_lower": lower,
                    f"{name}_upper": upper,
                    count: len(own),
                }
            if "stands" in cell:
                row["stands"] = (cell["found"] & cell["stands"])[cell["planted"]].mean()
            row["not_converged"] = (statuses["status"] == "not converged").sum()
            rows.append(row | {"failed": (statuses["status"] == "failed").sum()})
        return pd.DataFrame(rows)

    def nuts_check(self) -> pd.DataFrame:
        """The cohorts that were fitted both ways."""
        fast, exact = (self._estimates.query(rows) for rows in ("method == 'laplace'", "check"))
        return agreement.side_by_side(fast, exact)

    @property
    def question(self) -> str:
        effect = self.settings["effect"]
        return (
            f"{effect['measure']} = {effect['size']:g} in {effect['parameter']} ({effect['who']})"
        )

    @property
    def _false_positives(self) -> tuple[int, int]:
        nulls = self._estimates.query("not check and not planted")
        return int(agreement.excludes_zero(nulls).sum()), len(nulls)

    @property
    def cautions(self) -> list[str]:
        lines, pairs = super().cautions, self.nuts_check()
        if len(pairs) and not agreement.agrees(pairs):
            lines.append("They DISAGREE with NUTS here. Run this study with --method nuts.")
        if share_interval(*self._false_positives)[0] > _NOMINAL:
            lines.append(
                f"FALSE POSITIVES exceed {_NOMINAL:.0%}, so the power is overstated. Let the "
                "formula cover every parameter, and free whatever differs between people."
            )
        return lines

    @property
    def stamp(self) -> str:
        pairs = self.nuts_check()
        disagree = len(pairs) and not agreement.agrees(pairs)
        return super().stamp + (", which DISAGREE with NUTS" if disagree else "")

    @property
    def verdict(self) -> str:
        pairs, (found, count) = self.nuts_check(), self._false_positives
        lines = [agreement.in_words(pairs)] if len(pairs) else []
        if count:
            lower, upper = share_interval(found, count)
            lines.append(
                f"With no such effect, {found} of {count} cohorts show one: {found / count:.1%} "
                f"(95% interval {lower:.1%} to {upper:.1%})."
            )
        if (questions := self._estimates.get("questions", pd.Series([1])).max()) > 1:
            lines.append(
                f"The power is for this one effect, named beforehand. A fit's verdict allows for "
                f"all {questions} of its questions, which leaves the power in the column stands."
            )
        for design, cells in self.summary().query("cohorts > 0").groupby("design", sort=False):
            is_plain = design == "default" or design.startswith("trials=")
            trials = f"{cells['trials'].iloc[0]:g} trials{'' if is_plain else f' ({design})'}"
            lines.append(
                f"For {self.question} and {trials}, {self.settings['target']:.0%} power "
                f"{self._needs(cells)}."
            )
        return "\n".join(lines)

    def _needs(self, cells: pd.DataFrame) -> str:
        """It says nothing about sizes that were not tried."""
        sizes, groups = cells["size"].to_numpy(), self.settings["equal_groups"]
        found = (cells["power"] * cells["cohorts"]).round().to_numpy()
        lower, best, upper = needed_size(
            sizes, found, cells["cohorts"].to_numpy(), self.settings["target"]
        )
        unit = "a group" if groups > 1 else "people"

        def people(size: float) -> int:
            return math.ceil(size / groups)

        if best > sizes.max():
            reached = f"{people(sizes.max())} {unit}, who give {cells['power'].iloc[-1]:.0%}"
            return f"needs more than {reached}. Try larger sizes"
        if best < sizes.min():
            reached = f"{people(sizes.min())} {unit}, who give {cells['power'].iloc[0]:.0%}"
            return f"needs at most {reached}. Try smaller sizes"
        start = people(lower) if lower >= sizes.min() else f"under {people(sizes.min())}"
        end = people(upper) if upper <= sizes.max() else f"over {people(sizes.max())}"
        return f"needs about {people(best)} {unit} (95% interval {start} to {end})"

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"power": self.summary(), "nuts_check": self.nuts_check()}


@dataclass(frozen=True)
class _Work:
    designs: dict[str, Experiment]
    effect: str
    nuts: dict[str, Any]
    """The options of the fits that check the fast ones."""

    def __call__(self, job: Record) -> Record:
        experiment = self.designs[job["design"]]
        population = experiment.population
        if not job["planted"]:
            without = replace(population, effects={**population.effects, self.effect: 0})
            experiment = replace(experiment, population=without)
        cohort = experiment.cohort(job["size"], job["seed"])
        fit, outcome = experiment.converged_fit(cohort, **self.nuts if job["check"] else {})
        estimates = group_estimates(cohort, fit).set_index(["parameter", "term"], drop=False)
        term, contrasts = population.term_of(self.effect), fit.contrasts()
        stands = contrasts.set_index(["parameter", "contrast"])["stands"][term]
        counted = {"stands": bool(stands), "questions": len(contrasts)}
        return outcome | {"effect": estimates.loc[term].to_dict() | counted}


def power(
    model: Model,
    sizes: Sequence[int] | int,
    *,
    trials: Sequence[int] | None = None,
    vary: Mapping[str, Sequence[object] | str] | None = None,
    replicates: int = 100,
    target: float = 0.8,
    checks: int | None = None,
    **options: Any,
) -> Power:
    """The chance of finding the first of `effects`. Any others are present in every cohort.

    sizes: the numbers of people to try, over all groups.
    vary: the task's settings to try, such as {"blocks": [10, 20]}. `trials` is short for one.
    replicates: cohorts with the effect at each point of the grid. Half as many again lack it.
    checks: how many of the fast fits to repeat by NUTS. By default 6.
    options: those of `simulate`, of `Model.fit`, and of `cpfit.studies.study.Running`.
    """
    population, sampling, running = split_options(options)
    if not population.effects:
        raise ModelError(
            "State the effect to detect, such as --effect hazard:patient=0.5 for a group "
            "difference (Cohen's d) or --effect hazard:symptom=0.3 for a correlation."
        )
    if not 0.5 <= target < 1:
        raise ModelError(f"target={target}: give a power from 0.5 to under 1, such as 0.8.")
    sizes = sorted({require_count("size", n, 4) for n in np.atleast_1d(sizes).tolist() or [None]})
    nuts = {"method": "nuts"}
    if sampling.setdefault("method", "laplace") == "laplace":
        checks = require_count("checks", 6 if checks is None else checks, 0)
        nuts |= {name: sampling.pop(name) for name in _OF_NUTS if checks and name in sampling}
    elif checks:
        raise ModelError("With --method nuts there is no fast fit to check. Drop --checks.")
    effect = next(iter(population.effects))
    designs = {
        label: Experiment.of(version, population, sampling)
        for label, version in _versions(model, trials, vary or {}, population).items()
    }
    first = next(iter(designs.values()))
    Experiment.of(model, population, nuts)
    lengths = {label: len(e.rehearsed(sizes[0]).table) / sizes[0] for label, e in designs.items()}
    counts = pd.Series(population.groups).value_counts()
    settings = first.describe() | {
        "sizes": sizes,
        "designs": {label: round(length) for label, length in lengths.items()},
        "effect": _described(effect, first, sizes[0]),
        "equal_groups": len(counts) if counts.nunique() == 1 else 1,
        "target": target,
        "checks": {"count": checks or 0, **nuts},
    }
    cells = [{"design": label, "size": size} for label, size in product(designs, sizes)]
    jobs = _jobs(
        cells, require_count("replicates", replicates, 1, LARGEST_COUNT // len(cells)), checks or 0
    )
    return Power.run([first], settings, _Work(designs, effect, nuts), jobs, running)


def _versions(
    model: Model,
    trials: Sequence[int] | None,
    vary: Mapping[str, Sequence[object] | str],
    population: Population,
) -> dict[str, Model]:
    """The model under each combination of settings."""
    grid = {name: v.split(",") if isinstance(v, str) else list(v) for name, v in vary.items()}
    if trials is not None:
        settings = model.task.declared_settings()
        if "trials" not in settings:
            lengths = [name for name, s in settings.items() if "simulated" in s.meaning]
            raise ModelError(
                f"The length of {model.task.name} is set otherwise than by trials. Say --vary "
                f"SETTING=A,B with one of: {', '.join(lengths or settings)}."
            )
        if "trials" in grid:
            raise ModelError("trials is given twice, by --trials and by --vary. Keep one.")
        grid["trials"] = np.atleast_1d(trials).tolist()
    if grid and population.schedule_from is not None:
        raise ModelError("Your own schedule fixes the trials. Drop --trials and --vary.")
    versions = {}
    for values in product(*grid.values()):
        task = model.task.with_settings(dict(zip(grid, values, strict=True)))
        label = ", ".join(f"{name}={task.settings[name]}" for name in grid)
        versions[label or "default"] = Model(task, **model.options)
    if not versions:
        raise ModelError("Give at least one value for each setting that is to vary.")
    return versions


def _described(effect: str, experiment: Experiment, size: int) -> Record:
    population, (parameter, _, who) = experiment.population, effect.partition(":")
    if not (stated := float(population.effects[effect])):
        raise ModelError(f"{effect}=0 is no effect. The false positives are counted in any case.")
    column = who if who in population.covariates else population.levels[who][0]
    design = Design.of(experiment.model, experiment.cohort(size, 0).trials)
    if (column,) not in design.questions(parameter):
        raise ModelError(
            f"No formula lets {parameter} depend on {column}, so {effect} could never be found. "
            f"Give --formula '{population.formula}', or no formula."
        )
    measure = "r" if who in population.covariates else "d"
    return {"parameter": parameter, "who": who, "measure": measure, "size": stated}


def _jobs(cells: list[Record], replicates: int, checks: int) -> list[Record]:
    """Replicate by replicate, so that a run that is cut short still covers the grid."""
    jobs = [
        {"replicate": number, **cell, "planted": planted, "check": False}
        for number in range(1, replicates + 1)
        for planted in (True, False)[: 1 + number % 2]
        for cell in cells
    ]
    checked = [job | {"check": True} for job in jobs if job["planted"]][:checks]
    return checked + jobs  # The slow ones first, so that no worker is left with one at the end.
