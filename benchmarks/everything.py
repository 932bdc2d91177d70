"""CPU seconds for each step of a study, on every task, through Python or the command line.

    python benchmarks/everything.py [--cli] [--size N] [--method nuts] [TASK ...]

It shows where to look next: a step that is far slower than its neighbours, or than on other tasks.
Each task gets a fresh process and one core's worth of work, and `>` marks a step that was stopped.
"""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from timing import REVERSAL

import cpfit
from cpfit.registry import task_names

LIMIT = 40
STEPS = (
    *("simulate", "check", "loglik", "prior", "estimate"),
    *("fit", "report", "predict", "regressors", "compare"),
)

type Steps = Iterator[Callable[[], object]]


def in_python(task: str, size: int, method: str) -> Steps:
    from cpfit.data.checking import check_participants

    made: dict[str, Any] = {}
    model = partial(cpfit.Model, task, **REVERSAL if task == "reversal" else {})
    quiet = {"progress": False, "cores": 1, "random_seed": 7}
    yield lambda: cpfit.simulate(model(), size, random_seed=7).write("cohort")
    yield lambda: check_participants(cpfit.read_trials("cohort/trials.csv", task))
    trials = cpfit.read_trials("cohort/trials.csv", task)
    yield lambda: model().loglik(trials)
    yield lambda: cpfit.prior_predictive(model(), trials)
    yield lambda: model().estimate(trials)
    yield lambda: made.update(fit=model().fit(trials, method=method, **quiet))
    yield lambda: made["fit"].write("a")
    yield lambda: cpfit.posterior_predictive(made["fit"])
    yield lambda: cpfit.regressors(made["fit"])
    yield lambda: cpfit.compare({name: cpfit.load_fit("a") for name in "ab"})


def by_command(task: str, size: int, method: str) -> Steps:
    model = task
    if task == "reversal":
        model += "".join(f" --free {name}" for name in REVERSAL["free"])
        model += "".join(f" --fix {name}={value}" for name, value in REVERSAL["fix"].items())
    data = f"{model} cohort/trials.csv"
    for line in (
        f"simulate {model} --size {size} --seed 7 --out cohort",
        f"check {task} cohort/trials.csv",
        f"loglik {data}",
        f"prior {data} --out prior",
        f"estimate {data} --out estimates",
        f"fit {data} --method {method} --cores 1 --seed 7 --out a",
        "report a",
        "predict a --overwrite",
        "regressors a",
        "compare a b --out comparison",
    ):
        if line.startswith("compare"):
            shutil.copytree("a", "b")
        words = [Path(sys.executable).with_name("cpfit"), *line.split()]
        yield partial(subprocess.run, words, capture_output=True, check=True)


def give_up(*_: object) -> None:
    raise TimeoutError


def row(task: str, cli: bool, size: int, method: str) -> str:
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGALRM, give_up)
    cells = []
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for name, step in zip(
            STEPS, (by_command if cli else in_python)(task, size, method), strict=True
        ):
            began = sum(os.times()[:4])
            signal.alarm(LIMIT)
            try:
                step()
                cells.append(f"{sum(os.times()[:4]) - began:.1f}")
            except TimeoutError:
                cells.append(f">{LIMIT}")
            except (cpfit.CpfitError, subprocess.CalledProcessError):
                cells.append("refused")
            signal.alarm(0)
            if name in ("simulate", "fit") and not cells[-1][0].isdigit():
                break
    return f"{task:15}" + "".join(f"{cell:>11}" for cell in cells)


def main(tasks: list[str], **how: Any) -> None:
    print(f"{'task':15}" + "".join(f"{step:>11}" for step in STEPS))
    with ProcessPoolExecutor(max_tasks_per_child=1) as pool:
        for line in pool.map(partial(row, **how), tasks or task_names()):
            print(line, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", metavar="TASK")
    parser.add_argument("--cli", action="store_true")
    parser.add_argument("--size", type=int, default=9)
    parser.add_argument("--method", default="nuts", choices=("nuts", "laplace"))
    main(**vars(parser.parse_args()))
