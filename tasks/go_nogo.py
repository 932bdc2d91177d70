"""The go/no-go task in which action and valence are crossed."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from cpfit import parameters, xp
from cpfit import signatures as patterns
from cpfit.agents.active_inference import ActiveInference
from cpfit.agents.pavlovian import GO_BIAS, VALENCES, Pavlovian, PavlovianByValence
from cpfit.agents.pieces import redrawing_B
from cpfit.agents.protocol import Agent
from cpfit.agents.rivals import LEARNERS, Guess, ValueLearner, standard_rivals
from cpfit.agents.trial import Played, Trial
from cpfit.agents.values import INITIAL_VALUE
from cpfit.data.columns import BLANK, Column
from cpfit.data.rows import lived_order
from cpfit.data.trials import Trials
from cpfit.parameters import Parameter, Values
from cpfit.pomdp import ACTION, POMDP, Factor, Modality, noisy_A, precise_C
from cpfit.signatures import Behaviour, Signature, only, picked
from cpfit.task import Setting, Task

ACTIONS = ("no-go", "go")
CONTEXTS = ("go_to_win", "no_go_to_win", "go_to_avoid", "no_go_to_avoid")
PAYS = np.array([1, 1, 0, 0])
"""(context,): 1 where a win is at stake, and 0 where a loss is."""
RIGHT_ACTION = np.eye(2)[[1, 0, 1, 0]]
"""(context, action)"""
SIGNS = (-1, 0, 1)

STIMULUS = Column(
    "stimulus",
    "input",
    (),
    "which stimulus was shown; a name will do too",
    headers=("cue", "stim", "stimulus_id"),
)
VALENCE = Column(
    "valence",
    "input",
    VALENCES,
    "what is signalled to be at stake",
    codings=(("lose", "win"), ("avoid", "win"), ("punishment", "reward"), ("0", "1"), ("-1", "1")),
)
CHOICE = Column(
    "choice",
    "choice",
    ACTIONS,
    "whether they pressed; a blank is a missed trial, not a no-go",
    headers=("keyPressed", "pressed", "response", "go"),
    codings=(("0", "1"), ("nogo|no_go|no go", "go"), ("false", "true"), ("no", "yes")),
)
SIGNED_OUTCOME = Column(
    "outcome",
    "observation",
    ("loss", "nothing", "win"),
    "what the choice paid",
    headers=("reward", "feedback"),
    codings=(("-1", "0", "1"), ("loss|lose|punishment", "neutral|nothing", "win|reward")),
)
RANKED_OUTCOME = Column(
    "outcome",
    "observation",
    ("worse", "better"),
    "which of the stimulus's two payoffs came; -10, -1, 1 and 10 are understood",
    headers=("reward", "feedback"),
    # Data with only -1 and 1 fit the last two in opposite ways, so the user is asked.
    codings=(("0", "1"), ("false", "true"), ("-10|1", "-1|10"), ("-1", "1")),
)

PARAMETERS = (
    parameters.POLICY_PRECISION,
    Parameter(
        "pavlovian_prior",
        0.5,
        0,
        1,
        symbol="p",
        meaning="the prior that wins call for going, and losses for withholding (D)",
    ),
    GO_BIAS.but(meaning="the logit of going, before any evidence (E)"),
    parameters.FORGETTING_RATE.but(
        default=0.1,
        free=True,
        meaning="how far the belief returns to D after each showing of the stimulus",
    ),
    parameters.PREFERENCE_PRECISION.but(
        default=2, free=False, meaning="the logit of the better outcome over the worse (C)"
    ),
    parameters.OUTCOME_ACCURACY.but(
        free=False, meaning="the chance of the better outcome after the right action (A)"
    ),
)
OPTIMISM = Parameter(
    "optimism", 0.5, 0, 1, symbol="w", meaning="the prior that a stimulus pays wins (D)", free=False
)


class GoNogo(Task):
    """Go/no-go: learn for each stimulus whether to act or withhold, to win or to avoid a loss."""

    name = "go_nogo"
    separate_by = "stimulus"
    signalled = Setting(False, "whether people are shown if a win or a loss is at stake")
    stimuli = Setting(4, "simulated stimuli in a block, of the four kinds in turn", 1, 1000)
    repeats = Setting(60, "simulated showings of each stimulus", 1, 100_000)
    blocks = Setting(1, "simulated blocks, each with new stimuli", 1, 10_000)
    win_chance = Setting(0.8, "true chance of the better outcome after the right action", 0, 1)

    accounts: ClassVar = {
        "active_inference": (
            "It inferred whether each stimulus calls for going or withholding, and to win or to "
            "avoid a loss, from a prior that tied going to wins and withholding to losses. Its "
            "beliefs faded towards that prior."
        ),
        "pavlovian": (
            "It learned the values of actions and of stimuli by the delta rule, with a bias to go "
            "and a Pavlovian urge to act that grew with the stimulus's value (Guitart-Masip et "
            "al., 2012)."
        ),
    }

    def columns(self) -> list[Column]:
        if self.signalled:
            return [STIMULUS, VALENCE, CHOICE, RANKED_OUTCOME]
        return [STIMULUS, CHOICE, SIGNED_OUTCOME]

    def agents(self) -> dict[str, Agent]:
        if self.signalled:
            return {
                "active_inference": ActiveInference(
                    self.signalled_pomdp, PARAMETERS, inputs=["valence"]
                ),
                "pavlovian": Pavlovian(self.reward),
                "pavlovian_by_valence": PavlovianByValence(),
                **standard_rivals(),
            }
        from_zero = INITIAL_VALUE.but(default=0)
        return {
            "active_inference": ActiveInference(self.pomdp, (*PARAMETERS, OPTIMISM)),
            "pavlovian": Pavlovian(self.reward),
            **{
                name: ValueLearner(
                    description, replace(rule, initial_value=from_zero), rewards=SIGNS
                )
                for name, (description, rule) in LEARNERS.items()
                if not rule.fictitious  # The opposite of "nothing" depends on the unknown valence.
            },
            "guess": Guess(),
        }

    def reward(self, trial: Trial, outcome: xp.Array) -> xp.Array:
        """1 for the better win, -1 for the worse loss, and otherwise 0."""
        return outcome[1] - trial["valence"][0] if self.signalled else outcome @ np.array(SIGNS)

    def pomdp(self, p: Values) -> POMDP:
        """The valence is hidden too, until the first win or loss gives it away."""
        congruent = xp.array([p.pavlovian_prior, 1 - p.pavlovian_prior])
        D = xp.concatenate([p.optimism * congruent, (1 - p.optimism) * congruent[::-1]])
        A = _signed(noisy_A(p.outcome_accuracy, [1 - RIGHT_ACTION, RIGHT_ACTION]), PAYS[:, None])
        return _stimulus_model(p, Factor("context", CONTEXTS, D=D), SIGNED_OUTCOME, A, SIGNS)

    def signalled_pomdp(self, p: Values, valence: xp.Array) -> POMDP:
        """Given the valence, only the right action is hidden."""
        go = xp.where(valence[1], p.pavlovian_prior, 1 - p.pavlovian_prior)
        A = noisy_A(p.outcome_accuracy, [1 - np.eye(2), np.eye(2)])
        right = Factor("right_action", ACTIONS, D=[1 - go, go])
        return _stimulus_model(p, right, RANKED_OUTCOME, A, (0, 1))

    def schedule(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        showings = np.tile(np.arange(self.stimuli).repeat(self.repeats), (self.blocks, 1))
        shown = rng.permuted(showings, axis=1).ravel()
        block = np.arange(self.blocks).repeat(self.stimuli * self.repeats)
        stimulus = block * self.stimuli + shown
        context = stimulus % len(CONTEXTS)
        return {
            "block": block + 1,
            "stimulus": stimulus + 1,
            "valence": PAYS[context],
            "right_action": RIGHT_ACTION[context],
        }

    def respond(self, role: str, trial: Played) -> xp.Array:
        right = trial["choice"] @ trial["right_action"]
        ranked = noisy_A(self.win_chance, [1 - right, right])
        return ranked if self.signalled else _signed(ranked, trial["valence"])

    def recorded(self, trials: Trials, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Each stimulus's likeliest right action, and its valence, going by its outcomes."""
        table = trials.table
        order, fresh = lived_order(table, self.reset, table["stimulus"])
        stimulus = (fresh.cumsum() - 1)[order.argsort()]
        choice, outcome = table["choice"].to_numpy(), table["outcome"].to_numpy()
        seen = (choice != BLANK) & (outcome != BLANK)
        if self.signalled:
            pays, better = table["valence"].to_numpy(), outcome
        else:
            pays = (np.bincount(stimulus, seen * (outcome - 1)) > 0)[stimulus] * 1
            better = outcome > pays
        for_going = np.bincount(stimulus, seen * np.where(choice == better, 1, -1))
        go = for_going + rng.uniform(-0.5, 0.5, len(for_going)) > 0
        return {"valence": pays, "right_action": np.eye(2)[go[stimulus] * 1]}

    def signatures(self, behaviour: Behaviour) -> list[Signature]:
        choice, right = behaviour["choice"], behaviour["right_action"]
        context = (2 * (1 - behaviour["valence"]) + right[:, 0]).astype(int)
        return [
            Signature("accuracy", picked(choice, right), "cue", context, CONTEXTS),
            *(
                patterns.over_time(
                    behaviour,
                    f"go rate, {name.replace('_', ' ')}",
                    only(choice, context == index),
                    "showing",
                )
                for index, name in enumerate(CONTEXTS)
            ),
        ]


def _signed(ranked: xp.Array, pays: xp.Array) -> xp.Array:
    """The chances of (loss, nothing, win), from those of (worse, better)."""
    worse, better = ranked
    return xp.array([(1 - pays) * worse, pays * worse + (1 - pays) * better, pays * better])


def _stimulus_model(
    p: Values, hidden: Factor, outcome: Column, A: xp.Array, values: xp.Array
) -> POMDP:
    forgetting = redrawing_B(p.forgetting_rate, hidden.D)
    C = precise_C(p.preference_precision, values)
    return POMDP(
        factors=[replace(hidden, B=forgetting, changes="trial", carry=True)],
        modalities=[Modality("outcome", outcome.levels, A=A, given=(hidden.name, ACTION), C=C)],
        actions=ACTIONS,
        E=xp.softmax([0, p.go_bias]),
        policy_precision=p.policy_precision,
    )
