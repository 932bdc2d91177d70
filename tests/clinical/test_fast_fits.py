"""The Laplace fit, per-person estimates, and what a fit says about its own limits."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from planted import FIX, played, quick_fit
from scipy import optimize, special, stats

import cpfit
from cpfit.inference import laplace
from cpfit.inference.identifiability import confounds
from cpfit.inference.sites import Sites


def test_laplace_is_close_to_nuts_and_says_what_it_is(cohort, fit):
    quick = quick_fit(cohort.trials)
    assert quick.converged
    assert quick.diagnostics["approximate"]
    assert "Approximate" in repr(quick)
    assert "Approximate" in cpfit.plots.plot_group(quick).get_suptitle()
    for summary in (cpfit.Fit.group_summary, cpfit.Fit.individual_summary):
        ours, exact = summary(quick), summary(fit)
        assert list(ours) == list(exact)
        assert (abs(ours["mean"] - exact["mean"]) / exact["sd"]).max() < 0.3
        assert (ours["sd"] / exact["sd"]).between(0.7, 1.3).all()


def test_the_importance_check_catches_a_bad_approximation(cohort, monkeypatch):
    def spoiled(pilot, *_):
        sites = Sites(pilot.design, 0.1 * pilot.sites.precision, 0.1 * pilot.sites.shift)
        return laplace.replace(pilot, sites=sites), np.eye(len(pilot.mode))

    monkeypatch.setattr(laplace, "_corrected", spoiled)
    with pytest.warns(cpfit.ConvergenceWarning, match="importance weights.*--method nuts"):
        assert not quick_fit(cohort.trials).converged


def test_laplace_needs_no_pymc_and_refuses_options_of_nuts(cohort, tmp_path):
    cohort.write(tmp_path)
    script = """
import sys, cpfit
cpfit.Model("reversal", "rw").fit("trials.csv", method="laplace")
assert "pymc" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True)
    with pytest.raises(cpfit.ModelError, match="draws is an option of NUTS"):
        cohort.model.fit(cohort.trials, method="laplace", draws=10)


@pytest.mark.parametrize("method", ["ml", "map"])
def test_estimates_are_the_maxima_that_scipy_finds(cohort, method):
    estimates = cohort.model.estimate(cohort.trials, method, starts=8, random_seed=0)
    values = estimates.values.pivot(index="participant", columns="parameter", values="value")
    prior = stats.norm([np.log(3), special.logit(0.1)])
    for person in ("1", "2", "3"):
        likelihood = cohort.model.likelihood(cohort.table[cohort.table["participant"] == person])

        def loss(x, likelihood=likelihood):
            return -likelihood.values(x[None])[0] - (method == "map") * prior.logpdf(x).sum()

        best = optimize.minimize(loss, prior.mean(), method="Nelder-Mead", tol=1e-9)
        ours = (
            np.log(values.loc[person, "policy_precision"]),
            special.logit(values.loc[person, "hazard"]),
        )
        assert loss(np.array(ours)) == pytest.approx(best.fun, abs=1e-6)
    loglik = cohort.model.loglik(cohort.trials, estimates.values)["loglik"]
    np.testing.assert_allclose(estimates.scores["loglik"], loglik)


def test_the_estimate_command_writes_values_that_loglik_reads(cli, cohort):
    cohort.write(".")
    assert (
        cli(
            "estimate", "reversal", "trials.csv", "--agent", "rw", "--starts", 3, "--out", "ml"
        ).exit_code
        == 0
    )
    printed = cli(
        "loglik", "reversal", "trials.csv", "--agent", "rw", "--values", "ml/estimates.csv"
    )
    loglik = [float(line.split(",")[2]) for line in printed.stdout.splitlines()[1:]]
    np.testing.assert_allclose(loglik, pd.read_csv("ml/scores.csv")["loglik"])


@pytest.mark.parametrize(
    ("task", "options", "named"),
    [
        ("reversal", {}, []),
        ("bandit", {}, []),
        ("hint", {"free": ["prior_bias", "outcome_accuracy"]}, []),
        (
            "reversal",
            {"free": "preference_precision", "fix": FIX},
            ["policy_precision", "preference_precision"],
        ),
        ("reversal", {"free": "preference_precision", "settings": {"options": 3}}, []),
        (
            "bandit",
            {"free": "initial_count"},
            [
                "action_precision",
                "reward_sensitivity",
                "learning_rate_win",
                "learning_rate_loss",
                "initial_count",
            ],
        ),
    ],
)
def test_confounded_parameters_are_named(task, options, named):
    model = cpfit.Model(task, **options)
    found = confounds(model.likelihood(cpfit.simulate(model, 1, random_seed=0).trials))
    assert len(found) == bool(named)
    assert [name for name in model.parameters if name in "".join(found)] == named


def test_the_confound_is_named_before_sampling(cohort, capsys, monkeypatch):
    monkeypatch.setattr("cpfit.inference.nuts.sample", lambda *_: sys.exit())
    with pytest.raises(SystemExit):
        cpfit.Model("reversal", free="preference_precision", fix=FIX).fit(cohort.trials)
    assert "cannot separate policy_precision and preference_precision" in capsys.readouterr().err


def test_what_the_data_hardly_inform_is_reported():
    """A bias that acts only on the first few of many trials."""
    rng = np.random.default_rng(0)
    trials = played(
        pd.DataFrame({"participant": range(6)}), rng.normal(0, 0.7, 6), np.full(6, -1.0), 400
    )
    fit = quick_fit(trials, free="prior_bias", priors={"prior_bias": "Around(0, 0.3)"})
    table = fit.sensitivity().set_index(["parameter", "term"])
    assert table.loc[("prior_bias", "median"), "contraction"] < 0.3
    assert table.loc[("hazard", "median"), "contraction"] > 0.8
    assert any("hardly inform prior_bias median" in line for line in fit.diagnostics["cautions"])


def test_the_shift_under_another_prior_is_what_a_refit_gives(cohort):
    def hazard(sd):
        priors = {"hazard": f"Around(0.2, {sd})"}
        model = cpfit.Model("reversal", fix=FIX, shared="hazard", priors=priors)
        fit = model.fit(cohort.trials, method="laplace", random_seed=0, progress=False)
        return special.logit(fit.posterior["hazard_median"].values), fit.sensitivity()

    (draws, table), (tighter, _) = hazard(0.5), hazard(0.25)
    shift = abs(tighter.mean() - draws.mean()) / draws.std()
    assert table.query("parameter == 'hazard'")["prior_shift"].item() == pytest.approx(
        shift, abs=0.2
    )
    assert shift > 0.3


@pytest.mark.parametrize("spread", [0, 1.2])
def test_so_is_the_shift_of_a_spread(spread):
    hazard = -2 + spread * np.random.default_rng(0).normal(size=12)
    trials = played(pd.DataFrame({"participant": range(12)}), np.ones(12), hazard)

    def fitted(sigma):
        priors = {"hazard.spread": f"HalfNormal({sigma})", "hazard": f"Around(0.1, {sigma})"}
        model = cpfit.Model("reversal", fix=FIX | {"policy_precision": np.e}, priors=priors)
        return model.fit(trials, random_seed=0, progress=False)

    fit, *others = map(fitted, (1, 0.5, 2))
    draws = fit.posterior["hazard_spread"]
    shift = max(abs(other.posterior["hazard_spread"].mean() - draws.mean()) for other in others)
    reported = fit.sensitivity().query("term == 'spread'")["prior_shift"].item()
    assert reported == pytest.approx(float(shift / draws.std()), abs=0.25)


@pytest.mark.filterwarnings("ignore::cpfit.ConvergenceWarning")
def test_a_conflict_with_the_prior_is_named_as_one():
    hazard = -1 + 2 * np.random.default_rng(0).normal(size=20)
    trials = played(pd.DataFrame({"participant": range(20)}), np.ones(20), hazard)
    fit = quick_fit(trials, priors={"hazard.spread": "HalfNormal(0.1)"})
    said = " ".join(fit.diagnostics["cautions"])
    assert "conflict with the prior of hazard spread" in said
    assert "much like the prior" not in said


def test_maximum_likelihood_is_as_good_as_the_published_fits(real_data):
    folder = real_data / "twostep_magic_carpet"
    exclusions = {"where": "subject != 4960", "missed_if": "rt1 < 0.1 or rt2 < 0.1"}
    trials = cpfit.read_trials(folder / "trials.csv", "two_step", missed="skip", **exclusions)
    ours = cpfit.Model("two_step", "hybrid_by_stage").estimate(trials, random_seed=1).scores
    stored = pd.read_csv(folder / "reference_fits.csv", dtype={"subject": str})
    both = ours.merge(
        stored.query("model == 'hybrid_rl'"), left_on="participant", right_on="subject"
    )
    assert len(both) == 23
    assert (-both["loglik"] <= both["nll"] + 1e-6).all()
