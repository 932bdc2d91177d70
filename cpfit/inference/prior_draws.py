"""Draws from a model's whole prior, formulas and correlations included, as a table."""

from __future__ import annotations

from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cpfit.data.people import People
from cpfit.errors import ModelError, require_count
from cpfit.inference.design import Design

if TYPE_CHECKING:
    from cpfit.model import Model


def sample_prior(
    model: Model, draws: int, participants: Any, trials: Any, rng: np.random.Generator
) -> pd.DataFrame:
    design, units = _design(model, participants, trials)
    group, values = design.draw_from_prior(rng, (require_count("draws", draws, 1, 10**7),))
    centres = design.link_values(group, np.zeros((draws, *design.spread_index.shape)))
    variances = np.exp(2 * group[:, design.spread_index[design.person]])
    spreads = np.sqrt(np.matvec(design.Z**2, variances))
    places = units.iloc[np.tile(np.arange(len(units)), draws)].reset_index(drop=True)
    places.insert(0, "draw", np.arange(draws).repeat(len(units)))
    tables = [
        places.assign(
            parameter=p.name,
            median=p.range.from_link(centres[:, : len(units), column]).ravel(),
            spread=spreads[:, : len(units), column].ravel(),
            value=p.range.from_link(values[:, : len(units), column]).ravel(),
        )
        for column, p in enumerate(model.free)
    ]
    if not tables:
        raise ModelError("This model has no free parameter, so it has no prior to draw from.")
    return pd.concat(tables, ignore_index=True)


def _design(model: Model, participants: Any, trials: Any) -> tuple[Design, pd.DataFrame]:
    """The design, and those of its first units that were asked for."""
    is_count = isinstance(participants, Integral)
    if trials is not None:
        design = Design.of(*model.with_trials(trials, None if is_count else participants))
        return design, design.units
    if not is_count:
        people = People.read(participants, None)
        table = people.frame(people.ids).rename_axis("participant").reset_index()
        design = Design.of_units(model, table)
        return design, design.units
    if model.formulas:
        raise ModelError(
            "The prior of a formula depends on its columns. Give sample_prior the participants "
            "file, as participants=, or the trials, as trials=."
        )
    count = require_count("participants", participants, 1)
    # A person alone would have no spread, so they are drawn as the first of two.
    units = pd.DataFrame({"participant": np.arange(1, max(count, 2) + 1)})
    return Design.of_units(model, units), units[:count]
