"""Predictive checks: do agents drawn from the prior, or from a fit, behave as the people did?"""

from __future__ import annotations

import warnings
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
from cpfit.output import PREDICTIVE_FILES, whole_results
from cpfit.registry import TaskLike
from cpfit.studies.one_step import one_step_ahead
from cpfit.studies.regressors import DRAWS, opened
from cpfit.studies.replicates import Replicates
from cpfit.studies.schedules import Headers, Schedules

ALPHA = 0.05
_FEWEST_DRAWS = 40  # With fewer, a 95% interval has no draw outside it.


@dataclass(frozen=True)
class PredictiveCheck:
    kind: str
    """Either "prior" or "posterior"."""
    signatures: pd.DataFrame
    """measure, by, level, participants, trials, observed; predicted, lower, upper; outside."""
    summary: pd.DataFrame
    """A row for each signature: p, whether it is `reproduced`, and its most surprising level."""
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

    def __repr__(self) -> str:
        played = f"{self.draws} cohorts from the {self.kind} played the task (seed {self.seed})."
        return "\n".join([played, self.schedule, "", self.verdict, *self.cautions])

    @property
    def verdict(self) -> str:
        """What the check found, in plain words."""
        missed, count = self.summary[~self.summary["reproduced"]], len(self.summary)
        subject = "The prior allows" if self.kind == "prior" else "The fitted agents reproduce"
        lines = [f"{subject} {count - len(missed)} of the {count} patterns checked."]
        lines += [
            f"Missed: {row['measure']} by {row['by']}. At {row['level']}, people have "
            f"{row['observed']:.3g} and agents {row['predicted']:.3g} "
            f"(95%: {row['lower']:.3g} to {row['upper']:.3g})."
            for row in missed.to_dict("records")
        ]
        if len(missed):
            lines.append(
                "Widen the priors, or free a parameter or choose an agent that can do this."
                if self.kind == "prior"
                else "Many trials expose even a small miss: judge its size against your question. "
                "Another agent, or freeing a parameter such as stickiness, may close it."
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
            for name in ("signatures", "summary", "calibration", "participants"):
                if len(table := getattr(self, name)):
                    write_csv(table, scratch / f"predictive_{name}.csv")
            (scratch / "predictive.txt").write_text(f"{self}\n", encoding="utf-8")
            save_figures(self, scratch / "figures")


def posterior_predictive(
    fit: Fit | str | Path,
    *,
    schedule: Headers | None = None,
    settings: Mapping[str, object] | None = None,
    draws: int = DRAWS,
    random_seed: int | None = None,
    task: TaskLike | None = None,
) -> PredictiveCheck:
    """Let each person's fitted agent play their schedule afresh, once for each of `draws`.

    schedule: the columns that hold the task's hidden truth, such as {"good": "correct"}.
    settings: the true world's, such as {"win_chance": 0.75}. The agents stay as they were fitted.
    task: the file of a task that is not installed.
    """
    require_count("draws", draws, _FEWEST_DRAWS)
    fit = opened(fit, task)
    world = fit.model.task.with_settings(settings or {})
    if list(world.columns()) != list(fit.model.task.columns()):
        raise ModelError(f"The settings {dict(settings or {})} change the task's columns. Refit.")
    schedules = Schedules.of(fit.trials, schedule, fit.model.reset, world)
    values = fit.link_values(draws)
    each = (values[index % len(values)] for index in range(draws))
    check = _check("posterior", fit.likelihood, schedules, each, chosen_seed(random_seed))
    calibration, participants = one_step_ahead(fit, values)
    return replace(
        check,
        cautions=[*check.cautions, *[fit.notice] * bool(fit.notice)],
        notice=fit.notice,
        signatures=fit.flagged(check.signatures),
        summary=fit.flagged(check.summary),
        calibration=fit.flagged(calibration),
        participants=fit.flagged(participants),
    )


def prior_predictive(
    model: Model,
    trials: Trials | Any,
    participants: Any = None,
    *,
    schedule: Headers | None = None,
    draws: int = DRAWS,
    random_seed: int | None = None,
) -> PredictiveCheck:
    """Before fitting: let `draws` cohorts from the model's prior play the people's schedules."""
    require_count("draws", draws, _FEWEST_DRAWS)
    model, trials = model.with_trials(trials, participants)
    schedules = Schedules.of(trials, schedule, model.reset, model.task)
    likelihood, design = prepare(model, trials)
    seed = chosen_seed(random_seed)
    rng = np.random.default_rng([seed, 1])
    cohorts = (design.draw_from_prior(rng)[1] for _ in range(draws))
    return _check("prior", likelihood, schedules, cohorts, seed)


def _check(
    kind: str, likelihood: Likelihood, schedules: Schedules, draws: Iterable[np.ndarray], seed: int
) -> PredictiveCheck:
    replicates = Replicates(likelihood, schedules, np.random.default_rng(seed))
    table, predicted = replicates.compare(draws)
    with warnings.catch_warnings(action="ignore"):  # A level that no agent ever reaches is NaN.
        lower, upper = np.nanquantile(predicted, [ALPHA / 2, 1 - ALPHA / 2], axis=0)
        table = table.assign(predicted=np.nanmean(predicted, axis=0), lower=lower, upper=upper)
    table["outside"] = ~table["observed"].between(lower - 1e-12, upper + 1e-12)
    rows = []
    for _, own in table.groupby(["measure", "by"], sort=False):
        p, worst = surprise_of(own["observed"].to_numpy(), predicted[:, own.index])
        rows.append({**own.iloc[worst], "p": p, "reproduced": p > ALPHA})
    columns = ["measure", "by", "p", "reproduced", "level", "observed", "predicted"]
    summary = pd.DataFrame(rows)[[*columns, "lower", "upper"]]
    cautions = replicates.world_cautions()
    if schedules.invented and not summary["reproduced"].all():
        cautions.append(
            "The agents played the task's schedule, not the people's own, which alone can cause a "
            f"miss. If a column holds it, say --schedule {schedules.invented[0]}=HEADER."
        )
    return PredictiveCheck(
        kind, table, summary, schedules.describe(), cautions, len(predicted), seed
    )


def surprise_of(observed: np.ndarray, predicted: np.ndarray) -> tuple[float, int]:
    """The chance that a replicate strays as far at any level as the data do, and that level.

    Taking the largest standardised distance makes one test of a whole curve. The data are
    treated just like a replicate, so if they are one, p is uniform or larger.
    """
    cohorts = np.vstack([observed, predicted])
    scale = np.maximum(np.nanstd(cohorts, axis=0), 1e-9)
    distance = np.nan_to_num(abs(cohorts - np.nanmean(cohorts, axis=0)) / scale)
    largest = distance.max(axis=1)
    return float(np.mean(largest >= largest[0] - 1e-6)), int(distance[0].argmax())
