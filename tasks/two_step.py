"""The two-step task, in the form that Kool et al. (2016) and Feher da Silva and Hare (2020) ran."""

import itertools
from typing import ClassVar

import numpy as np

from cpfit import parameters, xp
from cpfit.agents.active_inference import ActiveInference, Choose, See
from cpfit.agents.protocol import Agent, State
from cpfit.agents.rivals import Guess
from cpfit.agents.trial import Played, Trial
from cpfit.data.columns import BLANK, Column, win_or_loss
from cpfit.data.trials import Trials
from cpfit.errors import ModelError
from cpfit.parameters import Parameter, Values
from cpfit.pomdp import ACTION, POMDP, Counts, Factor, Modality, Weights, noisy_A, precise_C
from cpfit.signatures import Behaviour, Signature, only
from cpfit.task import Setting, Task
from cpfit.tasks import two_step_gijsen
from cpfit.tasks.two_step_learners import ARMS, OPTIONS, TRANSITION_ACCURACY, learners

PLACES = ("start", *OPTIONS, *ARMS)
PLANS = {"1": (0, 0), "2": (1, 1), "1 or 2": (0, 1), "2 or 1": (1, 0)}
"""Each action, and the option that it takes in each second-stage state. The last two let a policy
depend on where the first move leads."""
_FROM_ZERO = ("0", "1")

PARAMETERS = (
    parameters.POLICY_PRECISION.but(default=1),
    parameters.FORGETTING_RATE.but(default=0.2, free=True, prior=None),
    Parameter(
        "prior_win_chance", 0.5, 0, 1, symbol="r₀", meaning="an untried arm's chance of a win (A)"
    ),
    parameters.STICKINESS.but(free=True, meaning="the logit of the most recent first choice (E)"),
    parameters.PREFERENCE_PRECISION.but(
        default=6, free=False, meaning="the logit of a win, a loss being 0 (C)"
    ),
    parameters.LEARNING_RATE.but(default=1, free=False, prior="Around(0.5, 1)"),
    Parameter(
        "initial_count",
        1,
        0,
        symbol="a₀",
        meaning="each arm's wins plus losses at the start; more means less curiosity",
        free=False,
    ),
    TRANSITION_ACCURACY,
)

# Once the state is known, the last two plans only repeat the first two.
SCRIPT = (Choose("choice1"), See("state"), Choose("choice2", among_levels=True), See("outcome"))


class TwoMoves(ActiveInference):
    """Active inference over both moves, with each arm's chance of a win learned as counts."""

    def step(self, p: Values, state: State, trial: Trial) -> State:
        counts = self.pomdp(p).modality("outcome").A.total(state["a:outcome"])
        trial.report("win_chance", xp.normalise(counts)[-1, -len(ARMS) :], ARMS)
        return super().step(p, state, trial)


class TwoStep(Task):
    """Two-step task: a first choice leads, usually, to one of two pairs of drifting bandits."""

    name = "two_step"
    sides = Setting(False, "whether the data say which first-stage option stood on the left")
    trials = Setting(200, "simulated trials", 1, 100_000)
    common_chance = Setting(0.7, "true chance that choice 1 leads to state 1, and 2 to 2", 0, 1)
    drift = Setting(0.025, "true SD of each trial's change in an arm's chance of a win", 0, 1)
    lowest_chance = Setting(0.25, "true lower limit of an arm's chance of a win", 0, 1)
    highest_chance = Setting(0.75, "true upper limit of an arm's chance of a win", 0, 1)

    accounts: ClassVar = {
        "active_inference": (
            "It planned both moves through the transitions, and learned each arm's chance of a "
            "win as Dirichlet counts that faded."
        ),
        "hybrid": (
            "It chose by a weighted mix of model-based and model-free values (Daw et al., 2011), "
            "in the form of Kool et al. (2016)."
        ),
        "hybrid_by_stage": (
            "It chose by a weighted mix of model-based and model-free values, with a learning "
            "rate and a temperature for each stage (Daw et al., 2011)."
        ),
        "gijsen": (
            "It was the active-inference model of Gijsen et al. (2022), which learns each arm as "
            "counts that fade with time, with sampling and with surprise."
        ),
    }

    def columns(self) -> list[Column]:
        left = Column(
            "left_option",
            "input",
            OPTIONS,
            "the first-stage option on the left, coded as choice1 is",
            headers=("stim_1_left", "isymbol_lft"),
            codings=(OPTIONS, _FROM_ZERO),
        )
        return [
            *[left] * self.sides,
            Column(
                "choice1",
                "choice",
                OPTIONS,
                "the first-stage option (the stimulus, not its side)",
                headers=("level1_choice", "choice_1", "action1"),
            ),
            Column(
                "state",
                "observation",
                OPTIONS,
                "the second-stage state that it led to",
                headers=("state2", "final_state", "second_state"),
                codings=(OPTIONS, _FROM_ZERO, ("2", "3")),
                recipes=("(level2_choice + 1) // 2",),
            ),
            Column(
                "choice2",
                "choice",
                OPTIONS,
                "the option chosen in that state",
                headers=("choice_2", "action2"),
                recipes=("2 - level2_choice % 2",),
            ),
            win_or_loss(),
        ]

    def agents(self) -> dict[str, Agent]:
        return {
            "active_inference": TwoMoves(self.pomdp, PARAMETERS, script=SCRIPT),
            **two_step_gijsen.AGENTS,
            **learners(self.sides),
            "guess": Guess(),
        }

    def pomdp(self, p: Values) -> POMDP:
        place = np.eye(len(PLACES))
        start, states, arms = place[0], place[1:3], place[3:].reshape(2, 2, -1)

        # (next place, mapping, action). The first move has no use for the last two actions.
        common = np.array([[states[m ^ a % 2] for a in range(len(PLANS))] for m in range(2)])
        reached = p.transition_accuracy * common + (1 - p.transition_accuracy) * common[::-1]
        first = reached.transpose(2, 0, 1)[:, None] * np.ones((len(PLACES), 1, 1))
        second = np.tile(place[:, :, None, None], (2, len(PLANS)))
        for state, (action, plan) in itertools.product(range(2), enumerate(PLANS.values())):
            second[:, 1 + state, :, action] = arms[state, plan[state], :, None]

        at_arm = arms.sum(axis=(0, 1))
        prior = [1 - at_arm, (1 - p.prior_win_chance) * at_arm, p.prior_win_chance * at_arm]
        counts = Counts(p.initial_count * xp.array(prior), p.learning_rate, p.forgetting_rate)
        return POMDP(
            factors=[
                Factor("mapping", ("same", "crossed"), carry=True),
                Factor(
                    "place",
                    PLACES,
                    D=start,
                    B=lambda move: (first, second)[move],
                    given=("place", "mapping", ACTION),
                ),
            ],
            modalities=[
                Modality("state", ("none", *OPTIONS), A=[start + at_arm, *states], given=["place"]),
                Modality(
                    "outcome",
                    ("none", "loss", "win"),
                    A=counts,
                    given=["place"],
                    C=precise_C(p.preference_precision, [0, 0, 1]),
                ),
            ],
            actions=tuple(PLANS),
            policies=list(itertools.product(OPTIONS, PLANS)),
            stickiness=p.stickiness,
            policy_precision=p.policy_precision,
            # The state is always shown, so every policy reveals as much about it as any other.
            weights=Weights(information=0),
        )

    def schedule(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        low, width = self.lowest_chance, self.highest_chance - self.lowest_chance
        if width <= 0:
            raise ModelError(f"lowest_chance={low:g} must be below highest_chance. Change either.")
        steps = rng.normal(0, self.drift, (self.trials, 2, 2))
        walk = rng.uniform(0, width, (2, 2)) + steps.cumsum(axis=0)
        reflected = width - abs(walk % (2 * width) - width)
        return {"win_chances": low + reflected, "left_option": rng.integers(2, size=self.trials)}

    def respond(self, role: str, trial: Played) -> xp.Array:
        if role == "state":
            return noisy_A(self.common_chance, trial["choice1"])
        win = trial["state"] @ trial["win_chances"] @ trial["choice2"]
        return [1 - win, win]

    def recorded(self, trials: Trials, rng: np.random.Generator) -> dict[str, np.ndarray]:
        return {"left_option": trials.table["left_option"].to_numpy()} if self.sides else {}

    def signatures(self, behaviour: Behaviour) -> list[Signature]:
        first, state, outcome = (behaviour[role] for role in ("choice1", "state", "outcome"))
        # Which state an option usually leads to differs between people, so it is counted.
        game, same = behaviour.fresh.cumsum(), (first == state) * 2 - 1
        is_rare = same * np.bincount(game, same * (state != BLANK))[game] < 0
        kind = np.where(outcome == BLANK, BLANK, 2 * (1 - outcome) + is_rare)
        kinds = ("win, common", "win, rare", "loss, common", "loss, rare")
        again = only(behaviour.stays(behaviour["choice2"]), state == behaviour.previous(state))
        last, levels = behaviour.previous(outcome), behaviour.levels("outcome")
        return [
            Signature(
                "stay probability",
                behaviour.stays(first),
                "last trial",
                behaviour.previous(kind),
                kinds,
            ),
            Signature("second-stage stay probability", again, "last outcome there", last, levels),
        ]
