"""The hierarchical model, in PyMC."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from cpfit.inference.effects import Effects, compiled
from cpfit.inference.ops import RowwiseOp, TotalOp
from cpfit.inference.pilot import Pilot
from cpfit.inference.pymc_priors import add_variable


def pymc_model(pilot: Pilot) -> pm.Model:
    """For its `group` and `link_values`, see `Design`."""
    design, likelihood = pilot.design, pilot.likelihood
    # Not constants, which would be compiled in; nor pm.Data, which cuts integers to 32 bits.
    data = pytensor.shared
    with pm.Model(check_bounds=False) as model:
        terms = [
            add_variable(f"{t.parameter}_term_{i}", t.prior) for i, t in enumerate(design.terms)
        ]
        group = pm.Deterministic("group", pt.stack(terms))
        coefficients = group[: len(design.coefficients)]
        values = (data(design.X) * coefficients).sum(axis=2)
        if design.effects:
            H, c, K = map(data, pilot.sites.on_effects)
            shift, scales = c - (K * coefficients).sum(axis=2), group[data(design.scale_index)]
            effects = _effects(design.structure, shift, scales, H)
            values += (data(design.Z) * effects[data(design.person)][:, None]).sum(axis=2)
        values = pm.Deterministic("link_values", values)
        for column, parameter in enumerate(design.model.free):
            name, within = parameter.name, parameter.range
            pm.Deterministic(name, within.from_link(values[:, column], pt))
            median = within.from_link(group[design.coefficients_of(name)[0]], pt)
            pm.Deterministic(f"{name}_median", median)
        total = TotalOp(likelihood.kernel)
        rows, layout = data(likelihood.batch.rows), data(likelihood.batch.layout)
        pm.CustomDist(
            "choices",
            values,
            logp=lambda _, values: total(values, rows, layout)[0],
            signature="(parameter)->()",
            observed=data(likelihood.rows.choices_each.astype(float), "counts"),
        )
    return model


def _apply(effects: Effects, method: str, point: Any, inputs: Any) -> Any:
    *_, shift, scales, precision = inputs
    op = RowwiseOp(*compiled(effects, method))
    return op(pt.concatenate([point, shift, scales], axis=1), precision)


class Whitening(Transform):
    """Makes each person's effects nearly independent of the group level. It is only a change of
    variables, so the posterior stays exact."""

    name = "whitened"
    ndim_supp = 1

    def __init__(self, effects: Effects) -> None:
        self.effects = effects

    def forward(self, value: Any, *inputs: Any) -> Any:
        return _apply(self.effects, "whitened", value, inputs)

    def backward(self, value: Any, *inputs: Any) -> Any:
        return _apply(self.effects, "coloured", value, inputs)[:, :-1]

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return _apply(self.effects, "coloured", value, inputs)[:, -1]


def _effects(effects: Effects, *inputs: Any) -> Any:
    """Normal(0, S) for each person. The sites are inputs only for the transform's sake."""

    def draw(shift: Any, scales: Any, precision: Any, rng: np.random.Generator, size: Any) -> Any:
        x = np.hstack([rng.standard_normal(shift.shape), 0 * shift, scales])
        return compiled(effects, "coloured").forward.on_arrays(x, 0 * precision, x)[:, :-1]

    return pm.CustomDist(
        "effects",
        *inputs,
        logp=lambda value, *inputs: _apply(effects, "log_prior", value, inputs)[:, 0],
        random=draw,
        support_point=lambda rv, size, shift, *_: pt.zeros_like(shift),
        signature="(effect),(scale),(square)->(effect)",
        default_transform=Whitening(effects),
    )
