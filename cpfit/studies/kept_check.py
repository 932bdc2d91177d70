"""The predictive check that is kept in a fit's file, so that its report never needs the model."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import pandas as pd

from cpfit.studies.predictive import PredictiveCheck, posterior_predictive

if TYPE_CHECKING:
    from cpfit.inference.fit import Fit
    from cpfit.studies.schedules import Headers

REPLICATES = 100


def run_check(fit: Fit, schedule: Headers | None) -> dict[str, Any]:
    """The check as JSON values, or the reason why there is none."""
    seed = fit.record["sampling"]["seed"]
    # Groups of people come before conditions, and those before the halves of a score.
    asked = fit.covariates_asked_about
    by = next((c.name for c in sorted(asked, key=lambda c: (not c.levels, c.within))), None)
    try:
        check = posterior_predictive(
            fit, by=by, schedule=schedule, draws=REPLICATES, random_seed=seed
        )
    except Exception as error:  # A task that cannot be simulated must not cost anybody their fit.
        return {"failure": str(error) or repr(error)}
    tables = {k: v.to_dict("list") for k, v in vars(check).items() if isinstance(v, pd.DataFrame)}
    others = {name: value for name, value in vars(check).items() if name not in tables}
    return json.loads(json.dumps({"tables": tables, "others": others}, default=lambda x: x.item()))


def restored(kept: dict[str, Any]) -> PredictiveCheck | None:
    if "tables" not in kept:
        return None
    tables = {name: pd.DataFrame(columns) for name, columns in kept["tables"].items()}
    return PredictiveCheck(**tables, **kept["others"])
