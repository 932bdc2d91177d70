"""Gut inference (Smith et al. 2021, Biological Psychology 164:108152) and heartbeat tapping."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cpfit import parameters, xp
from cpfit import signatures as patterns
from cpfit.agents.active_inference import ActiveInference, Judge, See
from cpfit.agents.detection import SignalDetection
from cpfit.agents.protocol import Agent, State
from cpfit.agents.rivals import Guess
from cpfit.agents.trial import Trial
from cpfit.agents.values import LEARNING_RATE
from cpfit.data.columns import Column
from cpfit.parameters import Parameter, Values
from cpfit.pomdp import POMDP, Counts, Factor, Modality, noisy_A
from cpfit.signatures import Behaviour, Signature, only
from cpfit.task import Setting, Task
from cpfit.xp import Array

STATES = ("absent", "present")
NO_OR_YES = (("0", "1"), ("false", "true"), ("no", "yes"))
SCRIPT = (See("stimulus"), Judge("signal", "choice"))

PRECISION = Parameter(
    "interoceptive_precision",
    0.95,
    0.5,
    1,
    symbol="IP",
    meaning="the chance that what is sensed matches the body's state (A)",
)
PRECISION_DROP = Parameter(
    "precision_drop",
    0.2,
    0,
    1,
    symbol="Δ",
    meaning="the share of the precision above chance that is lost at weak intensity",
)
PRIOR = Parameter(
    "prior_present", 0.5, 0, 1, symbol="p", meaning="how likely a stimulus seems at the start"
)
COUNT_RATES = (
    parameters.LEARNING_RATE.but(
        name="learning_rate_absent", symbol="η−", meaning="the count added without a stimulus"
    ),
    # Fixed, because after the first few windows only the ratio of the two rates matters.
    parameters.LEARNING_RATE.but(
        name="learning_rate_present",
        symbol="η+",
        meaning="the count added with a stimulus",
        free=False,
    ),
)


def sensing(p: Values, intensity: Array = None) -> Array:
    """A: (stimulus, signal). `intensity` is one-hot over (strong, weak), if it varies."""
    kept = 1 if intensity is None else 1 - p.precision_drop * intensity[1]
    return noisy_A(0.5 + (p.interoceptive_precision - 0.5) * kept, np.eye(2))


def perception(D: Array, A: Array) -> POMDP:
    return POMDP(
        factors=[Factor("signal", STATES, D=D)],
        modalities=[Modality("stimulus", STATES, A=A, given=["signal"])],
    )


def _prior(p: Values) -> Array:
    return xp.array([1 - p.prior_present, p.prior_present])


def no_learning(p: Values, intensity: Array = None) -> POMDP:
    return perception(_prior(p), sensing(p, intensity))


def one_rate(p: Values, intensity: Array = None) -> POMDP:
    return perception(Counts(_prior(p), p.learning_rate), sensing(p, intensity))


def two_rates(p: Values, intensity: Array = None) -> POMDP:
    rates = xp.array([p.learning_rate_absent, p.learning_rate_present])
    counts = Counts(_prior(p), lambda seen: seen["stimulus"] @ rates)
    return perception(counts, sensing(p, intensity))


def learned_precision(p: Values) -> POMDP:
    return perception(_prior(p), Counts(sensing(p), p.learning_rate))


@dataclass(frozen=True)
class DeltaPrior:
    """Bayesian perception, with a prior that follows the recent stimuli by the delta rule."""

    parameters: Sequence[Parameter]
    inputs: Sequence[str]

    def start(self, p: Values, trial: Trial) -> State:
        return {"prior": _prior(p)}

    def step(self, p: Values, state: State, trial: Trial) -> State:
        prior, stimulus = state["prior"], trial["stimulus"]
        likelihood = stimulus @ sensing(p, *(trial[name] for name in self.inputs))
        # A long run of one stimulus would otherwise round the other's prior to 0.
        trial.choose("choice", xp.log_softmax(xp.log(likelihood * xp.maximum(prior, 1e-100))))
        trial.report("belief_signal", prior, STATES)
        return {"prior": prior + p.learning_rate * (stimulus * 1.0 - prior * stimulus.sum())}


class Interoception(Task):
    """Interoception: press on feeling a capsule vibrate in the gut, or on feeling a heartbeat."""

    form = Setting(
        "gut",
        "gut: the prior is learned; heartbeat: it is not, and there is one intensity",
        choices=("gut", "heartbeat"),
    )
    intensities = Setting(2, "gut: whether there is 1 strength of vibration, or 2", 1, 2)
    trials = Setting(600, "simulated time windows", 1, 100_000)
    stimulus_chance = Setting(0.2, "gut: true share of windows with a vibration", 0, 1)

    accounts: ClassVar = {
        "active_inference": (
            "Its hidden state was whether a stimulus was present. It weighed the signal by the "
            "precision that it ascribed to it, and responded with its posterior probability, "
            "after Smith et al. (2021)."
        ),
    }

    @property
    def has_weak(self) -> bool:
        return self.form == "gut" and self.intensities == 2

    def columns(self) -> list[Column]:
        intensity = Column(
            "intensity",
            "input",
            ("strong", "weak"),
            "the strength of this block's vibrations",
            codings=(("enhanced", "normal"), ("high", "low")),
        )
        stimulus = Column(
            "stimulus",
            "input",
            STATES,
            "whether the window held a vibration or a heartbeat",
            headers=("vib", "vibration", "heartbeat", "phase"),
            codings=(*NO_OR_YES, ("diastole", "systole")),
        )
        headers = ("press", "tap", "response")
        choice = Column("choice", "choice", STATES, "present for a press", headers, NO_OR_YES)
        return [*[intensity] * self.has_weak, stimulus, choice]

    def agents(self) -> dict[str, Agent]:
        inputs = ["intensity"] * self.has_weak
        sensory = (PRECISION, *[PRECISION_DROP] * self.has_weak, PRIOR)
        rate = parameters.LEARNING_RATE
        fixed = ActiveInference(no_learning, sensory, script=SCRIPT, inputs=inputs)
        learner = ActiveInference(two_rates, (*sensory, *COUNT_RATES), script=SCRIPT, inputs=inputs)
        is_gut = self.form == "gut"
        return {
            "active_inference": learner if is_gut else fixed,
            **({"no_learning": fixed} if is_gut else {"two_rates": learner}),
            "one_rate": ActiveInference(one_rate, (*sensory, rate), script=SCRIPT, inputs=inputs),
            "learned_precision": ActiveInference(
                learned_precision, (PRECISION, PRIOR, rate), script=SCRIPT
            ),
            "signal_detection": SignalDetection(*inputs),
            "delta_rule": DeltaPrior((*sensory, LEARNING_RATE.but(default=0.05)), inputs),
            "guess": Guess(),
        }

    def schedule(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        window = np.arange(self.trials)
        if self.form == "heartbeat":
            return {"stimulus": window % 2}  # Diastole and systole take turns.
        schedule = {"stimulus": (rng.random(self.trials) < self.stimulus_chance).astype(int)}
        if self.has_weak:
            schedule["intensity"] = (rng.integers(2) + 2 * window // self.trials) % 2
        return schedule

    def signatures(self, behaviour: Behaviour) -> list[Signature]:
        pressed, present = behaviour["choice"], behaviour["stimulus"] == 1
        hits, false_alarms = only(pressed, present), only(pressed, ~present)
        found = [
            patterns.by_column(behaviour, "press rate", pressed, "stimulus"),
            patterns.over_time(behaviour, "hit rate", hits, "window"),
            patterns.over_time(behaviour, "false-alarm rate", false_alarms, "window"),
        ]
        if self.has_weak:
            found.append(patterns.by_column(behaviour, "hit rate", hits, "intensity"))
        return found
