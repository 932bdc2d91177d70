"""Symptom slopes, effect sizes and reliability."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from cpfit.errors import CpfitError
from cpfit.inference.covariates import Covariate
from cpfit.parameters import Parameter
from cpfit.plots import draws
from cpfit.plots.canvas import Canvas, Panels, leading
from cpfit.plots.marks import dots, name_rows, say, with_interval
from cpfit.plots.style import (
    BLACK,
    BLUE,
    GREY,
    GUIDE,
    SMALL,
    Width,
    label,
    looks,
    short,
    styled,
    words,
)
from cpfit.plots.tables import number

if TYPE_CHECKING:
    from cpfit.inference.fit import Fit

EFFECT_SIZES = (
    "d is a difference over the estimated SD between people, and r a correlation of their true "
    "values; brackets hold 95% intervals."
)
_QUANTILES = (0.5, 0.025, 0.975)


def slopes(
    fit: Fit, by: str | None = None, parameters: draws.Names = None
) -> list[tuple[Parameter, Covariate]]:
    return [
        (parameter, score)
        for score in draws.scores(fit, by)
        for parameter in draws.free_parameters(fit, parameters)
        if draws.term(fit, parameter, f"{score.name}[per SD]") is not None
    ]


def require(found: object, what: str, formula: str) -> None:
    if not found:
        raise CpfitError(f'This fit has no {what}. Fit it with a formula such as "{formula}".')


def standardised(fit: Fit, parameter: Parameter, contrast: str) -> str:
    """Such as "d = 0.52 [0.10, 0.93]". Empty where people are not known to differ."""
    for effect in fit.effects:
        if (effect.parameter, effect.name) == (parameter.name, contrast) and effect.measure:
            return with_interval(effect.measure, *effect.size())
    return ""


@styled
def plot_slopes(
    fit: Fit,
    axes: Panels = None,
    *,
    by: str | None = None,
    parameters: draws.Names = None,
    width: Width | None = None,
) -> Figure:
    """A panel for each parameter and numeric covariate: the people, and the fitted line.

    by: one numeric covariate of the formula. By default all.
    """
    require(found := slopes(fit, by, parameters), "slope", "~ symptoms")
    shown = leading(found, axes)
    canvas = Canvas.of(axes, len(shown), 2.2, 2 if len(shown) == 4 else 3, width)
    for panel, (parameter, score) in zip(canvas.axes, shown, strict=True):
        name, within = f"{score.name}[per SD]", parameter.range
        if (values := draws.of_people(fit, parameter)) is not None:
            people = np.median(values, axis=0)
            dots(panel, score.mean + score.sd * score.values, people, looks(1)[0], len(people))
        grid = np.linspace(score.values.min(), score.values.max(), 30)
        at_mean = within.to_link(draws.term(fit, parameter, "median"))
        slope = np.asarray(draws.term(fit, parameter, name))
        lines = within.from_link(at_mean + np.outer(grid, slope))
        median, lower, upper = np.quantile(lines, _QUANTILES, axis=1)
        raw = score.mean + score.sd * grid
        panel.fill_between(raw, lower, upper, color=BLACK, alpha=0.2, linewidth=0, zorder=3)
        panel.plot(raw, median, color=BLACK, zorder=4)
        panel.set(xlabel=short(words(score.name), 40), ylabel=label(parameter))
        panel.set_title(standardised(fit, parameter, name))
    sentences = [
        "The line is the model's median, with any other covariates at their average, and the band "
        "is its 95% interval. Any dots are people's posterior medians.",
        draws.about_people(fit, (parameter for parameter, _ in shown)),
        "r is the model's correlation of the true values with the score, with a 95% interval that "
        "is not adjusted for the number of questions.",
    ]
    return canvas.finished(" ".join(filter(None, sentences)), draws.stamp_with_people(fit))


@styled
def plot_contrasts(
    fit: Fit, axes: Panels = None, *, parameters: draws.Names = None, width: Width | None = None
) -> Figure:
    """One panel with every difference, slope and interaction, and whether it stands."""
    require(effects := fit.effects, "effect", "~ group")
    labels = {p.name: label(p) for p in draws.free_parameters(fit, parameters)}
    shown = [effect for effect in effects if effect.parameter in labels]
    require(shown, "effect on those parameters", "~ group")
    canvas = Canvas.of(axes, 1, 0.7 + 0.28 * len(shown), width=width or "double")
    [panel], most = canvas.axes, 26 if width == "single" else 60
    panel.axvline(0, **GUIDE)
    names = []
    for row, effect in enumerate(shown):
        if effect.measure:
            median, *own = effect.size()
            panel.hlines(row, *effect.standardised(effect.simultaneous), color=BLUE, linewidth=0.8)
            panel.hlines(row, *own, color=BLUE, linewidth=2.4)
            panel.plot(median, row, "o", color=BLUE, ms=5, mfc=BLUE if effect.stands else "white")
        else:
            _unstandardised(panel, row, np.quantile(effect.difference, _QUANTILES), effect.stands)
        contrast = short(draws.readable(effect.name), most - 4)
        measure = f" ({effect.measure})" if effect.measure else ""
        names.append(f"{short(labels[effect.parameter], most)}\n{contrast}{measure}")
    name_rows(panel, names)
    reach = max(0.5, *np.abs(panel.get_xlim()))
    panel.set(xlabel="effect size", xlim=(-reach, reach))
    key = {
        "95% interval": Line2D([], [], color=BLUE, linewidth=2.4),
        "simultaneous 95%": Line2D([], [], color=BLUE, linewidth=0.8),
    }
    caption = (
        "d is a difference over the estimated SD between people, and r a correlation. Thick lines "
        f"are 95% intervals. Thin lines hold all {len(effects)} effects at once with a probability "
        "of 95%, and a dot is filled if its thin line excludes zero."
    )
    if not all(effect.measure for effect in shown):
        caption += (
            " Where people are not known to differ there is no SD to divide by, and the plain "
            "difference is written with its 95% interval; in bold if it stands."
        )
    return canvas.finished(caption, fit.stamp, key if len(effects) > 1 else None)


def _unstandardised(axes: Axes, row: int, quantiles: np.ndarray, stands: bool) -> None:
    text = "{} [{}, {}]".format(*map(number, quantiles))
    font = {"color": BLACK, "weight": "bold"} if stands else {"color": GREY}
    box = {"facecolor": "white", "linewidth": 0, "pad": 1}
    place = {"ha": "center", "va": "center", "transform": axes.get_yaxis_transform()}
    axes.text(0.5, row, f"Δ = {text}", {"size": SMALL, **font, **place}, bbox=box)


def retests(fit: Fit, parameters: draws.Names = None) -> list[tuple[Parameter, Covariate, str]]:
    """Each parameter, with each later level of a condition in which people have their own."""
    return [
        (parameter, factor, later)
        for parameter in draws.free_parameters(fit, parameters)
        for factor in fit.covariates
        if draws.labelled(fit.draws("reliability"), parameter=parameter.name, across=factor.name)
        for later in factor.levels[1:]
    ]


@styled
def plot_retest(
    fit: Fit, axes: Panels = None, *, parameters: draws.Names = None, width: Width | None = None
) -> Figure:
    """For each parameter, a panel for each later session or condition against the first."""
    require(found := retests(fit, parameters), "repeated measurements", "~ session")
    shown = leading(found, axes)
    canvas = Canvas.of(axes, len(shown), 2.2, 3 if len(shown) % 3 == 0 else 2, width)
    for panel, (parameter, factor, later) in zip(canvas.axes, shown, strict=True):
        if (people := draws.of_people(fit, parameter)) is None:
            say(panel, label(parameter), fit.unresolved.get(parameter.name, "not available"))
            continue
        first, values = factor.levels[0], np.median(people, axis=0)
        table = pd.Series(values).groupby([fit.units["participant"], factor.values]).mean()
        both = table.unstack()[[0, factor.levels.index(later)]].dropna().to_numpy()
        dots(panel, both[:, 0], both[:, 1], {"color": BLUE, "marker": "o"}, len(both))
        ends = values.min(), values.max()
        panel.plot(ends, ends, **GUIDE)
        statistic = "correlation" + f"[{first}, {later}]" * (len(factor.levels) > 2)
        [r] = draws.labelled(
            fit.draws("reliability"), parameter=parameter.name, statistic=statistic
        )
        x, y = (short(f"{words(factor.name)} {level}", 30) for level in (first, later))
        title = f"{label(parameter)}\n{with_interval('r', *np.quantile(r, _QUANTILES))}"
        panel.set(xlabel=x, ylabel=y, title=title)
    caption = (
        "Dots are people's posterior medians, and the dashed line is no change. r is the "
        "model's test-retest correlation, with its 95% interval. Each occasion's dots were "
        "estimated apart, and their noise makes them line up less well than the true values. "
    )
    caption += draws.about_people(fit, (parameter for parameter, *_ in shown))
    return canvas.finished(caption.strip(), draws.stamp_with_people(fit))
