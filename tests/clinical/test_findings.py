"""What a paper takes from a fit: people's estimates, effect sizes, and which effects stand."""

import numpy as np
import pandas as pd
import pytest
from planted import FIX, played, quick_fit
from scipy import stats

import cpfit
from cpfit import plots
from cpfit.inference.contrasts import bayes_factors, favours_no_effect, simultaneous_intervals
from cpfit.plots.verdict import findings

SIZE = 32


@pytest.fixture(scope="module")
def study():
    """Patients are less precise. Everybody has the same hazard, and the score means nothing."""
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"participant": range(SIZE), "group": ["control", "patient"] * 16})
    people = people.assign(score=rng.normal(size=SIZE), median_rt=rng.normal(size=SIZE))
    precision = rng.normal(1 - 1.0 * (people["group"] == "patient"), 0.5)
    return played(people[["participant"]], precision, np.full(SIZE, -2.0), trials=120), people


@pytest.fixture(scope="module")
def by_nuts(study):
    model = cpfit.Model("reversal", fix=FIX, formulas="~ group + score")
    return model.fit(*study, random_seed=1, progress=False)


def test_a_planted_effect_stands_under_nuts(by_nuts):
    assert by_nuts.converged
    table = by_nuts.contrasts().set_index(["parameter", "contrast"])
    planted = table.loc["policy_precision", "group[patient - control]"]
    assert planted["stands"]
    assert planted["bayes_factor_lower"] > 10
    assert planted["effect_lower"] < -2 < planted["effect_upper"]
    assert "Policy precision is lower in group patient than in control" in str(findings(by_nuts))


def test_no_effect_is_a_result_only_if_the_evidence_is_sturdy(by_nuts):
    table = pd.DataFrame({"bayes_factor_upper": [0.2, 0.5, 0.2], "p_direction": [0.6, 0.6, 0.95]})
    assert favours_no_effect(table).tolist() == [True, False, False]
    named = str(findings(by_nuts)).count("favour no effect")
    assert named == favours_no_effect(by_nuts.contrasts()).sum() > 0


def test_what_the_data_do_not_resolve_has_no_d_and_no_dots(by_nuts):
    assert by_nuts.unresolved == {"hazard": "not resolved"}
    assert by_nuts.contrasts().query("parameter == 'hazard'")["effect_size"].isna().all()
    assert "no d or r for hazard" in str(findings(by_nuts))
    for plot, panel in (plots.plot_differences, 2), (plots.plot_slopes, 1):
        figure = plot(by_nuts)
        dots = [
            [len(line.get_xdata()) for line in axes.lines if line.get_alpha()]
            for axes in figure.axes
        ]
        assert (sum(dots[0]), sum(dots[panel])) == (SIZE, 0)
    assert not plots.plot_individuals(by_nuts).axes[1].has_data()


def test_the_formulas_own_estimates_stay_in_idata(by_nuts, tmp_path):
    by_nuts.save(tmp_path / "fit.nc")
    again = cpfit.load_fit(tmp_path)
    pd.testing.assert_frame_equal(again.individual_summary(), by_nuts.individual_summary())
    own = again.individual_summary(blind=False).query("parameter == 'hazard'")["mean"]
    np.testing.assert_allclose(own, again.idata["posterior"]["hazard"].mean(("chain", "draw")))
    assert not again.blind_warning
    again.record["blind"]["diagnostics"]["warning"] = "NOT CONVERGED"
    assert "warning" in again.individual_summary()
    assert "warning" in cpfit.regressors(again, 2)
    assert "warning" not in again.contrasts()


def test_peoples_estimates_are_the_same_whatever_their_labels(study):
    trials, people = study
    shuffled = people.assign(group=people["group"].sample(frac=1, random_state=0).to_numpy())
    plain = quick_fit(trials)
    for table, formulas in (people, "~ group * score"), (shuffled, ["~ group", "spread ~ group"]):
        fit = quick_fit(trials, table, formulas=formulas)
        columns = ["participant", "parameter", "mean", "lower", "upper"]
        pd.testing.assert_frame_equal(
            fit.individual_summary()[columns], plain.individual_summary()[columns]
        )
    columns = ["p_choice_1", "surprise_at_choice"]
    pd.testing.assert_frame_equal(*(cpfit.regressors(f, 5)[columns] for f in (fit, plain)))


def test_a_sham_condition_does_not_move_everybody_one_way():
    """The formula's own estimates all follow whatever small common change it happened to find."""
    units = pd.DataFrame({"participant": np.repeat(range(40), 2), "session": [1, 2] * 40})
    precision = np.random.default_rng(0).normal(0.7, 0.5, 40).repeat(2)
    trials = played(
        units, precision + 0.03 * (units["session"] == 2).to_numpy(), np.full(80, -2.0), 100
    )
    fit = quick_fit(trials, formulas="~ session + (1 | participant)")

    def t(blind):
        table = fit.individual_summary(blind=blind).query("parameter == 'policy_precision'")
        return stats.ttest_rel(*(own["mean"] for _, own in table.groupby("session"))).statistic

    assert abs(t(blind=True)) < 3.5 < abs(t(blind=False))


def test_resolved_is_net_of_the_formula():
    people = pd.DataFrame({"participant": range(SIZE), "group": ["a", "b"] * 16})
    trials = played(people[["participant"]], np.resize([0, 1.5], SIZE), np.full(SIZE, -2.0))
    assert "policy_precision" not in quick_fit(trials).unresolved
    assert "policy_precision" in quick_fit(trials, people, formulas="~ group").unresolved


def test_an_adjustment_is_in_the_model_but_is_no_question(study):
    asked = quick_fit(*study, formulas="~ group + median_rt")
    adjusted = quick_fit(*study, formulas="~ group", adjust_for="median_rt")
    pd.testing.assert_frame_equal(adjusted.group_summary(), asked.group_summary())
    assert set(adjusted.contrasts()["contrast"]) == {"group[patient - control]"}
    assert len(asked.contrasts()) == 4
    renamed = study[1].rename(columns={"median_rt": "typical_rt"})
    other = quick_fit(study[0], renamed, formulas="~ group + typical_rt")
    pd.testing.assert_frame_equal(*(f.sensitivity().drop(columns="term") for f in (asked, other)))


def test_a_shared_parameter_has_one_value_unless_a_formula_names_it(study):
    fit = quick_fit(*study, formulas="~ group", adjust_for="score", shared="hazard")
    assert np.ptp(fit.posterior["hazard"].values, axis=2).max() == 0
    assert set(fit.contrasts()["parameter"]) == {"policy_precision"}
    named = quick_fit(*study, formulas="hazard ~ group", shared="hazard")
    assert np.ptp(named.posterior["hazard"].values, axis=2).min() > 0
    with pytest.raises(cpfit.ModelError, match="Every parameter is shared"):
        cpfit.Model("reversal", fix=FIX, formulas="~ group", shared=["hazard", "policy_precision"])


def test_prior_draws_follow_the_formula_and_the_correlations(study):
    priors = {"hazard.effect": "Normal(0, 0.7)"}
    model = cpfit.Model("reversal", fix=FIX, formulas="hazard ~ group", priors=priors)
    draws = model.sample_prior(4000, study[1], random_seed=0).query("parameter == 'hazard'")
    medians = draws.pivot(index="draw", columns="participant", values="median")
    logits = np.log(medians / (1 - medians))
    assert (logits["1"] - logits["0"]).std() == pytest.approx(0.7, rel=0.05)
    assert (logits["2"] == logits["0"]).all()
    with pytest.raises(cpfit.ModelError, match="participants file"):
        model.sample_prior()

    draws = cpfit.Model("reversal", fix=FIX, correlated=True).sample_prior(300, 100, 0)
    ranks = draws.assign(rank=draws.groupby(["draw", "parameter"])["value"].rank())
    wide = ranks.pivot(index=["draw", "participant"], columns="parameter", values="rank")
    each = wide.groupby("draw").corr().xs("hazard", level=1)["policy_precision"]
    assert each.std() == pytest.approx(3**-0.5, abs=0.06)  # LKJ(1) is uniform from -1 to 1.


@pytest.mark.parametrize("estimate", [0, 0.2, 0.5, 0.7])
def test_bayes_factors_are_those_of_a_normal_mean(estimate):
    error, prior, widths = 0.2, 0.8, np.array([0.5, 1, 2])
    shrinkage = prior**2 / (prior**2 + error**2)
    draws = np.random.default_rng(0).normal(shrinkage * estimate, error * shrinkage**0.5, 40_000)
    evidence = stats.norm.pdf(estimate, 0, np.hypot(error, prior * widths))
    exact = evidence / stats.norm.pdf(estimate, 0, error)
    np.testing.assert_allclose(bayes_factors(draws, prior, widths), exact, rtol=0.15)


def test_a_bayes_factor_follows_a_heavy_tail():
    posterior = stats.t(8, 0.45, 0.2)
    [ours] = bayes_factors(posterior.rvs(40_000, random_state=0), 1, np.ones(1))
    assert ours == pytest.approx(stats.norm.pdf(0) / posterior.pdf(0), rel=0.2)


def test_simultaneous_intervals_count_only_distinct_questions():
    independent = np.random.default_rng(0).normal(size=(100_000, 18))
    sidak = stats.norm.ppf((1 + 0.95 ** (1 / 18)) / 2)
    np.testing.assert_allclose(abs(simultaneous_intervals(independent)), sidak, atol=0.04)
    copies = independent[:, [0] * 18]
    np.testing.assert_allclose(abs(simultaneous_intervals(copies)), 1.96, atol=0.04)
