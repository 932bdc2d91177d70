"""How a gradient's time and memory grow with the data, and a default fit of a very large study.

python benchmarks/scaling.py [--fit]
"""

import resource
import sys
import time
import tracemalloc
from functools import partial

import numpy as np
from timing import REVERSAL, side_by_side

import cpfit

SIZES = {"200 x 100": (200, 100), "2,000 x 100": (2000, 100), "200 x 1,000": (200, 1000)}


def study(people: int, trials: int) -> tuple[cpfit.Model, cpfit.Trials]:
    model = cpfit.Model("reversal", settings={"trials": trials}, **REVERSAL)
    return model, cpfit.simulate(model, people, random_seed=2).trials


def gradients() -> None:
    calls, peaks = {}, {}
    for name, size in SIZES.items():
        model, trials = study(*size)
        likelihood = model.likelihood(trials)
        link = np.random.default_rng(0).normal(model.prior_centre, 0.5, (size[0], len(model.free)))
        calls[name] = partial(likelihood, link)
        calls[name]()
        tracemalloc.start()
        calls[name]()
        peaks[name] = tracemalloc.get_traced_memory()[1] + likelihood.batch.rows.nbytes
        tracemalloc.stop()
    seconds, smallest = side_by_side(calls), next(iter(SIZES))
    for name in SIZES:
        print(
            f"{name:12}{seconds[name] * 1e3:7.2f} ms ({seconds[name] / seconds[smallest]:4.1f}x)"
            f"{peaks[name] / 1e6:7.2f} MB ({peaks[name] / peaks[smallest]:4.1f}x)"
        )


def large_fit() -> None:
    model, trials = study(5000, 200)
    began = time.perf_counter()
    fit = model.fit(trials, random_seed=1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # In kB, on Linux.
    print(f"{fit}\n5,000 x 200: {time.perf_counter() - began:.0f} s, at most {peak:.2f} GB.")


if __name__ == "__main__":
    large_fit() if "--fit" in sys.argv else gradients()
