"""The methods paragraph of a fit, from the record of what was run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from cpfit.accounts import title_of
from cpfit.agents.habits import HABITS
from cpfit.data.columns import MISSED_RULES
from cpfit.data.messages import counted
from cpfit.parameters import Parameter
from cpfit.plots.style import joined, words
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
APPROXIMATION = "expectation propagation (Minka, 2001) with an importance correction"


def agent_in_words(model: Mapping[str, Any]) -> str:
    """From `Model.options`."""
    name, scheme = model["agent"], model.get("scheme")
    source = " (Smith et al., 2022)" * (name == "active_inference")
    return f"the {title_of(name)} agent{source}" + f" under the scheme {scheme}" * bool(scheme)


def method_in_words(is_approximate: bool) -> str:
    return APPROXIMATION if is_approximate else "Markov chain Monte Carlo"


def settings_in_words(settings: Mapping[str, object]) -> str:
    return ", ".join(f"{words(name)} = {value}" for name, value in settings.items())


def without_unused_habits(priors: list[dict[str, str]]) -> list[dict[str, str]]:
    """Every agent is offered stickiness and lapses. At 0 they are no part of its model."""
    unused = [(habit.name, "fixed at 0") for habit in HABITS]
    return [row for row in priors if (row["parameter"], row["status"]) not in unused]


def rows_in_use(fit: Fit) -> list[dict[str, str]]:
    """Of the table of priors."""
    rows = without_unused_habits(fit.record["priors"])
    if fit.diagnostics["participants"] == 1:
        return [row | {"spread_prior": ""} for row in rows]
    return rows


def fit_methods(fit: Fit) -> str:
    parts = _data(fit), _agent(fit), _hierarchy(fit), _inference(fit), _effects(fit), _checks(fit)
    return " ".join(sentence for part in parts for sentence in part)


def _data(fit: Fit) -> Iterator[str]:
    record, found = fit.record, fit.diagnostics
    table = fit.draws("constant_data")
    lengths = np.unique(table["participant_id"], return_counts=True)[1]
    each = f"{lengths.min():,}" + (f" to {lengths.max():,}" if np.ptp(lengths) else "")
    yield (
        f"We modelled {counted(found['trials'], 'trial')} of "
        f"{counted(found['participants'], 'participant')}"
        + (f" ({each} each)" if len(lengths) > 1 else "")
        + f" in the {words(record['task']['name'])} task, "
        + f"using cpfit {record['versions']['cpfit']}."
    )
    if settings := record["task"]["settings_used"]:
        yield f"The task's settings were {settings_in_words(settings)}."
    excluded = counted(len(record["trials"]["left_out"]), "participant")
    if conditions := record["trials"].get("where"):
        rules = joined(f'"{condition}"' for condition in conditions)
        yield f"We kept the rows that met {rules}, which excluded {excluded}."
    elif record["trials"]["left_out"]:
        yield f"We excluded {excluded}."
    if found["missed"]:
        rule = MISSED_RULES[found["missed_rule"]]
        yield f"On a missed trial ({found['missed']:,} in all), {rule}."
    if unscored := int((~table["scored"]).sum()):
        yield f"The agent learned from {counted(unscored, 'trial')} whose choices were not scored."


def _agent(fit: Fit) -> Iterator[str]:
    model = fit.record["model"]
    if account := fit.record.get("agent"):
        yield f"Each person was modelled by the {account['title']} agent."
        yield from filter(None, [account["summary"]])
        if model.get("scheme"):
            yield f"Its inference followed the scheme {model['scheme']}."
    else:
        yield f"Each person was modelled by {agent_in_words(model)}."
    table = fit.draws("constant_data")
    if any(len(np.unique(table[name])) > 1 for name in ("session", "block")):
        yield RESETS[fit.diagnostics["reset"]]


def _hierarchy(fit: Fit) -> Iterator[str]:
    model, rows = fit.record["model"], rows_in_use(fit)
    declared = {p["name"]: Parameter(**p) for p in fit.record["parameters"]}
    if fitted := [_prior(row, declared[row["parameter"]]) for row in rows if row["median_prior"]]:
        yield f"The free parameters were {joined(fitted)}."
        if any("Around" in text for text in fitted):
            yield AROUND
    if fixed := [
        f"{words(r['parameter'])} was {r['status']}" for r in rows if not r["median_prior"]
    ]:
        yield f"Of the others, {joined(fixed)}." if fitted else f"In it, {joined(fixed)}."
    if any(row["spread_prior"] for row in rows):
        together = "correlated, under an LKJ prior" if model.get("correlated") else "independent"
        yield (
            "The model was hierarchical: on each parameter's scale, people were normally "
            f"distributed about the group median with an SD (the spread), and were {together} "
            "across parameters."
        )
    if formulas := model.get("formulas"):
        each = joined(f'"{formula}"' for formula in formulas)
        yield f"Effects were estimated within the same model, on those scales, by {each}."
    if adjusted := fit.record["design"]["adjusted"]:
        yield f"The model adjusted for {joined(adjusted)}."
    yield from fit.record["design"]["notes"]


def _prior(row: Mapping[str, str], parameter: Parameter) -> str:
    parts = [parameter.meaning] if parameter.meaning else []
    parts += [
        f"range: {parameter.range}",
        f"{row['scale']} scale",
        f"median ~ {row['median_prior']}",
    ]
    if row["status"] == "shared":
        parts.append("varying only by the formula" if row.get("effect_prior") else "shared by all")
    elif row["spread_prior"]:
        parts.append(f"spread ~ {row['spread_prior']}")
    if row.get("effect_prior"):
        parts.append(f"effects ~ {row['effect_prior']}")
    return f"{words(row['parameter'])} [{'; '.join(parts)}]"


def _inference(fit: Fit) -> Iterator[str]:
    sampling, found = fit.record["sampling"], fit.diagnostics
    if not fit.parameters:
        yield "No parameter was fitted."
        return
    if found["approximate"]:
        yield (
            "The posterior was approximate. Each person's likelihood was replaced by a Gaussian, "
            "found by expectation propagation (Minka, 2001), and the group level was drawn by "
            "Hamiltonian Monte Carlo and corrected by importance sampling. Weights against the "
            f"exact likelihood kept {found['importance_share']:.0%} of the draws checked."
        )
    else:
        run, sizes = sampling["runs"][-1], fit.posterior.sizes
        yield (
            "The priors were those of PyMC (Abril-Pla et al., 2023), and the posterior was sampled "
            f"with {_SAMPLERS[sampling['sampler']]}: {counted(sizes['chain'], 'chain')} of "
            f"{sizes['draw']:,} draws, after {run['tune']:,} tuning steps"
            + f" at a target acceptance of {run['target_accept']}"
            * (sampling["sampler"] != "metropolis")
            + "."
        )
        yield (
            "The chains started from a pilot fit by expectation propagation (Minka, 2001), and "
            "moved in coordinates that it had whitened, which leaves the posterior exact."
        )
        if split := sampling.get("split_people"):
            yield (
                "So does the Warp-U transformation (Wang et al., 2022), which served "
                f"{counted(split, 'participant')} whose posterior was far from Gaussian."
            )
        if (runs := len(sampling["runs"])) > 1:
            yield f"As the first run did not converge, the sampler was run {runs} times in all."
        yield f"{mixing(found)[:-1]} (Vehtari et al., 2021)."
    if not fit.converged:
        yield "THE FIT DID NOT CONVERGE, and its estimates must not be reported."
    yield "Tables give posterior means and equal-tailed 95% credible intervals."


def mixing(found: Mapping[str, Any]) -> str:
    r_hat, tail = found["max_r_hat"], found.get("min_ess_tail")
    return (
        f"At the group level, R-hat was {f'at most {r_hat:.3f}' if r_hat > 0 else 'undefined'} "
        f"and the effective sample size at least {found['min_ess_bulk']:,.0f} in the bulk"
        + (f" and {tail:,.0f} in the tails" if tail else "")
        + f"; {found['divergences']:,} of {found['total_draws']:,} draws diverged."
    )


def _effects(fit: Fit) -> Iterator[str]:
    if len(effects := fit.effects) > 1:
        yield (
            f"We asked {len(effects)} questions, and count an effect as found only if its "
            "simultaneous 95% credible interval, which covers all of them at once, excludes zero "
            "(Montiel Olea & Plagborg-Møller, 2019)."
        )
    if effects:
        yield (
            "Bayes factors are Savage-Dickey ratios (Wagenmakers et al., 2010), with their range "
            "over priors from half to twice as wide."
        )
    if any(effect.measure for effect in effects):
        yield (
            "Effect sizes take the posterior root mean square of the spread as their unit, and "
            "are given only where the data tell people apart."
        )
    if fit.needs_blinding and fit.has_individuals:
        yield (
            "Estimates of individuals come from a second fit without the formula's effects, so "
            "that nobody is drawn towards the value expected of their group, score or condition."
        )


def _checks(fit: Fit) -> Iterator[str]:
    if not (check := fit.check):
        return
    schedule = "each person's own" if check.own_schedule else "the task's standard"
    settings = f" ({settings_in_words(check.settings)})" if check.settings else ""
    by = f", by {check.grouped_by}" if check.grouped_by else ""
    grades = check.summary.query("not reproduced")["miss"].value_counts()
    misses = joined(f"{count} {grade}" for grade, count in grades.items()) if len(grades) else ""
    yield (
        f"In a posterior predictive check (Wilson & Collins, 2019), {check.draws} cohorts of "
        f"fitted agents played {schedule} schedule afresh{settings}. They reproduced "
        f"{check.summary['reproduced'].sum()} of {len(check.summary)} behavioural patterns{by}"
        + (f" (misses: {misses})." if misses else ".")
    )
