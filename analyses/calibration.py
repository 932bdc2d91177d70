"""Simulation-based calibration of the NUTS fit on three tasks, and of a wrong likelihood.

Run it again to resume: python analyses/calibration.py results/calibration
"""

import argparse
from pathlib import Path
from typing import Any

import cpfit

SIZE = 12
# The truth is ranked among 49 draws, so these chains are far shorter than a reported fit's.
SAMPLING: dict[str, Any] = {"chains": 2, "draws": 500}
REVERSAL = {
    "settings": {"trials": 80},
    "free": "outcome_accuracy",
    "fix": {"stickiness": 0, "outcome_bias": 0},
}
STUDIES: dict[str, tuple[str, dict[str, Any], dict[str, Any]]] = {
    "reversal": ("reversal", REVERSAL, {}),
    "hint": ("hint", {}, {}),
    "bandit": ("bandit", {"settings": {"blocks": 5}}, {}),
    # These people often choose at random, and the fitted model knows nothing of it.
    "wrong": ("reversal", REVERSAL, {"values": {"lapse_rate": 0.3}, "replicates": 50}),
}


def main(out: Path, cores: int | None, only: list[str]) -> None:
    for name in only:
        task, modelling, options = STUDIES[name]
        run = {**SAMPLING, **options, "random_seed": 1, "cores": cores, "folder": out / name}
        study = cpfit.calibrate(cpfit.Model(task, **modelling), SIZE, **run)
        print(f"\n{name}\n{study}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--cores", type=int)
    parser.add_argument("--only", nargs="+", default=list(STUDIES), choices=list(STUDIES))
    main(**vars(parser.parse_args()))
