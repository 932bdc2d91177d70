"""How well does each clinical task's default agent recover individuals' parameters?

    python analyses/recovery_table.py FITS OUT

FITS holds `cpfit fit` results for the public data sets, in folders named DATASET-active_inference.
Group values, spreads and trial schedules come from those fits, because a wide enough simulated
spread buys any correlation. A task without a real cohort has the default spread of 0.5, and says
only what that spread would give. Run it again to resume.
"""

import argparse
from pathlib import Path
from typing import Any

import pandas as pd

import cpfit
from cpfit.data.writing import write_csv
from cpfit.studies.recovery import Recovery

SIZE, COHORTS = 60, 6
SOURCES = [
    ("reversal", "reversal_zorowitz2023"),
    ("reversal", "reversal_bids_fitzgerald2017"),
    ("reversal_hint", "reversal_hint_markovic2022"),
    ("approach_avoid", "approach_avoid_pedersen2021"),
    ("beads", "beads_furl"),
    ("two_step", "twostep_kool2016"),
    ("trust", "advice_leong2018"),
    ("go_nogo", "gonogo_zorowitz2023"),
    ("bandit", "bandit3_smith2020"),  # One person: their values are the medians.
    ("interoception", "gut_inference_smith2021"),  # Likewise.
    ("hint", None),
    ("limited_offer", None),
]


def recovery_of(task: str, fit: Path | None, out: Path, cores: int | None) -> tuple[Recovery, str]:
    """By the Laplace method, or NUTS where that fails. The text says how many converged."""
    model, options = cpfit.Model(task), dict[str, Any](random_seed=1, cores=cores)
    if fit:
        model = cpfit.Model(cpfit.load_fit(fit).model.task)
        options |= {"from_fit": fit, "schedule_from": fit}
    study = cpfit.recover(model, SIZE, replicates=COHORTS, method="laplace", folder=out, **options)
    return study, f"{(study.fits()['status'] == 'converged').sum()} of {COHORTS}"


def main(fits: Path, out: Path, cores: int | None, only: list[str]) -> None:
    tables = []
    for task, dataset in (source for source in SOURCES if source[0] in (only or source)):
        fit = fits / f"{dataset}-active_inference" if dataset else None
        recovery, how = recovery_of(task, fit, out / (dataset or task), cores)
        truth = recovery.group().pivot(index="parameter", columns="term", values="true")
        table = recovery.summary().drop(columns="warning", errors="ignore")
        table = table.join(truth[["median", "spread"]], on="parameter")
        trials = round(recovery.fits()["trials"].mean())
        tables.append(table.assign(task=task, source=dataset, trials=trials, fits=how))
        print(f"\n{tables[-1].round(3).to_string(index=False)}", flush=True)
    write_csv(pd.concat(tables), out / "recovery_table.csv")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fits", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--cores", type=int)
    parser.add_argument("--only", nargs="*", default=[], metavar="TASK")
    main(**vars(parser.parse_args()))
