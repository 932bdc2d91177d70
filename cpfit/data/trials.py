"""The checked table of trials that everything else works from."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from cpfit.data.cells import Cells
from cpfit.data.columns import BLANK, MISSED_RULES, Column
from cpfit.data.files import TableLike
from cpfit.data.messages import counted, listed, shown
from cpfit.data.people import People
from cpfit.errors import DataError, unknown
from cpfit.task import Task


@dataclass(frozen=True)
class Trials:
    """Trials in the order in which they were played.

    `table` has a row for each trial, sorted by person and then time, under a plain range index:

    - `participant`, `session`, `block`: text. The last two are "" where the data have none.
    - `trial`: the trial's number.
    - one column for each role of the task: the level's index or `BLANK`, or a number (0 if blank).
    - `missed`: a choice that was due is blank.
    - `scored`: the choices enter the likelihood. Other trials still teach the agent.
    """

    task: Task
    """With the settings that the data supplied, such as the number of options."""
    table: pd.DataFrame = field(repr=False)
    codes: dict[str, tuple[str, ...]]
    """For each role, how the files spelled each level."""
    missed_rule: str = "wait"
    saved: pd.DataFrame | None = field(default=None, repr=False)
    """`source`, in any order. Sorting every column of text is slow, and seldom needed."""
    people: pd.DataFrame | None = field(default=None, repr=False)
    """The participants file, with a row for each of `participants`. NaN where it says nothing."""
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    """The column of `source` that holds each role."""
    notes: tuple[str, ...] = field(default=(), repr=False)
    """What was assumed or left out in reading the trials."""
    people_notes: tuple[str, ...] = field(default=(), repr=False)
    left_out: tuple[str, ...] = field(default=(), repr=False)
    """The participants who are in the files, but have no row that meets `where`."""
    where: tuple[str, ...] = field(default=(), repr=False)
    """The conditions that every row met."""

    @cached_property
    def source(self) -> pd.DataFrame | None:
        """Row for row with `table`: `source_file`, `source_line`, and the files' columns as text.

        A missed trial that stands in for an absent trial number has line 0 and no text.
        """
        return None if self.saved is None else self.saved.sort_index()

    @cached_property
    def starts(self) -> np.ndarray:
        """The first row of each participant."""
        ids = self.table["participant"].array
        return np.flatnonzero(np.append(True, ids[1:] != ids[:-1]))

    @property
    def participants(self) -> list[str]:
        return self.table["participant"].iloc[self.starts].tolist()

    def per_person(self, rows: np.ndarray | pd.Series) -> np.ndarray:
        """How many of each participant's rows the mask has."""
        return np.add.reduceat(np.asarray(rows), self.starts, dtype=np.int64)

    @cached_property
    def choices_scored(self) -> np.ndarray:
        """For each participant, how many choices enter the likelihood."""
        scored = self.table["scored"].to_numpy()
        if self.missed_rule == "skip":
            scored = scored & ~self.table["missed"].to_numpy()
        roles = [column.role for column in self.task.columns() if column.kind == "choice"]
        made = [self.per_person(scored & (self.table[role] != BLANK)) for role in roles]
        return np.sum(made, axis=0)

    def column(self, header: str) -> pd.Series:
        """One of the files' columns, row for row with `table`: numbers if that is all it holds."""
        if self.source is None or header not in self.source:
            raise DataError(unknown("column", header, [] if self.source is None else self.source))
        text = pa.chunked_array([pa.array(self.source[header].astype(str))])
        return Cells.from_text(text).typed().rename(header)

    def with_participants(self, participants: TableLike | People) -> "Trials":
        """With the participants file matched by ID. `describe` lists whoever is unmatched."""
        if not isinstance(participants, People):
            participants = People.read(participants, self.headers.get("participant"))
        return replace(
            self,
            people=participants.frame(self.participants),
            people_notes=tuple(participants.notes(self.participants, self.left_out)),
        )

    def describe(self) -> str:
        """A few lines on what was read."""
        lengths = np.diff(self.starts, append=len(self.table))
        each = f"{lengths.min():,}" + (f" to {lengths.max():,}" if np.ptp(lengths) else "")
        missed, scored = self.table["missed"].sum(), self.table["scored"].sum()
        rule = self.missed_rule
        lines = [
            f"Read {counted(len(self.table), 'trial')} of "
            f"{counted(len(lengths), 'participant')} ({each} each).",
            f"Missed trials: {missed:,} (rule {rule}: {MISSED_RULES[rule]}).",
        ]
        if unscored := len(self.table) - scored:
            lines.append(f"Unscored trials: {unscored:,} (they still teach the agent).")
        if self.headers:
            named = (r if r == h else f"{r} = {shown(h)}" for r, h in self.headers.items())
            lines.append(f"Columns: {', '.join(named)}.")
        lines += [self._describe_codes(c) for c in self.task.columns() if c.role in self.codes]
        if not self.choices_scored.all():
            idle = [p for p, n in zip(self.participants, self.choices_scored, strict=True) if not n]
            lines.append(
                f"No choice to score for {counted(len(idle), 'participant')}: {listed(idle)}. "
                "Their estimates can only reflect the group."
            )
        return "\n".join([*lines, *self.notes, *self.people_notes])

    def _describe_codes(self, column: Column) -> str:
        totals = np.bincount(self.table[column.role] - BLANK, minlength=len(column.levels) + 1)[1:]
        prefix = "option " if column.has_options else ""
        parts = [
            f"{shown(code) or 'blank'}{'' if code == level else f' = {prefix}{level}'} ({total:,})"
            for code, level, total in zip(
                self.codes[column.role], column.levels, totals, strict=True
            )
        ]
        return f"Codes for {column.role}: {', '.join(parts)}."
