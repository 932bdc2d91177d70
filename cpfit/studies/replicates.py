"""Agents play each person's schedule afresh, and are measured just as the people are."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import product

import numpy as np
import pandas as pd

from cpfit.agents.rivals import Guess
from cpfit.agents.steps import Binding
from cpfit.data.columns import BLANK
from cpfit.errors import ModelError
from cpfit.likelihood import Likelihood
from cpfit.mistakes import explaining_mistakes
from cpfit.signatures import Behaviour, Signature
from cpfit.studies.grouping import Grouping
from cpfit.studies.playing import Player
from cpfit.studies.schedules import Schedule, Schedules
from cpfit.studies.simulation import spelled

_WORLD_REPLAYS = 10
_LARGEST_WORLD_GAP = 0.03


class Replicates:
    """Only trials that were answered and scored are measured, in the data and in replicates."""

    def __init__(
        self,
        likelihood: Likelihood,
        schedules: Schedules,
        grouping: Grouping,
        rng: np.random.Generator,
    ) -> None:
        self._likelihood, self._schedules, self._rng = likelihood, schedules, rng
        self._rows, self._columns = likelihood.rows, schedules.task.columns()
        self._fresh = self._rows.values[:, 0].astype(bool)
        table = self._rows.table
        self._counted = (table["scored"] & ~table["missed"]).to_numpy()
        self._person = pd.factorize(table["participant"])[0]
        self._grouping, self._group = grouping, grouping.of_trial[table.index]
        self._first = self._schedule()
        # A trial that was broken off counts as missed altogether, as it is in the replicates.
        self._real = {
            c.role: np.where(table["missed"] & (c.kind != "input"), BLANK, table[c.role])
            for c in self._columns
        }

    @explaining_mistakes()
    def compare(
        self, draws: Iterable[np.ndarray], kept: int = 0
    ) -> tuple[pd.DataFrame, np.ndarray, pd.DataFrame]:
        """The data's signatures, with a row for each level in each group; (draw, row): those of
        each replicate; and the trials of the first `kept` replicates.

        Each draw is (unit, parameter), as the likelihood takes it.
        """
        tables = [self._described(s) for s in self._signatures(self._first, self._real)]
        if not tables:
            raise ModelError("signatures(self, behaviour) must return at least one Signature.")
        observed = pd.concat(tables, ignore_index=True)
        observed = observed[observed["trials"] > 0].reset_index(drop=True)
        keys = list(observed[["measure", "by", "group", "level"]].itertuples(False, None))
        agent, binding = self._likelihood.model.agent, self._likelihood.binding
        player = Player(self._schedules.task, agent, binding, self._first)
        predicted, trials = list[list[float]](), list[pd.DataFrame]()
        for values in draws:
            schedule = self._schedule()
            played = self._play(player, values, schedule)
            means = {
                (s.measure, s.by, *cell): mean
                for s in self._signatures(schedule, played)
                for cell, mean in zip(self._cells(s), _over_people(self._each(s)[0]), strict=True)
            }
            predicted.append([means.get(key, np.nan) for key in keys])
            if len(trials) < kept:
                trials.append(self._as_trials(played, len(trials) + 1))
        simulated = pd.concat(trials, ignore_index=True) if trials else pd.DataFrame()
        return observed, np.array(predicted), simulated

    def _as_trials(self, played: Mapping[str, np.ndarray], replicate: int) -> pd.DataFrame:
        real = self._rows.table
        places = [n for n in ("participant", "session", "block", "trial") if (real[n] != "").any()]
        table = real[places].assign(**{c.role: spelled(c, played[c.role]) for c in self._columns})
        table.insert(0, "replicate", replicate)
        if self._grouping.column:
            table["group"] = np.array(self._grouping.levels)[self._group]
        return table.assign(scored=self._counted).sort_index()

    def world_cautions(self) -> list[str]:
        """Whether the simulated world answers people's real choices as the real one did.

        If it does not, a failed check may be the fault of the schedule and not of the agent.
        """
        schedules = self._schedules
        observations = [c for c in self._columns if c.kind == "observation"]
        if schedules.invented or not observations:
            return []
        held = {c.role: self._real[c.role] for c in self._columns if c.kind == "choice"}
        # Somebody must live through the trials, and a guesser finds no observation impossible.
        player = Player(schedules.task, Guess(), Binding([], {}), self._first | held)
        nobody = np.zeros((len(self._rows.lengths), 0))
        replays = [self._play(player, nobody, self._first | held) for _ in range(_WORLD_REPLAYS)]
        cautions = []
        for column in observations:
            real, made = self._real[column.role], np.array([r[column.role] for r in replays])
            both = (real != BLANK) & (made != BLANK)
            if (count := both.any(axis=0).sum()) == 0:
                continue
            theirs, ours = (
                np.bincount(codes[both], minlength=len(column.levels)) / both.sum()
                for codes in (np.broadcast_to(real, made.shape), made)
            )
            level = int(abs(theirs - ours).argmax())
            # Four standard errors at the most, as a share's is at most 0.5 / sqrt(count).
            if abs(theirs - ours)[level] > max(_LARGEST_WORLD_GAP, 2 / np.sqrt(count)):
                cautions.append(
                    f"Given people's real choices, the simulated task gives {column.role} = "
                    f"{column.levels[level]} on {ours[level]:.0%} of trials, but the real one did "
                    f"on {theirs[level]:.0%}. Check --schedule, and describe your task with "
                    "--setting: until then, a miss may not be the agent's fault."
                )
        return cautions

    def _schedule(self) -> Schedule:
        lived = self._rows.table.index
        return {name: entry[lived] for name, entry in self._schedules.draw(self._rng).items()}

    def _play(
        self, player: Player, values: np.ndarray, schedule: Schedule
    ) -> dict[str, np.ndarray]:
        rows = self._rows
        uniforms = self._rng.random((len(self._fresh), player.n_uniforms))
        codes = player(values, rows.lengths, self._fresh, schedule, uniforms, rows.place)
        return {
            column.role: own.astype(int) if column.levels else own
            for column, own in zip(self._columns, codes.T, strict=True)
        }

    def _signatures(
        self, schedule: Schedule, columns: Mapping[str, np.ndarray]
    ) -> Sequence[Signature]:
        known = {name: v for name, v in schedule.items() if name not in self._schedules.invented}
        behaviour = Behaviour(self._columns, known | dict(columns), self._fresh)
        return self._schedules.task.signatures(behaviour)

    def _cells(self, signature: Signature) -> list[tuple[str, str | float]]:
        return list(product(self._grouping.levels, signature.levels))

    def _each(self, signature: Signature) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(person, cell): their mean, or NaN, and its number of trials; and the trials' values."""
        size, count = len(signature.levels), len(self._person)
        value = np.asarray(signature.value, float).reshape(count, -1)
        level = np.arange(size) if signature.level is None else np.reshape(signature.level, (-1, 1))
        kept = self._counted[:, None] & ~np.isnan(value) & (level >= 0) & (level < size)
        shape = self._person[-1] + 1, len(self._grouping.levels) * size
        cells = ((self._person * shape[1] + self._group * size)[:, None] + level)[kept].astype(int)
        counts, sums = (
            np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape)
            for weights in (None, value[kept])
        )
        return sums / np.where(counts, counts, np.nan), counts, value[kept]

    def _described(self, signature: Signature) -> pd.DataFrame:
        means, counts, values = self._each(signature)
        groups, levels = zip(*self._cells(signature), strict=True)
        return pd.DataFrame(
            {
                "measure": signature.measure,
                "by": signature.by,
                "group": groups,
                "level": pd.Series(levels, dtype=object),
                "participants": (counts > 0).sum(axis=0),
                "trials": counts.sum(axis=0),
                "observed": _over_people(means),
                "observed_se": pd.DataFrame(means).sem().to_numpy(),
                "trial_sd": values.std() if len(values) else np.nan,
            }
        )


def _over_people(means: np.ndarray) -> np.ndarray:
    """The mean of people's own means, so that all weigh alike."""
    people = (~np.isnan(means)).sum(axis=0)
    return np.nansum(means, axis=0) / np.where(people, people, np.nan)
