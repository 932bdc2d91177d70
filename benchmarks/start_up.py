"""How long light commands take, and a fit up to its first draw, beside the imports alone.

python benchmarks/start_up.py
"""

import subprocess
import sys
import time
from pathlib import Path

from timing import REVERSAL

import cpfit.datasets

DEMO = str(Path(cpfit.datasets.__file__).with_name("demo_trials.csv"))
COMMAND = str(Path(sys.executable).with_name("cpfit"))
# Prints the time at each fit's first draw, where it is cut short.
FITS = f"""
import contextlib, time, cpfit
from cpfit.inference import samplers

def first_draw(self, *_):
    self._recorder(0)(self._starting_position(0))
    print(time.time())
    raise InterruptedError

samplers.Nutpie.sample = first_draw
for _ in range(2):
    with contextlib.suppress(InterruptedError):
        cpfit.Model("reversal", **{REVERSAL!r}).fit({DEMO!r}, progress=False)
"""
RUNS = {
    "import pandas": [sys.executable, "-c", "import pandas"],
    "cpfit --help": [COMMAND, "--help"],
    "cpfit tasks": [COMMAND, "tasks"],
    "cpfit check": [COMMAND, "check", "reversal", DEMO],
    "import pymc": [sys.executable, "-c", "import pymc"],
}


def one_round() -> dict[str, float]:
    seconds = {}
    for name, words in RUNS.items():
        began = time.time()
        subprocess.run(words, capture_output=True, check=True)
        seconds[name] = time.time() - began
    began = time.time()
    first, second = map(float, subprocess.check_output([sys.executable, "-c", FITS]).split())
    return seconds | {
        "a fit, in a new process": first - began,
        "again, in the same": second - first,
    }


if __name__ == "__main__":
    rounds = [one_round() for _ in range(5)]
    for name in rounds[0]:
        best = min(seconds[name] for seconds in rounds)
        if name.startswith("import"):
            yardstick = best
        print(f"{name:26}{best:6.2f} s{best / yardstick:6.1f}x")
