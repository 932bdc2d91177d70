"""Draws to tables."""

import arviz as az
import numpy as np
import pandas as pd
import xarray as xr

from cpfit.errors import CpfitError
from cpfit.inference.convergence import r_hats, tail_ess

_STATISTICS = ["mean", "sd", "lower", "upper"]


def as_text(table: pd.DataFrame) -> str:
    """For the terminal, where any warning is printed once and not on every row."""
    shown = table.drop(columns="warning", errors="ignore")
    counts = dict.fromkeys(("ess_bulk", "ess_tail"), "{:.0f}".format)
    return shown.to_string(index=False, na_rep="", float_format="{:.3f}".format, formatters=counts)


def summarise(draws: xr.DataArray, interval: float) -> dict[str, np.ndarray]:
    if not 0 < interval < 1:
        raise CpfitError(f"interval={interval}: give a share between 0 and 1, such as 0.95.")
    values = np.concatenate(draws.values)
    lower, upper = np.quantile(values, [(1 - interval) / 2, (1 + interval) / 2], axis=0)
    return dict(
        zip(_STATISTICS, (values.mean(0), values.std(0, ddof=1), lower, upper), strict=True)
    )


def of_quantities(draws: xr.Dataset, interval: float) -> pd.DataFrame:
    return pd.DataFrame(
        variable.attrs | summarise(variable, interval) for variable in draws.values()
    )


def with_diagnostics(draws: xr.Dataset, interval: float) -> pd.DataFrame:
    table = of_quantities(draws, interval)
    if draws:
        table["r_hat"] = [float(value) for value in r_hats(draws).values()]
        table["ess_bulk"] = [float(value) for value in az.ess(draws).values()]
        table["ess_tail"] = [float(value) for value in tail_ess(draws).values()]
    diagnostics = "r_hat", "ess_bulk", "ess_tail"
    return table.reindex(columns=["parameter", "term", "scale", *_STATISTICS, *diagnostics])


def of_individuals(draws: xr.Dataset, units: pd.DataFrame, interval: float) -> pd.DataFrame:
    columns = ["participant", "parameter", *_STATISTICS]
    # A condition may be called anything, such as "mean".
    conditions = units.drop(columns="participant").rename(
        columns={c: f"{c} (condition)" for c in columns}
    )
    tables = [
        units[["participant"]]
        .assign(parameter=name, **summarise(variable, interval))
        .join(conditions)
        for name, variable in draws.items()
    ]
    table = pd.concat(tables or [pd.DataFrame(columns=columns)])
    return table.sort_index(kind="stable").reset_index(drop=True)
