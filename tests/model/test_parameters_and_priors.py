import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import cpfit
from cpfit import ModelError, xp
from cpfit.pomdp import ACTION, POMDP, Factor, Modality, biased_D, noisy_A, sharpened_A


def status(model):
    return model.prior_table().set_index("parameter")["status"].to_dict()


def test_any_parameter_can_be_fixed_freed_or_shared():
    model = cpfit.Model(
        "reversal", fix={"hazard": 0.2}, free="stickiness", shared=["preference_precision"]
    )
    assert (
        status(model).items()
        >= {
            "policy_precision": "free",
            "preference_precision": "shared",
            "hazard": "fixed at 0.2",
            "prior_bias": "fixed at 0",
            "stickiness": "free",
        }.items()
    )


def test_people_drawn_from_the_prior_follow_a_tight_median_and_spread():
    priors = {"hazard": "Around(0.3, 0.001)", "hazard.spread": "Uniform(0.2, 0.201)"}
    model = cpfit.Model("reversal", priors=priors)
    assert "Around(median=0.3, sd=0.001)" in repr(model)
    assert "Uniform(lower=0.2, upper=0.201)" in repr(model)
    draws = model.sample_prior(200, participants=50, random_seed=0).query("parameter == 'hazard'")
    logits = special.logit(draws["value"])
    assert logits.mean() == pytest.approx(special.logit(0.3), abs=0.01)
    assert logits.std() == pytest.approx(0.2, abs=0.01)


def test_a_prior_is_cut_to_the_range_of_its_parameter():
    model = cpfit.Model(
        "reversal", free="outcome_accuracy", priors={"outcome_accuracy": "Normal(0.6, 0.2)"}
    )
    assert "cut to 0.5 to 1" in repr(model)
    draws = model.sample_prior(4000, random_seed=0).query("parameter == 'outcome_accuracy'")
    assert stats.kstest(draws["median"], stats.truncnorm(-0.5, 2, 0.6, 0.2).cdf).pvalue > 0.01


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fix": {"hazzard": 0.1}}, "Did you mean 'hazard'"),
        ({"fix": {"hazard": 1.5}}, "hazard cannot be 1.5. Its range is: 0 to 1"),
        ({"fix": {"hazard": "nan"}}, "hazard cannot be nan"),
        ({"fix": {"hazard": 0.1}, "free": "hazard"}, "both fixed and fitted"),
        ({"priors": {"prior_bias": "Normal(0, 1)"}}, "Free it too"),
        ({"priors": {"hazard.spread": "HalfNormal(1)"}, "shared": "hazard"}, "no spread"),
        ({"priors": {"hazard": "Betta(1, 2)"}}, "Did you mean 'Beta'"),
        ({"priors": {"hazard": "Beta(1)"}}, r"Beta\(alpha, beta\)"),
        ({"priors": {"hazard": "Beta(1, -2)"}}, "beta must be a positive"),
        ({"priors": {"hazard": "Around(2, 1)"}}, "inside the range"),
        ({"priors": {"hazard": "Uniform(2, 3)"}}, "inside the range"),
        ({"priors": {"hazard": "print(open('x'))"}}, "cannot be read"),
        ({"agent": "nobody"}, "no reversal agent 'nobody'"),
        ({"reset": "trial"}, "no reset rule"),
        ({"settings": {"options": 1}}, "whole number from 2"),
        ({"settings": {"option": 3}}, "Did you mean 'options'"),
    ],
)
def test_a_bad_model_is_refused_with_the_remedy(options, message):
    with pytest.raises(ModelError, match=message):
        cpfit.Model("reversal", **options)


def test_a_rate_that_can_do_nothing_cannot_be_freed():
    with pytest.raises(ModelError, match="forgetting_rate is free, but has no effect"):
        cpfit.Model("hint", fix={"learning_rate": 0}, free="forgetting_rate")


def test_values_are_bound_by_name_and_person(cohort):
    shuffled = cohort.truth.sample(frac=1, random_state=0)
    expected = cohort.model.loglik(cohort.trials, cohort.truth)
    pd.testing.assert_frame_equal(cohort.model.loglik(cohort.trials, shuffled), expected)
    with pytest.raises(cpfit.DataError, match="participant 1 has no"):
        cohort.model.loglik(cohort.trials, cohort.truth[1:])


def test_the_ready_made_arrays():
    np.testing.assert_allclose(biased_D(np.log(2), 3), [0.5, 0.25, 0.25])
    np.testing.assert_allclose(noisy_A(0.8, np.eye(3))[:, 1], [0.1, 0.8, 0.1])
    np.testing.assert_allclose(
        sharpened_A(4, np.array([0.6, 0.4, 0])), [0.8351, 0.1649, 0], atol=5e-5
    )


@pytest.mark.parametrize(
    ("A", "B", "message"),
    [
        ([[0.9, 0.2], [0.1, 0.7]], np.eye(2), r"A of modality 'o', where s = y, is \(0.2, 0.7\)"),
        (np.eye(2), [[0.9, 0.1], [0.3, 0.9]], r"B of factor 's', where s = x, .* sums to 1.2"),
        ([[1.2, 0], [-0.2, 1]], np.eye(2), "must not be negative"),
        (np.eye(3), np.eye(2), r"should have \(2, 2\)"),
    ],
)
def test_an_array_that_is_no_distribution_is_named(A, B, message):
    with pytest.raises(ModelError, match=message):
        POMDP(factors=[Factor("s", "xy", B=B)], modalities=[Modality("o", "ab", A=A, given=["s"])])


def task_with(make_A):
    class Homemade(cpfit.Task):
        def columns(self):
            return [cpfit.option_choice(2, counted_by=None), cpfit.win_or_loss()]

        def agents(self):
            return {"own": cpfit.ActiveInference(self.pomdp, [cpfit.Parameter("x", 0.5, 0, 1)])}

        def pomdp(self, p):
            outcome = Modality("outcome", ("loss", "win"), A=make_A(p.x), given=[ACTION], C=[0, 1])
            return POMDP(modalities=[outcome], actions=("1", "2"))

    return Homemade


TWO_TRIALS = pd.DataFrame(
    {"participant": "p", "trial": [1, 2], "choice": [1, 2], "outcome": [1, 0]}
)


def test_a_column_that_sums_to_one_only_at_the_default_is_caught_before_sampling():
    model = cpfit.Model(task_with(lambda x: [[x, 0.5], [x, 0.5]]))
    with pytest.raises(ModelError, match="sums to"):
        model.fit(TWO_TRIALS)


def test_a_step_that_is_not_pure_is_caught_before_sampling():
    def impure(x):
        x = x if isinstance(x, xp.Symbol) else x / 2
        return [[x, 0.5], [1 - x, 0.5]]

    with pytest.raises(ModelError, match="once compiled"):
        cpfit.Model(task_with(impure)).fit(TWO_TRIALS)


def test_an_impossible_observation_names_its_trial():
    table = pd.DataFrame({"participant": "p7", "trial": [1, 2, 3], "choice": [1, 1, 2]})
    with pytest.raises(ModelError, match=r"participant p7, trial 2: .* outcome = loss impossible"):
        cpfit.Model("reversal").loglik(
            table.assign(outcome=[1, 0, 1]), {"outcome_accuracy": 1, "hazard": 0}
        )


def test_only_the_declared_rule_resets_beliefs(cohort):
    table = cohort.table.assign(block=cohort.table["trial"] // 20)

    def total(table, **options):
        return cpfit.Model("reversal", **options).loglik(table)["loglik"].sum()

    apart = table.assign(participant=table["participant"] + "-" + table["block"].astype(str))
    sessions = table.rename(columns={"block": "session"})
    assert total(table) == pytest.approx(total(cohort.table))
    assert total(table, reset="block") == pytest.approx(total(apart))
    assert total(sessions) == pytest.approx(total(apart))
    assert total(sessions, reset="never") == pytest.approx(total(table))
    assert total(table) != pytest.approx(total(apart))


def test_a_short_sequence_is_unchanged_by_longer_neighbours():
    model = cpfit.Model("hint", free=["learning_rate", "forgetting_rate"])
    table = cpfit.simulate(model, 3, random_seed=0).table
    short = table[(table["participant"] == "1") & (table["trial"] <= 10)]
    together = pd.concat([short, table[table["participant"] != "1"]])
    values = {"forgetting_rate": 0.3}
    pd.testing.assert_frame_equal(model.replay(together, values)[:10], model.replay(short, values))


def test_a_seed_repeats_a_cohort_and_people_differ():
    model, values = cpfit.Model("reversal"), {"policy_precision": 1, "hazard": 0.1}
    first, again, more = (cpfit.simulate(model, n, values=values, random_seed=5) for n in (2, 2, 3))
    pd.testing.assert_frame_equal(first.table, again.table)
    pd.testing.assert_frame_equal(first.table, more.table[: len(first.table)])
    one, two = first.table["choice"].to_numpy().reshape(2, -1)
    assert (one != two).any()
