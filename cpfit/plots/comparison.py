"""Models side by side."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from cpfit.plots.canvas import Canvas, Panels
from cpfit.plots.marks import name_rows
from cpfit.plots.style import BLUE, GUIDE, SMALL, Width, short, styled

if TYPE_CHECKING:
    from cpfit.studies.comparison import Comparison


@styled
def plot_comparison(
    comparison: Comparison, axes: Panels = None, *, width: Width | None = None
) -> Figure:
    """Two panels: how far each model is behind the best, and how many people seem to follow it."""
    table, labels = comparison.table, comparison.labels
    names = [textwrap.fill(short(labels[name], 80), 28) for name in table["model"]]
    row_height = max(0.28, 0.13 * max(name.count("\n") + 1.5 for name in names))
    canvas, rows = Canvas.of(axes, 2, 0.9 + row_height * len(table), 2, width), range(len(table))
    behind, common = canvas.axes
    errors = 2 * table["se_diff"].fillna(0)
    behind.errorbar(table["elpd_diff"], rows, xerr=errors, fmt="o", color=BLUE, ms=4)
    behind.axvline(0, **GUIDE)
    behind.locator_params("x", nbins=3)
    behind.set_xlabel("ELPD less the best model's")
    # Beside guessing, the gaps between models can be too small to see.
    for row, model in zip(rows, table.itertuples(), strict=True):
        if model.elpd_diff:
            error = "" if np.isnan(model.se_diff) else f" ± {2 * model.se_diff:,.0f}"
            is_near = model.elpd_diff > table["elpd_diff"].min() / 2
            side = "right" if is_near else "left"
            text = f"{model.elpd_diff:,.0f}{error}".replace("-", "−")
            behind.annotate(
                text,
                (model.elpd_diff, row),
                (0, 4),
                textcoords="offset points",
                fontsize=SMALL,
                ha=side,
            )
    bars = common.barh(rows, table["frequency"].fillna(0), color=BLUE, height=0.6)
    shares = ["" if np.isnan(p) else f"PXP {p:.2f}" for p in table["pxp"]]
    common.bar_label(bars, shares, padding=3, fontsize=SMALL)
    common.set(xlabel="share of participants", xlim=(0, 1.45), xticks=[0, 0.5, 1])
    common.spines["bottom"].set_bounds(0, 1)
    for panel in canvas.axes:
        name_rows(panel, names)
    caption = (
        "ELPD is the expected log predictive density of a new participant, summed over all, and "
        "lines are two standard errors. PXP is the protected exceedance probability: the chance "
        "that the model is the commonest."
    )
    is_approximate = any(fit["approximate"] for fit in comparison.record["fits"].values())
    stamp = "Approximate fits" if is_approximate else ""
    if comparison.failed:
        stamp = f"NOT CONVERGED: {'; '.join(labels[name] for name in comparison.failed)}"
    return canvas.finished(caption, stamp)
