"""Do the default outputs invent findings, and do they still show a real one?

    python analyses/false_positives.py OUT

People play the reversal task, and are fitted by NUTS with `~ group + symptom`. In the sham cohorts
neither column means anything, and in half of those people hardly differ at all. Run it again to
resume.
"""

import argparse
from pathlib import Path
from typing import Any

import pandas as pd
from scipy import stats

import cpfit
from cpfit.inference.contrasts import favours_no_effect
from cpfit.studies import ledger
from cpfit.studies.workers import Record, run_jobs

SIZE, TRIALS = 32, 100
SAMPLING: dict[str, Any] = {"chains": 2, "draws": 600, "cores": 1, "progress": False}
PLANTED, PLANTED_D = "policy_precision", -2.0
KINDS: dict[str, dict[str, Any]] = {
    "sham, spread 0.5": {"cohorts": 100, "spread": 0.5, "effects": {}},
    "sham, spread 0.02": {"cohorts": 100, "spread": 0.02, "effects": {}},
    "planted": {"cohorts": 20, "spread": 0.5, "effects": {f"{PLANTED}:patient": PLANTED_D}},
}


def one_cohort(job: Record) -> Record:
    kind = KINDS[job["kind"]]
    model = cpfit.Model("reversal", settings={"trials": TRIALS}, formulas="~ group + symptom")
    cohort = cpfit.simulate(
        model,
        SIZE,
        groups=["control", "patient"],
        covariates=["symptom"],
        spreads=dict.fromkeys(model.priors, kind["spread"]),
        effects=kind["effects"],
        random_seed=job["seed"],
    )
    fit = model.fit(cohort.trials, random_seed=job["seed"], **SAMPLING)
    people = fit.individual_summary().merge(cohort.people).merge(cohort.truth)
    tests = [
        {
            "parameter": name,
            "group": stats.ttest_ind(*(g["mean"] for _, g in own.groupby("group"))).pvalue,
            "symptom": stats.pearsonr(own["mean"], own["symptom"]).pvalue,
            "coverage": own["value"].between(own["lower"], own["upper"]).mean(),
        }
        for name, own in people.groupby("parameter", sort=False)
    ]
    return {
        "converged": fit.converged,
        "blind_converged": not fit.blind_warning,
        "tests": tests,
        "contrasts": fit.contrasts().to_dict("records"),
    }


def report(results: list[Record]) -> None:
    fits = pd.DataFrame(r["job"] | r for r in results)
    print(fits.groupby("kind")[["converged", "blind_converged"]].agg(["sum", "size"]), end="\n\n")
    tests, contrasts = (
        pd.DataFrame(r["job"] | row for r in results for row in r[part])
        for part in ("tests", "contrasts")
    )
    tests[["group", "symptom"]] = tests[["group", "symptom"]] < 0.05
    print("Tests of the exported estimates with p < 0.05:")
    print(tests.groupby(["kind", "parameter"])[["group", "symptom"]].mean(), end="\n\n")
    print(tests.query("kind != 'planted'").groupby("parameter")[["group", "symptom"]].mean())

    contrasts["excludes_zero"] = contrasts["lower"] * contrasts["upper"] > 0
    reach = contrasts[["effect_lower", "effect_upper"]].abs().max(axis=1)
    contrasts["widest_d"] = reach.where(contrasts["measure"] == "d")
    each = contrasts.groupby(["kind", "seed"])[["excludes_zero", "stands", "widest_d"]].max()
    print("\nCohorts with any such effect:")
    print(each.groupby("kind").agg({"excludes_zero": "mean", "stands": "mean", "widest_d": "max"}))
    print("\nEffects with evidence for none:")
    print(favours_no_effect(contrasts).groupby(contrasts["kind"]).mean())
    planted = contrasts[(contrasts["kind"] == "planted") & (contrasts["parameter"] == PLANTED)]
    planted = planted[planted["contrast"].str.startswith("group")]
    sized = planted.dropna(subset="effect_size")
    covered = (sized["effect_lower"] < PLANTED_D) & (sized["effect_upper"] > PLANTED_D)
    print(
        f"\nThe planted d = {PLANTED_D} stands in {planted['stands'].sum()} of {len(planted)} "
        f"cohorts. Of {len(sized)} that give a d, the median is "
        f"{sized['effect_size'].median():.2f}, and {covered.sum()} intervals hold the truth."
    )


def main(out: Path, cores: int | None) -> None:
    out.mkdir(parents=True, exist_ok=True)
    jobs: list[Record] = [
        {"kind": name, "seed": 1000 * number + cohort}
        for number, (name, kind) in enumerate(KINDS.items())
        for cohort in range(kind["cohorts"])
    ]
    done = {key for key, result in ledger.read_results(out).items() if "error" not in result}
    jobs = sorted(
        (job for job in jobs if ledger.key_of(job) not in done), key=lambda job: job["seed"] % 1000
    )
    for result in run_jobs(one_cohort, jobs, [], cores, None):
        ledger.keep(out, [result])
    report(list(ledger.read_results(out).values()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--cores", type=int)
    main(**vars(parser.parse_args()))
