"""Synthetic cohorts: agents with known parameters play the task."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from cpfit.data.columns import BLANK, Column
from cpfit.data.files import read_table
from cpfit.data.reading import read_trials
from cpfit.data.rows import lived_order
from cpfit.data.trials import Trials
from cpfit.data.values import VALUE_COLUMNS, individual_values
from cpfit.data.writing import write_csv
from cpfit.errors import ModelError
from cpfit.inference.options import chosen_seed
from cpfit.mistakes import explaining_mistakes
from cpfit.model import Model
from cpfit.output import COHORT_FILES, whole_results
from cpfit.studies.origins import FittedGroup, draw_from_prior
from cpfit.studies.playing import Player
from cpfit.studies.population import Drawn, Population, as_list
from cpfit.studies.schedules import Schedule, Schedules

MOST_TRIALS = 50_000_000

# Tracing and checking a step take longer than a thousand agents' play, so each is done once.
_PLAYERS: WeakKeyDictionary[Model, dict[tuple[object, ...], Player]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Cohort:
    model: Model
    table: pd.DataFrame
    """The trials as a lab would save them."""
    truth: pd.DataFrame
    """participant, parameter, value, and session if there are several."""
    group: pd.DataFrame
    """parameter, term, value: what people were drawn from, named as a fit's summary names it."""
    people: pd.DataFrame
    """The participants file: each person's group and covariates."""
    seed: int
    notes: list[str]

    def __repr__(self) -> str:
        lines = [
            f"{len(self.people)} simulated people, {len(self.table)} trials, seed {self.seed}."
        ]
        if len(self.group):
            lines.append(self.group.to_string(index=False, float_format="{:.4g}".format))
        return "\n".join([*lines, *self.notes])

    @property
    def _participants(self) -> pd.DataFrame | None:
        return self.people if self.people.shape[1] > 1 else None

    @cached_property
    def trials(self) -> Trials:
        task = self.model.task
        counts = {c.counted_by: len(c.levels) for c in task.columns() if c.counted_by}
        codes = {c.role: _spellings(c) for c in task.columns() if len(c.levels) > 1}
        return read_trials(
            self.table,
            task.with_settings(counts),
            codes=codes,
            participants=self._participants,
            reset=self.model.reset,
        )

    def write(self, folder: str | Path, overwrite: bool = False) -> None:
        """Write trials.csv, truth.csv, group_truth.csv and, if need be, participants.csv."""
        # An option that nobody chose cannot be told from the choices, so the file declares it.
        declared = {
            f"{c.role}_codes": ",".join(_spellings(c))
            for c in self.model.task.columns()
            if c.has_options and self.table[c.role].nunique() < len(c.levels)
        }
        tables = {
            "trials.csv": self.table.assign(**declared),
            "truth.csv": self.truth,
            "group_truth.csv": self.group,
            "participants.csv": self._participants,
        }
        with whole_results(Path(folder), COHORT_FILES, overwrite) as scratch:
            for name, table in tables.items():
                if table is not None:
                    write_csv(table, scratch / name)


def simulate(
    model: Model, size: int | None = None, *, random_seed: int | None = None, **population: Any
) -> Cohort:
    """Let `size` agents play the model's task. Their IDs are 1, 2, 3, or those of `values`.

    population: any of `cpfit.studies.population.Population`, such as medians, spreads, values,
    groups, covariates, effects, sessions, from_prior, from_fit, schedule_from and miss_rate.
    """
    return draw_cohort(*resolved(model, Population.of(population)), size, chosen_seed(random_seed))


def resolved(model: Model, population: Population) -> tuple[Model, Population]:
    """With every file read, so that any machine can simulate it, and with the settings that a
    schedule supplies."""
    if population.schedule_from is not None:
        model, trials = model.with_trials(_trials_in(population.schedule_from, model))
        own = Schedules.of(trials, population.schedule, model.reset, model.task)
        population = replace(population, schedule_from=own)
    if len(fits := as_list(population.from_fit)) > 1:
        raise ModelError(f"One agent takes its values from one fit, not from {len(fits)}.")
    if fits:
        population = replace(population, from_fit=FittedGroup.of(*fits))
        population.from_fit.require_same(model)
    if population.sessions > 1 and model.reset == "never":
        raise ModelError("Each simulated session starts afresh. Give --reset session.")
    parts = [p for p in as_list(population.values) if not isinstance(p, Mapping) or p]
    tables = [None if isinstance(p, Mapping) else read_table(p, VALUE_COLUMNS) for p in parts]
    if ids := _ids_in(tables):
        individual_values(parts, model, ids)  # While a fault can still be named by file and line.
    loaded = [part if table is None else table for part, table in zip(parts, tables, strict=True)]
    return model, replace(population, values=loaded)


def _trials_in(source: Any, model: Model) -> Any:
    """A saved fit holds its trials as they were read, whatever options that took."""
    if hasattr(source, "trials") and not isinstance(source, pd.DataFrame):
        return source.trials
    if isinstance(source, str | Path) and (
        Path(source).suffix == ".nc" or (Path(source) / "fit.nc").exists()
    ):
        from cpfit.inference.fit import load_fit

        return load_fit(source, type(model.task)).trials
    return source


def _ids_in(parts: Sequence[object]) -> list[str]:
    tables = (part for part in parts if isinstance(part, pd.DataFrame))
    return next((table["participant"].unique().tolist() for table in tables), [])


def _ids(size: int | None, listed: list[str]) -> list[str]:
    size = len(listed) if size is None and listed else size
    if not isinstance(size, Integral) or not 1 <= size <= MOST_TRIALS:
        raise ModelError(f"Give a size of 1 to {MOST_TRIALS:,} people (--size), not {size}.")
    if 0 < len(listed) < size:
        raise ModelError(f"The table of values has {len(listed)} people, too few for {size}.")
    numbered = [str(number) for number in range(1, size + 1)]
    return numbered if not listed or set(numbered) <= set(listed) else listed[:size]


def draw_cohort(model: Model, population: Population, size: int | None, seed: int) -> Cohort:
    """`model` and `population` are as `resolved` returns them."""
    for_parameters, for_people, for_design, for_group = np.random.default_rng(seed).spawn(4)
    ids = _ids(size, _ids_in(as_list(population.values)))
    people = population.people(ids, for_design)
    units = population.units(people)
    given = individual_values(population.values, model, ids).loc[units["participant"]]
    drawn = _draw(model, population, units, list(given), for_parameters, for_group)
    places = [name for name in ("participant", "session") if name in units]
    parameters = given.reset_index(drop=True).join(drawn.parameters)
    parameters.index = units.set_index(places).index
    truth = parameters.rename_axis(columns="parameter").stack().rename("value").reset_index()
    own = None
    if population.schedule_from:
        each = population.schedule_from.for_people(len(ids), for_design)
        own = [schedule for schedule in each for _ in range(population.sessions)]
    table = play(model, parameters, for_people.spawn(len(units)), population.miss_rate, own)
    group = pd.DataFrame(drawn.group, columns=["parameter", "term", "value"])
    truth = truth[[*VALUE_COLUMNS, *places[1:]]]
    return Cohort(model, table, truth, group, people, seed, population.notes)


def _draw(
    model: Model,
    population: Population,
    units: pd.DataFrame,
    given: list[str],
    for_people: np.random.Generator,
    for_group: np.random.Generator,
) -> Drawn:
    drawn = [parameter for parameter in model.free if parameter.name not in given]
    if population.from_prior:
        if free := [name for name in given if name in model.priors]:
            raise ModelError(f"{free[0]} is drawn from its prior, so it cannot be set. Fix it.")
        return draw_from_prior(model, units, for_group)
    if population.from_fit:
        medians, spreads = population.from_fit.draw(for_group)
        names = [parameter.name for parameter in drawn]
        varying = [name for name in names if model.priors[name].spread]
        population = replace(
            population,
            medians={**{n: medians[n] for n in names if n in medians}, **population.medians},
            spreads={**{n: spreads[n] for n in varying if n in spreads}, **population.spreads},
        )
    return population.draw(model, drawn, units, for_people)


@explaining_mistakes()
def play(
    model: Model,
    parameters: pd.DataFrame,
    streams: Sequence[np.random.Generator],
    miss_rate: float = 0,
    schedules: Sequence[Schedule] | None = None,
) -> pd.DataFrame:
    """The trials of one fresh agent for each row of `parameters`, each with its own random stream.

    The index of `parameters` is the participant, and may have the session as a second level.
    `schedules` has one for each row. By default the task draws them.
    """
    schedule, lengths = _schedules(model, streams, miss_rate, schedules)
    starts = np.cumsum(lengths) - lengths
    index = parameters.index
    table = pd.DataFrame({"participant": index.get_level_values(0).repeat(lengths)})
    for name in ("session", "block"):
        table[name] = schedule.pop(name, 0)
    if index.nlevels > 1:
        if table["session"].nunique() > 1:
            raise ModelError("This schedule has sessions of its own. Leave out --sessions.")
        table["session"] = index.get_level_values(1).repeat(lengths)
    table["trial"] = np.arange(len(table)) - starts.repeat(lengths) + 1

    agents = table.assign(participant=np.arange(len(lengths)).repeat(lengths))
    order, fresh = lived_order(agents, model.reset, schedule.get(model.task.separate_by or ""))
    lived = {name: values.take(order, axis=0) for name, values in schedule.items()}
    players = _PLAYERS.setdefault(model, {})
    form = (*parameters.columns, *((name, entry.shape[1:]) for name, entry in lived.items()))
    if form not in players:
        players[form] = Player(model.task, model.agent, model.binding(parameters.columns), lived)
    player = players[form]
    uniforms = [rng.random((n, player.n_uniforms)) for rng, n in zip(streams, lengths, strict=True)]

    def place(row: int) -> str:
        return "participant {participant}, trial {trial}".format(**table.iloc[order[row]])

    played = player(parameters.to_numpy(), lengths, fresh, lived, np.concatenate(uniforms), place)
    columns = model.task.columns()
    for column, codes in zip(
        columns, played.take(order.argsort(kind="stable"), axis=0).T, strict=True
    ):
        table[column.role] = spelled(column, codes)
    preset = [
        schedule[c.role] != BLANK for c in columns if c.kind == "choice" and c.role in schedule
    ]
    if np.any(preset):
        table["forced"] = np.any(preset, axis=0).astype(int)
    return table.drop(columns=[name for name in ("session", "block") if (table[name] == 0).all()])


def _schedules(
    model: Model,
    streams: Sequence[np.random.Generator],
    miss_rate: float,
    given: Sequence[Schedule] | None,
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    schedules = []
    for position, rng in enumerate(streams):
        entries = model.task.schedule(rng) if given is None else given[position]
        schedule = {name: np.asarray(entry) for name, entry in entries.items()}
        lengths = {len(entry) for entry in schedule.values()}
        if len(lengths) != 1:
            raise ModelError(
                "A schedule needs at least one array, each with a row for every trial."
            )
        if (length := lengths.pop()) * len(streams) > MOST_TRIALS:
            raise ModelError(f"That is over {MOST_TRIALS:,} trials. Simulate fewer people at once.")
        if miss_rate:
            schedule["missed"] = np.maximum(
                rng.random(length) < miss_rate, schedule.get("missed", 0)
            )
        schedules.append(schedule)
    for column in model.task.columns():
        if column.kind == "input" and column.role not in schedules[0]:
            raise ModelError(f"The schedule of {model.task.name} lacks the input {column.role!r}.")
    joined = {name: np.concatenate([one[name] for one in schedules]) for name in schedules[0]}
    return joined, np.array([len(next(iter(one.values()))) for one in schedules])


def spelled(column: Column, codes: np.ndarray) -> np.ndarray | pd.Categorical:
    if not column.levels:
        return codes
    return pd.Categorical.from_codes(codes.astype(np.int16), _spellings(column))


def _spellings(column: Column) -> tuple[str, ...]:
    return (column.codings or [column.levels])[0]
