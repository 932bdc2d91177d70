"""The general active-inference agent: any POMDP, tied to a task's columns."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from cpfit import xp
from cpfit.agents import reports
from cpfit.agents.protocol import State
from cpfit.agents.trial import Trial
from cpfit.errors import ModelError, unknown
from cpfit.parameters import Parameter, Values
from cpfit.pomdp import POMDP, Agent, Episode
from cpfit.pomdp.schemes import SCHEMES, Exact, Scheme, named_scheme
from cpfit.xp import Array


@dataclass(frozen=True)
class Choose:
    """A move, recorded in a choice column whose levels are labels of actions."""

    column: str
    among_levels: bool = False
    """Scale the levels' probabilities to sum to 1, where other actions serve only in planning."""


@dataclass(frozen=True)
class Wait:
    """A move without an action."""


@dataclass(frozen=True)
class See:
    """An observation, recorded in a column whose levels are labels of the modality's outcomes."""

    modality: str
    column: str = ""
    """By default the column that is named like the modality."""
    after: Sequence[str] = ()
    """If given, it is seen here only when the last move was one of these actions."""


@dataclass(frozen=True)
class Judge:
    """A response that is read from the belief about a factor. The levels are its states."""

    factor: str
    column: str


type Event = Choose | Wait | See | Judge


@dataclass(frozen=True)
class ActiveInference:
    """Bayesian beliefs, and choices that minimise expected free energy."""

    pomdp: Callable[..., POMDP]
    """From parameter values, and each of `inputs` as a keyword, to the agent's model."""
    parameters: Sequence[Parameter]
    _: KW_ONLY
    script: Sequence[Event] | None = None
    """What happens in a trial. By default the task's columns in order: each choice is a move,
    and each other column that is named like a modality is seen."""
    inputs: Sequence[str] = ()
    scheme: Scheme | Callable[[Values], Scheme] = Exact()  # noqa: RUF009
    """How it perceives and plans, or a function from parameter values to that."""

    def with_scheme(self, name: str) -> "ActiveInference":
        """The same agent under "exact", "spm" or "pymdp"; with options, "spm:tau=12,erp=1"."""
        if type(self.scheme) not in SCHEMES.values():
            raise ModelError("This agent has its own way of planning, and takes no scheme.")
        return replace(self, scheme=named_scheme(name))

    def by_itself(self, random_seed: int | None = None, **values: Array) -> Agent:
        """To step through in labels, given each of `inputs` and any parameters' values."""
        declared = {parameter.name: parameter for parameter in self.parameters}
        if absent := [name for name in self.inputs if name not in values]:
            raise ModelError(f"This agent's model depends on the input {absent[0]}. Give it too.")
        inputs = {name: xp.array(values.pop(name)) for name in self.inputs}
        if strange := [name for name in values if name not in declared]:
            raise ModelError(unknown("parameter", strange[0], declared))
        p = Values({n: one.checked(values.get(n, one.default)) for n, one in declared.items()})
        return Agent(self.pomdp(p, **inputs), self._scheme(p), random_seed)

    def start(self, p: Values, trial: Trial) -> State:
        return self._scheme(p).initial_memory(self._model(p, trial))

    def step(self, p: Values, state: State, trial: Trial) -> State:
        episode = self._scheme(p).episode(self._model(p, trial), state)
        reports.report_beliefs(trial, episode)
        for event in self.script or _default_script(episode.pomdp, trial):
            match event:
                case Choose():
                    _choose(episode, trial, event)
                case See():
                    _see(episode, trial, event)
                case Judge():
                    _judge(episode, trial, event.factor, event.column)
                case Wait():
                    episode.act()
        reports.report_posteriors(trial, episode)
        # Compiled code cannot raise. The NaN has the trial run again on numbers, which can.
        trial.loglik += xp.where(episode.contradictions, np.nan, 0)
        return episode.finish()

    def _scheme(self, p: Values) -> Scheme:
        return self.scheme(p) if callable(self.scheme) else self.scheme

    def _model(self, p: Values, trial: Trial) -> POMDP:
        pomdp = self.pomdp(p, **{name: trial[name] for name in self.inputs})
        if not isinstance(pomdp, POMDP):
            raise ModelError(f"The agent's pomdp gave {pomdp!r}. End it with: return POMDP(...)")
        return pomdp


def _default_script(pomdp: POMDP, trial: Trial) -> list[Event]:
    modalities = [modality.name for modality in pomdp.modalities]
    return [
        Choose(role) if column.kind == "choice" else See(role)
        for role, column in trial.columns.items()
        if column.kind != "input" or role in modalities
    ]


def _positions(levels: Sequence[str], labels: Sequence[str], kind: str) -> list[int]:
    for level in levels:
        if level not in labels:
            raise ModelError(f"The POMDP does not fit the task. {unknown(kind, level, labels)}")
    return [labels.index(level) for level in levels]


def _widened(one_hot: Array, positions: Sequence[int], size: int) -> Array:
    return one_hot @ np.eye(size)[positions]


def _choose(episode: Episode, trial: Trial, event: Choose) -> None:
    actions, role = episode.pomdp.actions, event.column
    positions = _positions(trial.column(role, "choice").levels, actions, "action")
    plan = episode.plan()
    log_action = plan.log_action[np.array(positions)]
    if event.among_levels or (episode.strays and len(positions) < len(actions)):
        if plan.action_logits is not None:
            log_action = plan.action_logits[np.array(positions)]
        possible = xp.greater(log_action, -np.inf)
        log_action = xp.log_softmax(xp.where(possible, log_action, 0), possible)
    choice = trial.choose(role, log_action)
    reports.report_plan(trial, role, episode, plan, choice)
    episode.act(_widened(choice, positions, len(actions)))


def _see(episode: Episode, trial: Trial, event: See) -> None:
    pomdp, role = episode.pomdp, event.column or event.modality
    _positions([event.modality], [modality.name for modality in pomdp.modalities], "modality")
    when = 1
    if event.after:
        when = episode.actions[-1][np.array(_positions(event.after, pomdp.actions, "action"))].sum()
    is_input = role in trial.columns and trial.columns[role].kind == "input"
    seen = trial[role] * when if is_input else trial.observe(role, when)
    outcomes = pomdp.modality(event.modality).outcomes
    positions = _positions(trial.columns[role].levels, outcomes, f"outcome of {event.modality}")
    outcome = _widened(seen, positions, len(outcomes))
    with reports.reporting_sight(trial, role, episode, event.modality, outcome, positions):
        episode.perceive(event.modality, outcome)


def _judge(episode: Episode, trial: Trial, factor: str, role: str) -> None:
    _positions([factor], list(episode.pomdp.labels), "factor")
    states = episode.pomdp.labels[factor]
    positions = _positions(trial.column(role, "choice").levels, states, f"state of {factor}")
    belief = episode.smoothed(len(episode.actions), factor)
    trial.choose(role, xp.log(xp.normalise(belief[np.array(positions)])))
