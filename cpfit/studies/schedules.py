"""Each person's own trial schedule, as far as the data hold it, for agents to play again."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cpfit import xp
from cpfit.accounts import settings_read
from cpfit.agents.rivals import Guess
from cpfit.agents.trial import Played
from cpfit.data.columns import BLANK
from cpfit.data.rows import resets
from cpfit.data.trials import Trials
from cpfit.errors import DataError, ModelError, unknown
from cpfit.parameters import Values
from cpfit.task import Task

type Schedule = dict[str, np.ndarray]
"""As `Task.schedule` gives it: axis 0 of each entry is the trial."""
type Headers = Mapping[str, str | Sequence[str]]
"""For each hidden entry, the column that holds it, or a column for each of its numbers."""


@dataclass(frozen=True)
class Schedules:
    """Lengths, sessions, blocks, and missed and unscored trials always come from the data.

    Hidden truth comes from a column if there is one, then from `Task.recorded`, and otherwise
    from the task's own schedule. In that last case the inputs do too, as they may depend on it.
    """

    task: Task
    trials: Trials
    reset: str
    given: Schedule
    """The entries that are read from the data, row for row with `trials.table`."""
    headers: dict[str, list[str]]
    implied: tuple[str, ...]
    """The entries that the task works out from the data."""
    invented: tuple[str, ...]
    """The entries that come from the task's own schedule."""

    @classmethod
    def of(
        cls,
        trials: Trials,
        headers: Headers | None = None,
        reset: str | None = None,
        task: Task | None = None,
    ) -> Schedules:
        """`task` is the trials' own by default, and `reset` that task's rule."""
        task, table, rng = task or trials.task, trials.table, np.random.default_rng(0)
        kinds = {column.role: column.kind for column in task.columns()}
        example = {name: np.asarray(entry) for name, entry in task.schedule(rng).items()}
        hidden = [name for name in example if name not in (*kinds, "session", "block")]
        # Never guessed from a header: `correct` is the good option in one lab, accuracy in another.
        named = {}
        for name, spelled in (headers or {}).items():
            if name not in hidden:
                raise ModelError(f"--schedule: {unknown('hidden entry', name, hidden)}")
            parts = spelled.split(",") if isinstance(spelled, str) else spelled
            named[name] = [part.strip() for part in parts]

        given = {name: _read(trials, name, named[name], example[name]) for name in named}
        implied = [name for name in task.recorded(trials, rng) if name not in given]
        needed = _consulted(task, example)
        invented = [name for name in hidden if name in needed and name not in (*given, *implied)]
        inputs = [role for role, kind in kinds.items() if kind == "input" and role not in implied]
        if invented:
            invented += inputs
        else:
            given |= {role: table[role].to_numpy() for role in inputs}
        given["missed"] = table["missed"].to_numpy()
        if not table["scored"].all():
            choices = [role for role, kind in kinds.items() if kind == "choice"]
            given |= {role: np.where(table["scored"], BLANK, table[role]) for role in choices}
        return cls(task, trials, reset or task.reset, given, named, (*implied,), (*invented,))

    def describe(self) -> str:
        """Which parts are the people's own, and which are the task's."""
        inputs = [c.role for c in self.task.columns() if c.kind == "input"]
        own = ["lengths, sessions, blocks, missed trials, forced or unscored choices"]
        own += [role for role in inputs if role not in self.invented]
        own += [f"{name} (from {', '.join(parts)})" for name, parts in self.headers.items()]
        lines = [f"From each person's data: {', '.join(own)}."]
        if implied := [name for name in self.implied if name not in inputs]:
            lines.append(f"Worked out from what each person saw: {', '.join(implied)}.")
        if self.invented:
            lines.append(
                f"From the task's own schedule, which may differ from yours: "
                f"{', '.join(self.invented)}. If a column holds it, say "
                f"--schedule {self.invented[0]}=HEADER."
            )
        return "\n".join(lines)

    def settings_used(self) -> dict[str, Any]:
        """Those of the task's settings that shape the world which agents meet here."""
        rng = np.random.default_rng(0)
        example = {name: np.asarray(entry) for name, entry in self.task.schedule(rng).items()}

        def play(task: Task) -> None:
            _consulted(task, example)
            if self.implied:
                task.recorded(self.trials, rng)
            if self.invented:
                task.schedule(rng)

        used = settings_read(self.task, play)
        # The lengths are always the people's own.
        return {name: value for name, value in used.items() if name != "trials"}

    def draw(self, rng: np.random.Generator) -> Schedule:
        """One schedule for everybody, row for row with `trials.table`."""
        implied = self.task.recorded(self.trials, rng) if self.implied else {}
        invented = self._invent(rng) if self.invented else {}
        return invented | {name: np.asarray(implied[name]) for name in self.implied} | self.given

    def for_people(self, count: int, rng: np.random.Generator) -> list[Schedule]:
        """`count` schedules that stand in for `Task.schedule`: the real people's, in turn.

        Each has `missed`, and `session` and `block` numbered from 1, or 0 if there are none.
        """
        table, people = self.trials.table, list[Schedule]()
        numbers = {
            name: table.groupby("participant", sort=False)[name]
            .transform(lambda labels: (pd.factorize(labels)[0] + 1) * (labels != ""))
            .to_numpy(int)
            for name in ("session", "block")
        }
        lived = ~(table["missed"].to_numpy() & (self.trials.missed_rule == "skip"))
        rows = [r[lived[r]] for r in np.split(np.arange(len(table)), self.trials.starts[1:])]
        while len(people) < count:
            schedule = self.draw(rng) | numbers
            people += [{name: v[r] for name, v in schedule.items()} for r in rows if len(r)]
        return people[:count]

    @cached_property
    def _stretches(self) -> np.ndarray:
        """The number of trials between each two resets."""
        starts = np.flatnonzero(resets(self.trials.table, self.reset))
        return np.diff(starts, append=len(self.trials.table))

    def _invent(self, rng: np.random.Generator) -> Schedule:
        task, lengths = self.task, self._stretches.copy()
        if isinstance(task.settings.get("trials"), int):  # So that a drift or a run has no seam.
            task = task.with_settings({"trials": max(task.settings["trials"], int(lengths.max()))})
        parts, done = [], 0
        while done < len(lengths):
            schedule = {name: np.asarray(entry) for name, entry in task.schedule(rng).items()}
            if self.reset == "block" and "block" in schedule:
                rows, count = _block_for_each(schedule["block"], lengths[done:])
                parts.append([schedule[name][rows] for name in self.invented])
                done += count
            else:
                parts.append([schedule[name][: lengths[done]] for name in self.invented])
                lengths[done] -= len(parts[-1][0])
                done += not lengths[done]
        return dict(zip(self.invented, map(np.concatenate, zip(*parts, strict=True)), strict=True))


def _block_for_each(blocks: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, int]:
    """The rows that give each of the first stretches a block, and how many stretches get one."""
    sizes = np.unique(blocks, return_counts=True)[1][: len(lengths)]
    lengths, ends = lengths[: len(sizes)], sizes.cumsum()
    rows = np.arange(lengths.sum()) + (ends - sizes - (lengths.cumsum() - lengths)).repeat(lengths)
    # What is true in a block stays true for as long as the person's block lasts.
    return np.argsort(blocks, kind="stable")[np.minimum(rows, ends.repeat(lengths) - 1)], len(sizes)


def _consulted(task: Task, schedule: Schedule) -> set[str]:
    """The entries that the world reads. One form of a task may have no use for another's."""
    read = set()

    class Watched(dict):
        def __getitem__(self, name: str) -> np.ndarray:
            read.add(name)
            return super().__getitem__(name)

    first = Watched({name: xp.array(entry[0]) for name, entry in schedule.items()})
    trial = Played(task.columns(), task.respond, first, task.world(), itertools.repeat(0.5))
    Guess().step(Values({}), {}, trial)
    return read


def _read(trials: Trials, name: str, headers: list[str], example: np.ndarray) -> np.ndarray:
    """The entry `name`, shaped like `example`, from the files' columns."""
    shape, size = example.shape[1:], math.prod(example.shape[1:])
    where = f"--schedule {name}={','.join(headers)}"
    cells = pd.concat([trials.column(header) for header in headers], axis=1)
    blank = (cells.isna() | (cells == "")).to_numpy()
    if (needed := blank.any(axis=1) & ~trials.table["missed"].to_numpy()).any():
        first = trials.table.iloc[needed.argmax()]
        raise DataError(
            f"{where}: it is blank for participant {first['participant']}, trial "
            f"{first['trial']}. Name a column that is filled on every trial that was answered."
        )
    cells = cells.mask(blank).ffill().bfill()
    is_one_hot = len(shape) == 1 and (np.sort(example) == np.eye(size)[-1]).all()
    if is_one_hot and len(headers) == 1:
        return np.eye(size)[_levels(trials, cells.iloc[:, 0], size, where)]
    if len(headers) != size or not all(map(pd.api.types.is_numeric_dtype, cells.dtypes)):
        raise DataError(f"{where}: give {size} column(s) of numbers, with commas between them.")
    values = cells.to_numpy(float)
    is_chance = 0 <= example.min() <= example.max() <= 1
    if is_chance and not 0 <= values.min() <= values.max() <= 1:
        raise DataError(
            f"{where}: it runs from {values.min():g} to {values.max():g}, but must lie between "
            "0 and 1. Rescale it with --derive when you read the data."
        )
    return values.reshape(-1, *shape)


def _levels(trials: Trials, cells: pd.Series, size: int, where: str) -> np.ndarray:
    """Each cell's index among `size` options, spelled as one of the task's columns is."""
    codes, found = pd.factorize(cells)
    found = [_plain(value) for value in found]
    columns = sorted(trials.task.columns(), key=lambda column: column.kind != "choice")
    # An option may have further actions beside it, such as a hint or doing nothing.
    spellings = [
        [_plain(code) for code in kept]
        for column in columns
        for coding in (trials.codes.get(column.role, ()), column.levels)
        for kept in (coding[:size], coding[-size:])
        if len(kept) == size
    ]
    for spelling in spellings:
        if set(found) <= set(spelling):
            return np.array([spelling.index(value) for value in found])[codes]
    wanted = f" ({', '.join(spellings[0])})" if spellings else ""
    raise DataError(
        f"{where}: it holds {', '.join(sorted(found)[:8])}. Spell the options as the choices "
        f"are spelled{wanted}, or give a column of 0 and 1 for each option."
    )


def _plain(value: object) -> str:
    return str(value).strip().lower().removesuffix(".0")
