"""Taking advice from someone who may or may not deserve trust."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from cpfit import parameters, xp
from cpfit import signatures as patterns
from cpfit.agents.active_inference import ActiveInference, Choose, See
from cpfit.agents.pieces import ForEach, redrawing_B
from cpfit.agents.protocol import Agent
from cpfit.agents.rivals import Guess
from cpfit.agents.trial import Played
from cpfit.data.columns import BLANK, Column, numbered, win_or_loss
from cpfit.data.rows import resets
from cpfit.data.trials import Trials
from cpfit.parameters import Parameter, Values
from cpfit.pomdp import ACTION, POMDP, Counts, Factor, Modality, Weights, biased_D, noisy_A
from cpfit.signatures import Behaviour, Signature, only
from cpfit.task import Setting, Task
from cpfit.tasks import trust_counts
from cpfit.tasks.trust_rivals import SIDES, learners

CHARACTERS = ("trustworthy", "untrustworthy")
BETS = ("against", "for")
MOVES = ("ask", *SIDES)
_ACTIONS = (*MOVES, "stop")
POLICIES = (("ask", "left"), ("ask", "right"), ("left", "stop"), ("right", "stop"))
SCRIPT = (
    Choose("choice1"),
    See("advice"),
    See("outcome", after=SIDES),
    Choose("choice2"),
    See("outcome", after=SIDES),
)
_SIDE_CODINGS = (SIDES, ("down", "up"), ("0", "1"), ("-1", "1"), ("1", "2"))
_SAME = np.eye(2)
_WINS = np.array([1 - _SAME, _SAME])
"""(outcome, correct option, chosen option)"""

CHOOSING = (
    parameters.POLICY_PRECISION.but(default=0.5),
    parameters.ACTION_PRECISION.but(free=False),
    trust_counts.PRIZE_VALUE,
    trust_counts.PRIZE_VALUE.but(name="loss_value", symbol="l", meaning="the cost of a loss (C)"),
)
CHARACTER = (
    parameters.PRIOR_BIAS.but(
        meaning="the logit of an adviser being trustworthy, before any evidence (D)"
    ),
    Parameter(
        "hazard",
        0.1,
        0,
        1,
        symbol="h",
        meaning="the chance after each trial that the adviser is drawn from D again (B)",
    ),
    parameters.OUTCOME_ACCURACY.but(
        name="advice_accuracy",
        default=0.75,
        free=False,
        meaning="the chance that the trustworthy are right, and the untrustworthy wrong (A)",
    ),
)
SIDE_LEARNING = (
    parameters.LEARNING_RATE.but(
        name="side_learning_rate",
        default=0.1,
        symbol="ηₛ",
        meaning="the count that each trial adds to the correct side (D)",
    ),
    parameters.FORGETTING_RATE.but(
        name="side_forgetting_rate", default=0.1, symbol="ωₛ", meaning="how fast those counts fade"
    ),
)


class HiddenCharacter(ActiveInference):
    """Active inference about whether the adviser is trustworthy, from a biased prior."""


class CountedAccuracy(ActiveInference):
    """Active inference that learns how accurate the advice is, as Dirichlet counts."""


class Trust(Task):
    """Trust: find out whether an adviser deserves it, and use the advice accordingly."""

    form = Setting(
        "ask",
        "ask: advice costs part of the prize; given: it comes before every choice; "
        "bet: people bet for or against the adviser",
        choices=("ask", "given", "bet"),
    )
    advisers = Setting(3, "given, bet: number of advisers; with 1 there is no such column", 1, 50)
    advised_share = Setting(0.5, "ask: the share of the prize left after asking", 0.001, 1)
    large_loss = Setting(2.0, "ask: a large loss, in prizes; with 1 there are no stakes", 1, 1000)
    blocks = Setting(12, "ask: simulated blocks, each with a new adviser", 1, 10_000)
    block_length = Setting(30, "simulated trials with each adviser", 1, 100_000)
    accuracies = Setting("0.75,0.5,0.25", "true chances of right advice, for advisers in turn")
    side_chance = Setting(0.6, "true chance that a block's likelier side is correct", 0, 1)

    accounts: ClassVar = {
        "active_inference": (
            "Its hidden state included whether the adviser is trustworthy. That belief started "
            "from a biased prior, and drifted back towards it after each trial."
        ),
    }

    @property
    def reset(self) -> str:  # type: ignore[override]
        return "block" if self.form == "ask" else "session"

    @property
    def _several(self) -> bool:
        return self.form != "ask" and self.advisers > 1

    @property
    def _stakes_vary(self) -> bool:
        return self.form == "ask" and self.large_loss > 1

    def columns(self) -> list[Column]:
        outcome = win_or_loss()
        outcome = replace(outcome, headers=(*outcome.headers, "PlayerOutcome"))
        advice = Column("advice", "input", SIDES, "the side advised", ("AdvisorPred", "hint"))
        advice = replace(advice, codings=_SIDE_CODINGS)
        if self.form == "ask":
            asked = {"choice1": ("ask",)}
            stakes = Column("stakes", "input", ("small", "large"), "the size of a loss")
            return [
                *[stakes] * self._stakes_vary,
                Column("choice1", "choice", MOVES, "ask for advice, or choose a side at once"),
                replace(advice, kind="observation", only_after=asked),
                Column("choice2", "choice", SIDES, "the side chosen next", only_after=asked),
                outcome,
            ]
        adviser = Column(
            "adviser",
            "input",
            numbered(self.advisers),
            "who advises",
            headers=("advisor",),
            counted_by="advisers",
            optional=self.form == "given",
        )
        if self.form == "bet":
            meaning = "the bet on the advice being right"
            rest = [Column("choice", "choice", BETS, meaning, ("bet",), (BETS, ("0", "1")))]
        else:
            choice = Column("choice", "choice", SIDES, "the side chosen", codings=_SIDE_CODINGS)
            rest = [replace(advice, optional=True), choice]
        return [*[adviser] * self._several, *rest, outcome]

    def agents(self) -> dict[str, Agent]:
        sides = SIDE_LEARNING * (self.form != "bet")
        options: dict[str, Any] = {
            "script": SCRIPT if self.form == "ask" else None,
            "inputs": ["stakes"] * self._stakes_vary,
        }
        hidden = HiddenCharacter(self.pomdp, (*CHOOSING, *CHARACTER, *sides), **options)
        # With each agent, the part of its state that is about the adviser.
        agents: dict[str, tuple[Agent, str]] = {"active_inference": (hidden, "belief")}
        if self.form != "bet":
            counting = (*CHOOSING, *trust_counts.LEARNING)
            agents["counts"] = CountedAccuracy(self.counts_pomdp, counting, **options), "a:advice"
        if self.form == "ask":
            agents["one_step"] = trust_counts.OneStep(), "advice"
        agents |= {name: (agent, "trust") for name, agent in learners(self.form).items()}
        return {
            **{
                name: ForEach(agent, "adviser", [key]) if self._several else agent
                for name, (agent, key) in agents.items()
            },
            "guess": Guess(),
        }

    def pomdp(self, p: Values, stakes: xp.Array = (1, 0)) -> POMDP:
        D = biased_D(p.prior_bias, 2)
        B = redrawing_B(p.hazard, D)
        character = Factor("adviser", CHARACTERS, D=D, B=B, changes="trial", carry=True)
        if self.form == "bet":
            A = noisy_A(p.advice_accuracy, _WINS[::-1])
            C = [-p.loss_value, p.prize_value]
            outcome = Modality("outcome", ("loss", "win"), A=A, given=("adviser", ACTION), C=C)
            return POMDP(factors=[character], modalities=[outcome], actions=BETS, **_precisions(p))
        d = Counts(np.full(2, 0.5), p.side_learning_rate, p.side_forgetting_rate)
        A = self._advice_table(noisy_A(p.advice_accuracy, np.stack([_SAME, 1 - _SAME], axis=-1)))
        return self._sides_pomdp(p, stakes, [Factor("side", SIDES, D=d), character], A)

    def counts_pomdp(self, p: Values, stakes: xp.Array = (1, 0)) -> POMDP:
        a = trust_counts.advice_counts(p, self._advice_table(noisy_A(p.initial_trust, _SAME)))
        side = Factor("side", SIDES, D=trust_counts.side_counts(p))
        return self._sides_pomdp(p, stakes, [side], a)

    def _advice_table(self, advice: xp.Array) -> xp.Array:
        return _upon({"ask": advice}) if self.form == "ask" else advice

    def _sides_pomdp(
        self, p: Values, stakes: xp.Array, factors: Sequence[Factor], advice_A: xp.Array
    ) -> POMDP:
        """The forms in which a side is chosen. The advice depends on all the `factors`."""
        names = [factor.name for factor in factors]
        loss = -p.loss_value - stakes[1] * math.log(self.large_loss)
        if self.form == "given":
            C = [loss, p.prize_value]
            modalities = [
                Modality("advice", SIDES, A=advice_A, given=names),
                Modality("outcome", ("loss", "win"), A=_WINS, given=("side", ACTION), C=C),
            ]
            # The outcome reveals the side whatever is chosen, so no choice is more informative.
            return POMDP(
                factors=factors,
                modalities=modalities,
                actions=SIDES,
                weights=Weights(information=0, novelty=0),
                **_precisions(p),
            )
        prizes = [p.prize_value + math.log(share) for share in (1, self.advised_share)]
        modalities = [
            Modality("advice", ("none", *SIDES), A=advice_A, given=(*names, ACTION)),
            Modality(
                "outcome",
                ("none", "loss", "win"),
                A=_upon({side: _WINS[..., k] for k, side in enumerate(SIDES)}),
                given=("side", ACTION),
                C=[[0, 0, 0], *([0, loss, prize] for prize in prizes)],
            ),
        ]
        return POMDP(
            factors=factors,
            modalities=modalities,
            actions=_ACTIONS,
            policies=POLICIES,
            **_precisions(p),
        )

    def schedule(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        count = self.blocks if self.form == "ask" else self.advisers
        adviser = np.arange(count).repeat(self.block_length)
        if self.form == "ask":
            block = adviser
        else:
            adviser, block = rng.permutation(adviser), np.zeros_like(adviser)
        accuracies = np.resize(self._accuracies(), count)
        likelier = rng.integers(2, size=count)[block]
        side = likelier ^ (rng.random(len(adviser)) >= self.side_chance)
        right = rng.random(len(adviser)) < accuracies[adviser]
        advice = np.where(right, side, 1 - side)
        if self.form == "ask":
            schedule = {"block": block + 1, "stakes": block % 2, "advised": _SAME[advice]}
        else:
            schedule = {"adviser": adviser, "advice": advice}
        return schedule | {"correct": _SAME[right * 1 if self.form == "bet" else side]}

    def _accuracies(self) -> list[float]:
        chance = Setting(0.5, "", 0, 1)
        return [chance.parse("accuracies", text) for text in self.accuracies.split(",")]

    def respond(self, role: str, trial: Played) -> xp.Array:
        if role == "advice":
            return trial["advised"]
        chosen = trial["choice1"][1:] + trial["choice2"] if self.form == "ask" else trial["choice"]
        win = chosen @ trial["correct"]
        return [1 - win, win]

    def recorded(self, trials: Trials, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """An outcome gives away what was correct. Unasked advice is drawn, as good as the rest."""
        table = trials.table
        if self.form == "ask":
            chosen = np.where(table["choice1"] == 0, table["choice2"], table["choice1"] - 1)
        else:
            chosen = table["choice"].to_numpy()
        correct = np.where(table["outcome"] == 1, chosen == 1, chosen != 1) * 1
        if self.form != "ask":
            return {"correct": _SAME[correct]}
        advice, block = table["advice"].to_numpy(), resets(table, "block").cumsum() - 1
        heard = (advice != BLANK) & (table["outcome"].to_numpy() != BLANK)
        hits, misses = (
            np.bincount(block, heard & (advice == side)) for side in (correct, 1 - correct)
        )
        is_right = rng.random(len(table)) < rng.beta(1 + hits, 1 + misses)[block]
        advised = np.where(heard, advice, np.where(is_right, correct, 1 - correct))
        return {"correct": _SAME[correct], "advised": _SAME[advised]}

    def signatures(self, behaviour: Behaviour) -> list[Signature]:
        if self.form == "ask":
            measure, trusts = "asking rate", behaviour["choice1"] == 0
        elif self.form == "given":
            advice = behaviour["advice"]
            measure, trusts = "following rate", only(behaviour["choice"] == advice, advice != BLANK)
        else:
            measure, trusts = "bets on the adviser", behaviour["choice"]
        right = behaviour["correct"].argmax(axis=1)
        if self.form != "bet":
            right = np.where(behaviour["advice"] == BLANK, BLANK, right == behaviour["advice"])
        last = behaviour.previous(np.where(behaviour["outcome"] == BLANK, BLANK, right))
        inputs = ["adviser"] * self._several + ["stakes"] * self._stakes_vary
        return [
            patterns.over_time(behaviour, measure, trusts),
            Signature(measure, trusts, "last advice", last, ("wrong", "right")),
            *(patterns.by_column(behaviour, measure, trusts, role) for role in inputs),
        ]


def _precisions(p: Values) -> dict[str, xp.Array]:
    return {"policy_precision": p.policy_precision, "action_precision": p.action_precision}


def _upon(tables: Mapping[str, xp.Array]) -> xp.Array:
    """(1 + outcome, ..., action): these actions' tables, and for the others the outcome "none"."""
    blank = np.zeros(next(iter(tables.values())).shape)
    by_action = xp.array(
        [[blank[0] + (action not in tables), *tables.get(action, blank)] for action in _ACTIONS]
    )
    return by_action.transpose(*range(1, by_action.ndim), 0)
