"""How a model and a fit show in a notebook."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cpfit.plots import fit_report, verdict
from cpfit.plots.page import TEMPLATES, Section

if TYPE_CHECKING:
    from cpfit.inference.fit import Fit
    from cpfit.model import Model


def model_html(model: Model) -> str:
    priors = {fit_report.PRIORS_CAPTION: model.prior_table()}
    return _html(Section("Model", model.in_words(), tables=priors), [])


def fit_html(fit: Fit) -> str:
    """It computes nothing slow, so it speaks of the predictive check only if that has run."""
    tables = {
        fit_report.GROUP_CAPTION: fit.group_summary(),
        fit_report.EFFECTS_CAPTION: fit_report.effects_table(fit),
        fit_report.RETEST_CAPTION: fit.reliability(),
    }
    answers = [verdict.convergence(fit), verdict.findings(fit)]
    if fit.check:
        answers.insert(1, verdict.description(fit))
    section = Section(fit_report.title(fit), fit.record["data"].splitlines()[:1], tables=tables)
    return _html(section, answers)


def _html(section: Section, answers: list[verdict.Answer]) -> str:
    return TEMPLATES.get_template("notebook.html").render(
        title=section.heading, lines=section.lines, verdict=answers, tables=section.typeset
    )
