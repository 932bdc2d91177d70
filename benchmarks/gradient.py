"""Value and gradient of each workload's likelihood, beside hand-written JAX and pymdp.

It runs on one core, and needs the folder of real data in CPFIT_DATA:

    python benchmarks/gradient.py [WORKLOAD ...]
"""

import argparse
import json
import multiprocessing
import os
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from peers import in_jax, in_pymdp
from timing import side_by_side
from workloads import WORKLOADS

SPAWN = multiprocessing.get_context("spawn")


def seconds_for_a_gradient(name: str, path: Path) -> dict[str, float]:
    """Of cpfit and each peer, once they have been shown to agree."""
    workload = WORKLOADS[name]
    data, ours = workload.for_peers(path), workload.model().likelihood(workload.read(path))
    shape = data["person"].max() + 1, len(data["prior_centre"])
    link = np.random.default_rng(0).normal(data["prior_centre"], 0.5, shape)
    loglik, gradient = ours(link)
    peers = {"JAX": in_jax.total(name, data)}
    if name == "reversal":
        peers["pymdp"] = in_pymdp.total(data)
    contenders: dict[str, Callable[[], Any]] = {"cpfit": partial(ours, link)}
    for peer_name, total in peers.items():
        peer, point = jax.jit(jax.value_and_grad(total)), jax.numpy.asarray(link)
        np.testing.assert_allclose(peer(point)[0], loglik.sum(), rtol=1e-10)
        np.testing.assert_allclose(peer(point)[1], gradient, rtol=1e-7, atol=1e-8)
        contenders[peer_name] = partial(lambda f, x: jax.block_until_ready(f(x)), peer, point)
    return side_by_side(contenders)


def main(names: list[str], out: Path | None) -> None:
    if hasattr(os, "sched_setaffinity"):  # Before JAX starts its threads.
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    results = {}
    for name in names or WORKLOADS:
        # XLA reads its flags once in a process.
        with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1, SPAWN) as pool:
            file = WORKLOADS[name].file(Path(scratch))
            times = pool.submit(seconds_for_a_gradient, name, file).result()
        texts = (
            f"{side} {t * 1e3:.3f} ms ({t / times['cpfit']:.1f}x)" for side, t in times.items()
        )
        print(f"{name:12}", *texts, sep="   ", flush=True)
        results[name] = times
    if out:
        out.write_text(json.dumps(results))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD")
    parser.add_argument("--out", type=Path, help="A JSON file for the seconds.")
    main(**vars(parser.parse_args()))
