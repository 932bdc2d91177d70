"""From a model and trials to a fit, by whichever method."""

from __future__ import annotations

import time
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits

from cpfit.agents.rivals import Guess
from cpfit.errors import ModelError
from cpfit.inference import laplace
from cpfit.inference.convergence import INDIVIDUAL_R_HAT, Convergence
from cpfit.inference.fit import Fit
from cpfit.inference.identifiability import confounds
from cpfit.inference.marginal import log_evidence, marginal_log_likelihood
from cpfit.inference.options import Sampling
from cpfit.inference.pilot import Pilot, prepare
from cpfit.inference.posterior import label_draws, label_group
from cpfit.inference.sensitivity import cautions, sensitivity
from cpfit.progress import Reporter

if TYPE_CHECKING:
    from cpfit.data.trials import Trials
    from cpfit.model import Model

_LIBRARIES = ("cpfit", "pymc", "pytensor", "nutpie", "arviz", "casadi", "llvmlite", "numpy")
_PRIOR_DRAWS = 2000

type Result = tuple[dict[str, xr.Dataset], dict[str, Any], dict[str, Any]]
"""The groups of the fit's DataTree, its diagnostics, and what was run."""


def fit_model(model: Model, trials: Trials, options: Sampling) -> Fit:
    began, reporter = time.perf_counter(), Reporter(options.progress)
    options.checked_start(model)
    for_pilot, for_draws, for_prior, for_people = np.random.default_rng(options.random_seed).spawn(
        4
    )
    # The matrices are tiny, and BLAS threads would only compete with ours.
    with threadpool_limits(1, "blas"):
        likelihood, design = prepare(model, trials)
        if not likelihood.has_gradient and (options.target_accept or options.sampler != "nutpie"):
            raise ModelError(
                "This agent has no gradient, so it is sampled by Metropolis rather than NUTS. "
                "Drop target_accept and sampler."
            )
        confounded = confounds(likelihood)
        for line in (*design.notes(), *confounded):
            reporter.say(line)
        pilot = Pilot.of(likelihood, design, for_pilot, options.cores)
        groups, diagnostics, done = _posterior(pilot, options, for_draws, reporter)
        group = groups["link_posterior"]["group"].values
        scores = for_prior.standard_normal((1, _PRIOR_DRAWS, len(design.terms)))
        groups["prior"] = label_group(design, pilot.scores.to_group(scores)[0])
        sensitivities = sensitivity(design, group, groups["posterior"], groups["prior"])
        if len(design.people) == 1:
            evidence = log_evidence(pilot, np.concatenate(group), for_prior)
            diagnostics["log_evidence"], diagnostics["log_evidence_error"] = evidence

    diagnostics |= {
        "method": options.method,
        "approximate": done["sampler"] == "laplace",
        "cautions": confounded + cautions(sensitivities),
        "participants": len(design.people),
        "trials": len(trials.table),
        "missed": int(trials.table["missed"].sum()),
        "missed_rule": trials.missed_rule,
        "reset": model.reset,
        "seconds": round(time.perf_counter() - began, 2),
    }
    record = {
        "diagnostics": diagnostics,
        "sampling": {"seed": options.random_seed, **done},
        "design": {
            "notes": design.notes(),
            "units": design.units.to_dict("list"),
            "adjusted": list(design.adjusted),
        },
        "covariates": [vars(c) | {"values": c.values.tolist()} for c in design.covariates.values()],
        "sensitivity": sensitivities,
        **_guessing(model, trials, design.people),
        "versions": {name: version(name) for name in _LIBRARIES},
    }
    idata = xr.DataTree.from_dict(
        {name: g for name, g in groups.items() if g or name == "posterior"}
    )
    marginal = partial(marginal_log_likelihood, pilot, group, for_people)
    fit = Fit.of(idata, model, trials, record, marginal, options)
    fit.warn_unless_converged()
    return fit


def fit_blind(model: Model, trials: Trials, options: Sampling) -> tuple[xr.Dataset, dict[str, Any]]:
    """People's posteriors from a fit that knows no label, and how that fit went.

    It takes nothing from the formula's fit. Even its Monte Carlo error would carry the labels
    along, and where people hardly differ, that is enough to tell the groups apart.
    """
    reporter, began = Reporter(options.progress), time.perf_counter()
    reporter.say("Estimating each person again, blind to the columns of the formula.")
    for_pilot, for_draws = np.random.default_rng(options.random_seed).spawn(2)
    with threadpool_limits(1, "blas"):
        likelihood, design = prepare(model, trials)
        pilot = Pilot.of(likelihood, design.blinded(), for_pilot, options.cores)
        groups, diagnostics, done = _posterior(pilot, options, for_draws, reporter)
    diagnostics["seconds"] = round(time.perf_counter() - began, 2)
    people = groups["posterior"][[parameter.name for parameter in model.free]]
    return people, {"diagnostics": diagnostics, "sampling": done}


def _posterior(
    pilot: Pilot, options: Sampling, rng: np.random.Generator, reporter: Reporter
) -> Result:
    if not pilot.design.model.free:
        return _nothing_to_fit(pilot)
    if options.method == "laplace":
        return _approximate(pilot, rng)
    from cpfit.inference.nuts import sample

    return sample(pilot, options, rng, reporter)


def _guessing(model: Model, trials: Trials, people: list[str]) -> dict[str, list[float]]:
    """Each person's log-likelihood under the task's own `guess`, if that is not plain guessing
    among all levels, which a comparison can work out for itself."""
    from cpfit.model import Model

    if isinstance(model.task.agents().get("guess", Guess()), Guess):
        return {}
    table = Model(model.task, "guess", reset=model.reset).loglik(trials)
    return {"guessing": table.set_index("participant")["loglik"][people].tolist()}


def _approximate(pilot: Pilot, rng: np.random.Generator) -> Result:
    found = laplace.approximate(pilot, rng)
    groups = label_draws(
        pilot.design, found.group, pilot.design.link_values(found.group, found.effects)
    )
    # People are drawn independently given the group, so only the group level can fail to mix.
    level = groups["posterior"].drop_vars(list(pilot.design.common))
    convergence = Convergence.of(level, xr.DataArray(np.zeros(found.group.shape[:2])))
    faults = []
    if not found.importance_share >= laplace.SMALLEST_SHARE:
        faults.append(
            f"its importance weights keep {found.importance_share:.0%} of the draws "
            f"(it needs {laplace.SMALLEST_SHARE:.0%})"
        )
    if not convergence.max_r_hat <= INDIVIDUAL_R_HAT:
        faults.append(f"R-hat is {convergence.max_r_hat:.3f} (limit {INDIVIDUAL_R_HAT})")
    warning = (
        f"NOT CONVERGED: the approximation cannot be trusted here, as {' and '.join(faults)}. "
        "Do not report these estimates. Next, try --method nuts."
    )
    diagnostics = convergence.diagnostics(warning if faults else "")
    diagnostics["importance_share"] = found.importance_share
    return groups, diagnostics, {"sampler": "laplace", "runs": []}


def _nothing_to_fit(pilot: Pilot) -> Result:
    """A baseline such as guessing. Its draws are empty, but let it be compared like any fit."""
    shape = laplace.CHAINS, laplace.DRAWS
    values = np.zeros((*shape, len(pilot.design.units), 0))
    groups = label_draws(pilot.design, np.zeros((*shape, 0)), values)
    convergence = Convergence(np.nan, np.nan, np.nan, np.nan, 0, 0, "")
    return groups, convergence.diagnostics(""), {"sampler": "none", "runs": []}
