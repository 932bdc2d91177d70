"""The report's cost beside the fit's, for the 406 people of the real reversal data.

CPFIT_DATA=... python benchmarks/report.py
"""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cpfit


def timed[T](work: Callable[[], T]) -> tuple[T, float, float]:
    """Its result, CPU seconds and wall seconds."""
    cpu, wall = time.process_time(), time.perf_counter()
    return work(), time.process_time() - cpu, time.perf_counter() - wall


def main() -> None:
    data = Path(os.environ["CPFIT_DATA"], "reversal_zorowitz2023")
    model = cpfit.Model("reversal", fix={"stickiness": 0, "outcome_bias": 0})
    trials = cpfit.read_trials(data / "trials.csv", model.task)

    def fit_and_save(folder: Path) -> cpfit.Fit:
        fit = model.fit(trials, random_seed=1, progress=False)
        fit.write_results(folder)
        return fit

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        fit, fit_cpu, fit_wall = timed(lambda: fit_and_save(folder))
        print(f"{'fit, with its file and tables':<32}{fit_cpu:6.1f} CPU s {fit_wall:6.1f} s")
        # `write` saves the fit and its tables once more, and that counts against the report.
        steps = {
            "report, with predictive check": lambda: fit.write(folder, overwrite=True),
            "report, from the saved fit": lambda: cpfit.report(folder),
        }
        for name, step in steps.items():
            _, cpu, wall = timed(step)
            shares = f"{cpu / fit_cpu:.0%} and {wall / fit_wall:.0%} of the fit's"
            print(f"{name:<32}{cpu:6.1f} CPU s {wall:6.1f} s: {shares}")
        print(f"report.html: {(folder / 'report.html').stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
