"""Approach-avoidance conflict: on a runway (Smith et al. 2021), or as a choice over offers."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cpfit import signatures as patterns
from cpfit import xp
from cpfit.agents.active_inference import ActiveInference
from cpfit.agents.protocol import Agent, State
from cpfit.agents.rivals import Guess
from cpfit.agents.trial import Trial
from cpfit.agents.values import INVERSE_TEMPERATURE
from cpfit.data.columns import Column, numbered
from cpfit.errors import ModelError
from cpfit.parameters import Parameter, Values
from cpfit.pomdp import ACTION, POMDP, Modality
from cpfit.signatures import Behaviour, Signature
from cpfit.task import Setting, Task
from cpfit.xp import Array

RUNWAY_TRIAL_TYPES = {
    "avoid_threat": (0, 1),
    "approach_reward": (2, 0),
    "conflict2": (2, 1),
    "conflict4": (4, 1),
    "conflict6": (6, 1),
}
"""The reward and the aversiveness at the runway's far end."""

DECISION_UNCERTAINTY = Parameter(
    "decision_uncertainty", 1, 0, symbol="β", meaning="1 / the precision of beliefs about policies"
)
EMOTIONAL_CONFLICT = Parameter(
    "emotional_conflict", 1, 0, symbol="EC", meaning="the points that one unit of aversion costs"
)
APPROACH_BIAS = Parameter(
    "approach_bias", 0, symbol="b", meaning="the logit of approaching, whatever is on offer"
)
REWARD_EXPONENT = Parameter(
    "reward_exponent", 1, 0, 2, symbol="ρ", meaning="below 1, each further point is worth less"
)
MIDDLE_PREFERENCE = Parameter(
    "middle_preference", 0, symbol="m", meaning="the logit of the middle, over that of either end"
)
MOVEMENT_COST = Parameter(
    "movement_cost", 0, symbol="k", meaning="the logit lost for each step moved", free=False
)


@dataclass(frozen=True)
class Utility:
    """A softmax over expected utility, with diminishing returns or a liking for the middle."""

    chances: np.ndarray
    """(choice,): the chance of getting the offer."""
    steps: np.ndarray | None = None
    """(choice,): on a runway, how far each position is from the start."""

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        shared = (INVERSE_TEMPERATURE.but(default=1), EMOTIONAL_CONFLICT)
        if self.steps is None:
            return (*shared, APPROACH_BIAS, REWARD_EXPONENT)
        extras = (APPROACH_BIAS.but(free=False), REWARD_EXPONENT.but(free=False))
        return (*shared, *extras, MIDDLE_PREFERENCE, MOVEMENT_COST)

    def start(self, p: Values, trial: Trial) -> State:
        return {}

    def step(self, p: Values, state: State, trial: Trial) -> State:
        points = trial["reward"]
        worth = xp.power(xp.absolute(points), p.reward_exponent)
        utility = xp.where(xp.less(points, 0), -worth, worth)
        utility -= p.emotional_conflict * trial["aversiveness"]
        logits = self.chances * (p.inverse_temperature * utility + p.approach_bias)
        if self.steps is not None:
            off_centre = np.linspace(-1, 1, len(self.chances))
            logits = logits - p.middle_preference * off_centre**2 - p.movement_cost * self.steps
        trial.choose("choice", xp.log_softmax(logits))
        trial.report("utility", utility)
        return state


def _by_trial_type(entry: int) -> tuple[str]:
    """A recipe for the reward (entry 0) or the aversiveness (1), from the runway's trial types."""
    cases = (f"{v[entry]} if trial_type == '{k}' else " for k, v in RUNWAY_TRIAL_TYPES.items())
    return ("".join(cases) + "''",)


class ApproachAvoid(Task):
    """Approach-avoidance conflict: points come with an unpleasant picture; go for them or not."""

    name = "approach_avoid"
    form = Setting(
        "runway",
        "runway: choose a position between two outcomes; offers: approach or avoid",
        choices=("runway", "offers"),
    )
    positions = Setting(9, "positions on the runway", 3, 99)
    start = Setting(0, "the position that movement is counted from; 0 for the middle", 0, 99)
    trials = Setting(60, "simulated trials", 1, 100_000)
    largest_offer = Setting(5, "simulated offers: the most reward and aversiveness", 1, 1000)

    accounts: ClassVar = {
        "active_inference": (
            "Each choice was a one-move policy that set the chance of the offer, whose worth was "
            "its reward less a cost for its aversiveness."
        ),
    }

    @property
    def chances(self) -> np.ndarray:
        """(choice,): the chance of getting the offer rather than the safe outcome."""
        if self.form == "offers":
            return np.array([0.0, 1.0])
        return np.arange(1, self.positions + 1) / (self.positions + 1)

    def columns(self) -> list[Column]:
        if self.form == "offers":
            codings = (("0", "1"), ("reject", "accept"), ("no", "yes"))
            choice = Column(
                "choice", "choice", ("avoid", "approach"), "the answer", ("response",), codings
            )
        else:
            meaning = "the position; 1 is the safe end"
            choice = Column("choice", "choice", numbered(self.positions), meaning, ("position",))
        return [
            Column("reward", "input", (), "the points on offer", recipes=_by_trial_type(0)),
            Column(
                "aversiveness",
                "input",
                meaning="how unpleasant the picture is; 0 for a pleasant one",
                recipes=_by_trial_type(1),
            ),
            choice,
        ]

    def _steps(self) -> np.ndarray:
        """(position,): how far each is from the start."""
        if self.start > self.positions:
            raise ModelError(f"start={self.start} is off a runway of {self.positions} positions.")
        return abs(np.arange(1, self.positions + 1) - (self.start or (self.positions + 1) / 2))

    def agents(self) -> dict[str, Agent]:
        on_runway = self.form == "runway"
        steps = self._steps() if on_runway else None
        declared = (DECISION_UNCERTAINTY, EMOTIONAL_CONFLICT, APPROACH_BIAS.but(free=not on_runway))
        return {
            "active_inference": ActiveInference(
                self.pomdp, declared, inputs=("reward", "aversiveness")
            ),
            "utility": Utility(self.chances, steps),
            "guess": Guess(),
        }

    def pomdp(self, p: Values, reward: Array, aversiveness: Array) -> POMDP:
        outcome = Modality(
            "outcome",
            ("safe", "offer"),
            A=[1 - self.chances, self.chances],
            given=[ACTION],
            C=[0, reward - p.emotional_conflict * aversiveness],
        )
        return POMDP(
            modalities=[outcome],
            actions=self.columns()[-1].levels,
            E=xp.softmax(p.approach_bias * self.chances),
            policy_precision=1 / p.decision_uncertainty,
        )

    def schedule(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        if self.form == "offers":
            offers = rng.integers(0, self.largest_offer + 1, (self.trials, 2))
        else:
            types = np.array(list(RUNWAY_TRIAL_TYPES.values()))
            offers = types[rng.permutation(self.trials) % len(types)]
        return {"reward": offers[:, 0], "aversiveness": offers[:, 1]}

    def signatures(self, behaviour: Behaviour) -> list[Signature]:
        choice = behaviour["choice"]
        measure, value = (
            ("approach rate", choice) if self.form == "offers" else ("position", choice + 1)
        )
        found = [
            patterns.by_column(behaviour, measure, value, by) for by in ("reward", "aversiveness")
        ]
        spread = patterns.distribution("position", choice, range(1, self.positions + 1))
        return found + [spread] * (self.form == "runway")
