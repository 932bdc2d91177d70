"""Rivals for the beads task. Both read their choice from the tally of the beads so far."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cpfit import xp
from cpfit.agents.protocol import Agent, State
from cpfit.agents.stopping import Stage
from cpfit.agents.trial import Trial
from cpfit.parameters import Parameter, Values
from cpfit.xp import Array

COSTED_BAYES = (
    # Of either sign: on a log scale, those who draw freely drift towards 0 and chains mix badly.
    Parameter(
        "sampling_cost",
        3,
        symbol="Cₛ",
        meaning="a bead's cost",
        prior="Normal(3, 10)",
        spread_prior="HalfNormal(10)",
    ),
    Parameter(
        "temperature", 15, 0, symbol="T", meaning="decision noise, in the units of the costs"
    ),
    Parameter("error_cost", 100, 0, symbol="Cₑ", meaning="a wrong decision's cost", free=False),
)
THRESHOLD = (
    Parameter(
        "threshold",
        2,
        symbol="θ",
        meaning="the log-odds at which to decide",
        prior="Normal(2, 2)",
        spread_prior="HalfNormal(2)",
    ),
    Parameter("noise", 1, 0, symbol="σ", meaning="the noise on the log-odds"),
)


def _log_odds(beads: int, ratio: float) -> np.ndarray:
    """(tally,): for the first urn, when `tally` of the beads are of the second colour."""
    return (beads - 2 * np.arange(beads + 1)) * np.log(ratio / (1 - ratio))


def costed_bayes(p: Values, ratio: float, length: int) -> list[Array]:
    """By backward induction from the last bead, expecting its own later choices to be noisy."""
    logits, later = [], None
    for beads in range(length, -1, -1):
        first = xp.sigmoid(_log_odds(beads, ratio))
        values = [-p.error_cost * (1 - first), -p.error_cost * first]
        if later is not None:
            same = first * ratio + (1 - first) * (1 - ratio)
            values.insert(0, same * later[:-1] + (1 - same) * later[1:] - p.sampling_cost)
        logits.append(xp.array(values) / p.temperature)
        later = (xp.softmax(logits[-1]) * xp.array(values)).sum(axis=0)
    return logits[::-1]


def noisy_threshold(p: Values, ratio: float, length: int) -> list[Array]:
    logits = []
    for beads in range(length + 1):
        odds = _log_odds(beads, ratio)
        values = [p.threshold * np.ones(beads + 1), odds, -odds]
        logits.append(xp.array(values[beads == length :]) / p.noise)
    return logits


@dataclass(frozen=True)
class TallyAgent:
    description: str
    rule: Callable[[Values, float, int], list[Array]]
    """For each number of beads, the logits (choice, tally)."""
    parameters: Sequence[Parameter]
    stages: Sequence[Stage]
    ratio: float

    def start(self, p: Values, trial: Trial) -> State:
        return {}

    def step(self, p: Values, state: State, trial: Trial) -> State:
        logits = self.rule(p, self.ratio, sum(bool(stage.seen) for stage in self.stages))
        beads, tally = 0, 0.0
        for stage in self.stages:
            if stage.seen:
                beads, tally = beads + 1, tally + trial.observe(stage.seen)[1]
            # Normalised first, so that the table is worked out once for each person.
            here = xp.one_hot(tally, beads + 1)
            trial.choose(stage.choice, xp.log_softmax(logits[beads]) @ here)
            trial.report(f"log_odds_at_{stage.choice}", _log_odds(beads, self.ratio) @ here)
        return state


def beads_rivals(stages: Sequence[Stage], ratio: float) -> dict[str, Agent]:
    rules = {
        "costed_bayes": (
            "Costed Bayes: weighs the cost of an error against that of more beads.",
            costed_bayes,
            COSTED_BAYES,
        ),
        "threshold": ("Decides when noisy log-odds pass a threshold.", noisy_threshold, THRESHOLD),
    }
    return {name: TallyAgent(*rule, stages, ratio) for name, rule in rules.items()}
