import copy
import itertools
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
from planted import FIX
from scipy import special, stats

import cpfit
from cpfit.inference.marginal import marginal_log_likelihood
from cpfit.inference.pilot import Pilot, prepare

QUICK = {"method": "laplace", "random_seed": 0, "progress": False}


@pytest.fixture(scope="module")
def fits(cohort, fit):
    rivals = {
        name: cpfit.Model("reversal", name).fit(cohort.trials, **QUICK) for name in ("rw", "guess")
    }
    return {"true": fit, **rivals}


def test_peoples_parameters_are_integrated_out_as_by_quadrature(cohort):
    rng = np.random.default_rng(0)
    pilot = Pilot.of(*prepare(cohort.model, cohort.trials), rng, 1)
    centre, spread = np.array([1.0, -2.0]), np.array([0.6, 0.3])
    group = np.tile([*centre, *np.log(spread)], (1, 20, 1))
    estimate = marginal_log_likelihood(pilot, group, rng)["choices"].mean(("chain", "draw"))
    nodes = np.array(list(itertools.product(np.linspace(-6, 6, 61), repeat=2)))
    loglik = pilot.likelihood.values((centre + spread * nodes)[:, None] * np.ones((12, 1)))
    weights = special.softmax(stats.norm.logpdf(nodes).sum(axis=1))
    np.testing.assert_allclose(estimate, special.logsumexp(loglik, 0, weights[:, None]), atol=0.02)


def test_the_true_model_wins_and_arviz_agrees(fits, cohort):
    comparison = cpfit.compare(fits)
    table = comparison.table.set_index("model")
    assert list(table)[:5] == ["elpd", "elpd_diff", "se_diff", "frequency", "pxp"]
    assert list(table.index) == ["true", "rw", "guess"]
    assert table.loc["guess", "elpd"] == pytest.approx(-np.log(2) * cohort.table["choice"].count())
    assert table.loc["true", "pxp"] > 0.9
    assert "true predicts new participants best" in comparison.verdict
    theirs = az.compare({name: fits[name].idata for name in ("true", "rw")}, round_to="none")
    np.testing.assert_allclose(theirs["elpd"], table["elpd"][:2], atol=0.1)
    assert theirs.loc["true", "weight"] > 0.9


def test_importance_sampling_agrees_with_real_refits(fits):
    pointwise = cpfit.compare({name: fits[name] for name in ("true", "guess")}, 2, 0).pointwise
    refitted = pointwise.dropna(subset="elpd_before_refit")
    assert len(refitted) == 2
    np.testing.assert_allclose(refitted["elpd"], refitted["elpd_before_refit"], atol=0.3)


@pytest.mark.parametrize(
    "options",
    [{"score": "trial > 1"}, {"where": "participant != 3"}, {"codes": {"choice": [2, 1]}}],
)
def test_fits_of_other_data_are_refused(fits, cohort, options):
    other = cpfit.Model("reversal", "guess").fit(
        cpfit.read_trials(cohort.table, "reversal", **options)
    )
    with pytest.raises(cpfit.CpfitError, match="not fits of the same data"):
        cpfit.compare({"true": fits["true"], "other": other})


def test_one_participant_is_compared_by_marginal_evidence(cohort):
    table = cohort.table[cohort.table["participant"] == "2"]
    models = {"true": cpfit.Model("reversal", fix=FIX), "guess": cpfit.Model("reversal", "guess")}
    comparison = cpfit.compare({name: model.fit(table, **QUICK) for name, model in models.items()})
    nodes = np.array(list(itertools.product(np.linspace(-6, 6, 121), repeat=2)))
    loglik = (
        models["true"]
        .likelihood(table)
        .values((nodes + np.array([np.log(3), special.logit(0.1)]))[:, None])
    )
    evidence = special.logsumexp(
        loglik[:, 0], b=special.softmax(stats.norm.logpdf(nodes).sum(axis=1))
    )
    assert comparison.table.set_index("model").loc["true", "elpd"] == pytest.approx(
        evidence, abs=0.03
    )
    assert "marginal evidence" in comparison.verdict


def test_the_command_names_models_after_their_folders(cli, fits):
    for name, fit in fits.items():
        fit.save(Path(name, "fit.nc"))
    assert cli("compare", *fits, "--out", "out").exit_code == 0
    pd.testing.assert_frame_equal(
        pd.read_csv("out/comparison.csv"), cpfit.compare(fits).table, check_dtype=False
    )
    assert cli("compare", "true", "nowhere", "--out", "other").exit_code == 2


def test_guessing_is_always_shown_and_models_are_labelled_by_what_they_are(fits, cohort):
    sticky = cpfit.Model("reversal", "rw", free="stickiness").fit(cohort.trials, **QUICK)
    comparison = cpfit.compare({"a": fits["rw"], "b": sticky})
    table = comparison.table.set_index("model")
    assert table.loc["guess", "elpd"] == pytest.approx(-np.log(2) * cohort.table["choice"].count())
    assert table["frequency"].sum() == pytest.approx(1)
    ticks = cpfit.plots.plot_comparison(comparison).axes[0].get_yticklabels()
    assert {" ".join(tick.get_text().split()) for tick in ticks} == {
        "Rescorla-Wagner",
        "Rescorla-Wagner, stickiness free",
        "guessing",
    }


def test_guessing_is_the_tasks_own_where_not_all_options_are_on_offer():
    model = cpfit.Model("reversal_hint", "wsls", settings={"trials": 30, "hint": False})
    trials = cpfit.simulate(model, 3, random_seed=0).trials
    fit = model.fit(trials, **QUICK)
    table = cpfit.compare({"a": fit, "b": fit}).table.set_index("model")
    assert table.loc["guess", "elpd"] == pytest.approx(90 * np.log(0.5))


def test_no_winner_comes_from_a_failed_fit_or_from_below_guessing(fits, cohort):
    record = copy.deepcopy(fits["rw"].record)
    record["diagnostics"] |= {"converged": False, "warning": "NOT CONVERGED: as planned."}
    failed = cpfit.compare({"true": fits["true"], "rw": cpfit.Fit(fits["rw"].idata, record, None)})
    assert failed.verdict.startswith("No verdict: rw did not converge")
    stamp = cpfit.plots.plot_comparison(failed).get_suptitle()
    assert stamp == "NOT CONVERGED: Rescorla-Wagner"

    contrary = {
        str(stay): cpfit.Model("reversal", "wsls", fix={"win_stay": stay, "lose_shift": 0.5}).fit(
            cohort.trials, **QUICK
        )
        for stay in (0.1, 0.3)
    }
    assert cpfit.compare(contrary).verdict.startswith("No model predicts")
