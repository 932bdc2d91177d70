"""One fit by one contender, in a process of its own so that imports and compiling count.

    python benchmarks/contender.py CONTENDER WORKLOAD INPUT OUT SEED CHAINS TUNE DRAWS

OUT gets the group's draws as (chain, draw, term): the medians on the link scale, then the spreads.
Every peer is non-centred, and keeps its sampler's own defaults, but for `DEEPEST_TREE`.
"""

import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

CORES = os.cpu_count() or 1
DEEPEST_TREE = 6
"""Before they have a metric, NumPyro and Stan would spend most of a short run in deeper trees."""


class Job(NamedTuple):
    workload: str
    input: Path
    out: Path
    seed: int
    chains: int
    tune: int
    draws: int

    def data(self) -> dict[str, np.ndarray]:
        return dict(np.load(self.input))


def with_cpfit(job: Job) -> dict[str, Any]:
    """From the CSV to a checked fit, with every option at its default."""
    from workloads import WORKLOADS

    workload = WORKLOADS[job.workload]
    fit = workload.model().fit(workload.read(job.input), random_seed=job.seed, progress=False)
    medians, log_spreads = np.split(fit.draws("link_posterior")["group"].values, 2, axis=2)
    return {
        "group": np.concatenate([medians, np.exp(log_spreads)], axis=2),
        "divergences": fit.diagnostics["divergences"],
        "converged": fit.converged,
    }


def _numpyro_model(data: dict[str, np.ndarray], loglik: Callable[[Any], Any]) -> Callable[[], None]:
    import numpyro
    from numpyro.distributions import HalfNormal, Normal

    def model() -> None:
        median = numpyro.sample("median", Normal(data["prior_centre"], data["prior_width"]))
        spread = numpyro.sample("spread", HalfNormal(data["prior_spread"]))
        z = numpyro.sample("z", Normal().expand([data["person"].max() + 1, len(median)]))
        numpyro.factor("choices", loglik(median + spread * z))

    return model


def with_numpyro(job: Job) -> dict[str, Any]:
    import jax
    import numpyro
    from numpyro.infer import MCMC, NUTS, init_to_median

    numpyro.set_host_device_count(job.chains)
    from peers import in_jax

    data = job.data()
    model = _numpyro_model(data, in_jax.total(job.workload, data))
    kernel = NUTS(model, init_strategy=init_to_median, max_tree_depth=(DEEPEST_TREE, 10))
    lengths = {"num_warmup": job.tune, "num_samples": job.draws, "num_chains": job.chains}
    mcmc = MCMC(kernel, **lengths, progress_bar=False)
    mcmc.run(jax.random.key(job.seed), extra_fields=["num_steps"])
    draws = mcmc.get_samples(group_by_chain=True)
    return {
        "group": np.concatenate([draws["median"], draws["spread"]], axis=2),
        "divergences": mcmc.get_extra_fields()["diverging"].sum(),
        "gradients_after_tuning": mcmc.get_extra_fields()["num_steps"].sum(),
    }


def with_nutpie(job: Job) -> dict[str, Any]:
    import jax
    import jax.numpy as jnp
    import nutpie
    from peers import in_jax

    # Each chain's thread then does its own work, and does not queue behind the others'.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    data = job.data()
    loglik, size = in_jax.total(job.workload, data), len(data["prior_centre"])

    @jax.jit
    @jax.value_and_grad
    def density(x: Any) -> Any:
        median, spread, z = x[:size], jnp.exp(x[size : 2 * size]), x[2 * size :].reshape(-1, size)
        scores = (
            (median - data["prior_centre"]) / data["prior_width"],
            spread / data["prior_spread"],
        )
        squares = sum((part**2).sum() for part in (*scores, z))
        return loglik(median + spread * z) - squares / 2 + x[size : 2 * size].sum()

    def logp(x: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = density(x)
        return float(value), np.asarray(gradient)

    def expand(x: np.ndarray) -> dict[str, np.ndarray]:
        return {"group": np.concatenate([x[:size], np.exp(x[size : 2 * size])]), "z": x[2 * size :]}

    centre = np.concatenate([data["prior_centre"], np.zeros((data["person"].max() + 2) * size)])
    logp(centre)
    model = nutpie.compiled_pyfunc.from_pyfunc(
        len(centre),
        lambda: logp,
        lambda *_: expand,
        [np.dtype(float)] * 2,
        [part.shape for part in expand(centre).values()],
        ["group", "z"],
        make_initial_point_fn=lambda seed: (
            centre + np.random.default_rng(seed).uniform(-1, 1, len(centre))
        ),
    )
    lengths = {"tune": job.tune, "draws": job.draws, "chains": job.chains}
    idata = nutpie.sample(model, **lengths, cores=CORES, seed=job.seed, progress_bar=False)
    return {
        "group": idata["posterior"]["group"].values,
        "divergences": idata["sample_stats"]["diverging"].values.sum(),
    }


def with_stan(job: Job) -> dict[str, Any]:
    from cmdstanpy import CmdStanModel

    data = job.data()
    source = shutil.copy(Path(__file__).parent / "peers" / f"{job.workload}.stan", job.out.parent)
    model = CmdStanModel(
        stan_file=source,
        force_compile=True,
        stanc_options={"O1": True},
        cpp_options={"STAN_NO_RANGE_CHECKS": True},
    )
    fit = model.sample(
        data | dict(zip(("people", "trials"), data["outcome"].shape, strict=True)),
        chains=job.chains,
        parallel_chains=CORES,
        iter_warmup=job.tune,
        iter_sampling=job.draws,
        seed=job.seed,
        inits=1,
        max_treedepth=DEEPEST_TREE,  # All that it needs once tuned, on these workloads.
        show_progress=False,
        output_dir=job.out.parent,
    )
    group = np.hstack([fit.stan_variable("median"), fit.stan_variable("spread")])
    return {"group": group.reshape(job.chains, job.draws, -1), "divergences": fit.divergences.sum()}


CONTENDERS = {
    "cpfit": with_cpfit,
    "JAX, NumPyro": with_numpyro,
    "JAX, nutpie": with_nutpie,
    "Stan": with_stan,
}

if __name__ == "__main__":
    name, workload, source, out, *numbers = sys.argv[1:]
    job = Job(workload, Path(source), Path(out), *map(int, numbers))
    np.savez(job.out, **CONTENDERS[name](job))
