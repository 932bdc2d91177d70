"""A task: what the participant did, the columns that record it, and the world that ran it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from cpfit.errors import ModelError, unknown

if TYPE_CHECKING:
    import numpy as np

    from cpfit.agents.protocol import Agent
    from cpfit.agents.trial import Played
    from cpfit.data.columns import Column
    from cpfit.data.trials import Trials
    from cpfit.signatures import Behaviour, Signature

RESETS = {
    "block": "Beliefs start afresh in each block.",
    "session": "Beliefs start afresh in each session, and carry across blocks.",
    "never": "Beliefs carry across blocks and sessions.",
}


@dataclass(frozen=True)
class Setting[T: (int, float, str, bool)]:
    """One way in which labs' versions of a task differ. Declare it as a class attribute."""

    default: T
    meaning: str
    minimum: float = -math.inf
    maximum: float = math.inf
    choices: tuple[str, ...] = ()

    def __get__(self, task: Task | None, owner: type) -> T:
        return self.default

    def parse(self, name: str, value: object) -> T:
        """`value`, which may be text from the command line, as the type of the default."""
        text = str(value).strip()
        parsed: Any = text
        if isinstance(self.default, bool):
            parsed = {"true": True, "false": False}.get(text.lower())
            wanted = "true or false"
        elif isinstance(self.default, str):
            parsed = text if text in self.choices or not self.choices else None
            wanted = f"one of {', '.join(self.choices)}"
        else:
            wanted = "a whole number" if isinstance(self.default, int) else "a number"
            wanted += f" from {self.minimum:g} to {self.maximum:g}"
            try:
                parsed = type(self.default)(text)
            except ValueError:
                parsed = math.nan
            if not self.minimum <= parsed <= self.maximum:
                parsed = None
        if parsed is None:
            raise ModelError(f"Setting {name}={text} is not valid: give {wanted}.")
        return parsed


class Task:
    """Subclass this to define a task. The first line of the docstring describes it."""

    name: ClassVar[str]
    reset: str = "session"
    """When the agent starts afresh: at each new "block", each new "session", or "never"."""
    separate_by: ClassVar[str | None] = None
    """An input, such as the stimulus, about each value of which the agent learns separately.
    It lives through each value's trials by themselves, so its state need hold only one."""
    accounts: ClassVar[Mapping[str, str]] = {}
    """By agent: a few sentences for a paper's methods, on what it assumes and whose it is."""

    def __init__(self, **settings: object) -> None:
        declared = self.declared_settings()
        self.chosen: dict[str, Any] = {}
        """The settings that were given, as opposed to left at their defaults."""
        for name, value in settings.items():
            if name not in declared:
                raise ModelError(unknown(f"{self.name} setting", name, declared))
            self.chosen[name] = declared[name].parse(name, value)
        vars(self).update(self.chosen)

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls):
            cls.name = cls.__name__.lower()

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(f'{k}={v}' for k, v in self.settings.items())})"

    @classmethod
    def declared_settings(cls) -> dict[str, Setting[Any]]:
        attributes = {k: v for base in reversed(cls.__mro__) for k, v in vars(base).items()}
        return {name: value for name, value in attributes.items() if isinstance(value, Setting)}

    @property
    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.declared_settings()}

    def with_settings(self, settings: Mapping[str, object]) -> Task:
        return type(self)(**{**self.chosen, **settings})

    def columns(self) -> Sequence[Column]:
        """What is recorded on each trial, in the order in which it happens."""
        raise ModelError(f"Task {self.name} needs a method columns(self).")

    def agents(self) -> Mapping[str, Agent]:
        """The accounts of how people do this task, by name. The first is the default."""
        raise ModelError(f"Task {self.name} needs a method agents(self).")

    def schedule(self, rng: np.random.Generator) -> Mapping[str, np.ndarray]:
        """What the experimenter fixes before one person plays. Axis 0 of each array is the trial.

        It holds the task's input columns, `block` if there are blocks, and whatever hidden
        truth `respond` needs. An entry named after a choice column forces that choice
        wherever it is a level's index rather than -1.
        """
        raise ModelError(f"To simulate, task {self.name} needs a method schedule(self, rng).")

    def world(self) -> dict[str, Any]:
        """The environment's state at the start, if `respond` keeps one in `trial.world`."""
        return {}

    def respond(self, role: str, trial: Played) -> Any:
        """The environment: the true probability of each level of the observation `role`.

        `trial[name]` is this trial's entry of the schedule, or a one-hot choice or observation
        made so far. Like an agent's step, this must not branch on those values.
        """
        raise ModelError(f"To simulate, {self.name} needs a method respond(self, role, trial).")

    def recorded(self, trials: Trials, rng: np.random.Generator) -> Mapping[str, np.ndarray]:
        """The entries of `schedule` that follow from real trials, row for row with their table.

        What people did not see may be drawn with `rng`. List an input here if it does not depend
        on the hidden truth: agents then meet the real one even where that truth is unknown.
        """
        return {}

    def signatures(self, behaviour: Behaviour) -> Sequence[Signature]:
        """The patterns by which predictive checks set simulated against real behaviour."""
        from cpfit.signatures import general_signatures

        return general_signatures(behaviour)
