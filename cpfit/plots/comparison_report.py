"""The report of a comparison of models."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from cpfit.data.messages import counted
from cpfit.plots.comparison import plot_comparison
from cpfit.plots.fit_report import PRIORS_CAPTION
from cpfit.plots.methods import agent_in_words, method_in_words, without_unused_habits
from cpfit.plots.page import Answer, Report, Section

if TYPE_CHECKING:
    from cpfit.studies.comparison import Comparison

_CAPTION = (
    "Models, the best first. ELPD is the expected log predictive density, and SE the standard "
    "error of its difference from the best. Frequency is the estimated share of people who follow "
    "the model, and PXP the protected probability that it is the commonest."
)


def comparison_report(comparison: Comparison) -> Report:
    record, fits = comparison.record, comparison.record["fits"]
    priors = pd.DataFrame(
        {"model": name} | row
        for name in fits
        for row in without_unused_habits(fits[name]["priors"])
    )
    labels = comparison.labels
    models = [f"{name}: {labels[name]}." for name in fits]
    table = comparison.table.assign(model=comparison.table["model"].map(labels))
    equal = f"The probability that all are equally common is {comparison.omnibus_risk:.3f}."
    sections = [
        Section("The data as read", next(iter(fits.values()))["data"].splitlines()),
        Section("The models", models, tables={PRIORS_CAPTION: priors}),
        Section(
            "The comparison",
            [] if comparison.failed else [equal],
            {"comparison": plot_comparison(comparison)},
            {_CAPTION: table},
        ),
    ]
    paths = {name: f"{name}/fit.nc" for name in fits}
    in_python = f"cpfit.compare({paths}, refit={record['refit']}, random_seed={record['seed']})"
    return Report(
        title="Model comparison",
        verdict=_verdict(comparison),
        sections=sections,
        notice=" ".join(comparison.cautions),
        methods=_methods(comparison),
        versions=record["versions"],
        seed=record["seed"],
        command=record.get("command") or in_python,
    )


def _verdict(comparison: Comparison) -> list[Answer]:
    fits, cautions = comparison.record["fits"], comparison.cautions
    trust = "Did the fits converge?"
    if not (converged := all(fit["converged"] for fit in fits.values())):
        first = Answer(trust, "No. Do not report this comparison.", "bad", cautions)
    elif cautions:
        first = Answer(trust, "Yes, with cautions.", "mixed", cautions)
    else:
        first = Answer(trust, "Yes.", "good")
    checks = [f"{name}: {fit['check'] or 'Not checked.'}" for name, fit in fits.items()]
    caveat = "The best of these models may still be a poor one."
    return [
        first,
        Answer("Do the models describe the data?", caveat, "plain", checks),
        Answer("What was found?", comparison.verdict, "plain" if converged else "bad"),
    ]


def _methods(comparison: Comparison) -> str:
    record, people = comparison.record, comparison.pointwise["participant"].nunique()
    sentences = [
        f"Using cpfit {record['versions']['cpfit']}, we compared {len(record['fits'])} models on "
        f"the same choices of {counted(people, 'participant')}.",
        *(
            f"One was {agent_in_words(fit['model'])}, labelled “{comparison.labels[name]}” and "
            f"fitted by {method_in_words(fit['approximate'])}. {fit.get('summary', '')}".strip()
            for name, fit in record["fits"].items()
        ),
    ]
    if people == 1:
        sentences.append("Each model's score was its log marginal evidence.")
    else:
        sentences.append(
            "We estimated each model's expected log predictive density by leaving out one "
            "participant at a time, with that person's parameters integrated out, by "
            "Pareto-smoothed importance sampling (Vehtari et al., 2017)."
        )
        if record["refit"]:
            refitted = counted(record["refit"], "participant")
            sentences.append(f"For the {refitted} with the highest Pareto k, we refitted instead.")
    sentences.append(
        "The same scores entered random-effects model selection (Stephan et al., 2009), with "
        "protected exceedance probabilities (Rigoux et al., 2014)."
    )
    if not all(fit["converged"] for fit in record["fits"].values()):
        sentences.append("NOT EVERY FIT CONVERGED, and this comparison must not be reported.")
    return " ".join(sentences)
