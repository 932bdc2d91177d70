"""The hint task of Smith, Friston and Whyte's (2022) tutorial on active inference."""

from typing import ClassVar

import numpy as np

from cpfit import parameters, xp
from cpfit import signatures as patterns
from cpfit.agents.active_inference import ActiveInference, Choose, See
from cpfit.agents.protocol import Agent
from cpfit.agents.trial import Played
from cpfit.data.columns import BLANK, Column, win_or_loss
from cpfit.parameters import Parameter, Values
from cpfit.pomdp import (
    ACTION,
    POMDP,
    Counts,
    Factor,
    Modality,
    biased_D,
    go_to_B,
    noisy_A,
    precise_C,
)
from cpfit.signatures import Behaviour, Signature
from cpfit.task import Setting, Task
from cpfit.tasks.hint_rivals import RIVALS

SIDES = ("left", "right")
MOVES = ("start", "hint", *SIDES)
POLICIES = (
    ("start", "start"),
    ("hint", "left"),
    ("hint", "right"),
    ("left", "start"),
    ("right", "start"),
)
SCRIPT = (
    Choose("choice1"),
    See("hint"),
    See("outcome", after=SIDES),
    Choose("choice2", among_levels=True),
    See("outcome", after=SIDES),
)
PARAMETERS = (
    parameters.POLICY_PRECISION,
    parameters.PREFERENCE_PRECISION.but(meaning="multiplies the values of wins and losses (C)"),
    parameters.PRIOR_BIAS.but(
        free=False, meaning="the logit of the left machine being better, at the start (D)"
    ),
    parameters.OUTCOME_ACCURACY.but(
        free=False, meaning="the chance that the better machine wins, and the other loses (A)"
    ),
    parameters.HINT_ACCURACY,
    parameters.ACTION_PRECISION.but(free=False),
    Parameter("risk_seeking", 4, 0, symbol="rs", meaning="the value of the full prize", free=False),
    Parameter("loss_aversion", 1, 0, symbol="la", meaning="the cost of a loss", free=False),
    parameters.LEARNING_RATE.but(free=False, meaning="the count that each trial adds to D"),
    parameters.FORGETTING_RATE,
)


class Hint(Task):
    """Hint task: play one of two slot machines now, or give up half the prize for a hint."""

    trials = Setting(64, "simulated trials", 1, 100_000)
    run_length = Setting(8, "simulated trials before the other machine is better", 1, 100_000)
    win_chance = Setting(0.8, "true chance that the better machine wins and the other loses", 0, 1)
    hint_chance = Setting(1.0, "true chance that the hint is right", 0, 1)

    accounts: ClassVar = {
        "active_inference": (
            "Its hidden state was which machine is better. It planned two moves ahead, so that a "
            "hint was worth what it revealed, and learned its prior over the machines as "
            "Dirichlet counts."
        ),
    }

    def columns(self) -> list[Column]:
        after_hint = {"choice1": ("hint",)}
        return [
            Column("choice1", "choice", MOVES, "the first move; start means not playing"),
            Column("hint", "observation", SIDES, "the machine hinted at", only_after=after_hint),
            Column("choice2", "choice", SIDES, "the machine played next", only_after=after_hint),
            win_or_loss(only_after={"choice1": ("hint", *SIDES)}),
        ]

    def agents(self) -> dict[str, Agent]:
        return {
            "active_inference": ActiveInference(self.pomdp, PARAMETERS, script=SCRIPT),
            **RIVALS,
        }

    def pomdp(self, p: Values) -> POMDP:
        same = np.eye(2)
        nothing = np.array([[1, 1], [0, 0], [0, 0]])

        def by_position(*shown: xp.Array) -> xp.Array:
            """(outcome, better, position), from a (2, better) table or None for each position."""
            tables = [nothing if table is None else [[0, 0], *table] for table in shown]
            return xp.array(tables).transpose(1, 2, 0)

        hints = by_position(None, noisy_A(p.hint_accuracy, same), None, None)
        wins = [noisy_A(p.outcome_accuracy, [1 - side, side]) for side in same]
        values = [[0, -p.loss_aversion, p.risk_seeking * share] for share in (1, 0.5)]
        d = Counts(0.5 * biased_D(p.prior_bias, 2), p.learning_rate, p.forgetting_rate)
        return POMDP(
            factors=[
                Factor("better", SIDES, D=d),
                Factor("position", MOVES, D=[1, 0, 0, 0], B=go_to_B(4), given=[ACTION]),
            ],
            modalities=[
                Modality("hint", ("none", *SIDES), A=hints, given=("better", "position")),
                Modality(
                    "outcome",
                    ("none", "loss", "win"),
                    A=by_position(None, None, *wins),
                    given=("better", "position"),
                    C=precise_C(p.preference_precision, [[0, 0, 0], *values]),
                ),
                # Idle under exact inference. It is how the spm scheme learns of its own moves.
                Modality("position", MOVES, A=np.eye(4), given=["position"]),
            ],
            actions=MOVES,
            policies=POLICIES,
            policy_precision=p.policy_precision,
            action_precision=p.action_precision,
        )

    def schedule(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        better = (rng.integers(2) + np.arange(self.trials) // self.run_length) % 2
        return {"better": np.eye(2)[better]}

    def respond(self, role: str, trial: Played) -> xp.Array:
        if role == "hint":
            return noisy_A(self.hint_chance, trial["better"])
        chose_better = (trial["choice1"][2:] + trial["choice2"]) @ trial["better"]
        return noisy_A(self.win_chance, [1 - chose_better, chose_better])

    def signatures(self, behaviour: Behaviour) -> list[Signature]:
        first = behaviour["choice1"]
        asked = first == MOVES.index("hint")
        side = np.where(asked, behaviour["choice2"], np.maximum(first - 2, BLANK))
        last = behaviour.previous(behaviour["outcome"])
        return [
            *patterns.around_reversals(behaviour, "better", side, hint_rate=asked),
            patterns.over_time(behaviour, "hint rate", asked),
            Signature("hint rate", asked, "last outcome", last, behaviour.levels("outcome")),
            patterns.staying(behaviour, side),
        ]
