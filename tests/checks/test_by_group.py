"""Predictive checks by group, and the size of a miss."""

import numpy as np
import pandas as pd
import pytest
from legibility import faults_of
from planted import FIX, played, quick_fit

import cpfit
from cpfit.studies import misses


@pytest.fixture(scope="module")
def study():
    """Patients choose far less precisely."""
    people = pd.DataFrame({"participant": range(24), "group": ["control", "patient"] * 12})
    people["score"] = np.arange(24.0)
    precision = np.where(people["group"] == "patient", -0.5, 1.2)
    return played(people[["participant"]], precision, np.full(24, -2.0), trials=120), people


@pytest.fixture(scope="module")
def check(study):
    fit = quick_fit(*study, formulas="~ group")
    return cpfit.posterior_predictive(fit, by="group", draws=60, keep_trials=60, random_seed=1)


def staying_after_a_win(trials, *keys):
    last = trials.groupby([*keys, "participant"])[["choice", "outcome"]].shift()
    stayed = trials.assign(stay=trials["choice"] == last["choice"])[last["outcome"] == "1"]
    return stayed.groupby([*keys, "group", "participant"])["stay"].mean().groupby([*keys, "group"])


def test_each_groups_mean_and_error_are_those_of_its_people(study, check):
    each = staying_after_a_win(study[0].merge(study[1]))
    ours = check.signatures.query("by == 'last outcome' and level == 'win'")
    assert ours["group"].tolist() == ["control", "patient"]
    np.testing.assert_allclose(ours[["observed", "observed_se"]], each.agg(["mean", "sem"]))
    assert faults_of(cpfit.plots.plot_signatures(check)) == []


def test_the_kept_trials_are_those_behind_the_predictions(check):
    each = staying_after_a_win(check.trials, "replicate").mean().groupby("group").mean()
    ours = check.signatures.query("by == 'last outcome' and level == 'win'")
    np.testing.assert_allclose(ours["predicted"], each)
    first = cpfit.read_trials(check.trials.query("replicate == 1"), "reversal")
    assert len(first.table) == 24 * 120


def test_a_model_without_the_difference_does_not_reproduce_it(study, check):
    assert check.differences["reproduced"].all()
    alike = cpfit.Model("reversal", fix=FIX, shared=["policy_precision", "hazard"])
    fit = alike.fit(study[0], method="laplace", random_seed=0, progress=False)
    with pytest.raises(cpfit.DataError, match="--participants"):
        cpfit.posterior_predictive(fit, by="group")
    blind = cpfit.posterior_predictive(fit, by="group", participants=study[1], draws=60)
    assert set(blind.differences["miss"]) == {"large"}
    assert set(blind.differences["groups"]) == {"patient - control"}


def test_the_command_splits_a_score_at_its_median(study, cli):
    quick_fit(*study).save("fit/fit.nc")
    done = cli("predict", "fit", "--by", "score", "--replicates", 40, "--keep-trials", 2)
    assert done.exit_code == 0
    table = pd.read_csv("fit/predictive_signatures.csv").query("level == 'win'")
    assert table[["group", "participants"]].to_numpy().tolist() == [
        ["up to 11", 12],
        ["over 11", 12],
    ]
    assert len(pd.read_csv("fit/predictive_trials.csv")) == 2 * 24 * 120
    assert len(pd.read_csv("fit/predictive_differences.csv")) == 2


def test_the_size_of_a_miss_by_hand():
    levels = pd.DataFrame(
        {"observed": [0.5, 0.9], "predicted": [0.6, 0.7], "trials": [300, 100], "trial_sd": 0.5}
    )
    assert misses.size_of_miss(levels) == pytest.approx(np.sqrt(0.0175) / 0.5)
    grades = [misses.grade(False, size) for size in (0.05, 0.15, 0.3)]
    assert grades == ["slight", "moderate", "large"]
