"""The group's posteriors over their priors, and each participant's."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from cpfit.parameters import Parameter, Range
from cpfit.plots import draws
from cpfit.plots.canvas import Canvas, Panels, leading
from cpfit.plots.marks import INTERVALS, density, intervals, name_rows, say
from cpfit.plots.style import BLUE, GUIDE, Width, label, looks, short, styled, wrapped

if TYPE_CHECKING:
    from cpfit.inference.fit import Fit

_MOST_NAMED = 30


@styled
def plot_group(
    fit: Fit, axes: Panels = None, *, parameters: draws.Names = None, width: Width | None = None
) -> Figure:
    """A panel for each parameter's group median, and for each spread, over its prior."""
    shown = [
        (parameter, str(variable.name))
        for parameter in draws.free_parameters(fit, parameters)
        for variable in draws.labelled(fit.posterior, parameter=parameter.name)
        if variable.kind in ("median", "spread")
    ]
    shown = list(leading(shown, axes))
    # A spread for each group needs room for the group's name.
    height = (
        1.5 if all(fit.posterior[name].term in ("median", "spread") for _, name in shown) else 2.0
    )
    canvas = Canvas.of(axes, len(shown), height, 4 if len(shown) > 6 else 2, width)
    for panel, (parameter, name) in zip(canvas.axes, shown, strict=True):
        _over_prior(panel, parameter, fit.posterior[name], fit.draws("prior")[name])
    key = {"posterior": Line2D([], [], color=BLUE), "prior": Line2D([], [], **GUIDE)}
    caption = (
        "A median is the typical person's value, and a spread is the SD between people. Under "
        f"each posterior, the dot is its median, and {INTERVALS}."
    )
    return canvas.finished(caption, fit.stamp, key)


def _over_prior(
    axes: Axes, parameter: Parameter, posterior: xr.DataArray, prior: xr.DataArray
) -> None:
    name, scale = posterior.attrs["term"], posterior.attrs["scale"]
    within = parameter.range if name == "median" else Range()
    points, heights = density(posterior, within)
    axes.fill_between(points, heights, color=BLUE, alpha=0.25, linewidth=0)
    axes.plot(points, heights, color=BLUE)
    before, prior_heights = density(prior, within)
    axes.plot(before, prior_heights, **GUIDE)
    # The prior's tails would squeeze the posterior to a line, so only its middle must show.
    ends = [*np.quantile(posterior, [0.001, 0.999]), *np.quantile(prior, [0.25, 0.75])]
    margin = 0.08 * np.ptp(ends)
    left, right = min(ends) - margin, max(ends) + margin
    top = max(heights.max(), np.interp(np.linspace(left, right), before, prior_heights).max())
    intervals(axes, [-0.1 * top], posterior.values.reshape(-1, 1), looks(1)[0])
    described = draws.readable(name) + f" (SD of {scale} values)" * (scale != "natural")
    axes.set(xlim=(left, right), ylim=(-0.2 * top, 1.05 * top), yticks=[], ylabel="density")
    axes.set(title=label(parameter), xlabel="group median" if name == "median" else described)
    axes.xaxis.set_major_locator(MaxNLocator(4))


@styled
def plot_individuals(
    fit: Fit,
    axes: Panels = None,
    *,
    by: str | None = None,
    parameters: draws.Names = None,
    width: Width | None = None,
) -> Figure:
    """A panel for each parameter, with everybody in order of their value. Few people are named.

    by: the grouping of the formula to colour them by. By default its first.
    """
    shown = leading(draws.free_parameters(fit, parameters), axes)
    groups = draws.groups_of_people(fit, by)
    names = [short(", ".join(map(str, unit)), 18) for unit in fit.units.to_numpy()]
    named = len(names) <= _MOST_NAMED
    height, columns = (0.75 + 0.125 * len(names), 3) if named else (2.1, 2)
    canvas, marks = Canvas.of(axes, len(shown), height, columns, width), []
    for panel, parameter in zip(canvas.axes, shown, strict=True):
        if (values := draws.of_people(fit, parameter)) is None:
            say(panel, label(parameter), fit.unresolved.get(parameter.name, "not available"))
        elif named:
            marks = _named(panel, values, groups, names)
            panel.set_xlabel(wrapped(label(parameter), canvas.room(panel)[0] - 0.4, 8))
        else:
            marks = _ranked(panel, values, groups)
            panel.set_ylabel(label(parameter))
    spans = INTERVALS if named else "lines are 95% intervals"
    each = "a person" if fit.units.shape[1] == 1 else "a person in one condition"
    caption = f"Each dot is the posterior median of {each}; {spans}. "
    key = dict(zip(groups, marks, strict=True)) if len(marks) > 1 else None
    caption += draws.about_people(fit, shown)
    return canvas.finished(caption.strip(), draws.stamp_with_people(fit), key)


def _named(
    axes: Axes, values: np.ndarray, groups: dict[str, np.ndarray], names: list[str]
) -> list[Line2D]:
    order = np.argsort(-np.median(values, axis=0), kind="stable")
    place = np.argsort(order)
    name_rows(axes, [names[unit] for unit in order])
    axes.xaxis.set_major_locator(MaxNLocator(4))
    return [
        intervals(axes, place[units], values[:, units], look, weight=0.9)
        for units, look in zip(groups.values(), looks(len(groups)), strict=True)
    ]


def _ranked(axes: Axes, values: np.ndarray, groups: dict[str, np.ndarray]) -> list[Line2D]:
    """Group after group, so that a thousand people still form shapes that can be compared."""
    lower, median, upper = np.quantile(values, [0.025, 0.5, 0.975], axis=0)
    marks, first, count = [], 1, len(median)
    for members, look in zip(groups.values(), looks(len(groups)), strict=True):
        units = members[np.argsort(median[members])]
        place, first = first + np.arange(len(units)), first + len(units)
        line = {"color": look["color"], "alpha": 0.35, "linewidth": min(1, 170 / count)}
        axes.vlines(place, lower[units], upper[units], **line)
        size = 2.5 if count < 200 else 1.8
        marks += axes.plot(place, median[units], linestyle="", ms=size, mew=0, **look)
    axes.set_xlabel("estimates, sorted" + " within each group" * (len(groups) > 1))
    return marks
