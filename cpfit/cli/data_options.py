"""The options that say how to read data. They mean the same in every command."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cpfit.cli.config import Callback
from cpfit.cli.options import Flags, gathered, named_values
from cpfit.data.columns import GAP_RULES, MISSED_RULES

if TYPE_CHECKING:
    from cpfit.data.trials import Trials
    from cpfit.task import Task


@dataclass(frozen=True)
class Data:
    """The files named on the command line, and the arguments of `read_trials` for them."""

    files: tuple[Path, ...]
    options: dict[str, Any]

    def read(self, task: Task, reset: str | None = None) -> Trials:
        from cpfit.data.reading import read_trials

        return read_trials(self.files, task, reset=reset, **self.options)


def _single(metavar: str, help: str) -> dict[str, Any]:
    return {"metavar": metavar, "help": help}


def _repeated(metavar: str, help: str) -> dict[str, Any]:
    return _single(metavar, help) | {"multiple": True}


def _rule(rules: dict[str, str], subject: str) -> dict[str, Any]:
    meanings = "; ".join(f"{rule}: {meaning}" for rule, meaning in rules.items())
    how = {"type": click.Choice(list(rules)), "default": next(iter(rules)), "show_default": True}
    return how | {"help": f"{subject} ({meanings})."}


OPTIONS: Flags = {
    "columns": ("--column", named_values("The column that holds a role.", "ROLE=HEADER")),
    "codes": (
        "--codes",
        named_values("How a role's levels are spelled, in order.", "ROLE=A,B,..."),
    ),
    "missing_codes": (
        "--missing-codes",
        _repeated("[ROLE=]A,B,...", "Values that mean no answer, such as -1,999."),
    ),
    "missed": ("--missed", _rule(MISSED_RULES, "What a missed trial does")),
    "missed_if": (
        "--missed-if",
        _repeated("CONDITION", 'Mark trials as missed, as in "rt is blank".'),
    ),
    "gaps": ("--gaps", _rule(GAP_RULES, "What absent trial numbers mean")),
    "participants": (
        "--participants",
        _single("FILE", "A table with a row for each person.") | {"type": click.Path()},
    ),
    "where": (
        "--where",
        _repeated("CONDITION", 'Keep only these rows or people, as in "phase == main".'),
    ),
    "score": (
        "--score",
        _repeated("CONDITION", "Score only these trials. The others still teach the agent."),
    ),
    "file_name": (
        "--file-name",
        _single("TEMPLATE", 'What the files\' names say, as in "{participant}_day{session}".'),
    ),
    "fill": (
        "--fill",
        named_values("Copy a column's values into its blank cells.", "HEADER=down|up"),
    ),
    "count": (
        "--count",
        named_values("Add a running count of the rows that meet it.", "NAME=CONDITION"),
    ),
    "pair": (
        "--pair",
        named_values("Join the rows of a trial, by their stages.", "HEADER=A,B,..."),
    ),
    "derive": (
        "--derive",
        named_values('Make a column from others, as in "outcome=points > 0".', "NAME=EXPRESSION"),
    ),
}


def data_options(command: Callback) -> Callback:
    """Add FILE... and the data options, and pass the command `data`."""

    @click.argument(
        "files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path)
    )
    @gathered("reading", OPTIONS)
    @functools.wraps(command)
    def with_data(files: tuple[Path, ...], reading: dict[str, Any], **others: Any) -> Any:
        return command(data=Data(files, reading), **others)

    return with_data
