"""The columns that formulas name, checked and coded for regression."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.linalg import helmert

from cpfit.data.cells import natural_key
from cpfit.data.messages import counted, listed
from cpfit.data.people import USUAL_MISSING_CODES
from cpfit.data.trials import Trials
from cpfit.errors import DataError

MOST_LEVELS = 20
_FEW_NUMBERS = 5  # So few whole numbers may as well be codes of groups.
_ALWAYS_CATEGORIES = ("session", "block")


@dataclass(frozen=True)
class Covariate:
    name: str
    values: np.ndarray
    """A level's index, or a number in standard deviations from the mean."""
    levels: tuple[str, ...]
    """Empty for a number."""
    within: bool
    """Whether it changes within a person."""
    note: str
    """How it was understood."""
    mean: float = 0.0
    sd: float = 1.0
    """Of a number, before it was standardised."""

    def at(self, rows: np.ndarray) -> "Covariate":
        return replace(self, values=self.values[rows])

    def coded(self, values: ArrayLike) -> np.ndarray:
        """(value, column). All zeros stands for the mean, or the average of the levels.

        Under independent normal priors these orthonormal contrasts give every difference
        between two levels that same prior, so no level is a reference.
        """
        if not self.levels:
            return np.asarray(values, float)[:, None]
        return helmert(len(self.levels)).T[np.asarray(values, int)] / np.sqrt(2)


def headers(trials: Trials) -> list[str]:
    """All that a formula may name."""
    tables = [table for table in (trials.people, trials.source) if table is not None]
    own = [header for table in tables for header in table if not header.startswith("source_")]
    present = [name for name in _ALWAYS_CATEGORIES if (trials.table[name] != "").any()]
    return list(dict.fromkeys(["participant", *own, *present]))


def read_covariate(
    trials: Trials, rows: pd.Index, name: str, kind: str | None, few_numbers: str | None = None
) -> Covariate:
    """For these rows of the trial table. `kind` is "categories", "number" or None to infer it.

    few_numbers: the kind of a column with only a few numbers. By default the user must say.
    """
    person = trials.table["participant"].loc[rows]
    values = _column(trials, name).loc[rows]
    # A fact about a person or a session need not be repeated on their missed trials.
    for keys in [person, *(trials.table[k].loc[rows] for k in _ALWAYS_CATEGORIES)], [person]:
        if values.isna().any():
            groups = values.groupby(keys)
            values = values.fillna(
                groups.transform("first").where(groups.transform("nunique") == 1)
            )
    if values.isna().any():
        lacking = person[values.isna()].unique()
        raise DataError(
            f"{name} is blank for {counted(len(lacking), 'participant')}: {listed(lacking)}. "
            f'Fill it in, or leave them out with --where "`{name}` is not blank".'
        )
    # Each person counts once towards the mean, however many trials they have.
    distinct = pd.DataFrame({"person": person, "value": values}).drop_duplicates()
    within, seen = bool(distinct["person"].duplicated().any()), distinct["value"]
    if seen.nunique() < 2:
        raise DataError(f"{name} is {seen.iloc[0]} throughout, so it can have no effect. Drop it.")
    if pd.api.types.is_numeric_dtype(seen) and seen.nunique() <= _FEW_NUMBERS:
        kind = kind or few_numbers
    if _kind(name, seen, kind) == "number":
        mean, sd = seen.mean(), seen.std()
        note = f"{name} is standardised (mean {mean:.4g}, SD {sd:.4g}), so its slope is per SD."
        scores = ((values - mean) / sd).to_numpy(float)
        return Covariate(name, scores, (), within, note, float(mean), float(sd))
    levels = sorted(seen.unique(), key=lambda x: natural_key(x) if isinstance(x, str) else x)
    labels = tuple(level if isinstance(level, str) else f"{level:g}" for level in levels)
    sizes = ", ".join(f"{a} ({(seen == b).sum()})" for a, b in zip(labels, levels, strict=True))
    note = f"{name} has these levels (and participants): {sizes}."
    return Covariate(name, pd.Index(levels).get_indexer(values), labels, within, note)


def _column(trials: Trials, name: str) -> pd.Series:
    if name == "participant":
        raise DataError("participant is no covariate. Write (1 | participant), or leave it out.")
    if name in _ALWAYS_CATEGORIES and (trials.table[name] != "").any():
        return trials.table[name].astype(str).replace("", np.nan)
    in_trials = trials.column(name) if trials.source is not None and name in trials.source else None
    if trials.people is None or name not in trials.people:
        assert in_trials is not None
        return in_trials
    values = trials.people[name].reindex(trials.table["participant"]).set_axis(trials.table.index)
    if in_trials is not None and (in_trials.notna() & (in_trials != values)).any():
        raise DataError(f"The trials and the participants file disagree on {name}. Rename one.")
    return values


def _kind(name: str, seen: pd.Series, declared: str | None) -> str:
    numbers, count = pd.to_numeric(seen, errors="coerce"), seen.nunique()
    words = seen[numbers.isna()].unique()
    mostly_numbers = len(words) < count - len(words) and count > _FEW_NUMBERS
    if len(words) and (declared == "number" or (mostly_numbers and not declared)):
        raise DataError(
            f"{name} holds {listed(words, quote=True)} where a number is needed. Correct it, or "
            "leave the cell blank if it means missing."
        )
    numeric = pd.api.types.is_numeric_dtype(seen)
    if numeric and declared is None and (code := _missing_code(seen)) is not None:
        raise DataError(
            f"{name} holds {code:g}, which may mean missing. If so, leave those cells blank; "
            f"if it is a real value, write scale({name}) in the formula."
        )
    if declared == "number" and not numeric:
        raise DataError(f"{name} holds labels. For a slope over it, derive a column of numbers.")
    if declared == "number" or (numeric and not declared and count > 2):
        if not declared and count <= _FEW_NUMBERS and (seen % 1 == 0).all():
            raise DataError(
                f"{name} holds only {listed(f'{x:g}' for x in sorted(seen.unique()))}. Write "
                f"C({name}) in the formula if these are groups, or scale({name}) for a slope."
            )
        return "number"
    if count > MOST_LEVELS:
        raise DataError(f"{name} has {count} levels, and the limit is {MOST_LEVELS}. Merge some.")
    spellings = pd.Series(seen.astype(str).unique())
    if (alike := spellings.str.casefold().duplicated(keep=False)).any() and not declared:
        raise DataError(
            f"{name} holds {listed(spellings[alike], quote=True)}. Spell each group one way, or "
            f"write C({name}) in the formula if they do differ."
        )
    return "categories"


def _missing_code(seen: pd.Series) -> float | None:
    """A usual code for "missing" that lies far outside the other values."""
    suspect = seen.isin(USUAL_MISSING_CODES)
    others = seen[~suspect]
    far = seen[suspect & ((seen - others.mean()).abs() > 5 * np.nan_to_num(others.std()))]
    return float(far.iloc[0]) if len(far) else None
