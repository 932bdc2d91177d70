"""Groups and conditions: the people, the medians, their differences and their interactions."""

from __future__ import annotations

from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from cpfit.inference.covariates import Covariate
from cpfit.parameters import Parameter
from cpfit.plots import draws
from cpfit.plots.canvas import Canvas, Panels, leading
from cpfit.plots.effects import EFFECT_SIZES, require, standardised
from cpfit.plots.marks import INTERVALS, density, dots, intervals, name_columns, name_rows
from cpfit.plots.style import BLACK, GREY, GUIDE, Width, label, looks, short, styled, words

if TYPE_CHECKING:
    from cpfit.inference.fit import Fit

_MOST_PAIRS = 10
_INK = {"color": BLACK, "marker": "o"}


def differences(
    fit: Fit, by: str | None = None, parameters: draws.Names = None
) -> list[tuple[Parameter, Covariate]]:
    """Each parameter and grouping for which the fit has the groups' medians."""
    return [
        (parameter, factor)
        for factor in draws.factors(fit, by)
        for parameter in draws.free_parameters(fit, parameters)
        if _median(fit, parameter, {factor.name: factor.levels[0]}) is not None
    ]


def _median(fit: Fit, parameter: Parameter, cell: dict[str, str]) -> np.ndarray | None:
    for order in (list(cell), list(cell)[::-1]):
        inside = ", ".join(f"{name}={cell[name]}" for name in order)
        if (found := draws.term(fit, parameter, f"median[{inside}]")) is not None:
            return found
    return None


def _partner(fit: Fit, parameter: Parameter, factor: Covariate) -> Covariate | None:
    """The grouping whose interaction with `factor` is drawn beside it, if the model has one.

    It goes with the condition within people, or else with the later of the two.
    """
    factors = sorted(draws.factors(fit), key=lambda other: other.within)
    names = [other.name for other in factors]
    for other in factors[: names.index(factor.name)] if factor.name in names else ():
        cell = {other.name: other.levels[0], factor.name: factor.levels[0]}
        if _median(fit, parameter, cell) is not None:
            return other
    return None


@styled
def plot_differences(
    fit: Fit,
    axes: Panels = None,
    *,
    by: str | None = None,
    parameters: draws.Names = None,
    width: Width | None = None,
) -> Figure:
    """Two panels for each parameter and grouping: the people, and the groups' differences. In a
    figure of its own, a third shows any interaction with another grouping.

    by: one grouping of the formula. By default all.
    """
    require(found := differences(fit, by, parameters), "groups or conditions", "~ group")
    shown = leading(found, axes, 2)
    partners = [_partner(fit, *pair) if axes is None else None for pair in shown]
    each, height = 3 if any(partners) else 2, max(_height(factor) for _, factor in shown)
    is_simple = all(len(factor.levels) == 2 for _, factor in shown)
    columns = 4 if each == 2 and is_simple and len(shown) > 4 and len(shown) % 2 == 0 else each
    canvas = Canvas.of(axes, each * len(shown), height, columns, width)
    key: dict[str, Line2D] = {}
    for index, ((parameter, factor), partner) in enumerate(zip(shown, partners, strict=True)):
        left, right, *third = canvas.axes[each * index : each * (index + 1)]
        medians = np.array([_median(fit, parameter, {factor.name: at}) for at in factor.levels])
        _people_by_level(left, fit, parameter, factor, partner, medians)
        _differences(right, fit, parameter, factor, medians)
        if partner:
            key |= _interaction(third[0], fit, parameter, factor, partner)
        elif third:
            third[0].set_axis_off()
        for panel in [left, *third] if partner else [left]:
            name_columns(panel, factor.levels, canvas.room(panel)[0])
            panel.set(xlabel=short(words(factor.name), 40), ylabel=label(parameter))
    caption = _caption(fit, list(shown), any(partners))
    return canvas.finished(caption, draws.stamp_with_people(fit), key)


def _caption(fit: Fit, shown: list[tuple[Parameter, Covariate]], has_interaction: bool) -> str:
    drawn = [factor for p, factor in shown if draws.shows_people(fit, p)]
    sentences = [f"Black: the model's median at each level, and the differences; {INTERVALS}."]
    if drawn:
        sentences.append("Coloured dots are people's posterior medians.")
    if any(factor.within for factor in drawn):
        sentences.append("Grey lines join each person's values.")
    sentences.append(draws.about_people(fit, (parameter for parameter, _ in shown)))
    if has_interaction:
        sentences.append("The third column has the median of each group at each level.")
    if any(len(f.levels) == 2 and p.name not in fit.unresolved for p, f in shown):
        sentences.append(EFFECT_SIZES)
    if any(len(_pairs(factor)) == len(factor.levels) - 1 > 1 for _, factor in shown):
        sentences.append("Only the differences from the first level are shown.")
    sentences.append("The intervals are not adjusted for the number of questions.")
    return " ".join(filter(None, sentences))


def _pairs(factor: Covariate) -> list[tuple[int, int]]:
    """Every pair of levels, or if those are too many, the first level with each other one."""
    pairs = list(combinations(range(len(factor.levels)), 2))
    return pairs if len(pairs) <= _MOST_PAIRS else pairs[: len(factor.levels) - 1]


def _height(factor: Covariate) -> float:
    """Room for a row to each pair, and for the levels' names if they must stand upright."""
    lengths = [len(short(level, 30)) for level in factor.levels]
    upright = 0.06 * max(lengths) * (len(lengths) * max(lengths) > 36)
    return max(1.9, 0.9 + 0.13 * len(_pairs(factor))) + upright


def _people_by_level(
    axes: Axes,
    fit: Fit,
    parameter: Parameter,
    factor: Covariate,
    partner: Covariate | None,
    medians: np.ndarray,
) -> None:
    places, look = np.arange(len(medians)), _INK | {"marker": "_"}
    if (values := draws.of_people(fit, parameter)) is None:
        intervals(axes, places, medians.T, look, upright=True)
        return
    # A person who has several units at one level, as in a second condition, gets their mean.
    keys = [fit.units["participant"], factor.values]
    people = pd.Series(np.median(values, axis=0)).groupby(keys, sort=False).mean().unstack()
    people = people.reindex(index=fit.units["participant"].unique(), columns=places).to_numpy()
    x = places + np.random.default_rng(0).uniform(-0.28, 0.08, (len(people), 1))
    # A group keeps its colour from panel to panel.
    colours = np.broadcast_to(0 if factor.within else places, people.shape)
    if partner and not partner.within:
        each = pd.Series(partner.values).groupby(fit.units["participant"], sort=False).first()
        colours = np.broadcast_to(each.to_numpy()[:, None], people.shape)
    for index, own_look in enumerate(looks(colours.max() + 1)):
        own = ~np.isnan(people) & (colours == index)
        dots(axes, x[own], people[own], own_look, len(people))
    if factor.within:
        paths = [path[~np.isnan(path[:, 1])] for path in np.stack([x, people], axis=2)]
        alpha = float(np.interp(len(people), [20, 200], [0.45, 0.15]))
        axes.add_collection(LineCollection(paths, color=GREY, lw=0.4, alpha=alpha, zorder=1))
    intervals(axes, places + 0.24, medians.T, look, upright=True)


def _interaction(
    axes: Axes, fit: Fit, parameter: Parameter, factor: Covariate, partner: Covariate
) -> dict[str, Line2D]:
    key, count = {}, len(partner.levels)
    nudges = np.linspace(-0.12, 0.12, count)
    for level, look, nudge in zip(partner.levels, looks(count), nudges, strict=True):
        cells = [{partner.name: level, factor.name: at} for at in factor.levels]
        medians = np.array([_median(fit, parameter, cell) for cell in cells])
        places = np.arange(len(cells)) + nudge
        axes.plot(places, np.median(medians, axis=1), color=look["color"], linewidth=0.9)
        key[f"{words(partner.name)}: {level}"] = intervals(axes, places, medians.T, look, True)
    return key


def _differences(
    axes: Axes, fit: Fit, parameter: Parameter, factor: Covariate, medians: np.ndarray
) -> None:
    pairs = _pairs(factor)
    gaps = np.array([medians[b] - medians[a] for a, b in pairs]).T
    levels = [short(level, 12) for level in factor.levels]
    names = [f"{levels[b]} − {levels[a]}" for a, b in pairs]
    axes.axvline(0, **GUIDE)
    axes.xaxis.set_major_locator(MaxNLocator(3))
    axes.set_xlabel(f"difference in {label(parameter)}")
    if len(pairs) > 1:
        intervals(axes, np.arange(len(pairs)), gaps, _INK)
        name_rows(axes, names)
        return
    points, heights = density(gaps)
    axes.fill_between(points, heights, color=GREY, alpha=0.3, linewidth=0)
    intervals(axes, [-0.08 * heights.max()], gaps, _INK)
    effect = standardised(fit, parameter, f"{factor.name}[{' - '.join(factor.levels[::-1])}]")
    axes.set(title=effect, xlabel=f"{label(parameter)}\n{names[0]}", yticks=[], ylabel="density")
    axes.set_ylim(-0.16 * heights.max(), None)
