"""The limited offer game (Schwartenbeck et al. 2015), with the numbers of SPM's demonstration."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from cpfit import parameters, xp
from cpfit import signatures as patterns
from cpfit.agents.protocol import Agent, State
from cpfit.agents.rivals import Guess
from cpfit.agents.stopping import PRECISION_RATE, PRECISION_SHAPE, Stage, Stopping
from cpfit.agents.trial import Played, Trial
from cpfit.agents.values import INVERSE_TEMPERATURE
from cpfit.data.columns import BLANK, Column
from cpfit.parameters import Parameter, Values
from cpfit.pomdp import ACTION, POMDP, ExpectedPrecision, Factor, Modality, Weights
from cpfit.signatures import Behaviour, Signature, only
from cpfit.task import Setting, Task
from cpfit.xp import Array

OFFERS = ("low", "high", "withdrawn")
STATES = (*OFFERS, "accepted_low", "accepted_high")
MOVES = ("wait", "accept")
ACCEPTING = np.eye(5)[:, [3, 4, 2, 2, 2]]

LOW_OFFER_WEIGHT = Parameter(
    "low_offer_weight", 1, 0, symbol="u", meaning="multiplies what the low offer is worth"
)
DISCOUNT = Parameter(
    "discount", 0.9, 0, 1, symbol="δ", meaning="the share of a value that is left one step later"
)


def waiting(upgrade_chance: Array, hazard: Array, step: int, steps: int) -> Array:
    """(next state, state) for a wait at `step`, counted from 1."""
    lasts = xp.power(1 - hazard, step)
    stays_low = xp.power(1 - upgrade_chance, 1 / steps)
    from_low = [lasts * stays_low, lasts * (1 - stays_low), 1 - lasts, 0, 0]
    return xp.array([from_low, *np.eye(5)[[2, 2, 3, 4]]]).T


@dataclass(frozen=True)
class BackwardInduction:
    """A softmax over values found by backward induction, with discounting."""

    parameters: Sequence[Parameter]
    stages: Sequence[Stage]

    def start(self, p: Values, trial: Trial) -> State:
        return {}

    def step(self, p: Values, state: State, trial: Trial) -> State:
        steps = len(self.stages) + 1
        accepted = xp.array([p.low_offer_weight * trial["low_offer"], 1, 0])
        later, values = accepted, {}
        for step in range(steps - 1, 0, -1):
            B = waiting(p.upgrade_chance, p.withdrawal_hazard, step, steps)[:3, :3]
            values[step] = xp.array([p.discount * later @ B, accepted])  # (move, offer)
            later = (xp.softmax(p.inverse_temperature * values[step]) * values[step]).sum(axis=0)
        for step, stage in enumerate(self.stages, 1):
            here = values[step] @ (trial.observe(stage.seen) if stage.seen else np.eye(3)[0])
            trial.choose(stage.choice, xp.log_softmax(p.inverse_temperature * here))
            trial.report(f"value_at_{stage.choice}", here, MOVES)
        return state


def _reached(step: int) -> str:
    return f"not 0 < accepted_at < {step} and not 0 < withdrawn_at < {step}"


class LimitedOffer(Task):
    """Limited offer: accept a low offer, or wait for a high one and risk losing both."""

    name = "limited_offer"
    steps = Setting(16, "the most steps in a trial; the last leaves nothing to decide", 2, 32)
    upgrade_chance = Setting(
        0.5, "true chance that a lasting offer turns high in time", 1e-6, 0.999
    )
    withdrawal_hazard = Setting(
        1 / 16, "true chance of withdrawal at step 1; it grows", 1e-6, 0.999
    )
    trials = Setting(72, "simulated trials", 1, 100_000)
    smallest_offer = Setting(0.1, "simulated low offers start at this share of the high one", 0, 1)
    largest_offer = Setting(0.5, "and go up to this share", 0, 1)

    accounts: ClassVar = {
        "active_inference": (
            "It weighed every time at which to accept, and updated its policy precision as the "
            "offer lasted, as in the demonstration spm_MDP_offer of SPM12."
        ),
    }

    @property
    def stages(self) -> list[Stage]:
        return [Stage(f"offer{t}" if t > 1 else None, f"choice{t}") for t in range(1, self.steps)]

    def columns(self) -> list[Column]:
        columns = [
            Column("low_offer", "input", meaning="the low offer, as a share of the high one")
        ]
        for t, stage in enumerate(self.stages, 1):
            if stage.seen:
                offer = f"'high' if 0 < upgraded_at <= {t} else 'low'"
                offer = f"'withdrawn' if withdrawn_at == {t} else {offer}"
                columns.append(
                    Column(
                        stage.seen,
                        "observation",
                        OFFERS,
                        f"what was on offer at step {t}",
                        only_after={columns[-1].role: ("wait",)},
                        recipes=(f"({offer}) if {_reached(t)} else ''",),
                    )
                )
            move = f"'accept' if accepted_at == {t} else 'wait'"
            move = f"'accepted after the last step' if accepted_at > {self.steps} else {move}"
            columns.append(
                Column(
                    stage.choice,
                    "choice",
                    MOVES,
                    f"the choice at step {t}",
                    codings=(("0", "1"),),
                    only_after={stage.seen: ("low", "high")} if stage.seen else {},
                    recipes=(f"({move}) if {_reached(t)} and withdrawn_at != {t} else ''",),
                )
            )
        return columns

    def agents(self) -> dict[str, Agent]:
        beliefs = (
            LOW_OFFER_WEIGHT,
            Parameter(
                "upgrade_chance",
                self.upgrade_chance,
                0,
                1,
                symbol="q",
                meaning="the believed chance that a lasting offer turns high in time (B)",
                free=False,
            ),
            Parameter(
                "withdrawal_hazard",
                self.withdrawal_hazard,
                0,
                1,
                symbol="r",
                meaning="the believed chance of withdrawal at step 1 (B)",
                free=False,
            ),
        )
        high = parameters.PREFERENCE_PRECISION.but(
            default=3, free=False, meaning="the logit of the high offer, nothing being 0 (C)"
        )
        planner = partial(
            Stopping,
            parameters=(PRECISION_SHAPE, PRECISION_RATE, high, *beliefs),
            stages=self.stages,
            inputs=["low_offer"],
        )
        return {
            "active_inference": planner(
                "Active inference over every time at which to accept.", self.pomdp
            ),
            "expected_utility": planner(
                "The same, but with no value in keeping outcomes open.",
                partial(self.pomdp, weights=Weights(information=0)),
            ),
            "backward_induction": BackwardInduction(
                (INVERSE_TEMPERATURE.but(default=10), DISCOUNT.but(free=False), *beliefs),
                self.stages,
            ),
            "guess": Guess(),
        }

    def pomdp(self, p: Values, low_offer: Array, weights: Weights = Weights()) -> POMDP:  # noqa: B008
        transitions = [
            xp.array([waiting(p.upgrade_chance, p.withdrawal_hazard, t, self.steps), ACCEPTING])
            for t in range(1, self.steps + 1)
        ]
        offer = Factor(
            "offer",
            STATES,
            D=np.eye(5)[0],
            B=lambda move: transitions[move].transpose(1, 2, 0),
            given=("offer", ACTION),
        )
        C = p.preference_precision * xp.array([0, 0, 0, p.low_offer_weight * low_offer, 1])
        moves = range(self.steps)
        return POMDP(
            factors=[offer],
            modalities=[Modality("offer", STATES, A=np.eye(5), given=["offer"], C=C)],
            actions=MOVES,
            policies=[[MOVES[move == accepted] for move in moves] for accepted in moves],
            policy_precision=ExpectedPrecision(p.precision_shape, p.precision_rate),
            weights=weights,
        )

    def schedule(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        shares = np.linspace(self.smallest_offer, self.largest_offer, 5).round(4)
        return {"low_offer": shares[rng.permutation(self.trials) % len(shares)]}

    def respond(self, role: str, trial: Played) -> Array:
        step = int(role.removeprefix("offer")) - 1
        B = waiting(self.upgrade_chance, self.withdrawal_hazard, step, self.steps)[:3, :3]
        return B @ trial[f"offer{step}"] if step > 1 else B[:, 0]

    def signatures(self, behaviour: Behaviour) -> list[Signature]:
        choices = np.array([behaviour[stage.choice] for stage in self.stages])
        later = [behaviour[stage.seen] == 0 for stage in self.stages if stage.seen]
        is_low = np.array([choices[0] != BLANK, *later]) & (choices != BLANK)
        accepted, steps = is_low & (choices == 1), range(1, self.steps)
        measure = "low offer accepted"
        return [
            Signature(measure, only(accepted, is_low).T, "step, if still on offer", None, steps),
            patterns.by_column(behaviour, measure, accepted.any(axis=0), "low_offer"),
        ]
