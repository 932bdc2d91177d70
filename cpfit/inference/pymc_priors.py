"""Priors as PyMC's distributions, and PyMC's log densities as functions that can be traced."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.traversal import toposort
from pytensor.raise_op import CheckAndRaise

from cpfit import xp
from cpfit.inference.priors import Prior
from cpfit.xp import Array

_OPERATIONS: dict[str, Callable[..., Array]] = {
    "Add": lambda *terms: sum(terms),
    "Mul": lambda *factors: math.prod(factors),
    "Sub": operator.sub,
    "TrueDiv": operator.truediv,
    "Pow": operator.pow,
    "Neg": operator.neg,
    "Log": xp.log,
    "Log1p": lambda x: xp.log(1 + x),
    "Switch": xp.where,
    "Second": lambda _, value: value,
    "AND": operator.mul,
    "EQ": xp.equal,
    "GT": xp.greater,
    "GE": lambda x, y: 1 - xp.less(x, y),
    "LE": lambda x, y: 1 - xp.greater(x, y),
}


def _uncut(prior: Prior) -> Any:
    """On the link scale if the prior is normal there, and otherwise on the natural one."""
    arguments = np.array(prior.pymc_arguments, float)  # Or PyTensor might take them as float32.
    if prior.is_normal:
        return pm.Normal.dist(*arguments)
    return getattr(pm, prior.family).dist(**dict(zip(prior.arguments, arguments, strict=True)))


def add_variable(name: str, prior: Prior) -> Any:
    """Add a number with this prior to the current PyMC model, and return it on the link scale."""
    distribution = _uncut(prior)
    if prior.is_cut:
        lower, upper = (x if math.isfinite(x) else None for x in vars(prior.bounds).values())
        distribution = pm.Truncated.dist(distribution, lower, upper)
    variable = pm.modelcontext(None).register_rv(distribution, name)
    return variable if prior.is_normal else prior.range.to_link(variable, pt)


def log_density(prior: Prior, unbounded: Array) -> Array:
    """Up to a constant, of a number on the link scale of the prior's own bounds."""
    if prior.is_normal:
        return _evaluated(_uncut(prior), unbounded)
    natural = prior.bounds.from_link(unbounded)
    return _evaluated(_uncut(prior), natural) + prior.bounds.log_slope(unbounded)


def _evaluated(distribution: Any, value: Array) -> Array:
    """Run PyMC's graph on symbols. Numba takes longer to compile it than most fits take to run."""
    x = pt.dscalar()
    logp = pm.logp(distribution, x)
    symbols, numbers = {x: value}, dict[Any, Any]()
    for node in toposort([logp]):
        inputs = [symbols.get(v, numbers.get(v, getattr(v, "data", None))) for v in node.inputs]
        [output] = node.outputs
        if symbols.keys().isdisjoint(node.inputs):
            node.op.perform(node, inputs, [cell := [None]])
            numbers[output] = cell[0]
        elif isinstance(node.op, CheckAndRaise):  # Of the arguments, which `Prior` has checked.
            symbols[output] = inputs[0]
        else:
            operation = _OPERATIONS[type(node.op.scalar_op).__name__]
            symbols[output] = operation(*(xp.array(number)[()] for number in inputs))
    return symbols[logp]
