"""The Laplace fit, model comparison, predictive checks and regressors, beside the NUTS fit.

    CPFIT_DATA=... python benchmarks/after_the_fit.py [PEOPLE]

On the 406 people of reversal_zorowitz2023, or the first PEOPLE of them. Each job has a fresh
process and one core. Its CPU time includes compiling, and leaves out imports.
"""

import importlib
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from timing import REVERSAL

import cpfit

SPEED_UP, GIGABYTES = 20, 2
MODULES = ("inference.fitting", "studies.comparison", "studies.predictive", "plots")
RUN = {"cores": 1, "random_seed": 1, "progress": False}


def timed[T](job: Callable[[], T]) -> tuple[T, float]:
    began = time.process_time()
    return job(), time.process_time() - began


def fit(folder: Path, name: str, agent: str, method: str, people: int) -> dict[str, float]:
    path = Path(os.environ["CPFIT_DATA"], "reversal_zorowitz2023", "trials.csv")
    trials = cpfit.read_trials(path, "reversal", where=f"subject <= {people}")
    if method == "nuts":
        importlib.import_module("cpfit.inference.nuts")
    model = cpfit.Model("reversal", agent, **REVERSAL if agent == "active_inference" else {})
    result, seconds = timed(lambda: model.fit(trials, method=method, **RUN))
    # Each person's marginal likelihood is computed on first use, and is part of what uses it.
    _, marginal = timed(lambda: result.idata)
    result.save(folder / f"{name}.nc")
    return {"seconds": seconds, "marginal": marginal}


def compare(folder: Path) -> dict[str, float]:
    fits = {name: folder / f"{name}.nc" for name in ("nuts", "rival")}
    return {"seconds": timed(lambda: cpfit.compare(fits, random_seed=1))[1]}


def predict(folder: Path) -> dict[str, float]:
    def job() -> None:
        check = cpfit.posterior_predictive(
            folder / "nuts.nc", schedule={"good": "correct"}, random_seed=1
        )
        check.write(folder / "check")

    return {"seconds": timed(job)[1]}


def regressors(folder: Path) -> dict[str, float]:
    return {"seconds": timed(lambda: cpfit.regressors(folder / "nuts.nc", sd=True))[1]}


def measured(job: Callable[..., dict[str, float]], *arguments: object) -> dict[str, float]:
    for module in MODULES:
        importlib.import_module(f"cpfit.{module}")
    result = job(*arguments)
    unit = 1 if sys.platform == "darwin" else 1024
    return result | {"GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9}


def distances(folder: Path) -> pd.DataFrame:
    """How far the Laplace fit's means are from those of NUTS, in NUTS's posterior SDs."""
    exact, quick = (cpfit.load_fit(folder / f"{name}.nc") for name in ("nuts", "laplace"))
    rows = {}
    for level in ("group", "individual"):
        a, b = (getattr(one, f"{level}_summary")() for one in (exact, quick))
        distance = abs(b["mean"] - a["mean"]) / a["sd"]
        rows[level] = {
            "median distance": distance.median(),
            "largest distance": distance.max(),
            "median ratio of SDs": np.median(b["sd"] / a["sd"]),
        }
    return pd.DataFrame(rows).T.assign(nuts_converged=exact.converged)


def main(people: int) -> None:
    if "CPFIT_DATA" not in os.environ:
        sys.exit("Set CPFIT_DATA to the folder of public data sets.")
    os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool,
    ):
        folder = Path(scratch)
        jobs = {
            "nuts": (fit, folder, "nuts", "active_inference", "nuts", people),
            "laplace": (fit, folder, "laplace", "active_inference", "laplace", people),
            "rival": (fit, folder, "rival", "rw", "laplace", people),
            "compare": (compare, folder),
            "predict": (predict, folder),
            "regressors": (regressors, folder),
        }
        runs = {name: pool.submit(measured, *job).result() for name, job in jobs.items()}
        apart = distances(folder)

    runs["compare"]["seconds"] += runs["nuts"]["marginal"] + runs.pop("rival")["marginal"]
    runs["predict"]["seconds"] += runs["nuts"]["marginal"]
    table = pd.DataFrame(runs).T[["seconds", "GB"]]
    table["times faster than NUTS"] = faster = runs["nuts"]["seconds"] / table["seconds"]
    table["target met"] = (faster > 1) & (table["GB"] < GIGABYTES)
    table.loc["laplace", "target met"] = faster["laplace"] >= SPEED_UP
    table["target met"] = table["target met"].drop("nuts")
    print(table.to_string(float_format="{:.2f}".format, na_rep=""))
    print(f"\nLaplace against NUTS\n{apart.to_string(float_format='{:.2f}'.format)}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 406)
