"""Many fits at once: python benchmarks/many_fits.py [workers] [memory] [power]

`workers` and `power` are wall times, and need two idle cores.
"""

import resource
import subprocess
import sys
import time
from tempfile import TemporaryDirectory

from timing import REVERSAL

import cpfit

MODEL = cpfit.Model("reversal", **REVERSAL)
FAST = {"method": "laplace", "random_seed": 1, "progress": False}


def workers(fits: int = 80) -> None:
    """Starting the workers is included."""
    seconds = {}
    for cores in (1, 2):
        began = time.perf_counter()
        cpfit.recover(MODEL, 100, replicates=fits, cores=cores, **FAST)
        seconds[cores] = time.perf_counter() - began
    print(
        f"{fits} fits of 100 people: {seconds[1]:.0f} s on one worker, {seconds[2]:.0f} s on two. "
        f"{seconds[1] / seconds[2]:.2f} times faster (target 1.7)"
    )


def peak(replicates: str) -> None:
    cpfit.recover(MODEL, 30, replicates=int(replicates), cores=1, **FAST)
    unit = 2**20 if sys.platform == "darwin" else 2**10
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit)


def memory(counts: tuple[int, int] = (4, 40)) -> None:
    """Each in a process of its own, which both runs the fits and gathers their results."""
    few, many = (
        float(subprocess.check_output([sys.executable, __file__, f"peak={count}"]))
        for count in counts
    )
    print(
        f"Peak memory: {few:.0f} MB for {counts[0]} replicates, {many:.0f} MB for {counts[1]}. "
        f"Ratio {many / few:.2f} (target: flat)"
    )


def power() -> None:
    """Five sizes that average 100 people, each with 66 planted and 33 null cohorts, and 6 NUTS."""
    began = time.perf_counter()
    with TemporaryDirectory() as folder:
        options = {"replicates": 66, "cores": 2, "random_seed": 1, "folder": folder}
        effects = {"hazard:patient": 0.8}
        study = cpfit.power(MODEL, [40, 70, 100, 130, 160], effects=effects, **options)
    minutes = (time.perf_counter() - began) / 60
    print(f"{study}\n{len(study.results)} fits took {minutes:.1f} minutes on two cores (target 10)")


if __name__ == "__main__":
    for word in sys.argv[1:] or ["workers", "memory", "power"]:
        name, *arguments = word.split("=")
        {"workers": workers, "memory": memory, "peak": peak, "power": power}[name](*arguments)
