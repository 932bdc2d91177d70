"""Effective draws a second of cpfit and its peers, from the start of Python to the posterior.

    make bench OUT=bench.json

The rate is the smallest bulk ESS at the group level over the wall time of a fresh process. cpfit
runs with its defaults. In the quick form, which ends within half an hour, the peers' runs are
mostly too short to converge. With `--full` they are long, and the whole takes over an hour.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import arviz as az
import numpy as np
import pandas as pd
import xarray as xr
from contender import CORES
from workloads import WORKLOADS

HERE = Path(__file__).parent
SEEDS = (1, 2, 3)
PATIENCE, FULL_PATIENCE = 25, 100
"""A peer gets no further seed once its runs have taken so many seconds."""
LARGEST_GAP = 5
"""Between a peer's posterior mean and cpfit's, in Monte Carlo standard errors."""


class Form(NamedTuple):
    chains: int
    tune: int
    draws: int


FULL, LIKE_CPFIT = Form(4, 500, 2000), Form(4, 300, 1000)
SHORT, VERY_SHORT = Form(2, 300, 700), Form(2, 150, 150)


def run(contender: str, workload: str, source: Path, seed: int, form: Form) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "draws.npz")
        words = [HERE / "contender.py", contender, workload, source, out, seed, *form]
        began = time.perf_counter()
        done = subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True)
        seconds = time.perf_counter() - began
        if done.returncode:
            sys.exit(f"{contender} failed on {workload} ({done.returncode}):\n{done.stderr}")
        saved = dict(np.load(out))
    group = xr.DataArray(saved.pop("group"), dims=("chain", "draw", "term"))
    ess = float(az.ess(group).min())
    return {
        "seed": seed,
        "draws": group.sizes["chain"] * group.sizes["draw"],
        "seconds": seconds,
        "ess": ess,
        "rate": ess / seconds,
        "r_hat": float(az.rhat(group).max()),
        "mean": group.mean(("chain", "draw")).values.tolist(),
        "error": az.mcse(group).values.tolist(),
    } | {name: value.item() for name, value in saved.items()}


def runs(
    contender: str, workload: str, source: Path, form: Form, patience: float
) -> Iterator[dict[str, Any]]:
    spent = 0.0
    for seed in SEEDS:
        yield (result := run(contender, workload, source, seed, form))
        print(f"{workload}, {contender}: {result['seconds']:.0f} s", file=sys.stderr, flush=True)
        if (spent := spent + result["seconds"]) > patience:
            return


def largest_gap(ours: list[dict[str, Any]], theirs: list[dict[str, Any]]) -> float:
    means = [np.mean([r["mean"] for r in side], axis=0) for side in (ours, theirs)]
    variances = [
        sum(np.square(r["error"]) for r in side) / len(side) ** 2 for side in (ours, theirs)
    ]
    return float(np.max(abs(means[0] - means[1]) / np.sqrt(sum(variances))))


def peers_of(name: str, full: bool) -> dict[str, Form]:
    # So small a cohort can afford runs like cpfit's, and in shorter ones compiling would dominate.
    in_jax = FULL if full else LIKE_CPFIT if name == "hint" else SHORT
    peers = dict.fromkeys(("JAX, NumPyro", "JAX, nutpie"), in_jax)
    if (HERE / "peers" / f"{name}.stan").exists() and os.environ.get("CMDSTAN"):
        peers["Stan"] = FULL if full else VERY_SHORT
    return peers


def compare(name: str, full: bool, gradient: dict[str, float], scratch: Path) -> dict[str, Any]:
    workload, peers = WORKLOADS[name], peers_of(name, full)
    file, arrays = workload.file(scratch), scratch / "arrays.npz"
    np.savez(arrays, **workload.for_peers(file))
    found = {"cpfit": list(runs("cpfit", name, file, LIKE_CPFIT, np.inf))}
    patience = FULL_PATIENCE if full else PATIENCE
    found |= {peer: list(runs(peer, name, arrays, form, patience)) for peer, form in peers.items()}
    rates = {side: statistics.median(r["rate"] for r in each) for side, each in found.items()}
    if "pymdp" in gradient:
        # NumPyro takes the same steps on the same posterior. Those of its tuning are left as
        # quick as they were, so this flatters pymdp.
        delay = (gradient["pymdp"] - gradient["JAX"]) / min(CORES, peers["JAX, NumPyro"].chains)
        rates["pymdp, NumPyro (extrapolated)"] = statistics.median(
            r["ess"] / (r["seconds"] + delay * r["gradients_after_tuning"])
            for r in found["JAX, NumPyro"]
        )
    gaps = {peer: largest_gap(found["cpfit"], found[peer]) for peer in peers}
    return {"rates": rates, "gaps": gaps, "gradient_seconds": gradient, "runs": found}


def gradient_seconds(names: list[str]) -> dict[str, dict[str, float]]:
    print("Value and gradient, on one core:", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "seconds.json")
        subprocess.run([sys.executable, HERE / "gradient.py", *names, "--out", out], check=True)
        return json.loads(out.read_text())


def table(results: dict[str, Any]) -> pd.DataFrame:
    rows = []
    for name, result in results.items():
        for side, rate in result["rates"].items():
            each = pd.DataFrame(
                result["runs"].get(side, []), columns=["draws", "seconds", "ess", "r_hat"]
            )
            rows.append(
                {"workload": name, "contender": side, "seeds": len(each), **each.median()}
                | {"gap": result["gaps"].get(side), "ess_per_second": rate}
                | {"cpfit_is_faster_by": result["rates"]["cpfit"] / rate}
            )
    return pd.DataFrame(rows)


def main(out: Path, full: bool, only: list[str]) -> None:
    if not os.environ.get("CMDSTAN"):
        print("CMDSTAN is not set, so Stan is left out.")
    if any(WORKLOADS[name].data for name in only) and not os.environ.get("CPFIT_DATA"):
        sys.exit("Set CPFIT_DATA to the folder of real data: see docs/datasets.md.")
    gradients, results = gradient_seconds(only), {}
    for name in only:
        with tempfile.TemporaryDirectory() as scratch:
            results[name] = compare(name, full, gradients[name], Path(scratch))
        ratios = {
            done: r["rates"]["cpfit"] / max(v for side, v in r["rates"].items() if side != "cpfit")
            for done, r in results.items()
        }
        summary = {
            "ess_per_second_ratio": ratios,
            "geometric_mean": statistics.geometric_mean(ratios.values()),
            "form": "full" if full else "quick",
            "cores": CORES,
        }
        out.write_text(json.dumps(summary | {"workloads": results}, indent=2) + "\n")
    print(table(results).to_string(index=False, na_rep="", float_format="{:.4g}".format))
    print("\nOver the fastest peer:", ", ".join(f"{n} {r:.1f}x" for n, r in ratios.items()))
    print(f"Geometric mean: {summary['geometric_mean']:.1f}x")
    if apart := [n for n, r in results.items() if not max(r["gaps"].values()) < LARGEST_GAP]:
        sys.exit(f"The posteriors disagree on {', '.join(apart)}: see the column `gap`.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--only", nargs="+", default=list(WORKLOADS), choices=list(WORKLOADS))
    main(**vars(parser.parse_args()))
