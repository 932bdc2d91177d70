"""`cpfit.simulate` against a plain NumPy loop over trials: python benchmarks/simulation.py

Both play the reversal task with the same agent. The loop is written out by hand from A, B and C,
as a lab's own script would be. cpfit's time includes drawing people and building their table.
"""

import numpy as np
from timing import REVERSAL, side_by_side

import cpfit
from cpfit.studies.simulation import Cohort

LENGTHS, RUN = (160, 640), 20
IN_A_LOOP, IN_CPFIT = 20, 2000
VALUES = {"policy_precision": 3.0, "outcome_accuracy": 0.8, "hazard": 0.1}
TARGET = 100


def softmax(x: np.ndarray) -> np.ndarray:
    weights = np.exp(x - x.max())
    return weights / weights.sum()


def plain_loop(people: int, trials: int, rng: np.random.Generator) -> float:
    """The share of trials that were won."""
    precision, accuracy, hazard = VALUES.values()
    win = np.where(np.eye(2), accuracy, 1 - accuracy)
    A = np.stack([1 - win, win], axis=1)  # (action, outcome, state)
    B = np.where(np.eye(2), 1 - hazard, hazard)
    log_C = np.log(softmax(np.array([0.0, 3.0])))
    outcomes = np.zeros((people, trials), int)
    for person in range(people):
        belief, first = np.full(2, 0.5), rng.integers(2)
        for trial in range(trials):
            G = np.zeros(2)
            for action in range(2):
                predicted = A[action] @ belief
                risk = predicted @ (np.log(predicted) - log_C)
                ambiguity = -(A[action] * np.log(A[action])).sum(axis=0) @ belief
                G[action] = risk + ambiguity
            choice = rng.choice(2, p=softmax(-precision * G))
            is_good = choice == (first + trial // RUN) % 2
            outcomes[person, trial] = outcome = int(rng.random() < (0.8 if is_good else 0.2))
            belief = A[choice, outcome] * belief
            belief = B @ (belief / belief.sum())
    return outcomes.mean()


def compare(trials: int) -> None:
    model, rng = (
        cpfit.Model("reversal", settings={"trials": trials}, **REVERSAL),
        np.random.default_rng(1),
    )

    def ours() -> Cohort:
        return cpfit.simulate(model, IN_CPFIT, values=VALUES, random_seed=1)

    won = ours().trials.table["outcome"].mean()
    won_in_loop = plain_loop(50, trials, rng)
    print(f"{trials} trials a person. Won: {won_in_loop:.3f} in the loop, {won:.3f} in cpfit")
    seconds = side_by_side(
        {"loop": lambda: plain_loop(IN_A_LOOP, trials, rng), "cpfit": ours}, rounds=5
    )
    loop, fast = seconds["loop"] / IN_A_LOOP / trials, seconds["cpfit"] / IN_CPFIT / trials
    print(f"A trial takes {loop * 1e6:.1f} us in the loop, and {fast * 1e6:.3f} us in cpfit")
    print(f"{loop / fast:.0f} times faster (target {TARGET})")


if __name__ == "__main__":
    for length in LENGTHS:
        compare(length)
