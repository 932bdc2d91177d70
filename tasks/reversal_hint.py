"""Reversal learning with a hint (Marković, Reiter and Kiebel 2022, Front Behav Neurosci 16)."""

from typing import ClassVar

import numpy as np

from cpfit import parameters, xp
from cpfit import signatures as patterns
from cpfit.agents.active_inference import ActiveInference
from cpfit.agents.protocol import Agent
from cpfit.agents.trial import Played
from cpfit.data.columns import BLANK, Column
from cpfit.data.trials import Trials
from cpfit.errors import ModelError
from cpfit.parameters import Parameter, Values
from cpfit.pomdp import ACTION, POMDP, Counts, Factor, Modality, Weights, noisy_A, switching_B
from cpfit.signatures import Behaviour, Signature, only
from cpfit.task import Setting, Task
from cpfit.tasks.reversal_hint_rivals import hint_rivals, open_choices
from cpfit.tasks.reversal_hint_timing import timing_factors
from cpfit.xp import Array

OPTIONS = ("1", "2")
CHOICES = (*OPTIONS, "hint")
OUTCOMES = ("loss", "win", "hint1", "hint2")

CHOICE_PARAMETERS = (
    parameters.POLICY_PRECISION,
    parameters.PREFERENCE_PRECISION.but(
        default=3, free=False, meaning="the logit of a win, a loss being 0 (C)"
    ),
    Parameter("hint_preference", 0.5, symbol="cₕ", meaning="the logit of seeing a hint (C)"),
)
HAZARD_PARAMETERS = (
    Parameter(
        "hazard", 0.1, 0, 1, symbol="h", meaning="the chance of a reversal after a trial (B)"
    ),
    parameters.OUTCOME_ACCURACY.but(
        free=False, meaning="the chance that the good option wins, and the other loses (A)"
    ),
    parameters.HINT_ACCURACY,
)

_GOOD, _BAD = (6, 32, 1, 1), (32, 6, 1, 1)
INITIAL_COUNTS = np.array(
    [[_GOOD, _BAD, (1, 1, 1000, 1)], [_BAD, _GOOD, (1, 1, 1, 1000)]], float
).transpose(2, 0, 1)
"""(outcome, good, choice): what the timing agent takes from the instructions."""


def outcome_chances(win_chance: Array, hint_chance: Array) -> Array:
    """(outcome, good, choice)"""
    same, never = np.eye(2), np.zeros((2, 2))
    gambles = [[*noisy_A(win_chance, [1 - option, option]), *never] for option in same]
    return xp.array([*gambles, [*never, *noisy_A(hint_chance, same)]]).transpose(1, 2, 0)


def _pomdp(p: Values, hint_offered: Array, factors: list[Factor], A: Array, **more: Array) -> POMDP:
    C = [0, p.preference_precision, p.hint_preference, p.hint_preference]
    return POMDP(
        factors=factors,
        modalities=[Modality("outcome", OUTCOMES, A=A, given=("good", ACTION), C=C)],
        actions=CHOICES,
        allowed=open_choices(hint_offered),
        policy_precision=p.policy_precision,
        **more,
    )


class ReversalHint(Task):
    """Reversal learning in which a hint, in place of a gamble, shows which option is good."""

    name = "reversal_hint"
    max_regularity = Setting(3, "timing agent: the most phases that a run may have", 1, 10)
    shortest_run = Setting(4, "timing agent: the smallest mean run that it considers", 1, 200)
    longest_run = Setting(44, "timing agent: the largest mean run that it considers", 1, 200)
    trials = Setting(300, "simulated trials", 1, 100_000)
    run_length = Setting(20.0, "true mean number of trials between reversals", 1, 100_000)
    run_sd = Setting(7.0, "true standard deviation of that number", 0, 100_000)
    win_chance = Setting(0.8, "true chance that the good option wins and the other loses", 0, 1)
    hint_chance = Setting(1.0, "true chance that the hint is right", 0, 1)
    hint = Setting(True, "whether simulated people are offered the hint")

    accounts: ClassVar = {
        "active_inference": (
            "Its hidden state was which option is good, which it expected to change with a "
            "constant chance after each trial. A hint was worth what it revealed."
        ),
        "timing": (
            "It chose by active inference (Smith et al., 2022). "
            "It inferred which option is good and when the next reversal was due, following "
            "Marković et al. (2022)."
        ),
    }

    def columns(self) -> list[Column]:
        return [
            Column(
                "hint_offered",
                "input",
                ("no", "yes"),
                "whether the hint could be taken; yes if the column is absent",
                codings=(("0", "1"), ("false", "true")),
                recipes=("'yes'",),
            ),
            Column(
                "choice",
                "choice",
                CHOICES,
                "an option, or the hint",
                headers=("response",),
                codings=(("0", "1", "2"), ("1", "2", "3"), ("left", "right", "hint")),
            ),
            Column(
                "outcome",
                "observation",
                OUTCOMES,
                "the gamble's result, or the option that the hint names",
                codings=(("0", "1", "2", "3"), ("loss", "win", "left", "right")),
            ),
        ]

    def agents(self) -> dict[str, Agent]:
        inputs = ["hint_offered"]
        return {
            "active_inference": ActiveInference(
                self.pomdp, CHOICE_PARAMETERS + HAZARD_PARAMETERS, inputs=inputs
            ),
            "timing": ActiveInference(self.timing_pomdp, CHOICE_PARAMETERS, inputs=inputs),
            **hint_rivals(),
        }

    def pomdp(self, p: Values, hint_offered: Array) -> POMDP:
        good = Factor("good", OPTIONS, B=switching_B(p.hazard, 2), changes="trial", carry=True)
        A = outcome_chances(p.outcome_accuracy, p.hint_accuracy)
        return _pomdp(p, hint_offered, [good], A)

    def timing_pomdp(self, p: Values, hint_offered: Array) -> POMDP:
        means = range(self.shortest_run, self.longest_run + 1)
        if not means:
            raise ModelError(f"longest_run must be at least shortest_run, {self.shortest_run}.")
        factors = timing_factors(OPTIONS, means, self.max_regularity)
        counts = Counts(INITIAL_COUNTS)
        return _pomdp(
            p, hint_offered, factors, counts, weights=Weights(novelty=0), ambiguity="digamma"
        )

    def schedule(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        lengths = np.full(self.trials, self.run_length)
        if self.run_sd:
            shape = (self.run_length / self.run_sd) ** 2
            lengths = rng.gamma(shape, self.run_length / shape, self.trials)
        ends = np.maximum(lengths.round(), 1).cumsum()
        run = np.searchsorted(ends, np.arange(self.trials), side="right")
        good = (rng.integers(2) + run) % 2
        return {"good": np.eye(2)[good], "hint_offered": np.full(self.trials, int(self.hint))}

    def respond(self, role: str, trial: Played) -> Array:
        return outcome_chances(self.win_chance, self.hint_chance) @ trial["choice"] @ trial["good"]

    def recorded(self, trials: Trials, rng: np.random.Generator) -> dict[str, np.ndarray]:
        return {"hint_offered": trials.table["hint_offered"].to_numpy()}

    def signatures(self, behaviour: Behaviour) -> list[Signature]:
        choice, last = behaviour["choice"], behaviour.previous(behaviour["outcome"])
        asked = only(choice == CHOICES.index("hint"), behaviour["hint_offered"] == 1)
        gamble = np.where(choice < len(OPTIONS), choice, BLANK)
        return [
            *patterns.around_reversals(behaviour, "good", choice, hint_rate=asked),
            Signature("hint rate", asked, "last outcome", last, OUTCOMES),
            patterns.staying_through_losses(behaviour, gamble, behaviour["outcome"] == 0),
        ]
