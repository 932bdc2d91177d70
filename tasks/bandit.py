"""The multi-armed bandit of Smith et al. (2020), Drug and Alcohol Dependence 215:108208."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from cpfit import parameters, xp
from cpfit import signatures as patterns
from cpfit.agents.active_inference import ActiveInference
from cpfit.agents.pieces import rate_shift, shifted
from cpfit.agents.protocol import Agent
from cpfit.agents.rivals import standard_rivals
from cpfit.agents.trial import Played
from cpfit.data.columns import Column, option_choice, win_or_loss
from cpfit.parameters import Parameter, Values
from cpfit.pomdp import ACTION, POMDP, Counts, Modality, noisy_A, precise_C
from cpfit.pomdp.learning import Rate
from cpfit.signatures import Behaviour, Signature
from cpfit.task import Setting, Task

PARAMETERS = (
    parameters.ACTION_PRECISION.but(default=4),
    parameters.PREFERENCE_PRECISION.but(
        name="reward_sensitivity", default=4, meaning="the logit of a win, a loss being 0 (C)"
    ),
    parameters.LEARNING_RATE.but(
        name="learning_rate_win", symbol="η+", meaning="the count added by a win"
    ),
    parameters.LEARNING_RATE.but(
        name="learning_rate_loss", symbol="η−", meaning="the count added by a loss"
    ),
    # Fixed, because the data identify only four combinations of these five parameters.
    Parameter(
        "initial_count",
        0.25,
        0,
        symbol="a₀",
        meaning="each arm's wins and losses at the start; more means less curiosity",
        free=False,
    ),
    parameters.FORGETTING_RATE,
    parameters.STICKINESS,
)

OUTCOMES = ("loss", "neutral", "win")
THREE_OUTCOMES = replace(
    win_or_loss(),
    levels=OUTCOMES,
    meaning="what the choice brought",
    codings=(("-1", "0", "1"), ("negative|lose", "neutral", "positive|win")),
)
_RATES = (
    parameters.LEARNING_RATE,
    parameters.FORGETTING_RATE.but(default=0.2, free=True, prior=None),
)
FORGETTING_PARAMETERS = (
    PARAMETERS[0],
    PARAMETERS[1].but(free=False, default=1, meaning="the logit of a win over no win (C)"),
    Parameter("optimism", 0.5, 0, 1, symbol="p", meaning="an untried arm's chance of a win (A)"),
    *_RATES,
    parameters.STICKINESS,
)
LOSS_AVERSION = Parameter(
    "loss_aversion", 1, 0, symbol="cₗ", meaning="the logit of a neutral outcome over a loss (C)"
)


class Forgetting(ActiveInference):
    """Active inference in which every arm's counts fade towards an optimistic or gloomy start."""


class Bandit(Task):
    """Multi-armed bandit: learn each arm's chance of a win, afresh in every block."""

    reset = "block"
    options = Setting(3, "number of arms", 2, 20)
    neutral = Setting(False, "whether there is a neutral outcome, between a loss and a win")
    blocks = Setting(20, "simulated blocks", 1, 10_000)
    block_length = Setting(16, "simulated trials in a block", 1, 100_000)
    forced = Setting(0, "simulated forced choices that open each block", 0, 100_000)

    accounts: ClassVar = {
        "active_inference": (
            "It learned each arm's chance of a win as Dirichlet counts, and weighed an arm's "
            "expected reward against its novelty, following Smith et al. (2020)."
        ),
        "forgetting": (
            "It chose by active inference (Smith et al., 2022). "
            "It learned each arm's outcomes as Dirichlet counts that faded on every trial, and "
            "weighed an arm's expected reward against its novelty, as a variant of the model of "
            "Smith et al. (2020)."
        ),
    }

    def columns(self) -> list[Column]:
        return [option_choice(self.options), THREE_OUTCOMES if self.neutral else win_or_loss()]

    def agents(self) -> dict[str, Agent]:
        outcomes = self.columns()[-1].levels
        shifts = [
            rate_shift(rate, outcome, f"when the outcome is {outcome}")
            for rate in _RATES
            for outcome in outcomes[:-1]
        ]
        declared = (*FORGETTING_PARAMETERS, *[LOSS_AVERSION] * self.neutral, *shifts)
        original = {"active_inference": ActiveInference(self.pomdp, PARAMETERS)}
        return {
            **({} if self.neutral else original),
            "forgetting": Forgetting(self.forgetting_pomdp, declared),
            **standard_rivals(rewards=np.linspace(0, 1, len(outcomes)).tolist()),
        }

    def pomdp(self, p: Values) -> POMDP:
        rates = xp.array([p.learning_rate_loss, p.learning_rate_win])
        counts = Counts(
            p.initial_count * np.ones((2, self.options)),
            learning_rate=lambda seen: seen["outcome"] @ rates,
            forgetting_rate=p.forgetting_rate,
        )
        C = precise_C(p.reward_sensitivity, [0, 1])
        return POMDP(
            modalities=[Modality("outcome", ("loss", "win"), A=counts, given=[ACTION], C=C)],
            actions=option_choice(self.options).levels,
            action_precision=p.action_precision,
            stickiness=p.stickiness,
            novelty="full",
        )

    def forgetting_pomdp(self, p: Values) -> POMDP:
        outcomes = self.columns()[-1].levels

        def by_outcome(name: str) -> Rate:
            rate = p[name]  # After a win, and after a missed trial.
            others = xp.array([shifted(rate, p[f"{name}_shift_{o}"]) for o in outcomes[:-1]])
            return lambda seen: rate + seen["outcome"][:-1] @ (others - rate)

        initial = noisy_A(p.optimism, np.eye(len(outcomes))[:, [-1] * self.options])
        counts = Counts(initial, by_outcome("learning_rate"), by_outcome("forgetting_rate"))
        C = [*([-p.loss_aversion] if self.neutral else []), 0, p.reward_sensitivity]
        return POMDP(
            modalities=[Modality("outcome", outcomes, A=counts, given=[ACTION], C=C)],
            actions=option_choice(self.options).levels,
            action_precision=p.action_precision,
            stickiness=p.stickiness,
        )

    def schedule(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        block, position = np.divmod(np.arange(self.blocks * self.block_length), self.block_length)
        return {
            "block": block + 1,
            "win_chances": rng.beta(2, 2, (self.blocks, self.options))[block],
            "choice": np.where(position < self.forced, position % self.options, -1),
        }

    def respond(self, role: str, trial: Played) -> xp.Array:
        win = trial["choice"] @ trial["win_chances"]
        return [(1 - win) / 2, (1 - win) / 2, win] if self.neutral else [1 - win, win]

    def signatures(self, behaviour: Behaviour) -> list[Signature]:
        choice, outcome = behaviour["choice"], behaviour["outcome"]
        if "win_chances" in behaviour:
            best = behaviour["win_chances"].argmax(axis=1)
            measure, success = "share of the best arm", choice == best
        else:
            measure, success = "win rate", outcome == len(behaviour.levels("outcome")) - 1
        return [
            patterns.over_time(behaviour, measure, success),
            patterns.over_time(behaviour, "stay probability", behaviour.stays(choice)),
            patterns.staying(behaviour, choice),
        ]
