"""Results that the first release saved still open, and keep the model that made them.

The fit has `~ group * median_rt` and a shared `outcome_accuracy`, under the defaults of that
release. The CSV files beside each result are what it wrote.
"""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cpfit
from cpfit.inference.design import Design
from cpfit.studies.comparison import Comparison

SAVED = Path(__file__).parent / "format1"


def same_as(table, path, columns=None):
    saved = pd.read_csv(SAVED / path, dtype={"participant": str})
    columns = columns or list(saved.select_dtypes("number"))
    np.testing.assert_allclose(table[columns].astype(float), saved[columns], rtol=1e-9)


def test_a_fit_keeps_its_numbers_and_its_model():
    fit = cpfit.load_fit(SAVED / "fit")
    same_as(fit.group_summary(), "fit/group_summary.csv")
    same_as(fit.individual_summary(blind=False), "fit/individual_summary.csv")
    same_as(fit.contrasts(), "fit/contrasts.csv", ["mean", "lower", "upper", "p_direction"])
    same_as(fit.model.loglik(fit.trials), "fit/loglik.csv")
    assert [p.name for p in fit.model.free] == ["policy_precision", "outcome_accuracy", "hazard"]
    assert (fit.model.fixed["stickiness"], fit.model.fixed["outcome_bias"]) == (0, 0)
    design = Design.of(fit.model, fit.trials)
    assert len(design.terms) == fit.draws("link_posterior").sizes["term"]


def test_its_contrasts_are_those_of_its_draws():
    fit = cpfit.load_fit(SAVED / "fit")
    effects = {(effect.parameter, effect.name): effect for effect in fit.effects}
    main = effects["hazard", "group[patient - control]"]
    assert main.link == pytest.approx(
        fit.posterior["hazard_group_patient_minus_control"].values.ravel()
    )
    simple = [effects["hazard", f"median_rt[per SD] at group={g}"] for g in ("control", "patient")]
    assert (simple[0].link + simple[1].link) / 2 == pytest.approx(
        effects["hazard", "median_rt[per SD]"].link
    )
    assert fit.sensitivity()["contraction"].notna().all()


def test_a_cohort_from_it_needs_its_model():
    with pytest.raises(cpfit.ModelError, match="--fix outcome_bias=0 --free outcome_accuracy"):
        cpfit.simulate(cpfit.Model("reversal"), 4, from_fit=SAVED / "fit")


@pytest.mark.parametrize("name", ["fit", "comparison", "study", "power"])
def test_each_is_reported_again(name, tmp_path, monkeypatch):
    monkeypatch.setattr("cpfit.plots.style.FORMATS", ("png",))
    folder = shutil.copytree(SAVED / name, tmp_path / name)
    assert "<figure" in cpfit.report(folder).read_text("utf-8")


def test_a_fit_whose_task_is_gone_is_reported_without_its_people(tmp_path, monkeypatch):
    monkeypatch.setattr("cpfit.inference.fit.task_names", list)
    fit = cpfit.load_fit(SAVED / "fit")
    assert "People are not shown" in cpfit.plots.plot_differences(fit).caption
    with pytest.raises(cpfit.ModelError, match="name the task's file"):
        fit.individual_summary()
    fit.save(tmp_path / "fit.nc")
    same_as(cpfit.load_fit(tmp_path).group_summary(), "fit/group_summary.csv")


def test_comparisons_and_studies_keep_their_tables():
    comparison = Comparison.load(SAVED / "comparison")
    same_as(comparison.table, "comparison/comparison.csv")
    assert comparison.verdict.startswith("No verdict")
    same_as(cpfit.load_study(SAVED / "study").summary(), "study/recovery.csv")
    same_as(cpfit.load_study(SAVED / "power").summary(), "power/power.csv")
