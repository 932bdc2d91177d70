"""The groups by which a predictive check is split."""

from typing import NamedTuple

import numpy as np

from cpfit.data.trials import Trials
from cpfit.errors import DataError, unknown
from cpfit.inference.covariates import headers, read_covariate


class Grouping(NamedTuple):
    column: str
    levels: tuple[str, ...]
    of_trial: np.ndarray
    """(trial,): an index into `levels`."""

    @classmethod
    def of(cls, trials: Trials, column: str | None, kind: str | None = None) -> "Grouping":
        """Without a column, everybody together. A score is split at its median over people."""
        table = trials.table
        index = np.zeros(len(table), int)
        if column is None:
            return cls("", ("",), index)
        known = {name.casefold(): name for name in headers(trials)}
        name = column if column in headers(trials) else known.get(column.casefold())
        if name is None:
            raise DataError(
                f"--by: {unknown('column', column, headers(trials))} If it is in a participants "
                "file that the fit was not given, add --participants."
            )
        rows = table.index[~table["missed"]]
        covariate = read_covariate(trials, rows, name, kind, few_numbers="categories")
        if covariate.levels:
            index[rows] = covariate.values
            return cls(name, covariate.levels, index)
        values = covariate.mean + covariate.sd * covariate.values
        each = table.loc[rows, ["participant"]].assign(value=values).drop_duplicates()["value"]
        # Where half of the people have the top score, they are the upper half.
        cut = each[each < each.max()].clip(upper=each.quantile(0.5, "lower")).max()
        index[rows] = values > cut
        return cls(name, (f"up to {cut:.4g}", f"over {cut:.4g}"), index)
