"""Power and false positives against the size of the study."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from cpfit.plots.canvas import Canvas, Panels
from cpfit.plots.style import (
    GUIDE,
    Width,
    looks,
    styled,
    words,
)

if TYPE_CHECKING:
    from cpfit.studies.power import Power


@styled
def plot_power(power: Power, axes: Panels = None, *, width: Width | None = None) -> Figure:
    """The share of cohorts in which the effect is found: where it is planted, and where not."""
    canvas, designs = (
        Canvas.of(axes, 2, 2.4, 2, width),
        power.summary().groupby("design", sort=False),
    )
    # Side by side, so that one design's interval does not hide another's.
    nudges = (
        0.008 * np.ptp(power.settings["sizes"]) * (np.arange(len(designs)) - (len(designs) - 1) / 2)
    )
    key = {}
    marks = {"power": power.settings["target"], "false_positives": 0.05}
    for panel, (name, mark) in zip(canvas.axes, marks.items(), strict=True):
        for (design, cells), look, nudge in zip(designs, looks(len(designs)), nudges, strict=True):
            sizes, ends = cells["size"] + nudge, (cells[f"{name}_lower"], cells[f"{name}_upper"])
            [key[design]] = panel.plot(sizes, cells[name], clip_on=False, **look)
            panel.vlines(sizes, *ends, color=look["color"], alpha=0.6, linewidth=1)
        panel.axhline(mark, **GUIDE)
        panel.set(xlabel="people in all", ylabel=name.replace("_", " "), ylim=(0, None))
        panel.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    canvas.axes[0].set(ylim=(0, 1.03), title=words(power.question))
    canvas.axes[1].set_title("no such effect")
    caption = (
        "Upright lines are 95% Monte Carlo intervals. Dashed lines mark the target power, and the "
        "nominal rate of false positives."
    )
    return canvas.finished(caption, power.stamp, key if len(key) > 1 else None)
