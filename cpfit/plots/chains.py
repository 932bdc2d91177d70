"""The draws themselves: whether the chains agree, and which quantities trade off."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cpfit.errors import CpfitError, unknown
from cpfit.inference.convergence import GROUP_ESS, GROUP_R_HAT, INDIVIDUAL_R_HAT
from cpfit.plots import draws
from cpfit.plots.canvas import Canvas, Panels
from cpfit.plots.style import BLUE, RED, Width, looks, styled

if TYPE_CHECKING:
    from cpfit.inference.fit import Fit

_MOST_TRACED, _MOST_PAIRED, _MOST_POINTS = 6, 6, 1000


def _diverged(fit: Fit) -> np.ndarray:
    """(chain, draw)"""
    none = np.zeros((fit.posterior.sizes["chain"], fit.posterior.sizes["draw"]), bool)
    return np.asarray(fit.draws("sample_stats").get("diverging", none), bool)


@styled
def plot_convergence(fit: Fit, axes: Panels = None, *, width: Width | None = None) -> Figure:
    """The chains of the group-level quantities: of the six that mixed worst, if there are more."""
    draws.free_parameters(fit)
    table = fit.group_summary().assign(name=fit.group_variables)
    table["ess"] = table[["ess_bulk", "ess_tail"]].min(axis=1)
    worst = table.sort_values(["r_hat", "ess"], ascending=[False, True])[:_MOST_TRACED]
    canvas, diverged = Canvas.of(axes, len(worst), 1.7, 3, width), _diverged(fit)
    chains, length = diverged.shape
    kept = np.arange(0, length, max(1, chains * length // _MOST_POINTS))
    for panel, row in zip(canvas.axes, worst.sort_index().itertuples(), strict=True):
        variable = fit.posterior[row.name]
        lines = [
            panel.plot(kept, chain[kept], color=look["color"], linewidth=0.4, alpha=0.8)[0]
            for chain, look in zip(variable.values, looks(chains), strict=True)
        ]
        panel.plot(diverged.nonzero()[1], variable.values[diverged], "x", color=RED)
        panel.set_title(draws.title(fit, variable))
        panel.set_xlabel(f"draw (R-hat {row.r_hat:.3f}, ESS {row.ess:,.0f})", fontsize=7)
        panel.locator_params(nbins=4)
    limits = f"{GROUP_R_HAT}, and the lesser of the bulk and tail ESS at least {GROUP_ESS}."
    if fit.diagnostics["approximate"]:
        limits = f"{INDIVIDUAL_R_HAT} in an approximate fit. ESS is the effective sample size."
    caption = f"Chains that agree overlap in one level band. R-hat should be at most {limits}"
    if len(table) > len(worst):
        caption += f" These {len(worst)} of {len(table)} quantities have the highest R-hat."
    caption += " Red crosses are divergent draws." * bool(diverged.any())
    key = {f"chain {number}": line for number, line in enumerate(lines, 1)}
    return canvas.finished(caption, fit.stamp, key)


def paired_by_default(fit: Fit) -> list[str]:
    """The medians, and with few parameters the spreads too."""
    terms = ("median", "spread") if len(fit.parameters) < 3 else ("median",)
    return [name for name in fit.group_variables if fit.posterior[name].attrs["term"] in terms]


@styled
def plot_pairs(
    fit: Fit,
    axes: Panels = None,
    *,
    names: Sequence[str] | None = None,
    width: Width | None = None,
) -> Figure:
    """A panel for each pair of group-level quantities; of many, for the six most correlated.

    names: any of `fit.group_variables`. By default the medians, and the spreads if they are few.
    """
    names = paired_by_default(fit) if names is None else list(dict.fromkeys(names))
    if strange := [name for name in names if name not in fit.group_variables]:
        raise CpfitError(unknown("group-level quantity", strange[0], fit.group_variables))
    if len(names) < 2:
        raise CpfitError("A pair plot needs at least two group-level quantities.")
    values, diverged = {n: fit.posterior[n].values.ravel() for n in names}, _diverged(fit).ravel()
    each = {(a, b): np.corrcoef(values[a], values[b])[0, 1] for a, b in combinations(names, 2)}
    shown = sorted(each, key=lambda pair: -abs(each[pair]))[:_MOST_PAIRED]
    canvas = Canvas.of(axes, len(shown), 2.2, 3, width)
    step = max(1, len(diverged) // _MOST_POINTS)
    for panel, (a, b) in zip(canvas.axes, shown, strict=True):
        panel.plot(values[a][::step], values[b][::step], "o", color=BLUE, ms=2, mew=0, alpha=0.35)
        panel.plot(values[a][diverged], values[b][diverged], "x", color=RED)
        x, y = (draws.title(fit, fit.posterior[name]) for name in (a, b))
        panel.set(xlabel=x, ylabel=y, title=f"r = {each[a, b]:z.2f}".replace("-", "−"))
        panel.xaxis.set_major_locator(MaxNLocator(3))
    caption = "Dots are posterior draws. A narrow ridge means that two quantities trade off."
    if len(each) > len(shown):
        caption += f" These {len(shown)} of {len(each)} pairs are the most correlated."
    caption += " Red crosses are divergent draws." * bool(diverged.any())
    return canvas.finished(caption, fit.stamp)
