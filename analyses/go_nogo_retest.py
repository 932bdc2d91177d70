"""How stable are go/no-go parameters over three visits?

    python analyses/go_nogo_retest.py OUT

Data: Zorowitz, Karni, Paredes, Daw and Niv, "Improving the Reliability of the Pavlovian Go/No-Go
Task", experiment 2. One hierarchical fit of their seven-parameter agent covers all visits.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import cpfit
from cpfit.data.writing import write_csv

# The authors' figures: the group mean (and posterior SD) at the first visit, and the reliability.
PUBLISHED = pd.DataFrame(
    [
        ("inverse_temperature_win", 7.58, 0.71, 0.99),
        ("inverse_temperature_loss", 6.63, 0.66, 0.96),
        ("go_bias_win", 1.45, 0.12, 0.70),
        ("go_bias_loss", 0.18, 0.07, 0.73),
        ("learning_rate_win", 0.32, 0.03, 0.86),
        ("learning_rate_loss", 0.41, 0.04, 0.77),
        ("lapse_rate", 0.083, 0.019, np.nan),
    ],
    columns=["parameter", "published_mean", "published_sd", "published_reliability"],
).set_index("parameter")


def beside_published(fit: cpfit.Fit) -> pd.DataFrame:
    """The published reliability correlates people's posterior means, which shrinkage draws
    together. It is shown for our fit too, beside the latent correlation and the ICC."""
    means = fit.individual_summary(blind=False).pivot(
        index=["parameter", "participant"], columns="session", values="mean"
    )
    pairs = np.triu_indices(means.shape[1], 1)
    first_visit = fit.group_summary().query("term == 'median[session=1]'").set_index("parameter")
    reliability = fit.reliability().set_index(["statistic", "parameter"])
    return PUBLISHED.assign(
        median=first_visit["mean"],
        median_sd=first_visit["sd"],
        mean_of_people=means["1"].groupby("parameter").mean(),
        correlation_of_means=means.groupby("parameter").apply(
            lambda people: people.corr().to_numpy()[pairs].mean()
        ),
        latent_correlation=reliability.loc["correlation", "mean"],
        latent_lower=reliability.loc["correlation", "lower"],
        latent_upper=reliability.loc["correlation", "upper"],
        icc_agreement=reliability.loc["icc_agreement", "mean"],
    ).reset_index()


def main(out: Path) -> None:
    data = cpfit.datasets.load("gonogo_zorowitz2023")
    model = cpfit.Model(
        data.task, "pavlovian_by_valence", settings=data.settings, formulas="~ session"
    )
    fit = model.fit(data.read(where="reject == 0"), random_seed=1)
    fit.write(out)
    table = fit.flagged(beside_published(fit))
    write_csv(table, out / "beside_published.csv")
    print(table.round(2).to_string(index=False))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
