"""Predictive checks: people beside the agents that stand for them."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from cpfit.errors import CpfitError
from cpfit.plots.canvas import Canvas, Panels
from cpfit.plots.marks import name_columns
from cpfit.plots.style import (
    BLACK,
    BLUE,
    GREY,
    GUIDE,
    RED,
    Width,
    looks,
    save_captions,
    save_figure,
    styled,
    words,
)
from cpfit.studies.misses import PATTERN

if TYPE_CHECKING:
    from cpfit.studies.predictive import PredictiveCheck


@styled
def plot_signatures(
    check: PredictiveCheck, axes: Panels = None, *, width: Width | None = None
) -> Figure:
    """Each of the task's signatures, in each group if the check has groups. `axes` needs one
    entry for each row of `check.summary`."""
    table, count = check.signatures, len(check.summary)
    groups = list(dict.fromkeys(table["group"])) if check.grouped_by else [""]
    styles = dict(zip(groups, looks(len(groups)), strict=True))
    canvas = Canvas.of(axes, count, 2.1, 2 if count == 4 else 3, width)
    for panel, (_, own) in zip(canvas.axes, table.groupby(PATTERN, sort=False), strict=True):
        _draw_signature(panel, own, styles, canvas.room(panel)[0])
    key: dict[str, Artist] = {}
    if check.grouped_by:
        for group, look in styles.items():
            key[f"{words(check.grouped_by)}: {group}"] = Line2D([], [], linestyle="", **look)
    key["people ± SE"] = Line2D([], [], color=BLACK, marker="o", linestyle="")
    key["model, 95%"] = Patch(color=GREY if check.grouped_by else BLUE, alpha=0.3, linewidth=0)
    return canvas.finished(_caption(check), check.stamp, key)


def _caption(check: PredictiveCheck) -> str:
    sentences = [
        "Dots are the means of people's own means, with bars of one standard error. Lines and "
        f"bands are the mean and 95% interval of {check.draws} cohorts of agents from the "
        f"{check.kind} that played the task afresh.",
        "Each pattern is tested as a whole, so a few points may stray by chance.",
    ]
    sentences += [
        f"The agents miss {row['measure']} by {row['by']} (a {row['miss']} miss)."
        for row in check.summary.query("not reproduced").to_dict("records")
    ]
    if not check.own_schedule:
        sentences.append("The agents met the task's standard schedule, not the people's own.")
    return " ".join(sentences)


def _draw_signature(
    axes: Axes, table: pd.DataFrame, styles: dict[str, dict[str, Any]], inches: float
) -> None:
    levels = list(dict.fromkeys(table["level"]))
    is_curve = not any(isinstance(level, str) for level in levels)
    # Side by side, so that one group's bars do not hide another's.
    room = 0.25 * np.diff(sorted(levels)).min() if is_curve and len(levels) > 1 else 0.6
    nudges = room * (np.arange(len(styles)) - (len(styles) - 1) / 2) / len(styles)
    for (group, look), nudge in zip(styles.items(), nudges, strict=True):
        own, colour = table[table["group"] == group] if group else table, look["color"]
        x = nudge + (own["level"] if is_curve else own["level"].map(levels.index)).to_numpy(float)
        if is_curve:
            axes.fill_between(x, own["lower"], own["upper"], color=colour, alpha=0.25, linewidth=0)
            axes.plot(x, own["predicted"], color=colour, linewidth=1)
        else:
            thick = min(9, 30 * inches / len(levels) / len(styles))
            axes.vlines(x, own["lower"], own["upper"], color=colour, alpha=0.3, linewidth=thick)
            axes.plot(x, own["predicted"], "_", color=colour, markersize=thick)
        ink: dict[str, Any] = {"color": colour if group else BLACK, "mec": BLACK, "mew": 0.3}
        errors = own.get("observed_se")
        axes.errorbar(x, own["observed"], errors, fmt=look["marker"], ms=3.2, elinewidth=0.7, **ink)
    if is_curve:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=all(x % 1 == 0 for x in levels)))
    else:
        name_columns(axes, [words(level) for level in levels], inches)
    axes.set(xlabel=table["by"].iloc[0], ylabel=table["measure"].iloc[0])


@styled
def plot_choice_calibration(
    check: PredictiveCheck, axes: Panels = None, *, width: Width | None = None
) -> Figure:
    """How often options were chosen, against the probability that they were given."""
    table = _of_a_fit(check.calibration)
    caption = (
        "Options, binned by the probability that the model gave them one step ahead, against how "
        "often they were chosen. A dot's area shows its number of options. The dashed line is "
        "perfect calibration."
    )
    canvas = Canvas.of(axes, 1, 2.4, width=width)
    [axes] = canvas.axes
    axes.axline((0, 0), slope=1, **GUIDE)
    sizes = 4 + 60 * table["options"] / table["options"].max()
    axes.scatter(table["predicted"], table["observed"], s=sizes, color=BLUE, clip_on=False)
    axes.set(xlabel="predicted one step ahead", ylabel="share chosen", xlim=(0, 1), ylim=(0, 1))
    return canvas.finished(caption, check.stamp)


@styled
def plot_fit_by_participant(
    check: PredictiveCheck, axes: Panels = None, *, width: Width | None = None
) -> Figure:
    """Each person's fit beside guessing, from the worst to the best."""
    table = _of_a_fit(check.participants).dropna().sort_values("pseudo_r2")
    caption = (
        "How well the model predicts each participant: 0 is guessing and 1 is perfect. Any red "
        "crosses are people for whom it is not clearly better than guessing."
    )
    canvas = Canvas.of(axes, 1, 2.4, width=width)
    [axes] = canvas.axes
    rank, better = np.arange(1, len(table) + 1), table["better_than_guessing"].to_numpy()
    axes.axhline(0, **GUIDE)
    axes.plot(rank[better], table["pseudo_r2"][better], "o", color=BLUE, markersize=2.5)
    axes.plot(rank[~better], table["pseudo_r2"][~better], "x", color=RED, markersize=3.5)
    axes.set(xlabel="participant, in order of fit", ylabel="pseudo-R²", ylim=(None, 1))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return canvas.finished(caption, check.stamp)


def figures(check: PredictiveCheck) -> dict[str, Figure]:
    found = {"signatures": plot_signatures(check)}
    if len(check.participants):
        found["calibration"] = plot_choice_calibration(check)
        found["participants"] = plot_fit_by_participant(check)
    return found


def save_figures(check: PredictiveCheck, folder: Path) -> None:
    named = {f"predictive_{name}": figure for name, figure in figures(check).items()}
    for name, figure in named.items():
        save_figure(figure, folder / name)
    save_captions(named, folder / "predictive_captions.txt")


def _of_a_fit(table: pd.DataFrame) -> pd.DataFrame:
    if not len(table):
        raise CpfitError("This figure needs a fit. Give it the result of posterior_predictive.")
    return table
