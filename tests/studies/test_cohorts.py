import numpy as np
import pandas as pd
import pytest
from planted import FIX
from scipy import special, stats

import cpfit
from cpfit.studies.origins import draw_from_prior

SHORT = cpfit.Model("reversal", settings={"trials": 2}, fix=FIX, free="outcome_accuracy")


def links(cohort, name="hazard"):
    own = cohort.truth[cohort.truth["parameter"] == name].merge(cohort.people)
    return own.assign(link=special.logit(own["value"]))


def test_planted_effects_have_their_stated_sizes():
    effects = {"hazard:patient": 0.8, "outcome_accuracy:symptom": -0.4}
    cohort = cpfit.simulate(SHORT, 3000, effects=effects, spreads={"hazard": 0.3}, random_seed=1)
    by_group = links(cohort).groupby("group")["link"]
    assert by_group.std().to_numpy() == pytest.approx([0.3, 0.3], rel=0.06)
    assert by_group.mean().to_numpy() == pytest.approx(
        special.logit(0.1) + np.array([0, 0.24]), abs=0.03
    )
    accuracy = links(cohort, "outcome_accuracy")
    on_link = special.logit(2 * accuracy["value"] - 1)
    assert on_link.corr(accuracy["symptom"]) == pytest.approx(-0.4, abs=0.05)
    truth = cohort.group.set_index(["parameter", "term"])["value"]
    assert truth["hazard", "group[patient - control]"] == pytest.approx(0.24)
    slope = stats.linregress(accuracy["symptom"], on_link).slope
    assert truth["outcome_accuracy", "symptom[per SD]"] == pytest.approx(slope, abs=0.03)


def test_groups_may_have_their_own_sizes_medians_and_spreads():
    stated = {"medians": {"hazard:b": 0.4}, "spreads": {"hazard:b": 0}}
    cohort = cpfit.simulate(SHORT, 9, groups="a,a,b", **stated, random_seed=1)
    by_group = links(cohort).groupby("group")["value"]
    assert by_group.size().tolist() == [6, 3]
    assert by_group.get_group("b").to_numpy() == pytest.approx(0.4)
    assert by_group.get_group("a").nunique() == 6


def test_sessions_correlate_as_stated_and_each_is_played_with_its_own_values():
    model = cpfit.Model("reversal", settings={"trials": 12})
    medians = {"policy_precision:session2": 0.01}
    cohort = cpfit.simulate(model, 600, sessions=2, retest=0.6, medians=medians, random_seed=1)
    wide = links(cohort).pivot(index="participant", columns="session", values="link")
    assert wide["1"].corr(wide["2"]) == pytest.approx(0.6, abs=0.08)
    wins = cohort.trials.table.groupby("session")["outcome"].mean()
    assert wins["1"] > 0.62
    assert wins["2"] == pytest.approx(0.5, abs=0.02)


def test_a_cohort_from_the_priors_follows_them():
    priors = {
        "hazard": "Beta(2, 8)",
        "hazard.spread": "Gamma(4, 8)",
        "hazard.effect": "Normal(0, 2)",
    }
    model = cpfit.Model("reversal", priors=priors, formulas="hazard ~ group")
    units = pd.DataFrame({"participant": ["1", "2"], "group": ["a", "b"]})
    rng, rows = np.random.default_rng(1), []
    for _ in range(80):
        drawn = draw_from_prior(model, units, rng)
        truth = {term: value for name, term, value in drawn.group if name == "hazard"}
        offset = np.diff(special.logit([truth["median[group=b]"], drawn.parameters["hazard"][1]]))
        rows.append(
            [truth["median"], truth["spread"], truth["group[b - a]"], *offset / truth["spread"]]
        )
    expected = stats.beta(2, 8), stats.gamma(4, 0, 1 / 8), stats.norm(0, 2), stats.norm()
    for sample, distribution in zip(np.transpose(rows), expected, strict=True):
        assert stats.kstest(sample, distribution.cdf).pvalue > 0.01


def test_a_fit_gives_one_posterior_draw_and_its_schedules(cohort, tmp_path):
    fit = cohort.model.fit(cohort.trials, method="laplace", random_seed=1, progress=False)
    fit.save(tmp_path / "fit.nc")
    model = cpfit.Model("reversal", fix=FIX)
    again = cpfit.simulate(model, 13, from_fit=tmp_path, schedule_from=tmp_path, random_seed=1)
    truth = again.group.set_index(["parameter", "term"])["value"]
    is_median = np.isclose(fit.posterior["hazard_median"], truth["hazard", "median"], 1e-12)
    assert (is_median & (fit.posterior["hazard_spread"] == truth["hazard", "spread"])).any()
    missed = cohort.trials.table["missed"].tolist()
    assert again.trials.table["missed"].tolist() == missed + missed[:80]
    fit.diagnostics["converged"] = False
    assert "NOT CONVERGED" in repr(cpfit.simulate(model, 3, from_fit=fit))
    with pytest.raises(cpfit.ModelError, match=r"--fix outcome_accuracy=0\.8"):
        cpfit.simulate(SHORT, 3, from_fit=fit)


def test_a_table_of_values_brings_its_own_people():
    table = pd.DataFrame(
        {"participant": ["P07", "P02"], "parameter": "hazard", "value": [0.2, 0.3]}
    )
    truth = cpfit.simulate(SHORT, values=table).truth.query("parameter == 'hazard'")
    assert truth.to_numpy().tolist() == table.to_numpy().tolist()


@pytest.mark.parametrize(
    ("task", "length"), [("bandit", "block_length=1"), ("reversal", "trials=1")]
)
def test_an_option_that_nobody_chose_is_still_read_back(cli, task, length):
    settings = ["--setting", length, *["--setting", "blocks=1"] * (task == "bandit")]
    assert cli("simulate", task, *settings, "--size", 1, "--seed", 3, "--out", "s").exit_code == 0
    options = cpfit.load_task(task).options
    assert cpfit.Model(task).loglik("s/trials.csv")["loglik"][0] == pytest.approx(-np.log(options))


def test_what_simulate_writes_is_read_as_it_is(cli):
    planted = ["--effect", "hazard:patient=1", "--covariate", "age", "--sessions", 2]
    cli(
        "simulate", "reversal", "--size", 6, *planted, "--miss-rate", 0.1, "--seed", 1, "--out", "s"
    )
    read = cpfit.read_trials("s/trials.csv", "reversal", participants="s/participants.csv")
    stated = {"effects": {"hazard:patient": 1}, "covariates": "age", "sessions": 2}
    cohort = cpfit.simulate(cpfit.Model("reversal"), 6, **stated, miss_rate=0.1, random_seed=1)
    pd.testing.assert_frame_equal(read.table, cohort.trials.table)
    pd.testing.assert_frame_equal(read.people, cohort.trials.people)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"effects": {"hazard": 1}}, "hazard:patient"),
        ({"effects": {"hazard:age": 0.3}}, "--covariate"),
        ({"effects": {"hazard:symptom": 1}}, "between -1 and 1"),
        ({"effects": {"stickiness:patient": 1}}, "Only free parameters"),
        ({"effects": {"hazard:patient": 1}, "spreads": {"hazard": 0}}, "cannot be 0"),
        ({"effects": {"hazard:patient": 1}, "medians": {"hazard:patient": 0.2}}, "Keep one"),
        ({"from_prior": True, "medians": {"hazard": 0.2}}, "--prior"),
        ({"from_prior": True, "values": {"hazard": 0.2}}, "drawn from its prior"),
        ({"retest": 0.5}, "two sessions"),
        ({"groups": "a"}, "only group"),
        ({"covariates": "group"}, "cannot name"),
        ({"schedule": {"good": "correct"}}, "--schedule-from"),
        ({"median": {}}, "Did you mean 'medians'"),
    ],
)
def test_a_cohort_that_makes_no_sense_is_refused(options, message):
    with pytest.raises(cpfit.ModelError, match=message):
        cpfit.simulate(SHORT, 4, **options)
