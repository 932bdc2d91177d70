"""The report of a fit."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd
from matplotlib.figure import Figure

from cpfit.accounts import title_of
from cpfit.parameters import Parameter
from cpfit.plots import chains, differences, draws, effects, posteriors, predictive
from cpfit.plots.marks import with_interval
from cpfit.plots.methods import AROUND, fit_methods, rows_in_use, settings_in_words
from cpfit.plots.page import Report, Section
from cpfit.plots.style import PAGE_HEIGHT, words
from cpfit.plots.tables import number
from cpfit.plots.verdict import bayes_factor, fit_verdict
from cpfit.task import RESETS

if TYPE_CHECKING:
    from cpfit.inference.fit import Fit

GROUP_CAPTION = (
    "Group-level posteriors. A median is the typical person's value, and a spread is the SD "
    "between people. Lower and upper bound the 95% interval; ESS is the effective sample size."
)
EFFECTS_CAPTION = (
    "Differences and slopes, with 95% intervals. The effect size is a difference in SDs between "
    "people (d), or a correlation (r); there is none where people are not known to differ. An "
    "effect stands if its interval still excludes zero when widened to cover all effects at once. "
    "The Bayes factor is for the effect against none, then its range over priors half to twice "
    "as wide."
)
RETEST_CAPTION = "Test-retest correlations and intraclass correlations (ICC), with 95% intervals."
PRIORS_CAPTION = f"Parameters and priors. {AROUND}"


def fit_report(fit: Fit) -> Report:
    record = fit.record
    lines = record["data"].splitlines()
    if not fit.diagnostics["missed"]:  # The rule for them was never used.
        lines[1] = "No trial was missed."
    data = Section("The data as read", lines)
    return Report(
        title=title(fit),
        verdict=fit_verdict(fit),
        sections=[data, _model(fit), _predictions(fit), *estimates(fit), sampling(fit)],
        notice=fit.notice,
        methods=fit_methods(fit),
        versions=record["versions"],
        seed=record["sampling"]["seed"],
        command=record.get("command") or _in_python(fit),
    )


def title(fit: Fit) -> str:
    return f"Fit: {words(fit.record['task']['name'])}, {title_of(fit.record['model']['agent'])}"


def _model(fit: Fit) -> Section:
    record, model = fit.record, fit.record["model"]
    settings = settings_in_words(record["task"]["settings_used"])
    lines = [
        f"Task: {record['task']['name']}" + f" ({settings})" * bool(settings) + ".",
        f"Agent: {title_of(model['agent'])}. {RESETS[model['reset']]}",
        *(f"Formula: {formula}" for formula in model.get("formulas", ())),
        *(f"Adjusted for: {column}" for column in record["design"]["adjusted"]),
        *record["design"]["notes"],
        *(f"{words(p.name).capitalize()}: {p.meaning}." for p in fit.parameters if p.meaning),
    ]
    return Section("The model", lines, tables={PRIORS_CAPTION: pd.DataFrame(rows_in_use(fit))})


def effects_table(fit: Fit) -> pd.DataFrame:
    """`fit.contrasts()`, narrow enough for a page."""
    return pd.DataFrame(
        {
            "parameter": row["parameter"],
            "contrast": draws.readable(row["contrast"]),
            "difference": "{} [{}, {}]".format(
                *(number(row[c]) for c in ("mean", "lower", "upper"))
            )
            + ("" if row["scale"] == "natural" else f" ({row['scale']} scale)"),
            "effect size": with_interval(
                row["measure"], row["effect_size"], row["effect_lower"], row["effect_upper"]
            )
            if pd.notna(row["measure"])
            else None,
            "stands": row["stands"],
            "bayes_factor": bayes_factor(row),
        }
        for row in fit.contrasts().to_dict("records")
    )


def estimates(fit: Fit) -> list[Section]:
    if not fit.parameters:
        return []
    drawable = [p for p in fit.parameters if draws.shows_people(fit, p)]
    grouped, sloped = [], []
    for factor in sorted(draws.factors(fit), key=lambda factor: factor.within):
        own = [parameter for parameter, _ in differences.differences(fit, factor.name)]
        grouped += _pages(partial(differences.plot_differences, fit, by=factor.name), own)
    for score in draws.scores(fit):
        own = [parameter for parameter, _ in effects.slopes(fit, score.name)]
        sloped += _pages(partial(effects.plot_slopes, fit, by=score.name), own)
    asked = [p for p in fit.parameters if any(e.parameter == p.name for e in fit.effects)]
    repeated = [p for p in drawable if effects.retests(fit, p.name)]
    has_sizes = any(effect.measure for effect in fit.effects)
    figures = _numbered(
        group_difference=grouped,
        slopes=sloped,
        contrasts=_pages(partial(effects.plot_contrasts, fit), asked if has_sizes else []),
        retest=_pages(partial(effects.plot_retest, fit), repeated),
    )
    tables = {EFFECTS_CAPTION: effects_table(fit), RETEST_CAPTION: fit.reliability()}
    absent = draws.about_people(fit, (p for p in fit.parameters if p not in drawable))
    return [
        Section("Effects", figures=figures, tables=tables),
        Section(
            "The group",
            figures=_numbered(group=_pages(partial(posteriors.plot_group, fit), fit.parameters)),
            tables={GROUP_CAPTION: fit.group_summary()},
        ),
        Section(
            "Participants",
            [absent] if absent else [],
            _numbered(individuals=_pages(partial(posteriors.plot_individuals, fit), drawable)),
        ),
    ]


def _pages(plot: Callable[..., Figure], parameters: Sequence[Parameter]) -> list[Figure]:
    """One figure of these parameters, or as many as it takes for each to fit on a page."""
    if not parameters:
        return []
    figure = plot(parameters=[parameter.name for parameter in parameters])
    if figure.get_figheight() <= PAGE_HEIGHT or len(parameters) == 1:
        return [figure]
    half = (len(parameters) + 1) // 2
    return _pages(plot, parameters[:half]) + _pages(plot, parameters[half:])


def _numbered(**kinds: list[Figure]) -> dict[str, Figure]:
    return {
        f"{name}_{number}" if number > 1 else name: figure
        for name, figures in kinds.items()
        for number, figure in enumerate(figures, 1)
    }


def _predictions(fit: Fit) -> Section:
    heading, check = "The model against the data", fit.check
    if check is None:
        return Section(heading)
    figures = {f"check_{name}": figure for name, figure in predictive.figures(check).items()}
    patterns = (
        "Each pattern at its most surprising level: the people's mean, and the agents' with its "
        "95% interval. p is the share of simulated cohorts that stray as far as the people do. "
        "Size is the typical gap over all levels, in SDs of the measure over trials."
    )
    gaps = f"The same for the differences in each pattern by {check.grouped_by}."
    tables = {
        caption: table.drop(columns="reproduced", errors="ignore")
        for caption, table in ((patterns, check.summary), (gaps, check.differences))
    }
    return Section(heading, check.schedule.splitlines(), figures, tables)


def sampling(fit: Fit) -> Section:
    heading = "Convergence and priors"
    if not fit.parameters:
        return Section(heading)
    figures = {"convergence": chains.plot_convergence(fit)}
    if len(chains.paired_by_default(fit)) > 1:
        figures["pairs"] = chains.plot_pairs(fit)
    caption = (
        "What the data add. Contraction is the share of the prior's variance that they removed. "
        "A conflict is an estimate far out in its prior's tail. Prior shift is how far the mean "
        "moves, in posterior SDs, under priors half or twice as wide; a conclusion moves if that "
        "changes whether its interval includes zero. Resolved is "
        "the share of the variance between people, net of the formula, that their data pin down."
    )
    return Section(heading, figures=figures, tables={caption: fit.sensitivity()})


def _in_python(fit: Fit) -> str:
    """For a fit that no command made. Its file holds the data and the model."""
    arguments = ", ".join(f"{name}={value!r}" for name, value in fit.sampling_options.items())
    return f'fit = cpfit.load_fit("fit.nc")\nfit.model.fit(fit.trials, {arguments})'
