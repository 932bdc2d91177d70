"""From files to trials: the steps in their order."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from cpfit.data.cells import Cells, as_text, natural_key
from cpfit.data.columns import BLANK, GAP_RULES, MISSED_RULES
from cpfit.data.expressions import true_or_false
from cpfit.data.files import TableLike
from cpfit.data.folders import (
    Source,
    bids_participants,
    ids_from_names,
    list_sources,
    read_all,
    refuse_mixed_tasks,
)
from cpfit.data.levels import Interpreter
from cpfit.data.messages import Faults, counted, listed, refuse_cells
from cpfit.data.misses import hidden_miss_notes
from cpfit.data.order import Ordering, Timeline
from cpfit.data.people import People, lookalike_notes
from cpfit.data.reshaping import Reshaping
from cpfit.data.roles import Roles
from cpfit.data.scope import Columns
from cpfit.data.sheet import Sheet
from cpfit.data.trials import Trials
from cpfit.errors import DataError, unknown
from cpfit.registry import TaskLike, load_task
from cpfit.task import Task

type Codes = str | int | float | Iterable[object]
"""A list of codes, or the same as text with commas."""
type Conditions = str | Iterable[str] | None


def read_trials(
    source: Source,
    task: TaskLike,
    *,
    settings: Mapping[str, object] | None = None,
    columns: Mapping[str, str] | None = None,
    codes: Mapping[str, Codes] | None = None,
    missing_codes: Codes | Mapping[str, Codes] | None = None,
    missed: str = "wait",
    missed_if: Conditions = None,
    gaps: str = "close",
    participants: TableLike | None = None,
    where: Conditions = None,
    score: Conditions = None,
    file_name: str | None = None,
    fill: Mapping[str, str] | None = None,
    count: Mapping[str, str] | None = None,
    pair: Mapping[str, Codes] | None = None,
    derive: Mapping[str, str] | None = None,
    reset: str | None = None,
) -> Trials:
    """Read and check a task's trials. Print the result's `describe()` to see what was understood.

    Args:
        source: A file, a folder, a wildcard or a DataFrame, or a list of them.
        task: A task's name, Python file or class; `settings` gives your version of it.
        columns: The header for each role that has an unusual one: `{"choice": "key"}`.
        codes: How a role's levels are spelled, in order: `{"choice": ["f", "j"]}`.
            For `session` and `block`, the order of play.
        missing_codes: Values that mean no answer: `[-1, 999]`, or `{"choice": [0]}` for one role.
        missed: On a missed trial, "wait" lets time pass and "skip" does not.
        missed_if: Conditions, any of which marks a trial as missed: `"rt is blank"`.
        gaps: Whether absent trial numbers were "missed", or play went straight on ("close").
        participants: A table with a row for each person.
        where: Conditions that a row must meet to be read, on columns of either table.
        score: Conditions that a trial must meet to be scored. The others still teach the agent.
        file_name: What the files' names say: `"{participant}_day{session}"`.
        fill: Columns whose values also hold for the blank cells "down" or "up" from them.
        count: New columns that count the rows that meet a condition: `{"block": "event == 3"}`.
        pair: The column that tells a trial's rows apart, and its stages: `{"stage": [1, 2]}`.
        derive: New columns from others: `{"outcome": "points > 0"}`.
        reset: The model's rule, if not the task's own. Blocks that reset are checked more closely.

    Raises:
        DataError: With the place, the value and the remedy for each fault.
    """
    task = load_task(task, settings)
    for option, rule, rules in (("missed", missed, MISSED_RULES), ("gaps", gaps, GAP_RULES)):
        if rule not in rules:
            raise DataError(f"--{option}: {unknown('rule', rule, rules)}")
    roles = Roles(task, columns or {})
    declared = {roles.checked(role, "--codes"): _codes(c) for role, c in (codes or {}).items()}
    if useless := declared.keys() & {"participant", "trial", "forced"}:
        raise DataError(f"--codes does not apply to {listed(useless)}. Recode with --derive.")
    missing = _missing_by_role(missing_codes, roles)
    notes: list[str] = []

    sources = list_sources(source)
    sheet = read_all(sources, roles.expected, file_name, notes)
    sheet.prepare(roles.expected)
    sheet = _with_ids(sheet, sources, roles, derive or {}, notes)
    people_file = bids_participants(sources) if participants is None else participants
    id_header = roles.header(sheet, "participant")
    people = None if people_file is None else People.read(people_file, id_header)

    reshaping = Reshaping(Columns(sheet, roles, people), notes)
    for header, direction in (fill or {}).items():
        reshaping.fill(header, direction)
    for header, condition in (count or {}).items():
        reshaping.count(header, condition)
    everyone = reshaping.columns.participant
    stages = {header: _codes(stages) for header, stages in (pair or {}).items()}
    reshaping.run(_conditions(where), stages, derive or {})
    for column in task.columns():
        reshaping.follow_recipes(column)
    scope, sheet = reshaping.columns, reshaping.sheet
    notes += _files_without_trials(sheet)

    refuse_mixed_tasks(sheet, sources)
    headers, faults = roles.headers(sheet), Faults()
    declared = _codes_in_file(sheet, task) | declared
    participant = replace(sheet[headers["participant"]], are_ids=True)
    ordering = Ordering(sheet, headers, declared, reset or task.reset, faults, notes)
    timeline = ordering.timeline(participant)
    order = None if faults.messages else ordering.order(timeline)
    if scope.lookup("trial") is None:  # Conditions may name the numbers that the rows were given.
        scope = replace(scope, sheet=sheet.with_column("trial", Cells.from_values(timeline.trial)))
    marked = np.zeros(len(sheet), bool)
    for text in _conditions(missed_if):
        marked |= scope.parse("--missed-if", text).truth(scope).holds
    reader = Interpreter(
        task, sheet, headers, participant, declared, missing, marked, faults, notes
    )
    reader.run()
    faults.stop_if_any()
    assert order is not None

    values = reader.values | {"missed": reader.missed, "scored": _scored(scope, headers, score)}
    notes += hidden_miss_notes(sheet, headers, values, task)
    if (order[1:] < order[:-1]).any():
        timeline, values = timeline.take(order), {name: v[order] for name, v in values.items()}
    timeline = ordering.with_whole_blocks(timeline)
    table, kept = _tables(timeline, values, sheet, order, gaps, notes)

    present = participant.counts()
    left_out = [] if everyone is None else [id for id in everyone.labels if id not in present]
    trials = Trials(
        reader.task,
        table,
        reader.codings,
        missed,
        saved=kept,
        headers=headers,
        notes=(*notes, *lookalike_notes(present)),
        left_out=tuple(sorted(filter(None, left_out), key=natural_key)),
        where=tuple(_conditions(where)),
    )
    return trials.with_participants(people) if people else trials


def _codes(given: Codes) -> tuple[str, ...]:
    if isinstance(given, str):
        given = given.split(",")
    return tuple(as_text(c).strip() for c in (given if isinstance(given, Iterable) else [given]))


def _codes_in_file(sheet: Sheet, task: Task) -> dict[str, tuple[str, ...]]:
    """A column such as `choice_codes`, the same on every row, says what --codes would."""
    headers = {c.role: sheet.find(f"{c.role}_codes") for c in task.columns() if c.has_options}
    found = {role: sheet[header].labels for role, header in headers.items() if header}
    return {role: _codes(texts[0]) for role, texts in found.items() if len(texts) == 1}


def _conditions(given: Conditions) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())


def _missing_by_role(
    given: Codes | Mapping[str, Codes] | None, roles: Roles
) -> dict[str, list[str]]:
    """From `-1,999` or `choice=0`. Codes for every role go under ""."""
    if isinstance(given, Mapping):
        given = [f"{role}={','.join(_codes(codes))}" for role, codes in given.items()]
    by_role: dict[str, list[str]] = {}
    for entry in [given] if isinstance(given, str) else () if given is None else _codes(given):
        role, _, codes = (part.strip() for part in entry.rpartition("="))
        if role and role not in roles.own:
            raise DataError(f"--missing-codes: {unknown('role', role, roles.own)}")
        by_role.setdefault(role, []).extend(_codes(codes))
    return by_role


def _with_ids(
    sheet: Sheet, sources: list, roles: Roles, derive: Mapping[str, str], notes: list[str]
) -> Sheet:
    """With a participant column from the files' names, if there is to be no other."""
    if roles.declared.get("participant") or "participant" in derive:
        return sheet
    if roles.header(sheet, "participant"):
        return sheet
    ids = ids_from_names(sheet, sources)
    if ids is None:
        raise DataError(f"{sheet.lacks('participant')} Add one, or name it with columns=.")
    notes.append(
        "There is no participant column, so each file is one person, named after it "
        f"({listed(ids.labels, 3)})."
    )
    roles.declared.pop("participant", None)
    return sheet.with_column(sheet.find("participant") or "participant", ids)


def _files_without_trials(sheet: Sheet) -> list[str]:
    if len(sheet.origins) == 1:
        return []
    totals = np.bincount(sheet.file, minlength=len(sheet.origins))
    unused = [origin.name for origin, n in zip(sheet.origins, totals, strict=True) if not n]
    return [f"No trials come from {counted(len(unused), 'file')}: {listed(unused)}."] * bool(unused)


def _scored(scope: Columns, headers: Mapping[str, str], score: Conditions) -> np.ndarray:
    scored = np.ones(len(scope), bool)
    for text in _conditions(score):
        condition = scope.parse("--score", text)
        scored &= condition.truth(scope).holds
        if not scored.any():
            condition.refuse("no trial is left to score. Check the values.")
    if "forced" in headers:
        forced, unclear = true_or_false(scope.sheet[headers["forced"]])
        problem = "does not say whether the choice was forced. Write true or false, or 1 or 0."
        refuse_cells(scope.sheet, headers["forced"], unclear, problem)
        scored &= ~forced
    return scored


def _tables(
    timeline: Timeline,
    values: dict[str, np.ndarray],
    sheet: Sheet,
    order: np.ndarray,
    gaps: str,
    notes: list[str],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`Trials.table` and `Trials.saved`. All but the sheet has been put in `order`."""
    labels = {role: getattr(timeline, role).array() for role in ("participant", "session", "block")}
    table = pd.DataFrame({**labels, "trial": timeline.trial, **values}, copy=False)
    positions = np.empty_like(order)
    positions[order] = np.arange(len(order))
    source = sheet.frame().set_axis(positions)
    absent = timeline.gaps()
    if not absent.any():
        return table, source

    first = int(np.argmax(absent > 0))
    found = (
        f"Absent trial numbers: {absent.sum():,}, the first before trial {timeline.trial[first]} "
        f"of {timeline.name(first)} ({sheet.place(order[first])})."
    )
    if gaps == "close":
        notes.append(
            f"{found} Play is taken to go straight on; if they were missed trials, "
            "say --gaps missed."
        )
        return table, source
    if absent.sum(dtype=float) > 10 * len(table):
        raise DataError(
            f"{found} That is too many to be missed trials. Check that the trial column counts "
            "trials, or leave out --gaps missed."
        )
    notes.append(f"{found} They count as missed trials.")
    rows = np.repeat(np.arange(len(table)), absent + 1)
    before = np.cumsum(absent + 1)[rows] - 1 - np.arange(len(rows))
    table, source = (frame.loc[rows].reset_index(drop=True) for frame in (table, source))
    table["trial"] -= before
    for name, column in values.items():
        table.loc[before > 0, name] = {"b": True, "f": 0.0, "i": BLANK}[column.dtype.kind]
    source.loc[before > 0, list(sheet.text)] = ""
    source.loc[before > 0, "source_line"] = 0
    return table, source
