"""Model recovery: when one agent made the data, which agent fits them best?"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cpfit.errors import ModelError, require_count, unknown
from cpfit.model import Model
from cpfit.studies.experiment import Experiment
from cpfit.studies.origins import FittedGroup
from cpfit.studies.population import Population, as_list
from cpfit.studies.recovery import checked_size, recovered, summarise
from cpfit.studies.study import Study, split_options

if TYPE_CHECKING:
    from cpfit.studies.workers import Record
    from cpfit.task import Task

TOLD_APART = 0.8
"""The least share of an agent's cohorts that it must fit best."""


class ModelRecovery(Study):
    kind, title = "model recovery", "Model recovery"
    table_names = ("confusion", "inversion", "recovery")
    LEVELS = ("cohort", "participant")

    def __repr__(self) -> str:
        return self._text(self.summary(), self.tables()["confusion"])

    @property
    def agents(self) -> list[str]:
        return list(self.settings["agents"])

    @cached_property
    def _elpds(self) -> list[tuple[str, np.ndarray]]:
        """For each cohort that every agent has fitted: who made it, and (participant, agent)."""
        cohorts: dict[tuple[str, int], dict[str, list[float]]] = {}
        for result in self.finished:
            job = result["job"]
            cohorts.setdefault((job["simulated"], job["replicate"]), {})[job["fitted"]] = result[
                "elpd"
            ]
        return [
            (simulated, np.array([fits[agent] for agent in self.agents]).T)
            for (simulated, _), fits in cohorts.items()
            if len(fits) == len(self.agents)
        ]

    def confusion(self, level: str = "cohort") -> pd.DataFrame:
        """P(best fit | simulated), with a row for each simulated agent. The best fit is the one
        that `compare` puts first: for the whole "cohort", or for each "participant"."""
        if level not in self.LEVELS:
            raise ModelError(unknown("level", level, self.LEVELS))
        wins = pd.DataFrame(0.0, pd.Index(self.agents, name="simulated"), self.agents)
        for simulated, elpd in self._elpds:
            scores = elpd.sum(axis=0, keepdims=True) if level == "cohort" else elpd
            best = scores == scores.max(axis=1, keepdims=True)
            wins.loc[simulated] += (best / best.sum(axis=1, keepdims=True)).sum(axis=0)
        return wins.div(wins.sum(axis=1), axis=0)

    def inversion(self, level: str = "cohort") -> pd.DataFrame:
        """P(simulated | best fit), if all agents are equally likely beforehand."""
        confusion = self.confusion(level)
        return confusion / confusion.sum()

    def summary(self) -> pd.DataFrame:
        """Parameter recovery, for each agent on its own cohorts."""
        each = self.gathered("recovery")
        if each.empty:
            return each
        table = summarise(each, ["simulated", "parameter"])
        return table.assign(agent=table.pop("simulated"))

    @property
    def verdict(self) -> str:
        confusion = self.confusion()
        lines = [
            f"{agent} fits only {row[agent]:.0%} of its own cohorts best, and is most often taken "
            f"for {row.drop(agent).idxmax()}."
            for agent, row in confusion.iterrows()
            if row[agent] < TOLD_APART
        ]
        lines += [
            f"No cohort of {a} has all its fits."
            for a in confusion.index[confusion.isna().any(axis=1)]
        ]
        return " ".join(lines) or (
            f"This design tells the agents apart: each fits at least {TOLD_APART:.0%} of its own "
            "cohorts best."
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        matrices = {
            matrix.__name__: pd.concat(
                {level: matrix(level) for level in self.LEVELS}, names=["level"]
            )
            for matrix in (self.confusion, self.inversion)
        }
        return {name: m.reset_index() for name, m in matrices.items()} | {
            "recovery": self.summary()
        }


@dataclass(frozen=True)
class _Work:
    experiments: dict[str, Experiment]
    size: int

    def __call__(self, job: Record) -> Record:
        from cpfit.studies.comparison import pointwise_elpd

        cohort = self.experiments[job["simulated"]].cohort(self.size, job["seed"])
        is_own = job["fitted"] == job["simulated"]
        fit, outcome = self.experiments[job["fitted"]].converged_fit(cohort, people=is_own)
        elpd = pointwise_elpd(fit, 0, np.random.default_rng(job["seed"]))["elpd"]
        outcome["elpd"] = elpd.sort_index().tolist()
        if is_own and fit.parameters:
            outcome["recovery"] = recovered(cohort, fit)["recovery"]
        return outcome


def models_of(task: Task, agents: Sequence[str], **options: Any) -> list[Model]:
    """A model of each agent, with those of `Model`'s options that concern its own parameters."""
    if len(agents) < 2:
        return [Model(task, *agents, **options)]
    plain = [Model(task, agent) for agent in agents]
    by_parameter = {name: options.pop(name, ()) for name in ("fix", "free", "shared", "priors")}
    _require_known([key for stated in by_parameter.values() for key in stated], plain)
    models = []
    for model in plain:
        own = options | {name: _own(stated, model) for name, stated in by_parameter.items()}
        if not hasattr(model.agent.agent, "with_scheme") and any(
            hasattr(other.agent.agent, "with_scheme") for other in plain
        ):
            own.pop("scheme", None)
        models.append(Model(task, model.agent_name, **own))
    return models


def _owner(key: str) -> str:
    return re.split("[.:]", key)[0]


def _require_known(keys: Sequence[str], models: Iterable[Model]) -> None:
    known = {name: None for model in models for name in model.parameters}
    for name in map(_owner, keys):
        if name not in known:
            raise ModelError(unknown("parameter", name, known))


def _own(stated: Any, model: Model) -> Any:
    """The names, or the entries of a mapping, that concern this model's parameters."""
    keys = [key for key in stated if _owner(key) in model.parameters]
    return {key: stated[key] for key in keys} if isinstance(stated, Mapping) else keys


def recover_models(
    models: Sequence[Model], size: int | None, replicates: int | None, options: Mapping[str, Any]
) -> ModelRecovery:
    """What is stated about a parameter holds for every agent that has one of that name."""
    named = {model.agent_name: model for model in models}
    if len(named) < max(len(models), 2) or len({repr(model.task) for model in models}) > 1:
        raise ModelError("Model recovery needs two or more different agents of the same task.")
    population, sampling, running = split_options(options)
    replicates = require_count("replicates", 10 if replicates is None else replicates, 1)
    own = _populations(population, named)
    experiments = {name: Experiment.of(m, own[name], sampling) for name, m in named.items()}
    [size] = {checked_size(experiment, size) for experiment in experiments.values()}
    jobs = [
        {"replicate": number + 1, "simulated": simulated, "fitted": fitted}
        for number, simulated, fitted in product(range(replicates), named, named)
    ]
    settings = {"agents": {name: e.describe() for name, e in experiments.items()}, "size": size}
    work = _Work(experiments, size)
    return ModelRecovery.run(list(experiments.values()), settings, work, jobs, running)


def _populations(population: Population, models: Mapping[str, Model]) -> dict[str, Population]:
    parts = as_list(population.values)
    if not all(isinstance(part, Mapping) for part in parts):
        raise ModelError("A table of values is of one agent. With several, use --median or --set.")
    constants = {k: v for part in parts for k, v in part.items()}
    _require_known([*population.keys, *constants], models.values())
    sources = as_list(population.from_fit)
    fits = {fit.agent: fit for fit in map(FittedGroup.of, sources)}
    if len(fits) < len(sources) or not fits.keys() <= models.keys():
        raise ModelError(f"Give --from-fit at most one fit of each of: {', '.join(models)}.")
    return {
        name: replace(
            population,
            medians=_own(population.medians, model),
            spreads=_own(population.spreads, model),
            effects=_own(population.effects, model),
            values=_own(constants, model),
            from_fit=fits.get(name),
        )
        for name, model in models.items()
    }
