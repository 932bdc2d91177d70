import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from planted import FIX
from scipy import stats

import cpfit
from cpfit.studies.calibration import RANKS, Calibration
from cpfit.studies.model_recovery import ModelRecovery
from cpfit.studies.power_curve import needed_size, share_interval
from cpfit.studies.recovery import Recovery, chance_of_coverage

pytestmark = pytest.mark.filterwarnings("ignore::cpfit.ConvergenceWarning")

FAST = {"method": "laplace", "cores": 1, "random_seed": 1, "progress": False}
TWO_FREE = cpfit.Model("reversal", fix=FIX)


def result(job, **parts):
    return {"job": job, "converged": True, "method": "nuts", **parts}


def test_recovery_is_what_its_fit_and_its_cohort_say():
    effects = {"hazard:patient": 1, "hazard:session2": 1, "policy_precision:symptom": 0.5}
    recovery = cpfit.recover(TWO_FREE, 12, effects=effects, sessions=2, **FAST)
    posterior, truth = (
        recovery.fit.individuals(),
        recovery.cohort.truth.groupby("parameter")["value"],
    )
    true, means = truth.get_group("hazard").to_numpy(), posterior.mean(("chain", "draw"))
    lower, upper = posterior["hazard"].quantile([0.025, 0.975], ("chain", "draw")).values
    error = means["hazard"].values - true
    expected = [
        np.corrcoef(true, means["hazard"])[0, 1],
        error.mean(),
        np.sqrt(np.mean(error**2)),
        np.mean((lower <= true) & (true <= upper)),
    ]
    assert recovery.summary().iloc[1, 1:5].tolist() == pytest.approx(expected)
    crossed = recovery.tradeoffs().set_index("true parameter").loc["hazard", "policy_precision"]
    assert crossed == pytest.approx(np.corrcoef(true, means["policy_precision"])[0, 1])
    assert recovery.group()["term"].tolist() == recovery.fit.group_summary()["term"].tolist()


def test_planted_effects_are_found_and_null_ones_are_not():
    effects = {"policy_precision:patient": -1.5, "hazard:symptom": 0.7}
    table = cpfit.recover(TWO_FREE, 40, replicates=5, effects=effects, **FAST).group().dropna()
    planted, null = table[table["true"] != 0], table[table["true"] == 0]
    assert planted["excludes_zero"].tolist() == [1, 1]
    assert planted["recovered"].to_numpy() == pytest.approx(planted["true"].to_numpy(), rel=0.2)
    assert len(null) == 2
    assert null["excludes_zero"].mean() <= 0.1


def test_a_fast_fit_that_fails_is_made_again_by_nuts(monkeypatch):
    monkeypatch.setattr("cpfit.inference.laplace.SMALLEST_SHARE", 2)
    model = cpfit.Model("reversal", fix=FIX | {"hazard": 0.1}, settings={"trials": 60})
    study = cpfit.recover(model, 8, replicates=2, **FAST)
    fits = study.fits()[["status", "method", "refitted"]]
    assert fits.to_numpy().tolist() == [["converged", "nuts", True]] * 2
    assert study.stamp == ""

    kept = Recovery(study.record, study.results[:1]).summary()
    failed = Recovery(study.record, [study.results[0], study.results[1] | {"converged": False}])
    pd.testing.assert_frame_equal(failed.summary(), kept)
    assert "The results leave them out" in failed.notice


def test_coverage_is_called_too_low_only_beyond_chance():
    assert chance_of_coverage(26 / 30, 30, 1) > 0.05
    assert chance_of_coverage(15 / 30, 30, 1) < 0.001
    assert chance_of_coverage(26 / 30, 30, 20) < 0.001
    assert chance_of_coverage(0.8, 1, 10) == pytest.approx(stats.binom.cdf(8, 10, 0.95))


def test_model_recovery_tells_learning_from_guessing(cli):
    agents = ["--agent", "rw", "--agent", "guess", "--fix", "learning_rate=0.5"]
    run = ["--size", 5, "--replicates", 1, "--method", "laplace", "--cores", 1, "--seed", 1]
    assert cli("recover", "reversal", *agents, *run, "--out", "r").exit_code == 0
    table = pd.read_csv("r/confusion.csv").query("level == 'cohort'")
    assert table[["rw", "guess"]].to_numpy().tolist() == [[1, 0], [0, 1]]


def test_confusion_and_inversion_by_hand():
    elpds = {
        ("a", "a"): [-1, -1, -9],
        ("a", "b"): [-2, -2, -2],
        ("b", "a"): [-5] * 3,
        ("b", "b"): [-1] * 3,
    }
    results = [
        result({"replicate": 1, "simulated": simulated, "fitted": fitted}, elpd=elpd)
        for (simulated, fitted), elpd in elpds.items()
    ]
    study = ModelRecovery({"settings": {"agents": {"a": {}, "b": {}}}}, results)
    assert study.confusion().to_numpy().tolist() == [[0, 1], [0, 1]]
    assert study.confusion("participant").to_numpy().ravel() == pytest.approx([2 / 3, 1 / 3, 0, 1])
    assert study.inversion("participant").to_numpy().ravel() == pytest.approx([1, 0.25, 0, 0.75])
    assert "a fits only 0% of its own cohorts best" in study.verdict


def normal_calibration(rng, shift=0.0, width=1.0, count=200):
    """A standard normal truth, ranked among draws that may be off."""
    ranks = (rng.normal(shift, width, (count, RANKS - 1)) < rng.normal(size=(count, 1))).sum(axis=1)
    rows = [{"parameter": "x", "term": "median", "rank": rank, "coverage": 1} for rank in ranks]
    return Calibration({}, [result({"replicate": n}, ranks=[row]) for n, row in enumerate(rows)])


def test_uniform_ranks_fail_one_time_in_twenty_and_only_outside_the_band():
    rng, failures = np.random.default_rng(1), 0
    for _ in range(100):
        study = normal_calibration(rng, count=100)
        [counts], (lower, upper) = study.ecdfs().values(), study.band()
        assert study.passed == ((lower <= counts) & (counts <= upper)).all()
        failures += not study.passed
    assert 1 <= failures <= 10


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"shift": 0.4}, "estimates too high"),
        ({"shift": -0.4}, "estimates too low"),
        ({"width": 0.6}, "intervals too narrow"),
        ({"width": 1.7}, "intervals too wide"),
        ({"count": 20}, "INCONCLUSIVE"),
    ],
)
def test_the_verdict_names_the_fault(fault, message):
    assert message in normal_calibration(np.random.default_rng(1), **fault).verdict


def test_calibration_catches_a_wrong_likelihood(tmp_path):
    fix = FIX | {"hazard": 0.1}
    model = cpfit.Model("reversal", fix=fix, settings={"trials": 60})
    right = cpfit.calibrate(model, 5, replicates=8, **FAST)
    wrong = cpfit.calibrate(model, 5, replicates=8, values={"lapse_rate": 0.5}, **FAST)
    assert right.summary()["passed"].all()
    assert "policy_precision median (estimates too low)" in wrong.verdict
    assert wrong.verdict.startswith("FAILED")
    axes = Figure().subplots(1, 4)
    assert cpfit.plots.plot_calibration(wrong, axes) is axes[0].figure
    assert "FAILED" in axes[0].get_title()


def test_the_needed_size_is_that_of_a_t_test():
    """For d = 0.5 and 80% power it is 64 a group."""
    each = np.array([20, 40, 80, 120])
    power = stats.nct.sf(stats.t.ppf(0.975, 2 * each - 2), 2 * each - 2, 0.5 * np.sqrt(each / 2))
    cohorts, rng = np.full(4, 100), np.random.default_rng(1)
    assert needed_size(each, power * 1000, cohorts * 10, 0.8)[1] == pytest.approx(64, abs=1)
    ends = np.array([needed_size(each, rng.binomial(100, power), cohorts, 0.8) for _ in range(20)])
    assert ((ends[:, 0] < 64) & (ends[:, 2] > 64)).mean() >= 0.85
    assert share_interval(8, 10) == pytest.approx((0.490, 0.943), abs=0.001)


def test_power_from_the_command_line_and_again_from_its_folder(cli, tmp_path):
    model = ["--fix", "stickiness=0", "--fix", "outcome_bias=0", "--fix", "policy_precision=3"]
    grid = ["--size", "12,20", "--trials", 200, "--replicates", 2, "--checks", 0, "--cores", 1]
    done = cli("power", "reversal", *model, "--effect", "hazard:patient=-4", *grid, "--out", "p")
    assert done.exit_code == 0
    assert "80% power needs at most 6 a group" in done.stderr
    table = pd.read_csv("p/power.csv")
    assert table[["trials", "size", "power", "cohorts", "null_cohorts"]].to_numpy().tolist() == [
        [200, 12, 1, 2, 1],
        [200, 20, 1, 2, 1],
    ]
    study = cpfit.load_study("p")
    truths = {r["job"]["planted"]: r["effect"]["value"] for r in study.results}
    assert truths == {True: -2, False: 0}
    study.write("again")
    for name in ("power.csv", "fits.csv", "report.html"):
        assert Path("again", name).read_text() == Path("p", name).read_text()
    assert "Resuming with 6 of 6" in cli(*shlex.split(study.record["command"])[1:]).stderr


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (TWO_FREE, {"effects": {}}, "State the effect"),
        (TWO_FREE, {"effects": {"hazard:patient": 0}}, "no effect"),
        (TWO_FREE, {"method": "nuts", "checks": 2}, "Drop --checks"),
        (TWO_FREE, {"checks": 0, "draws": 100}, "option of NUTS"),
        (TWO_FREE, {"spread": {}}, "Did you mean"),
        (cpfit.Model("reversal", formulas="policy_precision ~ group"), {}, "never be found"),
        (cpfit.Model("bandit"), {"trials": [10]}, "blocks, block_length"),
    ],
)
def test_a_power_study_that_makes_no_sense_is_refused_at_once(model, options, message):
    with pytest.raises(cpfit.ModelError, match=message):
        cpfit.power(model, [10], **{"effects": {"hazard:patient": 1}} | options)
