"""True against recovered values, and true against recovered models."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from cpfit.accounts import title_of
from cpfit.plots.canvas import Canvas, Panels
from cpfit.plots.marks import heat_map
from cpfit.plots.style import (
    BLUE,
    GUIDE,
    Width,
    label,
    styled,
)

if TYPE_CHECKING:
    from cpfit.studies.model_recovery import ModelRecovery
    from cpfit.studies.recovery import Recovery


@styled
def plot_recovery(recovery: Recovery, axes: Panels = None, *, width: Width | None = None) -> Figure:
    """For each parameter, every participant's estimate against their true value."""
    parameters, individuals = recovery.parameters, recovery.individuals()
    summary = recovery.summary().set_index("parameter")
    canvas = Canvas.of(axes, len(parameters), 2.4, 2 if len(parameters) == 4 else 3, width)
    for panel, parameter in zip(canvas.axes, parameters, strict=True):
        people = individuals[individuals["parameter"] == parameter.name]
        truth, row = people["value"], summary.loc[parameter.name]
        panel.vlines(truth, people["lower"], people["upper"], color=BLUE, alpha=0.25, linewidth=0.6)
        panel.scatter(truth, people["mean"], s=8, color=BLUE)
        panel.axline((truth.mean(),) * 2, slope=1, **GUIDE)
        correlation = "" if np.isnan(row["correlation"]) else f"r = {row['correlation']:.2f}, "
        panel.set_title(f"{label(parameter)}\n{correlation}coverage {row['coverage']:.0%}")
        panel.set(xlabel="true", ylabel="recovered")
    caption = "Posterior means and 95% intervals. On the dashed line, recovered equals true."
    if (cohorts := len(recovery.finished)) > 1:
        caption += f" The points are of one cohort, and the numbers of all {cohorts}."
    return canvas.finished(caption, recovery.stamp)


@styled
def plot_tradeoffs(
    recovery: Recovery, axes: Panels = None, *, width: Width | None = None
) -> Figure:
    """How each parameter's true values correlate with every parameter's estimates."""
    names = {p.name: label(p) for p in recovery.parameters}
    matrix = recovery.tradeoffs().set_index("true parameter")[list(names)]
    canvas = Canvas.of(axes, 1, 1.9 + 0.2 * len(names), width=width)
    [panel] = canvas.axes
    heat_map(panel, matrix.rename(index=names, columns=names), canvas.room(panel), signed=True)
    panel.set(xlabel="recovered", ylabel="true")
    caption = "Correlations. Off the diagonal, one parameter passes for another."
    return canvas.finished(caption, recovery.stamp)


@styled
def plot_model_recovery(
    recovery: ModelRecovery, axes: Panels = None, *, width: Width | None = None
) -> Figure:
    """The confusion and inversion matrices, for whole cohorts and for single participants."""
    canvas = Canvas.of(axes, 4, 1.9 + 0.15 * len(recovery.agents), 2, width)
    panels = iter(canvas.axes)
    for level in recovery.LEVELS:
        matrices = {
            "P(best fit | simulated)": recovery.confusion(level),
            "P(simulated | best fit)": recovery.inversion(level),
        }
        for (title, matrix), panel in zip(matrices.items(), panels, strict=False):
            heat_map(panel, matrix.rename(index=title_of, columns=title_of), canvas.room(panel))
            panel.set(xlabel="best fit", ylabel="simulated", title=f"{title}, by {level}")
    caption = "Rows of P(best fit | simulated) sum to 1, as do columns of its inversion."
    return canvas.finished(caption, recovery.stamp)
