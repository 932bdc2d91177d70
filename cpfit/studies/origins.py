"""Group levels that nobody states: drawn from a model's priors, or from a fit's posterior."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cpfit.errors import ModelError
from cpfit.studies.population import Drawn

if TYPE_CHECKING:
    from cpfit.inference.fit import Fit
    from cpfit.model import Model


def draw_from_prior(model: Model, units: pd.DataFrame, rng: np.random.Generator) -> Drawn:
    """One draw of the whole hierarchy that `model` would fit to these units."""
    from cpfit.inference.design import Design
    from cpfit.inference.posterior import label_group

    design = Design.of_units(model, units)
    group, links = design.draw_from_prior(rng)
    links = links[design.unit_of_trial]
    parameters = {p.name: p.range.from_link(x) for p, x in zip(model.free, links.T, strict=True)}
    terms = label_group(design, group[None, None]).values()
    return Drawn(
        pd.DataFrame(parameters, units.index),
        [(term.attrs["parameter"], term.attrs["term"], term.item()) for term in terms],
    )


@dataclass(frozen=True)
class FittedGroup:
    """The posterior of a fit's medians and spreads, without its participants or their data."""

    task: str
    agent: str
    fixed: list[str]
    """The parameters that the fit held, as NAME=VALUE."""
    medians: pd.DataFrame
    """(draw, parameter), like `spreads`."""
    spreads: pd.DataFrame
    converged: bool

    @classmethod
    def of(cls, source: FittedGroup | Fit | str | Path) -> FittedGroup:
        from cpfit.inference.fit import load_fit

        if isinstance(source, FittedGroup):
            return source
        fit = load_fit(source) if isinstance(source, str | Path) else source
        medians, spreads = {}, {}
        for parameter in fit.parameters:
            own = [fit.posterior[name] for name in fit.group_variables]
            own = [v for v in own if v.parameter == parameter.name]
            [medians[parameter.name]] = (v.values.ravel() for v in own if v.kind == "median")
            terms = {v.term: v.values.ravel() for v in own if v.kind == "spread"}
            # Spreads of sessions and groups are pooled. Those of slopes, with no "=", are not.
            pooled = [v**2 for term, v in terms.items() if "=" in term]
            if "spread" in terms or pooled:
                spreads[parameter.name] = np.sqrt(np.mean(pooled or [terms["spread"] ** 2], axis=0))
        record = fit.record
        fixed = _fixed(pd.DataFrame(record["priors"]))
        tables = pd.DataFrame(medians), pd.DataFrame(spreads)
        return cls(record["task"]["name"], record["model"]["agent"], fixed, *tables, fit.converged)

    def require_same(self, model: Model) -> None:
        """A parameter's value means something only beside the others of its model."""
        if (self.task, self.agent) != (model.task.name, model.agent_name):
            raise ModelError(
                f"The fit is of {self.task} with the agent {self.agent}, not of "
                f"{model.task.name} with {model.agent_name}. Give the task and --agent of the fit."
            )
        ours = _fixed(model.prior_table())
        differing = [entry for entry in self.fixed if entry not in ours]
        differing = [entry for entry in differing if entry.partition("=")[0] in model.parameters]
        known = [*self.medians, *(entry.partition("=")[0] for entry in self.fixed)]
        # A parameter that the agent has gained since then does nothing at its default.
        differing += [f"{p.name}={p.default:g}" for p in model.free if p.name not in known]
        freed = [name for name in self.medians if name in model.fixed]
        if options := [*(f"--fix {e}" for e in differing), *(f"--free {n}" for n in freed)]:
            raise ModelError(f"The fit is of another model. To match it, add {' '.join(options)}.")

    def draw(self, rng: np.random.Generator) -> tuple[dict[str, float], dict[str, float]]:
        """Medians and spreads from one joint draw."""
        row = rng.integers(len(self.medians))
        medians, spreads = ({n: t[n].iloc[row] for n in t} for t in (self.medians, self.spreads))
        return medians, spreads


def _fixed(priors: pd.DataFrame) -> list[str]:
    held = priors[priors["status"].str.startswith("fixed at ")]
    return (held["parameter"] + held["status"].str.replace("fixed at ", "=")).tolist()
