"""The file of a fit: netCDF that plain ArviZ opens, with no pickle and no code in it."""

from __future__ import annotations

import io
import json
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from cpfit.data.trials import Trials
from cpfit.errors import CpfitError
from cpfit.inference.migration import from_format_1
from cpfit.output import require_room, whole_file

if TYPE_CHECKING:
    from cpfit.task import Task

FORMAT_VERSION = 2


def attach_trials(idata: xr.DataTree, trials: Trials) -> dict[str, Any]:
    """Put the trials' tables in `idata`, and return the rest of them as JSON values."""
    table = trials.table.rename(columns={"participant": "participant_id"})
    idata["constant_data"] = xr.Dataset({name: ("row", np.asarray(table[name])) for name in table})
    # Users' own columns may have any header and type, which netCDF cannot hold and Parquet can.
    tables, rest = {}, {}
    for field in fields(trials):
        value = getattr(trials, field.name)
        if isinstance(value, pd.DataFrame):
            tables[field.name] = f"{field.name}_byte", np.frombuffer(value.to_parquet(), np.uint8)
        elif field.name != "task":
            rest[field.name] = value
    idata["parquet_tables"] = xr.Dataset(tables)
    return json.loads(json.dumps(rest))


def detach_trials(idata: xr.DataTree, rest: dict[str, Any], task: Task) -> Trials:
    tables: dict[str, Any] = {
        str(name): pd.read_parquet(io.BytesIO(stored.values.tobytes()))
        for name, stored in idata["parquet_tables"].data_vars.items()
    }
    return Trials(task=task, **tables, **_with_tuples(rest))


def _with_tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_tuples(entry) for key, entry in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value


def save(idata: xr.DataTree, record: dict[str, Any], path: Path, overwrite: bool) -> None:
    require_room(path.parent, (path.name,), overwrite)
    tree = idata.copy()
    tree.attrs = {"cpfit_format": FORMAT_VERSION, "cpfit": json.dumps(record)}
    tree.attrs["convergence"] = record["diagnostics"]["warning"] or "converged"
    with whole_file(path) as scratch:
        tree.to_netcdf(scratch, engine="h5netcdf")


def load(path: Path) -> tuple[xr.DataTree, dict[str, Any]]:
    try:
        # Read whole and closed, so that the file can then be moved or replaced.
        idata = xr.load_datatree(path, engine="h5netcdf")
        version, record = idata.attrs["cpfit_format"], json.loads(idata.attrs["cpfit"])
    except (OSError, KeyError, ValueError) as error:
        problem = "is not a fit saved by cpfit" if path.exists() else "does not exist"
        raise CpfitError(f"{path} {problem}. Name the fit.nc that `cpfit fit` wrote.") from error
    if version > FORMAT_VERSION:
        raise CpfitError(f"{path} was saved by a newer cpfit, in format {version}. Upgrade cpfit.")
    if version == 1:
        from_format_1(idata, record)
    return idata, record
