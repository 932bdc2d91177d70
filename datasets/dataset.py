"""A data set that is ready to fit."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from cpfit.data.reading import read_trials
from cpfit.data.trials import Trials
from cpfit.data.writing import write_csv
from cpfit.output import whole_results

DATASET_FILES = ("trials.csv", "participants.csv", "truth.csv", "config.toml", "SOURCE.txt")


@dataclass(frozen=True, kw_only=True, repr=False)
class Dataset:
    name: str
    task: str
    description: str
    trials: pd.DataFrame
    """A row for each trial, with the task's own names for its columns."""
    participants: pd.DataFrame
    citation: str
    licence: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The task's form."""
    where: str | None = None
    """The rows that the authors fitted, if not all."""
    truth: pd.DataFrame | None = None
    """For synthetic data: participant, parameter, value."""

    def __repr__(self) -> str:
        return (
            f"{self.name}: {self.description}\n"
            f"Task: {self.task}. Participants: {len(self.participants):,}. "
            f"Trials: {len(self.trials):,}.\nCite: {self.citation}\nLicence: {self.licence}"
        )

    def read(self, **options: Any) -> Trials:
        """The checked trials, for `Model.fit`. `options` are those of `cpfit.read_trials`."""
        own = {"settings": self.settings, "participants": self.participants, "where": self.where}
        return read_trials(self.trials, self.task, **(own | options))

    def write(self, folder: str | Path, overwrite: bool = False) -> None:
        """Write the tables, their source, and a config.toml with which any command reads them."""
        config = {"participants": "participants.csv", "where": self.where}
        config |= {f"setting.{name}": value for name, value in self.settings.items()}
        lines = [f"{key} = {json.dumps(v)}\n" for key, v in config.items() if v is not None]
        with whole_results(Path(folder), DATASET_FILES, overwrite) as scratch:
            for name in ("trials", "participants", "truth"):
                if (table := getattr(self, name)) is not None:
                    write_csv(table, scratch / f"{name}.csv")
            (scratch / "config.toml").write_text("".join(lines), encoding="utf-8")
            (scratch / "SOURCE.txt").write_text(f"{self}\n", encoding="utf-8")
