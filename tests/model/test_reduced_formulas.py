"""The general agent against the formulas that each task reduces to on paper."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import cpfit


def one_person(task, settings=None, missed="wait", **columns):
    length = len(next(iter(columns.values())))
    table = pd.DataFrame({"participant": "a", "trial": range(length), **columns})
    return cpfit.read_trials(table, task, settings=settings, missed=missed)


def random_trials(task, options, length, missing=0.0, missed="wait", seed=0, **columns):
    rng = np.random.default_rng(seed)
    choices, wins = rng.integers(options, size=length), rng.integers(2, size=length)
    present = rng.random(length) >= missing
    choice, outcome = (np.where(present, x.astype(str), "") for x in (choices + 1, wins))
    settings = {"options": options}
    trials = one_person(task, settings, missed, choice=choice, outcome=outcome, **columns)
    return trials, np.where(present, choices, -1), wins


def probabilities(model, trials, values=None, role="choice"):
    return model.replay(trials, values).filter(like=f"p_{role}_").to_numpy()


def test_two_option_reversal_is_a_logistic_function_of_the_belief():
    gamma, c, accuracy, hazard, bias, stickiness = 1.7, 2.3, 0.72, 0.13, 0.9, 0.4
    trials, choices, wins = random_trials("reversal", 2, 60, missing=0.15)
    belief, last, expected = expit(bias), 0, []
    for choice, win in zip(choices, wins, strict=True):
        expected.append(
            expit(gamma * c * (2 * accuracy - 1) * (2 * belief - 1) + stickiness * last)
        )
        if choice >= 0:
            favours_first = accuracy if (choice == 0) == bool(win) else 1 - accuracy
            belief = expit(np.log(belief / (1 - belief) * favours_first / (1 - favours_first)))
            last = 1 - 2 * choice
        belief = belief * (1 - hazard) + (1 - belief) * hazard
    values = {
        "policy_precision": gamma,
        "preference_precision": c,
        "outcome_accuracy": accuracy,
        "hazard": hazard,
        "prior_bias": bias,
        "stickiness": stickiness,
    }
    model = cpfit.Model("reversal")
    np.testing.assert_allclose(probabilities(model, trials, values)[:, 0], expected, rtol=1e-12)
    chances = np.where(choices == 0, expected, 1 - np.array(expected))[choices >= 0]
    [[_, count, loglik]] = model.loglik(trials, values).to_numpy()
    assert (count, loglik) == (len(chances), pytest.approx(np.log(chances).sum(), abs=1e-10))


def test_a_bias_in_A_moves_the_logit_of_a_win_whichever_option_is_good():
    bias, accuracy, hazard = 1.3, 0.8, 0.15
    trials, choices, wins = random_trials("reversal", 2, 40, missing=0)
    win = expit(bias + np.log(accuracy / (1 - accuracy)) * (2 * np.eye(2) - 1))  # (choice, good)

    def entropy(p):
        return -p * np.log(p) - (1 - p) * np.log(1 - p)

    belief, expected = np.array([0.5, 0.5]), []
    for choice, won in zip(choices, wins, strict=True):
        worth = (
            3 * (2 * accuracy - 1) / np.ptp(win) * win @ belief
            + entropy(win @ belief)
            - entropy(win) @ belief
        )
        expected.append(expit(2 * (worth[0] - worth[1])))
        belief = belief * (win[choice] if won else 1 - win[choice])
        belief = (belief * (1 - hazard) + belief[::-1] * hazard) / belief.sum()
    values = {"policy_precision": 2, "outcome_bias": bias, "hazard": hazard}
    ours = probabilities(cpfit.Model("reversal"), trials, values)[:, 0]
    np.testing.assert_allclose(ours, expected, rtol=1e-12)


def test_real_reversal_data_have_the_log_likelihood_that_pymdp_gives(real_data):
    link = np.array([0.5, 1, 0, -1]) + 0.5 * np.random.default_rng(0).normal(size=(406, 4))
    values = pd.DataFrame(
        {
            "participant": range(1, 407),
            "policy_precision": np.exp(link[:, 0]),
            "preference_precision": np.exp(link[:, 1]),
            "outcome_accuracy": 0.5 + 0.5 * expit(link[:, 2]),
            "hazard": expit(link[:, 3]) * 2 / 3,
        }
    ).melt("participant", var_name="parameter")
    table = cpfit.Model("reversal").loglik(real_data / "reversal_zorowitz2023/trials.csv", values)
    assert table["loglik"].sum() == pytest.approx(-32412.938187, abs=1e-6)


def test_bandit_ties_after_a_win_and_leaves_after_a_loss():
    model, settings = cpfit.Model("bandit"), {"options": 3}
    after = [
        probabilities(model, one_person("bandit", settings, choice=[1, 3], outcome=[first, "win"]))[
            1
        ]
        for first in ("win", "loss")
    ]
    np.testing.assert_allclose(after[0], 1 / 3)
    assert after[1][0] == pytest.approx(0.000168, abs=5e-7)


BANDIT = {
    "action_precision": 1.3,
    "reward_sensitivity": 2.5,
    "learning_rate_win": 0.4,
    "learning_rate_loss": 0.2,
    "initial_count": 0.6,
}


@pytest.mark.parametrize("rule", ["wait", "skip"])
def test_bandit_follows_its_counts_through_blocks_misses_and_forced_choices(rule):
    alpha, reward, win_rate, loss_rate, initial = BANDIT.values()
    blocks, forced = np.arange(80) // 20, np.arange(80) % 20 < 2
    trials, choices, wins = random_trials("bandit", 3, 80, 0.15, rule, block=blocks, forced=forced)
    expected = 0
    for t, (choice, win) in enumerate(zip(choices, wins, strict=True)):
        if t % 20 == 0:
            counts = np.full((2, 3), initial)
        if choice >= 0 and not forced[t]:
            expected += np.log(softmax(alpha * (reward * counts[1] + 1) / counts.sum(0))[choice])
        if choice >= 0 or rule == "wait":
            counts = initial + 0.9 * (counts - initial)
        if choice >= 0:
            counts[win, choice] += win_rate if win else loss_rate
    loglik = cpfit.Model("bandit").loglik(trials, BANDIT | {"forgetting_rate": 0.1})["loglik"]
    assert loglik.item() == pytest.approx(expected, abs=1e-10)


def test_bandit_has_only_four_identifiable_combinations():
    trials, *_ = random_trials("bandit", 3, 30)
    scaled = {name: value * (0.5 if "reward" in name else 2) for name, value in BANDIT.items()}
    first, second = (probabilities(cpfit.Model("bandit"), trials, v) for v in (BANDIT, scaled))
    np.testing.assert_allclose(first, second, rtol=1e-12)


def hint_trials(*rows):
    columns = ["choice1", "hint", "choice2", "outcome"]
    return one_person("hint", **dict(zip(columns, zip(*rows, strict=True), strict=True)))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({}, [0.0503, 0.4025, 0.2736, 0.2736]),
        ({"action_precision": 4}, [0.0002, 0.7009, 0.1495, 0.1495]),
        ({"risk_seeking": 8}, [np.nan, 0.2109, np.nan, np.nan]),
    ],
)
def test_first_move_of_the_hint_task(values, expected):
    trials, values = hint_trials(("left", "", "", "win")), {"policy_precision": 1, **values}
    [first_move] = probabilities(cpfit.Model("hint"), trials, values, "choice1")
    known = np.isfinite(expected)
    np.testing.assert_allclose(first_move[known], np.array(expected)[known], atol=5e-5)


def test_hint_task_scores_the_second_move_and_learns_D():
    trials = hint_trials(
        ("hint", "right", "left", "loss"),
        ("left", "", "", "win"),
        ("", "", "", ""),
        ("start", "", "", ""),
        ("right", "", "", "win"),
    )
    values = {"policy_precision": 1.5, "prior_bias": 0.7, "hint_accuracy": 0.9}
    replayed = cpfit.Model("hint").replay(trials, values | {"forgetting_rate": 0.2})

    initial = counts = 0.5 * softmax([0.7, 0])
    evidence = [np.array([0.1, 0.9]) * [0.2, 0.8], [0.8, 0.2], None, [1, 1], [0.2, 0.8]]
    for belief, likelihood in zip(replayed["belief_better_left"], evidence, strict=True):
        assert belief == pytest.approx(counts[0] / counts.sum())
        posterior = 0 if likelihood is None else counts * likelihood / (counts @ likelihood)
        counts = initial + 0.8 * (counts - initial) + 0.5 * posterior

    # Both machines are equally informative, so only the halved prize of 2 and the loss count.
    left_better = initial[0] * 0.1 / (initial @ [0.1, 0.9])
    left = expit(1.5 * (2 + 1) * 0.6 * (2 * left_better - 1))
    first = replayed.iloc[0]
    assert first["loglik"] == pytest.approx(np.log(first["p_choice1_hint"] * left))


@pytest.mark.parametrize("task", ["reversal", "bandit"])
def test_simulated_histories_are_as_frequent_as_enumeration_says(task):
    """Every history of three choices, given that the first two outcomes were a win and a loss."""
    length = {"trials": 3} if task == "reversal" else {"blocks": 1, "block_length": 3}
    model = cpfit.Model(task, settings={"options": 2, **length})
    values = {"policy_precision" if task == "reversal" else "action_precision": 0.5}
    values |= {p.name: p.default for p in model.free if p.name not in values}
    histories = list(itertools.product("12", repeat=3))
    rows = [
        ("".join(history), t, choice, "101"[t])
        for history in histories
        for t, choice in enumerate(history)
    ]
    table = pd.DataFrame(rows, columns=["participant", "trial", "choice", "outcome"])
    assert np.exp(model.loglik(table, values)["loglik"]).sum() == pytest.approx(1)

    simulated = cpfit.simulate(model, 20_000, values=values, random_seed=1).table
    choices, outcomes = (
        simulated[role].to_numpy(str).reshape(-1, 3) for role in ("choice", "outcome")
    )
    replayed = model.replay(table, values).set_index(["participant", "trial"])
    for opening in itertools.product("12", repeat=2):
        matching = (choices[:, :2] == opening).all(1) & (outcomes[:, :2] == ["1", "0"]).all(1)
        chance = replayed.loc[("".join(opening) + "1", 2), "p_choice_1"]
        error = np.sqrt(chance * (1 - chance) / matching.sum())
        assert abs((choices[matching, 2] == "1").mean() - chance) < 4 * error
