"""The T-maze of SPM12's DEM_demo_MDP_X."""

from typing import ClassVar

import numpy as np

from cpfit import parameters, xp
from cpfit import signatures as patterns
from cpfit.agents.active_inference import ActiveInference, Choose, See
from cpfit.agents.protocol import Agent
from cpfit.agents.trial import Played
from cpfit.data.columns import Column, win_or_loss
from cpfit.parameters import Parameter, Values
from cpfit.pomdp import ACTION, POMDP, Counts, Factor, Modality, noisy_A, precise_C
from cpfit.signatures import Behaviour, Signature
from cpfit.task import Setting, Task

ARMS = ("left", "right")
PLACES = ("centre", *ARMS, "cue")
SIGHTS = ("centre", "left arm", "right arm", *ARMS)
"""The last two are what the cue says."""
POLICIES = [(a, b) for a in PLACES for b in PLACES if a not in ARMS or a == b]
SCRIPT = [
    event
    for move in "12"
    for event in (
        Choose(f"choice{move}"),
        See("sight", f"cue{move}"),
        See("outcome", f"outcome{move}"),
    )
]
PARAMETERS = (
    parameters.POLICY_PRECISION.but(default=1),
    # Fixed, because it trades off against the policy precision.
    parameters.PREFERENCE_PRECISION.but(
        default=6, free=False, meaning="the logit of a reward, and minus that of a punishment (C)"
    ),
    parameters.LEARNING_RATE.but(
        default=1, upper=np.inf, meaning="the count that a trial adds to D"
    ),
    Parameter(
        "restlessness", 1, symbol="r", meaning="minus the logit of the centre (C)", free=False
    ),
    parameters.OUTCOME_ACCURACY.but(
        default=0.98, free=False, meaning="the chance of a reward in the baited arm (A)"
    ),
    parameters.ACTION_PRECISION.but(free=False),
    parameters.FORGETTING_RATE,
)


class TMaze(Task):
    """T-maze: in two moves, gamble on an arm at once or first visit a cue to the baited one."""

    trials = Setting(32, "simulated trials", 1, 100_000)
    left_chance = Setting(0.75, "true chance that the left arm is baited on a trial", 0, 1)
    win_chance = Setting(
        0.98, "true chance that the baited arm rewards and the other punishes", 0, 1
    )

    accounts: ClassVar = {
        "active_inference": (
            "Its hidden states were its place and the baited arm. It planned two moves ahead and "
            "learned which arm tends to be baited, as in the demonstration DEM_demo_MDP_X of "
            "SPM12."
        ),
    }

    def columns(self) -> list[Column]:
        columns = []
        for move, ordinal in (("1", "first"), ("2", "second")):
            choice, cue = f"choice{move}", f"cue{move}"
            columns += [
                Column(choice, "choice", PLACES, f"the place after the {ordinal} move"),
                Column(cue, "observation", ARMS, "the arm cued", only_after={choice: ("cue",)}),
                win_or_loss(f"outcome{move}", only_after={choice: ARMS}),
            ]
        return columns

    def agents(self) -> dict[str, Agent]:
        return {"active_inference": ActiveInference(self.pomdp, PARAMETERS, script=SCRIPT)}

    def pomdp(self, p: Values) -> POMDP:
        # Each is a table of where things lead, turned into one-hot columns.
        B = np.eye(4)[:, [[0, 1, 2, 3], [1, 1, 1, 1], [2, 2, 2, 2], [0, 1, 2, 3]]]
        sights = np.eye(5)[:, [[0, 0], [1, 1], [2, 2], [3, 4]]]
        in_arm = np.array([[0], [1], [1], [0]])
        baited = np.eye(4, 2, -1)
        paid = noisy_A(p.outcome_accuracy, [1 - baited, baited]) * in_arm
        given = ("place", "baited")
        d = Counts([2, 2], p.learning_rate, p.forgetting_rate)
        return POMDP(
            factors=[
                Factor("place", PLACES, D=[1, 0, 0, 0], B=B, given=("place", ACTION)),
                Factor("baited", ARMS, D=d),
            ],
            modalities=[
                Modality("sight", SIGHTS, A=sights, given=given, C=-p.restlessness * np.eye(5)[0]),
                Modality(
                    "outcome",
                    ("none", "loss", "win"),
                    A=[(1 - in_arm) * np.ones(2), *paid],
                    given=given,
                    C=precise_C(p.preference_precision, [0, -1, 1]),
                ),
            ],
            actions=PLACES,
            policies=POLICIES,
            policy_precision=p.policy_precision,
            action_precision=p.action_precision,
        )

    def schedule(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        return {"baited": np.eye(2)[(rng.random(self.trials) >= self.left_chance).astype(int)]}

    def respond(self, role: str, trial: Played) -> xp.Array:
        if role.startswith("cue"):
            return trial["baited"]
        found = trial[f"choice{role[-1]}"][1:3] @ trial["baited"]
        return noisy_A(self.win_chance, [1 - found, found])

    def signatures(self, behaviour: Behaviour) -> list[Signature]:
        first, second, cue = (behaviour[role] for role in ("choice1", "choice2", "cue1"))
        return [
            patterns.distribution("first move", first, PLACES),
            patterns.over_time(behaviour, "visits to the cue", first == PLACES.index("cue")),
            Signature("moves to the cued arm", second - 1 == cue, "cue", cue, ARMS),
        ]
