"""What nutpie samples is the PyMC model's posterior, however people's sites are split."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import cpfit
from cpfit.engine.kernels import Differentiable
from cpfit.inference import mixtures, pymc_priors
from cpfit.inference.density import Density
from cpfit.inference.hierarchy import pymc_model
from cpfit.inference.mixtures import Mixtures
from cpfit.inference.pilot import Pilot, prepare
from cpfit.inference.priors import FAMILIES, Prior
from cpfit.parameters import Range

EXAMPLES = {
    "Around": "0.3, 0.7",
    "Normal": "0.1, 0.7",
    "HalfNormal": "0.7",
    "HalfCauchy": "0.7",
    "LogNormal": "-1, 0.7",
    "Exponential": "3",
    "Gamma": "2.5, 3",
    "InverseGamma": "2.5, 3",
    "Beta": "0.7, 3",
    "Uniform": "0.1, 0.7",
}


@pytest.mark.parametrize("within", [Range(), Range(0), Range(0.2, 1), Range(upper=2)], ids=str)
@pytest.mark.parametrize("family", FAMILIES)
def test_every_prior_is_traced_to_the_density_that_scipy_has(family, within):
    prior = Prior.parse(f"{family}({EXAMPLES[family]})", "x", within)
    function = Differentiable.of(lambda x, _: pymc_priors.log_density(prior, x[0]), 1, 0)
    x = np.linspace(-4, 4, 9)[:, None]
    ours, slopes = (kernel.on_arrays(x, x[:, :0], np.ones_like(x)) for kernel in function)

    def expected(x):
        stretch = prior.bounds.from_link(x + 1e-3) - prior.bounds.from_link(x - 1e-3)
        jacobian = 0 if prior.is_normal else np.log(stretch)
        return prior.log_density(prior.from_unbounded(x)) + jacobian

    np.testing.assert_allclose(ours - ours[4], expected(x) - expected(x)[4], rtol=1e-6, atol=1e-6)
    differences = (expected(x + 1e-4) - expected(x - 1e-4)) / 2e-4
    np.testing.assert_allclose(slopes, differences, rtol=1e-4, atol=1e-4)


@pytest.fixture(scope="module")
def pilot():
    """Two sessions each, a covariate, a shared parameter, correlations and a cut prior."""
    model = cpfit.Model(
        "reversal",
        "rw",
        settings={"trials": 30},
        shared="stickiness",
        priors={"inverse_temperature": "Uniform(1, 9)", "learning_rate.spread": "Gamma(2, 4)"},
        formulas=["learning_rate ~ session", "inverse_temperature ~ scale(age)"],
        correlated=True,
    )
    plain = cpfit.Model("reversal", "rw", settings={"trials": 30})
    trials = cpfit.simulate(plain, 5, sessions=2, random_seed=0).trials
    people = pd.DataFrame({"participant": trials.participants, "age": [20, 25, 31, 44, 60]})
    return Pilot.of(*prepare(*model.with_trials(trials, people)), np.random.default_rng(0), 1)


def split(pilot, monkeypatch, people):
    monkeypatch.setattr(mixtures, "_SMALLEST_MISFIT", -1)
    everybody = Mixtures.of(pilot, np.random.default_rng(0))
    return Mixtures(*(array[people] for array in vars(everybody).values()))


def test_without_mixtures_it_is_the_pymc_model_in_other_coordinates(pilot, monkeypatch):
    density, model = Density(pilot, split(pilot, monkeypatch, [])), pymc_model(pilot)
    workspace, rng, terms = density.workspace(), np.random.default_rng(0), pilot.design.terms
    outputs = [model.logp(), *model.replace_rvs_by_values([model["link_values"]])]
    in_pymc = model.compile_fn(outputs, inputs=model.value_vars, mode="FAST_COMPILE")

    def unbounded(position):
        workspace(position)
        group = density.draw(workspace.values, rng)["group"]
        return np.array([t.prior.to_unbounded(x) for t, x in zip(terms, group, strict=True)])

    gaps = []
    for position in rng.normal(size=(4, density.size)):
        steps = 1e-5 * np.eye(len(terms), density.size)
        jacobian = [(unbounded(position + s) - unbounded(position - s)) / 2e-5 for s in steps]
        parts = [*map(np.array, unbounded(position)), position[len(terms) :].reshape(5, -1)]
        logp, values = in_pymc({v.name: x for v, x in zip(model.value_vars, parts, strict=True)})
        gaps.append(workspace(position)[0] - logp - np.linalg.slogdet(jacobian)[1])
        np.testing.assert_allclose(density.draw(workspace.values, rng)["link_values"], values)
    assert np.ptp(gaps) < 1e-6


def test_the_gradient_is_that_of_the_value(pilot, monkeypatch):
    density = Density(pilot, split(pilot, monkeypatch, [0, 2, 3]))
    workspace, position = density.workspace(), np.random.default_rng(0).normal(size=density.size)
    gradient = workspace(position)[1].copy()
    steps = 1e-6 * np.eye(density.size)
    differences = [(workspace(position + s)[0] - workspace(position - s)[0]) / 2e-6 for s in steps]
    np.testing.assert_allclose(gradient, differences, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("seed", [0, 1])
def test_any_mixture_leaves_a_persons_evidence_and_mean_as_they_are(pilot, monkeypatch, seed):
    """By quadrature over one person's z, against sites that are not split."""
    rng, found = np.random.default_rng(seed), split(pilot, monkeypatch, [1])
    spoiled = replace(
        found,
        shift=found.shift + rng.normal(0, 0.3, found.shift.shape),
        level=found.level + rng.normal(size=found.level.shape),
    )
    nodes, weights = special.roots_hermitenorm(19)
    grid = np.stack(np.meshgrid(*[np.arange(19)] * 3), axis=-1).reshape(-1, 3)
    z, log_weights = nodes[grid], (np.log(weights) + nodes**2 / 2)[grid].sum(axis=1)
    terms, results = len(pilot.design.terms), []
    for mixture in (split(pilot, monkeypatch, []), spoiled):
        density = Density(pilot, mixture)
        workspace, position = density.workspace(), np.full(density.size, 0.4)
        logs, values = [], []
        for point in z:
            position[terms + 3 : terms + 6] = point
            logs.append(workspace(position)[0])
            values.append(density.draw(workspace.values, rng)["link_values"])
        logs = logs + log_weights
        results.append((special.logsumexp(logs), np.tensordot(special.softmax(logs), values, 1)))
    assert results[1][0] == pytest.approx(results[0][0], abs=0.01)
    np.testing.assert_allclose(results[1][1], results[0][1], atol=0.1)


def test_a_person_with_two_modes_gets_each_in_its_true_share():
    """The sign of `lean` hardly matters to the choices, so a chain would have to cross a gap."""

    class Leaning:
        parameters = (
            cpfit.Parameter(
                "lean", 0, prior="Normal(0.3, 0.001)", spread_prior="LogNormal(0.4, 0.001)"
            ),
        )

        def start(self, p, trial):
            return {}

        def step(self, p, state, trial):
            trial.choose("choice", cpfit.xp.log_softmax([0, p.lean**2 - 2]))
            return state

    class Signs(cpfit.Task):
        def columns(self):
            return [cpfit.option_choice(2)]

        def agents(self):
            return {"leaning": Leaning()}

    choices = np.tile(np.arange(200) < 100, 8) + 1
    table = pd.DataFrame({"participant": np.arange(8).repeat(200), "choice": choices})
    table["trial"] = np.tile(np.arange(200), 8)
    fit = cpfit.Model(Signs).fit(table, random_seed=0, progress=False)
    grid = np.linspace(-3, 3, 6001)
    loglik = 100 * (special.log_expit(grid**2 - 2) + special.log_expit(2 - grid**2))
    exact = special.softmax(loglik + stats.norm(0.3, np.exp(0.4)).logpdf(grid))
    assert fit.converged
    shares = (fit.posterior["lean"] > 0).mean(("chain", "draw"))
    np.testing.assert_allclose(shares, exact[grid > 0].sum(), atol=0.04)
