"""Does reversal learning follow depression scores, once inattentive people are screened out?

    python analyses/reversal_symptoms.py OUT

Data: Zorowitz, Solis, Niv and Bennett (2023), Nature Human Behaviour 7:1667, first study. People
who answer carelessly both play at random and endorse symptoms, which can fake a correlation.
"""

import sys
from pathlib import Path

import pandas as pd

import cpfit
from cpfit.data.writing import write_csv

SAMPLES = {"everybody": None, "attentive": "infreq == 0"}  # infreq counts failed attention checks.


def main(out: Path) -> None:
    data = cpfit.datasets.load("reversal_zorowitz2023")
    model = cpfit.Model("reversal", formulas="~ 7d")
    slopes = {}
    for sample, condition in SAMPLES.items():
        fit = model.fit(data.read(where=condition), random_seed=1)
        fit.write(out / sample)
        slopes[sample] = fit.contrasts().assign(participants=fit.diagnostics["participants"])
    table = pd.concat(slopes, names=["sample"]).reset_index("sample")
    write_csv(table, out / "slopes.csv")
    print(table.round(3).to_string(index=False))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
