"""A model: a task, an agent, and what is assumed about each parameter."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cpfit.agents.habits import WithHabits
from cpfit.agents.protocol import Agent
from cpfit.agents.steps import Binding, replaying, result_names
from cpfit.data.reading import read_trials
from cpfit.data.trials import Trials
from cpfit.data.values import ValuesLike, individual_values
from cpfit.describe import aligned
from cpfit.engine.backends import unused_parameters
from cpfit.errors import ModelError, unknown
from cpfit.inference.formulas import Formula
from cpfit.inference.priors import ParameterPriors
from cpfit.likelihood import Likelihood
from cpfit.mistakes import explaining_mistakes
from cpfit.parameters import Parameter
from cpfit.registry import TaskLike, load_task
from cpfit.task import RESETS, Task

if TYPE_CHECKING:
    import pymc as pm

    from cpfit.inference.estimates import Estimates
    from cpfit.inference.fit import Fit


class Model:
    """What to fit or simulate.

    task: a name, a Python file or a `Task`; `settings` choose its form.
    agent: one of the task's agents; by default its first.
    scheme: for an active-inference agent, "exact", "spm" or "pymdp"; or "spm:tau=12,erp=1".
    fix: values to hold parameters at. free: parameters to fit besides the default ones.
    shared: parameters to fit with one value for everybody. Only a formula that names one moves it.
    priors: such as {"hazard": "Beta(2, 8)", "hazard.spread": "HalfNormal(0.5)"}.
    formulas: such as "~ group + age", "hazard ~ drug + (drug | participant)" or "spread ~ group".
    adjust_for: columns, such as age, that are in the model but are no question of the study.
    correlated: whether parameters may be correlated across people.
    reset: when the agent starts afresh, if not by the task's own rule.
    """

    @explaining_mistakes()
    def __init__(
        self,
        task: TaskLike,
        agent: str | None = None,
        *,
        settings: Mapping[str, object] | None = None,
        scheme: str | None = None,
        fix: Mapping[str, float | str] | None = None,
        free: Iterable[str] | str = (),
        shared: Iterable[str] | str = (),
        priors: Mapping[str, str] | None = None,
        formulas: Iterable[str] | str = (),
        adjust_for: Iterable[str] | str = (),
        correlated: bool = False,
        reset: str | None = None,
    ) -> None:
        self.task = load_task(task, settings)
        self.agent_name, plain = _agent_of(self.task, agent)
        self.scheme = scheme
        self.agent = WithHabits(self._under_scheme(plain))
        self.reset = reset or self.task.reset
        if self.reset not in RESETS:
            raise ModelError(unknown("reset rule", self.reset, RESETS))
        self.parameters = {parameter.name: parameter for parameter in self.agent.parameters}
        declared = [parameter.name for parameter in self.agent.parameters]
        if twice := [name for name in declared if declared.count(name) > 1]:
            raise ModelError(f"The parameter {twice[0]} is declared twice. Keep one.")

        fix, priors = dict(fix or {}), dict(priors or {})
        free, shared, texts, adjust_for = (
            [names] if isinstance(names, str) else [*names]
            for names in (free, shared, formulas, adjust_for)
        )
        for name in (*fix, *free, *shared, *(_owner(key) for key in priors)):
            if name not in self.parameters:
                raise ModelError(unknown("parameter", name, self.parameters))
        if both := [name for name in fix if name in (*free, *shared)]:
            raise ModelError(f"{both[0]} cannot be both fixed and fitted. Choose one.")
        self.fixed = {
            name: parameter.checked(fix.get(name, parameter.default))
            for name, parameter in self.parameters.items()
            if name in fix or not (parameter.free or name in (*free, *shared))
        }
        self.free = [p for name, p in self.parameters.items() if name not in self.fixed]
        self.priors = self._resolve_priors(priors, shared)
        self.formulas = [Formula.parse(text, self.priors, self.fixed, shared) for text in texts]
        adjusted = [name for name in self.priors if name not in shared or self._has_effects(name)]
        if adjust_for and self.free and not adjusted:
            raise ModelError("Every parameter is shared, so --adjust-for would do nothing.")
        self.formulas += [Formula.adjusting_for(column, adjusted) for column in adjust_for]
        self.correlated = correlated
        self._check_hierarchy(priors)
        self.options: dict[str, Any] = {
            "agent": self.agent_name,
            "scheme": scheme,
            "fix": {name: self.fixed[name] for name in fix},
            "free": free,
            "shared": shared,
            "priors": priors,
            "formulas": texts,
            "adjust_for": adjust_for,
            "correlated": correlated,
            "reset": self.reset,
        }
        """With the task, all that is needed to build this model again."""
        self._check_step()

    @staticmethod
    def declared_parameters(task: Task, agent: str) -> dict[str, Parameter]:
        return {p.name: p for p in WithHabits(_agent_of(task, agent)[1]).parameters}

    def _under_scheme(self, agent: Agent) -> Agent:
        if self.scheme is None:
            return agent
        if not hasattr(agent, "with_scheme"):
            raise ModelError(
                f"The agent {self.agent_name} has no schemes: they are ways of doing active "
                "inference. Drop the scheme, or choose an active-inference agent."
            )
        return agent.with_scheme(self.scheme)

    def _resolve_priors(
        self, given: dict[str, str], shared: list[str]
    ) -> dict[str, ParameterPriors]:
        for key in given:
            name = _owner(key)
            if name in self.fixed:
                raise ModelError(f"{name} is fixed, so a prior would do nothing. Free it too.")
            if name in shared and key.endswith(".spread"):
                raise ModelError(f"{name} is shared, so it has no spread. Drop the prior {key}.")
        return {
            p.name: ParameterPriors.of(
                p.but(
                    prior=given.get(p.name, p.prior),
                    spread_prior=given.get(f"{p.name}.spread", p.spread_prior),
                ),
                p.name in shared,
                given.get(f"{p.name}.effect", ""),
            )
            for p in self.free
        }

    def _check_hierarchy(self, given: Iterable[str]) -> None:
        for key in given:
            if key.endswith(".effect") and not self._has_effects(_owner(key)):
                raise ModelError(f"No formula covers {_owner(key)}, so {key} would do nothing.")
        varying = [name for name, priors in self.priors.items() if priors.spread]
        if self.correlated and len(varying) < 2:
            raise ModelError(
                "Correlations need at least two parameters that are free and not shared."
            )
        for formula in self.formulas:
            if (formula.of_spread or "|" in formula.text) and not set(formula.parameters) & {
                *varying
            }:
                raise ModelError(f"{formula.text!r} needs a parameter that is free and not shared.")

    def _has_effects(self, name: str) -> bool:
        return any(name in f.parameters and not f.of_spread for f in self.formulas)

    def _check_step(self) -> None:
        """Run the step on numbers and on symbols, so that a faulty one is refused at once."""
        binding = Binding(self.free, self.fixed)
        result_names(self.task, self.agent, binding)
        for position in unused_parameters(replaying(self.task, self.agent, binding)):
            name = self.free[position].name
            raise ModelError(
                f"{name} is free, but has no effect on any choice in this model. Fix it, or free "
                "what it works through: a rate needs Counts, and a learning rate above 0."
            )

    def __repr__(self) -> str:
        table = self.prior_table()
        return "\n".join([*self.in_words(), aligned([list(table), *table.to_numpy()])])

    def _repr_html_(self) -> str:
        from cpfit.plots.notebook import model_html

        return model_html(self)

    def in_words(self) -> list[str]:
        """All that defines the model, besides its `prior_table`."""
        return [
            f"Task: {self.task.name}. Agent: {self.agent_name}. {RESETS[self.reset]}",
            *[f"Scheme: {self.scheme}."] * bool(self.scheme),
            *(f"Formula: {text}" for text in self.options["formulas"]),
            *(f"Adjusted for: {column}" for column in self.options["adjust_for"]),
            *["Parameters may be correlated across people (LKJ prior)."] * self.correlated,
        ]

    @property
    def prior_centre(self) -> list[float]:
        """Each free parameter's typical value under its prior, on the link scale."""
        return [priors.median.roughly_normal()[0] for priors in self.priors.values()]

    def prior_table(self) -> pd.DataFrame:
        """Each parameter's status, and the priors in force."""
        rows = []
        for name, parameter in self.parameters.items():
            if name in self.fixed:
                rows.append((name, f"fixed at {self.fixed[name]:g}", "", "", ""))
            else:
                median, spread, _ = self.priors[name]
                status = "free" if spread else "shared"
                rows.append((name, status, parameter.range.scale, str(median), str(spread or "")))
        columns = ["parameter", "status", "scale", "median_prior", "spread_prior"]
        table = pd.DataFrame(rows, columns=columns)
        effects = {
            name: str(p.effect) for name, p in self.priors.items() if self._has_effects(name)
        }
        return (
            table.assign(effect_prior=table["parameter"].map(effects).fillna(""))
            if effects
            else table
        )

    def sample_prior(
        self,
        draws: int = 1000,
        participants: Any = 1,
        random_seed: int | None = None,
        *,
        trials: Trials | Any = None,
    ) -> pd.DataFrame:
        """Draws of each person's `value`, and of the `median` and `spread` that it comes from.

        participants: how many people, or a participants file. A formula needs the file, or
        `trials` if it names a column of theirs.
        """
        from cpfit.inference.prior_draws import sample_prior

        return sample_prior(self, draws, participants, trials, np.random.default_rng(random_seed))

    def with_trials(self, trials: Trials | Any, participants: Any = None) -> tuple[Model, Trials]:
        """The trials, read if need be, and this model with the settings that they supply."""
        if not isinstance(trials, Trials):
            trials = read_trials(trials, self.task, reset=self.reset)
        if participants is not None:
            trials = trials.with_participants(participants)
        if trials.task.name != self.task.name:
            raise ModelError(
                f"These trials were read for {trials.task.name}, not {self.task.name}."
            )
        task = self.task.with_settings(trials.task.chosen | self.task.chosen)
        if list(task.columns()) != list(trials.task.columns()):
            raise ModelError(
                f"The model is for {task!r}, but the trials were read for {trials.task!r}. "
                "Give read_trials the same settings as the model."
            )
        return self if task.settings == self.task.settings else Model(task, **self.options), trials

    def loglik(self, trials: Trials | Any, values: ValuesLike = None) -> pd.DataFrame:
        """Each participant's number of scored choices, and their log-likelihood.

        values: a number for each parameter, or a table (participant, parameter, value).
        Parameters that it leaves out stand at their fixed or default values.
        """
        model, trials = self.with_trials(trials)
        likelihood, parameters = model._at(trials, values)
        columns = {
            "choices": likelihood.rows.choices_each,
            "loglik": likelihood.checked(parameters),
        }
        table = pd.DataFrame(columns, likelihood.rows.participants)
        everyone = pd.Index(trials.participants, name="participant")
        return table.reindex(everyone, fill_value=0).reset_index()

    def replay(self, trials: Trials | Any, values: ValuesLike = None) -> pd.DataFrame:
        """Each trial's log-likelihood, choice probabilities and beliefs, at these `values`."""
        model, trials = self.with_trials(trials)
        likelihood, parameters = model._at(trials, values)
        likelihood.checked(parameters)
        places = trials.table[["participant", "session", "block", "trial"]]
        return places.join(likelihood.by_trial(parameters))

    def _at(self, trials: Trials, values: ValuesLike) -> tuple[Likelihood, np.ndarray]:
        table = individual_values(values, self, trials.participants)
        likelihood = Likelihood(self, trials, self.binding(table.columns))
        return likelihood, table.loc[likelihood.rows.participants].to_numpy()

    def binding(self, inputs: Iterable[str]) -> Binding:
        """With these parameters as inputs, and the others at their fixed or default values."""
        defaults = {name: parameter.default for name, parameter in self.parameters.items()}
        return Binding([self.parameters[name] for name in inputs], defaults | self.fixed)

    def likelihood(self, trials: Trials | Any) -> Likelihood:
        """The compiled log-likelihood and gradient, of the free parameters on their link scales."""
        model, trials = self.with_trials(trials)
        return Likelihood(model, trials, Binding(model.free, model.fixed, on_link_scale=True))

    def pymc_model(self, trials: Trials | Any, participants: Any = None) -> pm.Model:
        """The hierarchical model whose posterior `fit` samples, to inspect or extend."""
        from cpfit.inference.hierarchy import pymc_model
        from cpfit.inference.pilot import Pilot, prepare

        likelihood, design = prepare(*self.with_trials(trials, participants))
        return pymc_model(Pilot.of(likelihood, design, np.random.default_rng(0), None))

    def estimate(
        self,
        trials: Trials | Any,
        method: str = "ml",
        starts: int = 20,
        random_seed: int | None = None,
    ) -> Estimates:
        """Each participant's maximum-likelihood ("ml") or MAP ("map") values, with no hierarchy."""
        from cpfit.inference.estimates import estimate

        return estimate(*self.with_trials(trials), method, starts, random_seed)

    def fit(self, trials: Trials | Any, participants: Any = None, **sampling: Any) -> Fit:
        """Sample the posterior of the group and of each participant.

        sampling: any of `cpfit.inference.options.Sampling`, such as method, draws, tune, chains,
        cores and random_seed.
        """
        from cpfit.inference.options import Sampling

        options = Sampling.of(sampling)
        model, trials = self.with_trials(trials, participants)
        from cpfit.inference.fitting import fit_model

        return fit_model(model, trials, options)


def _agent_of(task: Task, name: str | None) -> tuple[str, Agent]:
    agents = task.agents()
    if not isinstance(agents, Mapping) or not agents:
        raise ModelError('agents(self) must return the agents by name: {"name": agent}.')
    name = name or next(iter(agents))
    if name not in agents:
        raise ModelError(unknown(f"{task.name} agent", name, agents))
    return name, agents[name]


def _owner(key: str) -> str:
    """The parameter that the prior under this key belongs to."""
    return key.removesuffix(".spread").removesuffix(".effect")
