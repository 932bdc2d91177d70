"""The PyMC model is the model that we say it is, under every sampler and kind of worker."""

import inspect
import multiprocessing

import numpy as np
import nutpie
import pandas as pd
import pymc as pm
import pytest
from scipy import special, stats

import cpfit
from cpfit.inference import ops
from cpfit.inference.effects import Effects


@pytest.fixture(scope="module")
def hierarchy(cohort):
    return cohort.model.pymc_model(cohort.trials)


def test_the_density_is_the_plain_hierarchy_after_a_change_of_variables(cohort):
    priors = {"hazard": "Beta(2, 8)", "hazard.spread": "Gamma(2, 4)", "stickiness": "Normal(0, 2)"}
    model = cpfit.Model(
        "reversal",
        fix={"outcome_bias": 0},
        shared="stickiness",
        priors=priors,
        formulas="policy_precision ~ age",
        correlated=True,
    )
    people = pd.DataFrame({"participant": cohort.trials.participants, "age": np.arange(12) ** 2})
    pymc_model = model.pymc_model(cohort.trials, people)
    names = ["policy_precision", "hazard", "stickiness"]
    outputs = pymc_model.replace_rvs_by_values([pymc_model[n] for n in ["effects", *names]])
    options = {"inputs": pymc_model.value_vars, "mode": "FAST_COMPILE", "on_unused_input": "ignore"}
    values = pymc_model.compile_fn(outputs, **options)
    logp = pymc_model.compile_logp(mode="FAST_COMPILE")
    rng = np.random.default_rng(1)
    point = {
        "policy_precision_term_0": 1.2,
        "policy_precision_term_1": 0.25,  # the slope
        "hazard_term_2_logodds__": -2.0,
        "stickiness_term_3": 0.3,
        "policy_precision_term_4_log__": -0.5,  # the spreads
        "hazard_term_5_log__": -1.0,
        "policy_precision_term_6_logodds__": 0.7,  # (correlation + 1) / 2
    }
    point = {name: np.array(value) for name, value in point.items()}
    z = point["effects_whitened__"] = rng.normal(size=(12, 2))
    effects, *individual = values(point)
    age = stats.zscore(people["age"], ddof=1)
    np.testing.assert_allclose(individual[0], np.exp(1.2 + 0.25 * age + effects[:, 0]))
    np.testing.assert_allclose(individual[1], special.expit(-2 + effects[:, 1]))
    np.testing.assert_allclose(individual[2], 0.3)

    truth = people[["participant"]].assign(**dict(zip(names, individual, strict=True)))
    shares, spreads = special.expit([-2, 0.7]), np.exp([-0.5, -1])
    r = 2 * shares[1] - 1
    covariance = np.outer(spreads, spreads) * [[1, r], [r, 1]]
    # The change of variables is linear in z, so its Jacobian is a plain difference.
    columns = [values(point | {"effects_whitened__": z + step})[0] - effects for step in np.eye(2)]
    expected = (
        model.loglik(cohort.trials, truth.melt("participant", var_name="parameter"))["loglik"].sum()
        + stats.multivariate_normal(cov=covariance).logpdf(effects).sum()
        + np.linalg.slogdet(np.stack(columns, axis=2))[1].sum()
        + stats.norm([np.log(3), 0, 0], [1, 1, 2]).logpdf([1.2, 0.25, 0.3]).sum()
        + stats.beta(2, 8).logpdf(shares[0])
        + np.log(shares * (1 - shares)).sum()
        + stats.halfnorm.logpdf(spreads[0])
        + stats.gamma(2, scale=1 / 4).logpdf(spreads[1])
        + np.log(spreads).sum()
    )
    assert logp(point) == pytest.approx(expected, abs=1e-8)

    gradient = pymc_model.compile_dlogp(mode="FAST_COMPILE")(point)
    direction = {v.name: rng.normal(size=point[v.name].shape) for v in pymc_model.value_vars}
    ahead, behind = ({k: point[k] + s * direction[k] for k in point} for s in (1e-6, -1e-6))
    slope = gradient @ np.concatenate([step.ravel() for step in direction.values()])
    assert slope == pytest.approx((logp(ahead) - logp(behind)) / 2e-6, rel=1e-6)


def test_each_block_of_correlations_is_uniform_over_valid_matrices():
    """Under LKJ(1) every correlation of a d x d matrix has (r + 1) / 2 ~ Beta(d / 2, d / 2)."""
    effects, rng = Effects(5, ((0, 2, 3, 4),)), np.random.default_rng(0)
    priors = effects.partial_priors()
    root = effects.correlation_root(
        [special.logit(rng.beta(*p.values(), 5000)) for p in priors.values()]
    )
    for i, j in priors:
        r = sum(a * b for a, b in zip(root[i], root[j], strict=True))
        assert stats.kstest((r + 1) / 2, stats.beta(2, 2).cdf).pvalue > 0.001


def test_the_pymc_model_can_draw_from_its_prior(hierarchy):
    prior = pm.sample_prior_predictive(
        500,
        hierarchy,
        var_names=["effects", "group"],
        random_seed=0,
        compile_kwargs={"mode": "FAST_COMPILE"},
    ).prior
    standard = prior["effects"].values / np.exp(prior["group"].values[:, :, None, 2:])
    assert stats.kstest(standard.ravel(), "norm").pvalue > 0.01


def assert_agrees(posterior, fit):
    for name in ("policy_precision_median", "hazard_median"):
        reference = fit.posterior[name]
        assert abs(posterior[name].mean() - reference.mean()) < 0.4 * reference.std()


@pytest.mark.parametrize(
    "method", sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()})
)
def test_pymcs_own_nuts_runs_in_forked_and_spawned_workers(method, hierarchy, fit):
    idata = pm.sample(
        200,
        tune=150,
        chains=2,
        cores=2,
        model=hierarchy,
        nuts_sampler="pymc",
        mp_ctx=method,
        random_seed=0,
        quiet=True,
        compute_convergence_checks=False,
    )
    assert_agrees(idata.posterior, fit)


def test_the_sampler_option_chooses_pymcs_own_nuts(cohort, fit):
    with pytest.warns(cpfit.ConvergenceWarning):
        other = cohort.model.fit(
            cohort.trials, sampler="pymc", draws=150, tune=150, chains=2, cores=1, random_seed=0
        )
    assert "tree_depth" in other.idata["sample_stats"]
    assert_agrees(other.posterior, fit)


def test_nutpie_compiles_the_model_as_it_does_any_other(hierarchy, fit):
    compiled = nutpie.compile_pymc_model(hierarchy)
    options = {"draws": 300, "tune": 200, "chains": 2, "seed": 0, "progress_bar": False}
    assert_agrees(nutpie.sample(compiled, **options).posterior, fit)


def test_the_cache_key_follows_the_kernel_and_the_code_around_it(cohort, monkeypatch):
    op = ops.TotalOp(cohort.model.likelihood(cohort.trials).kernel)
    other = cpfit.Model("reversal", fix={"outcome_accuracy": 0.7}).likelihood(cohort.trials)
    key = ops.cache_key(op)
    assert key == ops.cache_key(ops.TotalOp(cohort.model.likelihood(cohort.trials).kernel))
    assert key != ops.cache_key(ops.TotalOp(other.kernel))
    monkeypatch.setattr(inspect, "getsource", lambda _: "edited")
    assert key != ops.cache_key(op)
