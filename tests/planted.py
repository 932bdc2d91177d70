"""Cohorts of a two-parameter learner with any pattern of true values, for testing formulas."""

import numpy as np
import pandas as pd
from scipy.special import expit

import cpfit

FIX = {"stickiness": 0, "outcome_bias": 0}


def played(units, log_precision, logit_hazard, trials=160, seed=0):
    """The trials of each row of `units`, which names a participant and any other columns."""
    values = pd.DataFrame(
        {"policy_precision": np.exp(log_precision), "hazard": expit(logit_hazard)},
        pd.RangeIndex(1, len(units) + 1, name="participant"),
    )
    model = cpfit.Model("reversal", settings={"trials": trials}, fix=FIX)
    truth = values.reset_index().melt("participant", var_name="parameter")
    table = cpfit.simulate(model, len(units), values=truth, random_seed=seed).table
    own = units.iloc[table["participant"].astype(int) - 1].reset_index(drop=True)
    return own.join(table[["trial", "choice", "outcome"]])


def quick_fit(trials, participants=None, **options):
    model = cpfit.Model("reversal", fix=FIX, **options)
    return model.fit(trials, participants, method="laplace", random_seed=0, progress=False)
