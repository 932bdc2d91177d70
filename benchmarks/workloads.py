"""The data sets and models on which cpfit is timed against its peers."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from timing import REVERSAL

import cpfit

SIMULATED_PEOPLE = 64

type Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Workload:
    task: str
    arrays: Callable[[pd.DataFrame], Arrays]
    """From the trial table to what the peers' models take."""
    data: str = ""
    """A folder in CPFIT_DATA. Without one, people are simulated."""
    modelling: dict[str, Any] = field(default_factory=dict)
    reading: dict[str, Any] = field(default_factory=dict)

    def model(self) -> cpfit.Model:
        return cpfit.Model(self.task, **self.modelling)

    def file(self, scratch: Path) -> Path:
        if self.data:
            return Path(os.environ["CPFIT_DATA"], self.data, "trials.csv")
        cpfit.simulate(self.model(), SIMULATED_PEOPLE, random_seed=1).write(scratch, True)
        return scratch / "trials.csv"

    def read(self, path: Path) -> cpfit.Trials:
        settings = self.modelling.get("settings")
        return cpfit.read_trials(path, self.task, settings=settings, **self.reading)

    def for_peers(self, path: Path) -> Arrays:
        """The data, and the priors on the link scale."""
        table, priors = self.read(path).table, self.model().priors.values()
        centre, width = np.transpose([each.median.pymc_arguments for each in priors])
        spread = np.array([each.spread.arguments["sigma"] for each in priors])
        given = {"prior_centre": centre, "prior_width": width, "prior_spread": spread}
        return self.arrays(table[~table["missed"]]) | given


def _padded(table: pd.DataFrame, keys: list[str], *columns: str) -> Arrays:
    """Each column as (sequence, trial), with `valid` and each sequence's `person`."""
    sequences = table.groupby(keys, sort=False, observed=True)
    place = sequences.ngroup().to_numpy(), sequences.cumcount().to_numpy()
    arrays = {}
    for name, values in table[list(columns)].assign(valid=1).items():
        arrays[name] = np.zeros([index.max() + 1 for index in place], int)
        arrays[name][place] = values
    return arrays | {"person": pd.factorize(sequences.head(1)["participant"])[0]}


def _reversal(table: pd.DataFrame) -> Arrays:
    return _padded(table, ["participant"], "choice", "outcome")


def _two_step(table: pd.DataFrame) -> Arrays:
    columns = ("left_option", "choice1", "state", "choice2", "outcome")
    arrays = _padded(table, ["participant"], *columns)
    # Which transition seems the common one depends on the data alone.
    same = np.where(arrays["choice1"] == arrays["state"], 1, -1)
    return arrays | {"same_chance": 0.5 + 0.2 * np.sign(same.cumsum(axis=1) - same)}


def _go_nogo(table: pd.DataFrame) -> Arrays:
    return _padded(table, ["participant", "stimulus"], "valence", "choice", "outcome")


def _hint(table: pd.DataFrame) -> Arrays:
    return _padded(table, ["participant"], "choice1", "hint", "choice2", "outcome")


def _bandit(table: pd.DataFrame) -> Arrays:
    arrays = _padded(table, ["participant", "block"], "choice", "outcome")
    # So do each arm's wins and losses so far, which spares the peers any loop over trials.
    chosen, counts = np.eye(3)[arrays["choice"]], {}
    for name, outcome in ("losses", 0), ("wins", 1):
        new = chosen * (arrays["outcome"] == outcome)[..., None]
        counts[name] = new.cumsum(axis=1) - new
    return arrays | counts


WORKLOADS = {
    "reversal": Workload("reversal", _reversal, "reversal_zorowitz2023", REVERSAL),
    "reversal_rw": Workload("reversal", _reversal, "reversal_zorowitz2023", {"agent": "rw"}),
    "two_step": Workload(
        "two_step",
        _two_step,
        "twostep_kool2016",
        {"agent": "hybrid", "settings": {"sides": True}},
        # The exclusions of Kool et al. (2016).
        {"where": "subject not in (18, 25, 70, 121, 123, 126, 160, 171, 173)", "missed": "skip"},
    ),
    "go_nogo": Workload(
        "go_nogo",
        _go_nogo,
        "gonogo_zorowitz2023",
        {"settings": {"signalled": True}},
        {"where": "session == 1"},
    ),
    "hint": Workload("hint", _hint, modelling={"free": ["prior_bias", "outcome_accuracy"]}),
    "bandit": Workload("bandit", _bandit),
}
