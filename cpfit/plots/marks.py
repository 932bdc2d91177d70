"""The marks that several figures use: densities, intervals, heat maps and their labels."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from cpfit.parameters import Range
from cpfit.plots.style import GREY, SMALL, letters_in, short, wrapped

INTERVALS = "thick and thin lines are 50% and 95% intervals"
_QUANTILES = (0.025, 0.25, 0.5, 0.75, 0.975)
_TICK_ROOM = 0.125  # Inches that a tick label needs across its line.


def density(draws: ArrayLike, within: Range = Range()) -> tuple[np.ndarray, np.ndarray]:  # noqa: B008
    """Points and heights on the natural scale. Smoothing on the link scale respects the bounds."""
    grid, heights, _ = array_stats.kde(np.ravel(within.to_link(np.asarray(draws))), grid_len=256)
    points = within.from_link(grid)
    return points, heights / np.gradient(points, grid)


def intervals(
    axes: Axes,
    places: ArrayLike,
    draws: np.ndarray,
    look: dict[str, Any],
    upright: bool = False,
    weight: float = 1.0,
) -> Line2D:
    """For each column of (draw, place): the median, and the 50% and 95% intervals."""
    lowest, lower, median, upper, highest = np.quantile(draws, _QUANTILES, axis=0)
    lines = axes.vlines if upright else axes.hlines
    lines(places, lowest, highest, color=look["color"], linewidth=0.8 * weight, zorder=3)
    lines(places, lower, upper, color=look["color"], linewidth=2.4 * weight, zorder=3)
    points = (places, median) if upright else (median, places)
    size = (9 if look["marker"] == "_" else 4) * weight
    return axes.plot(*points, linestyle="", ms=size, markerfacecolor="white", zorder=4, **look)[0]


def dots(axes: Axes, x: ArrayLike, y: ArrayLike, look: dict[str, Any], crowd: int) -> Line2D:
    """One for each person, smaller and fainter in a larger `crowd`."""
    size, alpha = np.interp(crowd, [20, 200, 1000], [4, 2.8, 2]), 0.7 if crowd < 200 else 0.5
    return axes.plot(x, y, linestyle="", ms=size, alpha=alpha, markeredgewidth=0, **look)[0]


def say(axes: Axes, title: str, text: str) -> None:
    """For a panel that has nothing true to show."""
    axes.text(0.5, 0.5, text, ha="center", va="center", color=GREY, transform=axes.transAxes)
    axes.set(title=title, xticks=[], yticks=[])
    axes.spines[:].set_visible(False)


def with_interval(name: str, median: float, lower: float, upper: float) -> str:
    return f"{name} = {median:z.2f} [{lower:z.2f}, {upper:z.2f}]".replace("-", "−")


def name_rows(axes: Axes, names: Sequence[object], inches: float = math.inf) -> None:
    """Label places 0, 1, ... from the top down; as many of them as fit in `inches`."""
    step = max(1, math.ceil(len(names) * _TICK_ROOM / inches))
    axes.set_yticks(range(0, len(names), step), [str(name) for name in names[::step]])
    axes.set_ylim(len(names) - 0.5, -0.5)


def name_columns(axes: Axes, names: Sequence[object], inches: float) -> None:
    """Label places 0, 1, ... Long labels are wrapped, or else turned, and then thinned."""
    texts, each = [short(name, 30) for name in names], inches / len(names)
    longest = max(len(word) for text in texts for word in text.split() or [""])
    if each > 0.2 and longest <= letters_in(each - 0.03, SMALL):
        axes.set_xticks(range(len(texts)), [wrapped(text, each - 0.03, SMALL) for text in texts])
    else:
        step = math.ceil((_TICK_ROOM if longest > 2 else 0.18) / each)
        axes.set_xticks(range(0, len(texts), step), texts[::step], rotation=90 * (longest > 2))
    axes.set_xlim(-0.5, len(texts) - 0.5)


def heat_map(
    axes: Axes, matrix: pd.DataFrame, room: tuple[float, float], signed: bool = False
) -> AxesImage:
    """Of probabilities, or of correlations if `signed`. Cells that have room show their number."""
    width, height = room[0] - 0.06 * max(len(short(name)) for name in matrix.index), room[1] - 0.5
    colours = {"cmap": "RdBu", "vmin": -1} if signed else {"cmap": "Blues", "vmin": 0}
    image = axes.imshow(matrix, vmax=1, aspect="auto", interpolation="none", **colours)  # type: ignore[arg-type]
    if width / matrix.shape[1] > 0.27 and height / len(matrix) > 0.12:
        for (row, column), value in np.ndenumerate(matrix.to_numpy()):
            text = "" if np.isnan(value) else f"{value:z.2f}".replace("-", "−")
            if not signed and 1e-9 < value < 0.005:  # Unlikely is not impossible.
                text = f"{value:.0e}".replace("-0", "-")
            ink = "white" if abs(value) > 0.6 else "black"
            axes.text(column, row, text, ha="center", va="center", color=ink, fontsize=SMALL)
    name_columns(axes, list(matrix.columns), max(width, 0.5))
    name_rows(axes, [short(name) for name in matrix.index], max(height, 0.5))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return image
