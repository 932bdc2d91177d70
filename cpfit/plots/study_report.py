"""The report of a recovery, calibration or power study."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from cpfit.agents.habits import HABITS
from cpfit.data.messages import counted
from cpfit.plots import fit_report
from cpfit.plots.calibration import plot_calibration
from cpfit.plots.methods import AROUND, NUTS, agent_in_words, method_in_words
from cpfit.plots.page import Answer, Report, Section, Tone
from cpfit.plots.power import plot_power
from cpfit.plots.recovery import plot_model_recovery, plot_recovery, plot_tradeoffs
from cpfit.plots.style import joined, words

if TYPE_CHECKING:
    from cpfit.studies.study import Study
    from cpfit.studies.workers import Record

_CAPTIONS = {
    "recovery": "Recovery of individuals: the correlation of posterior means with the truth, "
    "their bias and root mean squared error, and the share of 95% intervals that hold the truth.",
    "tradeoffs": "The correlation of each row's true values with each column's estimates.",
    "group_recovery": "Recovery of the group level. For an effect, also the share of 95% "
    "intervals that exclude zero.",
    "confusion": "Confusion: how often each column's agent fits best, given the row's data.",
    "inversion": "Inversion: how often the row's agent made the data, given the column's best fit.",
    "calibration": "Calibration: the mean rank of the truth (ideally 0.5), the coverage of the "
    "95% interval, and the test of uniform ranks, corrected for the number of quantities.",
    "power": "Power and false positives, with 95% Monte Carlo intervals. Stands is the power "
    "when every question of the formula is allowed for.",
    "nuts_check": "Cohorts that were fitted both ways: the shift of the fast fit's mean in "
    "posterior SDs, and the ratio of the posterior SDs.",
}


def _parameter_recovery(study: Study) -> str:
    return (
        f"We fitted {_cohorts(study)}, and compared each person's posterior "
        "mean and 95% interval with their true value (Wilson & Collins, 2019)."
    )


def _model_recovery(study: Study) -> str:
    return (
        f"For each agent we simulated {_cohorts(study)}, fitted every agent to each, and counted "
        "how often each had the highest leave-one-participant-out predictive density (Vehtari et "
        "al., 2017; Wilson & Collins, 2019)."
    )


def _calibration(study: Study) -> str:
    return (
        f"In simulation-based calibration (Talts et al., 2018), we drew {_cohorts(study)} from "
        "the priors, fitted each, and tested whether the ranks of the true values among thinned "
        "posterior draws were uniform, correcting for the number of quantities."
    )


def _power(study: Any) -> str:
    lengths = joined(dict.fromkeys(study.settings["designs"].values()))
    checked = len(study.nuts_check())
    return (
        f"We planted {words(study.question)} in {counted(study.record['replicates'], 'cohort')} "
        f"for each design and size ({joined(study.settings['sizes'])} people; {lengths} trials). "
        "Power was the share of cohorts whose 95% interval excluded zero on the side of that "
        "effect. Further cohorts without it gave the rate of false positives."
    ) + f" As a check, {counted(checked, 'cohort')} had a second fit, by {NUTS}." * bool(checked)


def _cohorts(study: Study) -> str:
    size = study.settings["size"]
    return f"{counted(study.record['replicates'], 'simulated cohort')} of {size:,} people"


class _Kind(NamedTuple):
    question: str
    figures: dict[str, Callable[[Any], Figure]]
    procedure: Callable[[Any], str]


_KINDS = {
    "recovery": _Kind(
        "Can the parameters be recovered?",
        {"recovery": plot_recovery, "tradeoffs": plot_tradeoffs},
        _parameter_recovery,
    ),
    "model recovery": _Kind(
        "Can the agents be told apart?", {"model_recovery": plot_model_recovery}, _model_recovery
    ),
    "calibration": _Kind(
        "Are the posteriors calibrated?", {"calibration": plot_calibration}, _calibration
    ),
    "power": _Kind("How large must the study be?", {"power": plot_power}, _power),
}


def study_report(study: Study) -> Report:
    kind, record = _KINDS[study.kind], study.record
    figures = {name: plot(study) for name, plot in kind.figures.items()}
    tables = {_CAPTIONS[name]: t for name, t in study.tables().items() if name in _CAPTIONS}
    sections = [*_design(study), Section("Results", figures=figures, tables=tables)]
    if fit := getattr(study, "fit", None):  # A recovery of one cohort keeps its whole fit.
        sections += [*fit_report.estimates(fit), fit_report.sampling(fit)]
    answer, *details = study.verdict.splitlines()[::-1]
    failed = answer.startswith("FAILED")
    return Report(
        title=f"{study.title}: {words(record['task'])}",
        verdict=[
            _convergence(study),
            Answer(kind.question, answer, "bad" if failed else "plain", details),
        ],
        sections=sections,
        notice=study.notice,
        methods=_methods(study),
        versions=record["versions"],
        seed=record["seed"],
        command=record["command"],
    )


def _convergence(study: Study) -> Answer:
    converged = (study.fits()["status"] == "converged").mean()
    tone: Tone = "bad" if converged < 0.5 else "mixed" if study.cautions else "good"
    return Answer("Did the fits converge?", study.tally, tone, study.cautions)


def _experiments(study: Study) -> list[Record]:
    """What `Experiment.describe` said of each agent."""
    return list(study.settings.get("agents", {"": study.settings}).values())


def _design(study: Study) -> list[Section]:
    experiments = _experiments(study)
    simulated = [
        {"agent": e["model"]["agent"], "setting": words(name), "value": _stated(value)}
        for e in experiments
        for name, value in (e["task"]["settings"] | e["population"] | e["sampling"]).items()
    ]
    priors = [
        {"agent": e["model"]["agent"], "parameter": name, "status, scale and priors": text}
        for e in experiments
        for name, text in e["parameters"].items()
        if text != "fixed at 0" or name not in (habit.name for habit in HABITS)
    ]
    formulas = dict.fromkeys(text for e in experiments for text in e["model"]["formulas"])
    caption = "The settings of the task, and those of the cohorts and fits that were not defaults."
    return [
        Section("The simulated data", tables={caption: pd.DataFrame(simulated)}),
        Section(
            "The model",
            [f"Formula: {formula}" for formula in formulas],
            tables={f"Parameters and priors. {AROUND}": pd.DataFrame(priors)},
        ),
    ]


def _stated(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name}={entry}" for name, entry in value.items())
    return ", ".join(map(_stated, value)) if isinstance(value, list) else str(value)


def _methods(study: Study) -> str:
    record, fits = study.record, study.fits().query("status != 'failed'")
    agents = joined(agent_in_words(experiment["model"]) for experiment in _experiments(study))
    methods = fits.loc[~fits["check"], "method"] if "check" in fits else fits["method"]
    by = method_in_words("laplace" in set(methods))
    sentences = [
        f"Using cpfit {record['versions']['cpfit']}, we simulated the {words(record['task'])} "
        f"task with {agents}.",
        _KINDS[study.kind].procedure(study),
        f"The hierarchical fits used {by}. There {'were' if len(study.results) > 1 else 'was'} "
        f"{study.tally}",
    ]
    if refitted := sum(result.get("refitted", False) for result in study.results):
        sentences.append(f"Of these, {refitted} failed at first and were fitted again by {NUTS}.")
    if len(study.results) < record["planned"]:
        sentences.append(f"THE STUDY IS UNFINISHED: {record['planned']:,} fits were planned.")
    return " ".join(sentences)
