"""Whether agents miss a pattern of behaviour, and by how much."""

import warnings
from itertools import combinations

import numpy as np
import pandas as pd

ALPHA = 0.05
SLIGHT, LARGE = 0.1, 0.2
"""In SDs of the measure over trials. For a probability, gaps of about 0.045 and 0.09."""
PATTERN = ["measure", "by"]
_WORST = ["level", "observed", "predicted", "lower", "upper"]


def with_predictions(table: pd.DataFrame, predicted: np.ndarray) -> pd.DataFrame:
    """`predicted` is (replicate, row)."""
    with warnings.catch_warnings(action="ignore"):  # A level that no agent ever reaches is NaN.
        lower, upper = np.nanquantile(predicted, [ALPHA / 2, 1 - ALPHA / 2], axis=0)
        table = table.assign(predicted=np.nanmean(predicted, axis=0), lower=lower, upper=upper)
    return table.assign(outside=~table["observed"].between(lower - 1e-12, upper + 1e-12))


def judged(table: pd.DataFrame, predicted: np.ndarray, label: str) -> pd.DataFrame:
    """A row for each pattern: one test of all its rows, the size of any miss, and its worst row."""
    rows = []
    for _, own in table.groupby(PATTERN, sort=False):
        p, worst = surprise_of(own["observed"].to_numpy(), predicted[:, own.index])
        size = size_of_miss(own)
        found = {"p": p, "reproduced": p > ALPHA, "size": size, "miss": grade(p > ALPHA, size)}
        rows.append({**own.iloc[worst], **found})
    return pd.DataFrame(rows, columns=[*PATTERN, "p", "reproduced", "size", "miss", label, *_WORST])


def between_groups(table: pd.DataFrame, predicted: np.ndarray) -> pd.DataFrame:
    """Like `judged`, for the differences between each two groups at each level."""
    pairs = [
        pair
        for _, own in table.groupby([*PATTERN, "level"], sort=False)
        for pair in combinations(own.index, 2)
    ]
    if not pairs:
        return pd.DataFrame()
    first, second = (
        table.loc[list(rows)].reset_index(drop=True) for rows in zip(*pairs, strict=True)
    )
    gaps = second.assign(
        groups=second["group"] + " - " + first["group"],
        observed=second["observed"] - first["observed"],
        trials=1 / (1 / first["trials"] + 1 / second["trials"]),
    )
    replicated = np.diff(predicted[:, np.array(pairs)], axis=2)[..., 0]
    return judged(with_predictions(gaps, replicated), replicated, "groups")


def size_of_miss(levels: pd.DataFrame) -> float:
    """The root mean square gap between people and agents, in SDs of the measure over trials.

    Unlike a p-value it does not grow with the cohort. Rare levels count for little.
    """
    known = levels.dropna(subset="predicted")
    if known.empty:
        return np.nan
    gap = np.sqrt(
        np.average((known["observed"] - known["predicted"]) ** 2, weights=known["trials"])
    )
    # Where people never vary, the unit is the SD of a choice that is made nine times in ten.
    return float(gap / (known["trial_sd"].iloc[0] or 0.3))


def grade(reproduced: bool, size: float) -> str:
    if reproduced:
        return "none"
    return "slight" if size < SLIGHT else "large" if size >= LARGE else "moderate"


def surprise_of(observed: np.ndarray, predicted: np.ndarray) -> tuple[float, int]:
    """The chance that a replicate strays as far at any level as the data do, and that level.

    Taking the largest standardised distance makes one test of a whole curve. The data are
    treated just like a replicate, so if they are one, p is uniform or larger.
    """
    cohorts = np.vstack([observed, predicted])
    scale = np.maximum(np.nanstd(cohorts, axis=0), 1e-9)
    distance = np.nan_to_num(abs(cohorts - np.nanmean(cohorts, axis=0)) / scale)
    largest = distance.max(axis=1)
    return float(np.mean(largest >= largest[0] - 1e-6)), int(distance[0].argmax())
