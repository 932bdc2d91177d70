"""Are planted effects found, and how often is an effect found where there is none?

Sixty people play the reversal task, and every fit has the formula `~ group + symptom`. Run it
again to resume: python analyses/false_positives.py results/false_positives
"""

import argparse
from pathlib import Path
from typing import Any

import cpfit
from cpfit.studies import agreement

SIZE, COHORTS = 60, 200
# The same seed gives the same cohorts, whatever fits them.
DESIGN: dict[str, Any] = {
    "groups": ["control", "patient"],
    "covariates": ["symptom"],
    "effects": {"policy_precision:patient": -0.8, "hazard:symptom": 0.4},
    "random_seed": 1,
}
METHODS: dict[str, dict[str, Any]] = {
    "laplace": {"method": "laplace"},
    "nuts": {"chains": 2, "draws": 750},
}


def main(out: Path, cores: int | None) -> None:
    estimates = {}
    for name, sampling in METHODS.items():
        options = {**DESIGN, **sampling, "cores": cores, "folder": out / name}
        study = cpfit.recover(cpfit.Model("reversal"), SIZE, replicates=COHORTS, **options)
        table = study.group().dropna()
        estimates[name] = study.gathered("group").merge(table[["parameter", "term"]])
        print(f"\n{name}\n{table.round(3).to_string(index=False)}\n{study.tally}")
        wrong = agreement.excludes_zero(estimates[name].query("value == 0"))
        print(f"Of {len(wrong)} intervals of null effects, {wrong.mean():.1%} exclude zero.")
    print(f"\n{agreement.in_words(agreement.side_by_side(*estimates.values()))}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--cores", type=int)
    main(**vars(parser.parse_args()))
