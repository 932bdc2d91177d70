"""What the fitted agents computed on each trial, beside the rows of the user's own files."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

from cpfit.data.columns import BLANK
from cpfit.errors import require_count
from cpfit.inference.fit import Fit, load_fit
from cpfit.likelihood import Likelihood
from cpfit.registry import TaskLike

DRAWS = 200


def regressors(
    fit: Fit | str | Path, draws: int = DRAWS, sd: bool = False, task: TaskLike | None = None
) -> pd.DataFrame:
    """A row for each trial that was read, in the order of the files, with all their columns.

    Each regressor is its mean over `draws` posterior draws; `sd` adds its standard deviation as
    NAME_sd. It is NaN where what it describes did not happen, as on a missed trial.
    `task` is the file of a task that is not installed.
    """
    fit = opened(fit, task)
    mean, deviation = moments(_each_draw(fit, draws))
    results = mean.join(deviation.add_suffix("_sd")) if sd else mean
    trials = fit.trials
    source = trials.table[[]] if trials.source is None else trials.source
    ours = trials.table[["missed", "scored"]].join(results)
    if "participant" not in source:
        ours.insert(0, "participant", trials.table["participant"])
    table = source.join(ours.rename(columns=lambda name: _unused(name, source, ours)))
    if trials.source is not None:
        # Line 0 marks a missed trial that the files leave out altogether.
        table = table[table["source_line"] > 0].sort_values(["source_file", "source_line"])
    return fit.flagged(table.reset_index(drop=True), blind=True)


def opened(fit: Fit | str | Path, task: TaskLike | None) -> Fit:
    return fit if isinstance(fit, Fit) else load_fit(fit, task)


def moments(tables: Iterator[pd.DataFrame]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The mean and standard deviation of tables of one shape, with only one in memory at a time."""
    first = next(tables)
    origin = first.to_numpy()  # Sums of differences from it lose no digits to a large mean.
    total, squares, count = np.zeros_like(origin), np.zeros_like(origin), 1
    with np.errstate(invalid="ignore"):
        for table in tables:
            difference = np.where(np.isinf(origin), 0, table.to_numpy() - origin)
            total += difference
            squares += difference * difference
            count += 1
        variance = (squares - total**2 / count) / (count - 1)
    mean, deviation = origin + total / count, np.sqrt(np.maximum(variance, 0))
    deviation[np.isnan(mean)] = np.nan
    return (
        pd.DataFrame(mean, first.index, first.columns),
        pd.DataFrame(deviation, first.index, first.columns),
    )


def _each_draw(fit: Fit, draws: int) -> Iterator[pd.DataFrame]:
    require_count("draws", draws, 2)
    likelihood = fit.likelihood
    blanked: Callable[[pd.DataFrame], pd.DataFrame] | None = None
    for values in fit.link_values(draws, blind=True):
        table = _with_surprise(likelihood, likelihood.by_trial(values))
        blanked = blanked or _blanking(likelihood, table.columns)
        yield blanked(table)


def _with_surprise(likelihood: Likelihood, table: pd.DataFrame) -> pd.DataFrame:
    """With how unexpected and how uncertain each choice was, scored or not."""
    added = {}
    for column in likelihood.model.task.columns():
        if column.kind == "choice":
            p = table[[f"p_{column.role}_{level}" for level in column.levels]].to_numpy()
            chosen = p[np.arange(len(p)), likelihood.rows.table[column.role]]
            with np.errstate(divide="ignore"):
                added[f"surprise_at_{column.role}"] = -np.log(chosen)
            added[f"entropy_at_{column.role}"] = special.entr(p).sum(axis=1)
    return pd.concat([table, pd.DataFrame(added, table.index)], axis=1)


def _blanking(likelihood: Likelihood, names: pd.Index) -> Callable[[pd.DataFrame], pd.DataFrame]:
    """Compiled steps give every number on every trial. This removes those that mean nothing."""
    rows = likelihood.rows.table
    missed, blank = rows["missed"].to_numpy(), np.zeros((len(rows), len(names)), bool)
    blank[:, names == "loglik"] = (likelihood.rows.choices == 0)[:, None]
    # An agent's own errors may not say which column they belong to.
    blank[:, names.str.contains("prediction_error") & ~names.str.contains("_at_")] = missed[:, None]
    for column in likelihood.model.task.columns():
        if column.levels:
            role, levels = re.escape(column.role), "|".join(map(re.escape, column.levels))
            absent = (rows[column.role] == BLANK).to_numpy()
            blank[:, names.str.fullmatch(rf".*_at_{role}(?:_(?:{levels}))?")] |= absent[:, None]
            not_due = absent & (~missed | bool(column.only_after))
            blank[:, names.str.fullmatch(rf"p_{role}_(?:{levels})")] |= not_due[:, None]
    return lambda table: pd.DataFrame(np.where(blank, np.nan, table), table.index, names)


def _unused(name: str, source: pd.DataFrame, ours: pd.DataFrame) -> str:
    """The user's columns keep their names, so ours give way."""
    new = name
    while new in source or (new != name and new in ours):
        new = f"model_{new}"
    return new
