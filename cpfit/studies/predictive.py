"""Predictive checks: do agents drawn from the prior, or from a fit, behave as the people did?"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cpfit.data.messages import listed
from cpfit.data.trials import Trials
from cpfit.data.writing import write_csv
from cpfit.errors import ModelError, require_count
from cpfit.inference.fit import Fit
from cpfit.inference.options import chosen_seed
from cpfit.inference.pilot import prepare
from cpfit.likelihood import Likelihood
from cpfit.model import Model
from cpfit.output import PREDICTIVE_FILES, PREDICTIVE_TABLES, whole_results
from cpfit.registry import TaskLike
from cpfit.studies import misses
from cpfit.studies.grouping import Grouping
from cpfit.studies.one_step import one_step_ahead
from cpfit.studies.regressors import DRAWS, opened
from cpfit.studies.replicates import Replicates
from cpfit.studies.schedules import Headers, Schedules

_FEWEST_DRAWS = 40  # With fewer, a 95% interval has no draw outside it.


@dataclass(frozen=True)
class PredictiveCheck:
    kind: str
    """Either "prior" or "posterior"."""
    signatures: pd.DataFrame
    """For each level of each pattern, in each `group` if there are groups: the people's mean,
    `observed`, and the agents', `predicted`."""
    summary: pd.DataFrame
    """A row for each signature: p, whether it is `reproduced`, the `size` of any `miss`, and its
    most surprising level."""
    schedule: str
    """Which parts of the schedule were the people's own."""
    cautions: list[str]
    draws: int
    seed: int
    calibration: pd.DataFrame = field(default_factory=pd.DataFrame)
    """from, to, options, predicted, observed. Empty for the prior."""
    participants: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Each person's fit beside guessing. Empty for the prior."""
    notice: str = ""
    """The fit's, which is also among the `cautions`."""
    stamp: str = ""
    """The fit's, for above each figure."""
    grouped_by: str = ""
    differences: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Like `summary`, for the differences between the groups. Empty without groups."""
    trials: pd.DataFrame = field(default_factory=pd.DataFrame)
    """What the agents did, in as many replicates as were to be kept."""
    settings: dict[str, Any] = field(default_factory=dict)
    """Those of the task's settings that shaped the simulated world."""
    own_schedule: bool = True
    """Whether the agents met the hidden truth that the people met."""

    def __repr__(self) -> str:
        played = f"{self.draws} cohorts from the {self.kind} played the task (seed {self.seed})."
        return "\n".join([played, self.schedule, "", self.verdict, *self.cautions])

    @property
    def verdict(self) -> str:
        """What the check found, in plain words."""
        missed, count = self.summary[~self.summary["reproduced"]], len(self.summary)
        subject = "The prior allows" if self.kind == "prior" else "The fitted agents reproduce"
        grades = missed["miss"].value_counts()
        sizes = ", ".join(f"{n} {grade}" for grade, n in grades.items())
        first = f"{subject} {count - len(missed)} of the {count} patterns checked"
        lines = [f"{first} (misses: {sizes})." if sizes else f"{first}."]
        lines += [_miss(row, row.get("group")) for row in missed.to_dict("records")]
        if len(self.differences):
            unlike = self.differences[~self.differences["reproduced"]]
            lines.append(
                f"{subject} the differences by {self.grouped_by} in "
                f"{len(self.differences) - len(unlike)} of {len(self.differences)} patterns."
            )
            lines += [_miss(row, row["groups"]) for row in unlike.to_dict("records")]
        if (missed["miss"] != "slight").any():
            lines.append(
                "Widen the priors, or free a parameter or choose an agent that can do this."
                if self.kind == "prior"
                else "Another agent, or freeing another parameter, may come closer."
            )
        return "\n".join(lines + (self._one_step_verdict() if len(self.participants) else []))

    def _one_step_verdict(self) -> list[str]:
        bins, people = self.calibration, self.participants.query("choices > 0")
        gap = np.average(abs(bins["observed"] - bins["predicted"]), weights=bins["options"])
        unclear = people.loc[~people["better_than_guessing"], "participant"].tolist()
        return [
            f"One step ahead, predicted and observed choice rates are {gap:.3f} apart on average. "
            f"The likeliest option was chosen {people['accuracy'].mean():.0%} of the time "
            f"(guessing: {people['guessing_accuracy'].mean():.0%}).",
            f"The model clearly beats guessing for {len(people) - len(unclear)} of "
            f"{len(people)} participants." + f" It does not for {listed(unclear)}." * bool(unclear),
        ]

    def write(self, folder: str | Path, overwrite: bool = False) -> None:
        """Write the tables, the verdict and the figures."""
        from cpfit.plots.predictive import save_figures

        with whole_results(Path(folder), PREDICTIVE_FILES, overwrite) as scratch:
            for name in PREDICTIVE_TABLES:
                if len(table := getattr(self, name)):
                    write_csv(table, scratch / f"predictive_{name}.csv")
            (scratch / "predictive.txt").write_text(f"{self}\n", encoding="utf-8")
            save_figures(self, scratch / "figures")


def posterior_predictive(
    fit: Fit | str | Path,
    *,
    by: str | None = None,
    participants: Any = None,
    keep_trials: int = 0,
    schedule: Headers | None = None,
    settings: Mapping[str, object] | None = None,
    draws: int = DRAWS,
    random_seed: int | None = None,
    task: TaskLike | None = None,
) -> PredictiveCheck:
    """Let each person's fitted agent play their schedule afresh, once for each of `draws`.

    by: a column whose groups are checked one by one, and against each other. A score is split
    at its median. participants: the file that holds it, if the fit was not given that.
    keep_trials: how many of the simulated cohorts to keep, as the result's `trials`.
    schedule: the columns that hold the task's hidden truth, such as {"good": "correct"}.
    settings: the true world's, such as {"win_chance": 0.75}. The agents stay as they were fitted.
    task: the file of a task that is not installed.
    """
    require_count("draws", draws, _FEWEST_DRAWS)
    require_count("keep_trials", keep_trials, 0, draws)
    fit = opened(fit, task)
    world = fit.model.task.with_settings(settings or {})
    if list(world.columns()) != list(fit.model.task.columns()):
        raise ModelError(f"The settings {dict(settings or {})} change the task's columns. Refit.")
    schedules = Schedules.of(fit.trials, schedule, fit.model.reset, world)
    values = fit.link_values(draws)
    each = (values[index % len(values)] for index in range(draws))
    trials = fit.trials if participants is None else fit.trials.with_participants(participants)
    as_fitted = {c.name: "categories" if c.levels else "number" for c in fit.covariates}
    grouping = Grouping.of(trials, by, as_fitted.get(by or ""))
    seed = chosen_seed(random_seed)
    check = _check("posterior", fit.likelihood, schedules, grouping, each, keep_trials, seed)
    calibration, people = one_step_ahead(fit, values)
    return replace(
        check,
        cautions=[*check.cautions, *[fit.notice] * bool(fit.notice)],
        notice=fit.notice,
        stamp=fit.stamp,
        differences=fit.flagged(check.differences),
        signatures=fit.flagged(check.signatures),
        summary=fit.flagged(check.summary),
        calibration=fit.flagged(calibration),
        participants=fit.flagged(people),
    )


def prior_predictive(
    model: Model,
    trials: Trials | Any,
    participants: Any = None,
    *,
    by: str | None = None,
    keep_trials: int = 0,
    schedule: Headers | None = None,
    draws: int = DRAWS,
    random_seed: int | None = None,
) -> PredictiveCheck:
    """Before fitting: let `draws` cohorts from the model's prior play the people's schedules."""
    require_count("draws", draws, _FEWEST_DRAWS)
    require_count("keep_trials", keep_trials, 0, draws)
    model, trials = model.with_trials(trials, participants)
    schedules = Schedules.of(trials, schedule, model.reset, model.task)
    likelihood, design = prepare(model, trials)
    seed = chosen_seed(random_seed)
    rng = np.random.default_rng([seed, 1])
    cohorts = (design.draw_from_prior(rng)[1] for _ in range(draws))
    return _check(
        "prior", likelihood, schedules, Grouping.of(trials, by), cohorts, keep_trials, seed
    )


def _check(
    kind: str,
    likelihood: Likelihood,
    schedules: Schedules,
    grouping: Grouping,
    draws: Iterable[np.ndarray],
    keep_trials: int,
    seed: int,
) -> PredictiveCheck:
    replicates = Replicates(likelihood, schedules, grouping, np.random.default_rng(seed))
    table, predicted, trials = replicates.compare(draws, keep_trials)
    table = misses.with_predictions(table, predicted)
    summary = misses.judged(table, predicted, "group")
    cautions = replicates.world_cautions()
    if schedules.invented and not summary["reproduced"].all():
        cautions.append(
            "The agents played the task's schedule, not the people's own, which alone can cause a "
            f"miss. If a column holds it, say --schedule {schedules.invented[0]}=HEADER."
        )
    unused = [] if grouping.column else ["group"]
    return PredictiveCheck(
        kind,
        table.drop(columns=unused),
        summary.drop(columns=unused),
        schedules.describe(),
        cautions,
        len(predicted),
        seed,
        grouped_by=grouping.column,
        differences=misses.between_groups(table, predicted),
        trials=trials,
        settings=schedules.settings_used(),
        own_schedule=not schedules.invented,
    )


def _miss(row: Mapping[str, Any], who: str | None) -> str:
    return (
        f"A {row['miss']} miss: {row['measure']} by {row['by']}. At {row['level']}"
        f"{f' ({who})' if who else ''}, people have {row['observed']:.3g} and agents "
        f"{row['predicted']:.3g} (95%: {row['lower']:.3g} to {row['upper']:.3g})."
    )
