"""The model of a saved fit, whatever its task's defaults have become since."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from cpfit.errors import ModelError
from cpfit.inference.priors import ParameterPriors
from cpfit.parameters import Parameter

if TYPE_CHECKING:
    from cpfit.model import Model
    from cpfit.task import Task


def rebuilt(task: Task, record: Mapping[str, Any]) -> Model:
    """With the fit's own options, and further ones wherever today's declarations differ."""
    from cpfit.model import Model

    options = dict(record["model"])
    fix, free, priors = dict(options["fix"]), list(options["free"]), dict(options["priors"])
    saved = {p["name"]: Parameter(**p) for p in record["parameters"]}
    today = Model.declared_parameters(task, options["agent"])
    if lost := [name for name in saved if name not in today]:
        raise ModelError(f"The fit has the parameter {lost[0]}, which its agent now lacks.")
    for name, now in today.items():
        then = saved.get(name, now.but(free=False))  # A new parameter does nothing at its default.
        if name in fix:
            continue
        if not (then.free or name in (*free, *options["shared"])):
            if now.free or now.default != then.default:
                fix[name] = then.default
            continue
        if not now.free and name not in free:
            free.append(name)
        old, new = (ParameterPriors.of(p, name in options["shared"]) for p in (then, now))
        if old.median != new.median:
            priors.setdefault(name, then.prior or f"Around({then.default}, 1)")
        if old.spread != new.spread:
            priors.setdefault(f"{name}.spread", then.spread_prior)
    options.update(fix=fix, free=free, priors=priors)
    return Model(task, **options)
