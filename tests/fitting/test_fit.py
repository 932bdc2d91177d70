import json
import signal
import subprocess
import sys
import time

import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import cpfit
from cpfit.inference import options, samplers
from cpfit.inference.convergence import Convergence


def test_summaries_have_the_documented_shape_and_agree_with_arviz(fit):
    group, individual = fit.group_summary(), fit.individual_summary(interval=0.8)
    assert fit.converged
    assert ",".join(group) == "parameter,term,scale,mean,sd,lower,upper,r_hat,ess_bulk,ess_tail"
    assert ",".join(individual) == "participant,parameter,mean,sd,lower,upper"
    assert group[["term", "scale"]].to_numpy().tolist()[2:] == [
        ["median", "natural"],
        ["spread", "logit"],
    ]
    theirs = az.summary(fit.idata, fit.group_variables, ci_prob=0.95, round_to="none")
    ours = group[["mean", "lower", "upper", "r_hat", "ess_bulk"]]
    np.testing.assert_allclose(ours, theirs[["mean", "eti95_lb", "eti95_ub", "r_hat", "ess_bulk"]])
    row = individual.query("participant == '10' and parameter == 'hazard'")
    draws = fit.posterior["hazard"].sel(participant="10")
    np.testing.assert_allclose(row[["lower", "upper"]].iloc[0], draws.quantile([0.1, 0.9]))


def test_one_participant_alone_has_the_posterior_that_quadrature_gives(cohort):
    table = cohort.table[cohort.table["participant"] == "1"]
    fit = cohort.model.fit(table, random_seed=0, progress=False)
    grid = np.stack(np.meshgrid(np.linspace(-3, 6, 90), np.linspace(-7, 2, 90)), -1).reshape(-1, 2)
    likelihood = cohort.model.likelihood(table)
    log_density = np.array([likelihood(point[None])[0][0] for point in grid])
    log_density += stats.norm([np.log(3), special.logit(0.1)]).logpdf(grid).sum(axis=1)
    weights = special.softmax(log_density)
    draws = np.log(fit.posterior["policy_precision"]), special.logit(fit.posterior["hazard"])
    for sampled, points in zip(draws, grid.T, strict=True):
        mean = weights @ points
        sd = np.sqrt(weights @ (points - mean) ** 2)
        assert float(sampled.mean()) == pytest.approx(mean, abs=0.1 * sd)
        assert float(sampled.std()) == pytest.approx(sd, rel=0.08)
    assert fit.converged
    assert set(fit.group_summary()["term"]) == {"median"}


def test_hint_with_four_free_parameters_recovers_the_group():
    free = ["prior_bias", "preference_precision", "policy_precision", "outcome_accuracy"]
    medians = {"prior_bias": 0.5, "policy_precision": 1.5, "outcome_accuracy": 0.85}
    model = cpfit.Model("hint", free=free)
    recovery = cpfit.recover(model, 100, medians=medians, random_seed=1, progress=False)
    assert recovery.fit.converged
    group = recovery.fit.group_summary(interval=0.99).merge(recovery.cohort.group)
    assert len(group) == 8
    assert group["value"].between(group["lower"], group["upper"]).all()
    assert recovery.summary()["coverage"].min() > 0.85


def test_a_saved_fit_opens_whole_in_a_new_process(fit, cohort, tmp_path):
    path = tmp_path / "fit.nc"
    fit.save(path)
    script = "import cpfit, sys; print(cpfit.load_fit(sys.argv[1]).group_summary().to_csv())"
    printed = subprocess.check_output([sys.executable, "-c", script, path], text=True)
    assert printed.strip() == fit.group_summary().to_csv().strip()
    assert az.from_netcdf(path)["posterior"]["hazard"].shape == fit.posterior["hazard"].shape

    loaded = cpfit.load_fit(path)
    with pytest.raises(cpfit.CpfitError, match="already holds"):
        loaded.save(path)
    loaded.save(path, overwrite=True)
    assert loaded.record == json.loads(json.dumps(fit.record))
    assert loaded.trials.describe() == cohort.trials.describe()
    pd.testing.assert_frame_equal(loaded.trials.table, cohort.trials.table)
    pd.testing.assert_frame_equal(
        loaded.model.loglik(loaded.trials), cohort.model.loglik(cohort.trials)
    )


def test_a_file_that_is_no_fit_is_refused(tmp_path):
    (tmp_path / "fit.nc").write_text("participant,choice")
    with pytest.raises(cpfit.CpfitError, match="not a fit saved by cpfit"):
        cpfit.load_fit(tmp_path)


def test_a_seed_gives_the_same_draws_on_any_number_of_cores(cohort, fit):
    again = cohort.model.fit(cohort.trials, random_seed=1, cores=1, progress=False)
    np.testing.assert_array_equal(again.posterior["hazard"], fit.posterior["hazard"])


@pytest.mark.filterwarnings("ignore::cpfit.ConvergenceWarning")
def test_options_reach_the_sampler(cohort):
    fit = cohort.model.fit(
        cohort.trials, draws=4, tune=1, chains=3, target_accept=0.6, start={"hazard": 0.999}
    )
    settings = json.loads(fit.idata["sample_stats"].attrs["inference_library_settings"])["settings"]
    assert (settings["num_draws"], settings["num_tune"], settings["num_chains"]) == (4, 1, 3)
    assert settings["adapt_options"]["step_size_settings"]["target_accept"] == 0.6
    assert len(fit.record["sampling"]["runs"]) == 1


def test_starting_values_reach_the_sampler(cohort, monkeypatch):
    def stop(self, *_):
        raise StopIteration(self._recorder(0)(self._starting_position(0)))

    monkeypatch.setattr(samplers.Nutpie, "sample", stop)
    with pytest.raises((StopIteration, RuntimeError)) as stopped:
        cohort.model.fit(cohort.trials, start={"hazard": 0.3})
    point = (stopped.value.__cause__ or stopped.value).args[0]
    assert special.expit(point["group"][1]) == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"drawz": 10}, "Did you mean 'draws'"),
        ({"chains": 0}, "whole number >= 1"),
        ({"target_accept": 1.5}, "between 0 and 1"),
        ({"start": {"hazard": 0}}, "cannot start"),
        ({"start": {"stickiness": 0}}, "no free parameter"),
    ],
)
def test_bad_options_are_refused(cohort, given, message):
    with pytest.raises(cpfit.ModelError, match=message):
        cohort.model.fit(cohort.trials, **given)


def test_a_fit_left_to_itself_adds_draws_until_it_converges(cohort, monkeypatch):
    short = options.Run(draws=100, target_accept=0.95)
    monkeypatch.setattr(options.Sampling, "first_run", short)
    fit = cohort.model.fit(cohort.trials, random_seed=0, progress=False)
    draws = [run["draws"] for run in fit.record["sampling"]["runs"]]
    assert fit.converged
    assert draws == [100, 100, 200, 400][: len(draws)]
    assert fit.posterior.sizes["draw"] == sum(draws) > 100


def test_it_stops_at_the_bound_and_says_so(cohort, monkeypatch):
    monkeypatch.setattr(options.Sampling, "first_run", options.Run(draws=5, tune=100))
    with pytest.warns(cpfit.ConvergenceWarning, match="Next, try --draws"):
        fit = cohort.model.fit(cohort.trials, random_seed=0, progress=False)
    assert len(fit.record["sampling"]["runs"]) == options.MOST_RUNS


@pytest.mark.parametrize(
    ("change", "converged"),
    [
        ({}, True),
        ({"max_r_hat": 1.011}, False),
        ({"max_r_hat": np.nan}, False),
        ({"min_ess_bulk": 399}, False),
        ({"min_ess_tail": 399}, False),
        ({"max_individual_r_hat": 1.051}, False),
        ({"divergences": 4}, False),
    ],
)
def test_what_converged_means(change, converged):
    limits = {
        "max_r_hat": 1.01,
        "min_ess_bulk": 400,
        "min_ess_tail": 400,
        "max_individual_r_hat": 1.05,
        "divergences": 3,
    }
    convergence = Convergence(**limits | change, total_draws=4000, worst="x")
    assert (not convergence.faults) == converged
    assert (convergence.next_run(options.Run()).target_accept > 0.9) == ("divergences" in change)


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_while_sampling_leaves_nothing_behind(cohort, fit, tmp_path):
    cohort.write(tmp_path)
    command = [sys.executable, "-c", "from cpfit.cli import main; main()", "fit", "reversal"]
    command += [
        "trials.csv",
        "--fix",
        "stickiness=0",
        "--fix",
        "outcome_bias=0",
        "--draws",
        "200000",
        "--out",
        "out",
    ]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        next(line for line in process.stderr if line.startswith("Sampling"))
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        rest = process.stderr.read()
    assert (process.returncode, rest.strip()) == (130, "Interrupted.")
    assert not (tmp_path / "out").exists()


def test_a_real_cohort_converges_with_default_settings(real_data):
    path = real_data / "reversal_bids_fitzgerald2017/trials.csv"
    trials = cpfit.read_trials(path, "reversal", columns={"choice": "condchosen"})
    fit = cpfit.Model("reversal").fit(trials, random_seed=1, progress=False)
    assert fit.converged
    assert (fit.diagnostics["participants"], fit.diagnostics["trials"]) == (79, 10112)
    assert "policy_precision" not in fit.unresolved
