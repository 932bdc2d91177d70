import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from planted import FIX

import cpfit
from cpfit.plots.verdict import description
from cpfit.studies.kept_check import run_check
from cpfit.studies.misses import surprise_of
from cpfit.tasks.reversal import Reversal

QUICK = {"method": "laplace", "cores": 1, "random_seed": 1, "progress": False}
GOOD = np.arange(120) // 15 % 2


class Known(Reversal):
    name = "reversal"

    def schedule(self, rng):
        return {"good": np.eye(2)[GOOD]}


@pytest.fixture(scope="module")
def table():
    """Twenty agents, and a person who guesses."""
    model = cpfit.Model(Known, fix=FIX)
    alike = {"policy_precision": 0.2, "hazard": 0.2}  # So that none comes near to guessing.
    agents = cpfit.simulate(model, 20, spreads=alike, miss_rate=0.03, random_seed=2).table
    guesser = cpfit.simulate(cpfit.Model(Known, "guess"), 1, random_seed=2).table
    both = pd.concat([agents, guesser.assign(participant="guesser")], ignore_index=True)
    return both.assign(best=np.tile(GOOD + 1, 21), worst=np.tile(2 - GOOD, 21))


@pytest.fixture(scope="module")
def fitted(table):
    return cpfit.Model("reversal", fix=FIX).fit(table, **QUICK)


@pytest.fixture(scope="module")
def check(fitted):
    return cpfit.posterior_predictive(fitted, schedule={"good": "best"}, draws=80, random_seed=1)


def test_the_true_model_passes(check):
    assert "reproduce 3 of the 3" in check.verdict
    assert [c for c in check.cautions if "simulated task" in c] == []
    bins = check.calibration
    error = np.sqrt(bins["predicted"] * (1 - bins["predicted"]) / bins["options"])
    assert (abs(bins["observed"] - bins["predicted"]) < 4 * error).all()


def test_the_observed_curve_is_the_mean_of_peoples_means(check, table):
    made = table.dropna().query("trial > 1 and (trial - 1) % 15 == 0")
    right = made["choice"].astype(int) == made["best"]
    curve = check.signatures.query("measure == 'accuracy'").set_index("level")
    assert curve.loc[0, "observed"] == pytest.approx(
        right.groupby(made["participant"]).mean().mean()
    )
    assert curve.loc[0, "trials"] == len(made)


def test_only_the_guesser_is_no_better_than_guessing(check, table):
    people = check.participants.set_index("participant")
    assert people.index[~people["better_than_guessing"]].tolist() == ["guesser"]
    assert people["choices"].sum() == table["choice"].count()
    np.testing.assert_allclose(people["guessing_log_evidence"], people["choices"] * np.log(0.5))
    assert check.calibration["options"].sum() == 2 * table["choice"].count()


def test_a_wrong_model_fails(table):
    stubborn = cpfit.Model("reversal", fix=FIX | {"outcome_accuracy": 0.6, "hazard": 0.001})
    fit = stubborn.fit(table, **QUICK)
    check = cpfit.posterior_predictive(fit, schedule={"good": "best"}, draws=40, random_seed=1)
    assert "A large miss: accuracy by trials from a reversal" in check.verdict
    fit.record["check"] = run_check(fit, {"good": "best"})
    assert description(fit).answer.startswith("No.")


@pytest.mark.parametrize(
    "wrong",
    [
        {"schedule": {"good": "worst"}},
        {"schedule": {"good": "best"}, "settings": {"win_chance": 1}},
    ],
)
def test_a_wrong_world_is_not_blamed_on_the_agent(fitted, wrong):
    check = cpfit.posterior_predictive(fitted, draws=40, random_seed=1, **wrong)
    assert "real choices" in check.cautions[0]


def test_the_prior_in_force_is_the_one_that_plays(table):
    def checked(**priors):
        model = cpfit.Model("reversal", fix=FIX, priors=priors)
        return cpfit.prior_predictive(model, table, draws=40, random_seed=1)

    usual = checked()
    assert usual.summary["reproduced"].all()
    pd.testing.assert_frame_equal(usual.signatures, checked().signatures)
    aimless = checked(policy_precision="Around(0.001, 0.1)")
    assert not aimless.summary["reproduced"].any()
    np.testing.assert_allclose(aimless.signatures["predicted"], 0.5, atol=0.06)


def test_each_session_plays_with_its_own_parameters():
    def session(number, precision):
        values = {"policy_precision": precision, "hazard": 0.1, **FIX}
        cohort = cpfit.simulate(cpfit.Model(Known), 8, values=values, random_seed=number)
        return cohort.table.assign(session=number, best=np.tile(GOOD + 1, 8))

    table = pd.concat([session(1, 0.3), session(2, 8)])
    fix = FIX | {"hazard": 0.1}
    fit = cpfit.Model("reversal", fix=fix, formulas="~ session").fit(table, **QUICK)
    check = cpfit.posterior_predictive(fit, schedule={"good": "best"}, draws=40, random_seed=1)
    assert (abs(check.signatures.eval("observed - predicted")) < 0.1).mean() > 0.85
    surprise = cpfit.regressors(fit, 20).groupby("session")["entropy_at_choice"].mean()
    assert surprise["1"] > 0.6 > 0.3 > surprise["2"]


def test_a_whole_curve_raises_a_false_alarm_no_more_than_it_should():
    rng = np.random.default_rng(0)
    cohorts = rng.normal(size=(2000, 40, 12)).cumsum(axis=2)
    alarms = [surprise_of(each[0], each[1:])[0] <= 0.05 for each in cohorts]
    assert np.mean(alarms) == pytest.approx(0.05, abs=0.015)


def test_figures_draw_on_given_axes(check):
    figure = Figure()
    axes = figure.subplots(1, 5)
    assert cpfit.plots.plot_signatures(check, axes[:3]) is figure
    cpfit.plots.plot_choice_calibration(check, axes[3])
    cpfit.plots.plot_fit_by_participant(check, axes[4])
    assert all(one.has_data() for one in axes)
    with pytest.raises(cpfit.CpfitError, match="needs 3 axes"):
        cpfit.plots.plot_signatures(check, axes)


def test_the_commands_on_a_task_of_ones_own(cli, tmp_path):
    cli("new", "mine")
    cli("simulate", "mine.py", "--size", 4, "--seed", 1, "--out", "data")
    few = ("--replicates", 40)
    result = cli("prior", "mine.py", "data/trials.csv", *few, "--out", "prior")
    assert "The prior allows" in result.stderr
    model = cpfit.Model("mine.py")
    model.fit("data/trials.csv", **QUICK).save("fit/fit.nc")
    for command in ("predict", "regressors"):
        refused = cli(command, "fit")
        assert refused.exit_code == 2
        assert "never runs code" in refused.stderr
        assert cli(command, "fit", "--task", "mine.py", *few).exit_code == 0
        assert "--overwrite" in cli(command, "fit", "--task", "mine.py").stderr
    assert "luck" in (tmp_path / "fit/predictive.txt").read_text()
    assert (tmp_path / "fit/figures/predictive_signatures.png").exists()
    assert len(pd.read_csv("fit/regressors.csv")) == len(pd.read_csv("data/trials.csv"))
