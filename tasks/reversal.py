"""Probabilistic reversal learning."""

from typing import ClassVar

import numpy as np

from cpfit import parameters, xp
from cpfit import signatures as patterns
from cpfit.agents.active_inference import ActiveInference
from cpfit.agents.protocol import Agent
from cpfit.agents.rivals import standard_rivals
from cpfit.agents.trial import Played
from cpfit.data.columns import Column, option_choice, win_or_loss
from cpfit.parameters import Parameter, Values
from cpfit.pomdp import (
    ACTION,
    POMDP,
    Factor,
    Modality,
    biased_A,
    biased_D,
    noisy_A,
    precise_C,
    switching_B,
)
from cpfit.signatures import Behaviour, Signature
from cpfit.task import Setting, Task

PARAMETERS = (
    parameters.POLICY_PRECISION.but(default=3),
    parameters.PREFERENCE_PRECISION.but(
        default=3, free=False, meaning="the logit of a win, a loss being 0 (C)"
    ),
    # Free, it trades off with policy_precision, which then cannot be measured in a person.
    parameters.OUTCOME_ACCURACY.but(
        free=False, meaning="the chance that the good option wins, and that another loses (A)"
    ),
    Parameter(
        "hazard",
        0.1,
        0,
        1,
        symbol="h",
        meaning="the chance after each trial that another option becomes the good one (B)",
    ),
    parameters.PRIOR_BIAS.but(
        free=False, meaning="the logit of the first option being good at the start (D)"
    ),
    parameters.STICKINESS.but(free=True),
    Parameter(
        "outcome_bias",
        0,
        symbol="w",
        meaning="added to the logit of a win, whichever option is good (A): "
        "above 0, a loss tells more than a win",
    ),
)


class Reversal(Task):
    """Probabilistic reversal learning: one option is good, and which one changes unannounced."""

    options = Setting(2, "number of options", 2, 20)
    trials = Setting(160, "simulated trials", 1, 100_000)
    run_length = Setting(20, "simulated trials between reversals", 1, 100_000)
    win_chance = Setting(0.8, "true chance that the good option wins and another loses", 0, 1)

    accounts: ClassVar = {
        "active_inference": (
            "Its hidden state was which option is good. It expected that option to win and the "
            "others to lose, and another option to become the good one with a constant chance "
            "after each trial. Its preference for a "
            "win was scaled so that an outcome bias changed what it learned from wins and losses, "
            "but not what the good option was worth to it."
        ),
    }

    def columns(self) -> list[Column]:
        return [option_choice(self.options), win_or_loss()]

    def agents(self) -> dict[str, Agent]:
        return {"active_inference": ActiveInference(self.pomdp, PARAMETERS), **standard_rivals()}

    def pomdp(self, p: Values) -> POMDP:
        options = option_choice(self.options).levels
        good = Factor(
            "good",
            options,
            D=biased_D(p.prior_bias, self.options),
            B=switching_B(p.hazard, self.options),
            changes="trial",
            carry=True,
        )
        chose_good = np.eye(self.options)
        # A bias narrows the gap between the options' chances of a win by this factor. C makes up
        # for it, or the bias would pass for a lower policy_precision.
        accuracy, odds = p.outcome_accuracy, xp.exp(p.outcome_bias)
        narrowing = 1 + accuracy * (1 - accuracy) * (odds + 1 / odds - 2)
        outcome = Modality(
            "outcome",
            ("loss", "win"),
            A=biased_A(p.outcome_bias, noisy_A(accuracy, [1 - chose_good, chose_good])),
            given=("good", ACTION),
            C=precise_C(narrowing * p.preference_precision, [0, 1]),
        )
        return POMDP(
            factors=[good],
            modalities=[outcome],
            actions=options,
            policy_precision=p.policy_precision,
            stickiness=p.stickiness,
        )

    def schedule(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        run = np.arange(self.trials) // self.run_length
        shifts = rng.integers(1, self.options, run[-1] + 1)
        good = (rng.integers(self.options) + shifts.cumsum())[run] % self.options
        return {"good": np.eye(self.options)[good]}

    def respond(self, role: str, trial: Played) -> xp.Array:
        chose_good = trial["choice"] @ trial["good"]
        return noisy_A(self.win_chance, [1 - chose_good, chose_good])

    def signatures(self, behaviour: Behaviour) -> list[Signature]:
        choice = behaviour["choice"]
        return [
            *patterns.around_reversals(behaviour, "good", choice),
            patterns.staying(behaviour, choice),
            patterns.staying_through_losses(behaviour, choice, behaviour["outcome"] == 0),
        ]
