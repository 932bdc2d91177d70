"""The methods paragraph of a fit, from the record of what was run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from cpfit.data.columns import MISSED_RULES
from cpfit.data.messages import counted
from cpfit.plots.style import words
from cpfit.task import RESETS

if TYPE_CHECKING:
    from cpfit.inference.fit import Fit

AROUND = "Around(median, sd) is a normal distribution on the parameter's scale."
NUTS = "the No-U-Turn sampler (Hoffman & Gelman, 2011)"
_SAMPLERS = {
    "nutpie": f"{NUTS} of nutpie",
    "pymc": f"{NUTS} of PyMC",
    "metropolis": "a Metropolis sampler, as the agent has no gradient",
}


def joined(items: Iterable[object]) -> str:
    *others, last = map(str, items)
    return f"{', '.join(others)} and {last}" if others else last


def agent_in_words(model: Mapping[str, Any]) -> str:
    """From `Model.options`."""
    name, scheme = model["agent"], model.get("scheme")
    source = " (Smith et al., 2022)" * (name == "active_inference")
    return f"the {words(name)} agent{source}" + f" under the scheme {scheme}" * bool(scheme)


def method_in_words(is_approximate: bool) -> str:
    return "a Laplace approximation" if is_approximate else "Markov chain Monte Carlo"


def fit_methods(fit: Fit) -> str:
    parts = _data(fit), _hierarchy(fit), _inference(fit), _checks(fit)
    return " ".join(sentence for part in parts for sentence in part)


def _data(fit: Fit) -> Iterator[str]:
    record, found = fit.record, fit.diagnostics
    yield (
        f"We modelled {counted(found['trials'], 'trial')} of "
        f"{counted(found['participants'], 'participant')} in the {words(record['task']['name'])} "
        f"task with {agent_in_words(record['model'])}, using cpfit {record['versions']['cpfit']}."
    )
    yield RESETS[found["reset"]]
    if found["missed"]:
        rule = MISSED_RULES[found["missed_rule"]]
        yield f"On a missed trial ({found['missed']:,} in all), {rule}."
    if unscored := int((~fit.draws("constant_data")["scored"]).sum()):
        yield f"The agent learned from {counted(unscored, 'trial')} whose choices were not scored."


def _hierarchy(fit: Fit) -> Iterator[str]:
    model, rows = fit.record["model"], fit.record["priors"]
    is_group = fit.diagnostics["participants"] > 1
    if fitted := [_prior(row, is_group) for row in rows if row["median_prior"]]:
        yield f"The free parameters, with their priors, were {joined(fitted)}."
        if any("Around" in text for text in fitted):
            yield AROUND
    if fixed := [
        f"{words(r['parameter'])} was {r['status']}" for r in rows if not r["median_prior"]
    ]:
        yield f"Of the others, {joined(fixed)}." if fitted else f"In it, {joined(fixed)}."
    if is_group and any(row["status"] == "free" for row in rows):
        together = "correlated, under an LKJ prior" if model.get("correlated") else "independent"
        yield (
            "The model was hierarchical: on each parameter's scale, people were normally "
            f"distributed about the group median with an SD (the spread), and were {together} "
            "across parameters."
        )
    if formulas := model.get("formulas"):
        each = joined(f'"{formula}"' for formula in formulas)
        yield f"Effects were estimated within the same model, on those scales, by {each}."
        yield from fit.record["design"]["notes"]


def _prior(row: Mapping[str, str], is_group: bool) -> str:
    parts = [f"{row['scale']} scale", f"median ~ {row['median_prior']}"]
    if row["status"] == "shared":
        parts.append("shared by all")
    elif is_group:
        parts.append(f"spread ~ {row['spread_prior']}")
    if row.get("effect_prior"):
        parts.append(f"effects ~ {row['effect_prior']}")
    return f"{words(row['parameter'])} ({'; '.join(parts)})"


def _inference(fit: Fit) -> Iterator[str]:
    sampling, found = fit.record["sampling"], fit.diagnostics
    if not fit.parameters:
        yield "No parameter was fitted."
        return
    if found["approximate"]:
        yield (
            "The posterior was approximated by replacing each person's likelihood with a Gaussian "
            "(a Laplace approximation). Importance weights against the exact likelihood kept "
            f"{found['importance_share']:.0%} of the draws checked."
        )
    else:
        run, sizes = sampling["runs"][-1], fit.posterior.sizes
        yield (
            "The priors were stated in PyMC (Abril-Pla et al., 2023), and the posterior sampled "
            f"with {_SAMPLERS[sampling['sampler']]}: {counted(sizes['chain'], 'chain')} of "
            f"{sizes['draw']:,} draws, after {run['tune']:,} tuning steps"
            + f" at a target acceptance of {run['target_accept']}"
            * (sampling["sampler"] != "metropolis")
            + "."
        )
        if (runs := len(sampling["runs"])) > 1:
            yield f"As the first run did not converge, the sampler was run {runs} times in all."
        yield f"{mixing(found)[:-1]} (Vehtari et al., 2021)."
    if not fit.converged:
        yield "THE FIT DID NOT CONVERGE, and its estimates must not be reported."
    yield "Tables give posterior means and equal-tailed 95% credible intervals."


def mixing(found: Mapping[str, Any]) -> str:
    r_hat = found["max_r_hat"]
    return (
        f"At the group level, R-hat was {f'at most {r_hat:.3f}' if r_hat > 0 else 'undefined'} "
        f"and the bulk effective sample size at least {found['min_ess_bulk']:,.0f}; "
        f"{found['divergences']:,} of {found['total_draws']:,} draws diverged."
    )


def _checks(fit: Fit) -> Iterator[str]:
    if check := fit.check:
        yield (
            f"In a posterior predictive check (Wilson & Collins, 2019), {check.draws} cohorts of "
            f"fitted agents played the task afresh, and reproduced "
            f"{check.summary['reproduced'].sum()} of {len(check.summary)} behavioural patterns."
        )
