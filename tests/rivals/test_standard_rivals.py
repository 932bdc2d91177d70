"""The shared rivals, stickiness and lapses, against calculations by hand."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import cpfit
from cpfit.agents.steps import Binding, replaying
from cpfit.describe import describe_task
from cpfit.engine.graph import TracedStep

# Option 1 wins, option 1 loses, a miss, and option 2 wins.
TRIALS = pd.DataFrame(
    {"participant": "a", "choice": [1, 1, None, 2, 3], "outcome": [1, 0, None, 1, 0]}
)


def replay(agent, **values):
    return cpfit.Model("reversal", agent, settings={"options": 3}).replay(TRIALS, values)


def probabilities(agent, **values):
    return replay(agent, **values).filter(like="p_choice").to_numpy()


@pytest.mark.parametrize(
    ("agent", "values", "last"),
    [
        ("rw", {"learning_rate": 0.5}, [0.375, 0.75, 0.5]),
        ("rw_dual", {"learning_rate_win": 0.5, "learning_rate_loss": 0.2}, [0.6, 0.75, 0.5]),
        # Option 1 fades twice: during the miss, and while option 2 is chosen.
        ("rw_decay", {"learning_rate": 0.5, "decay_rate": 0.5}, [0.46875, 0.75, 0.5]),
        ("rw_fictitious", {"learning_rate": 0.5}, [0.1875, 0.8125, 0.3125]),
    ],
)
def test_values_after_four_trials(agent, values, last):
    row = replay(agent, inverse_temperature=3, **values).iloc[-1]
    np.testing.assert_allclose(row.filter(like="value_").astype(float), last)
    assert row["loglik"] == pytest.approx(np.log(softmax(3 * np.array(last))[2]))
    assert row["prediction_error"] == pytest.approx(-last[2])


def test_win_stay_lose_shift_remembers_across_a_miss():
    after_loss = [0.4, 0.3, 0.3]
    expected = [[1 / 3] * 3, [0.9, 0.05, 0.05], after_loss, after_loss, [0.05, 0.9, 0.05]]
    np.testing.assert_allclose(probabilities("wsls", win_stay=0.9, lose_shift=0.6), expected)


def test_epsilon_greedy_shares_ties():
    expected = [[1 / 3] * 3, [0.8, 0.1, 0.1], [0.1, 0.45, 0.45]]
    np.testing.assert_allclose(probabilities("epsilon_greedy", exploration_rate=0.3)[:3], expected)


def test_guessing_scores_only_the_choices_made():
    assert replay("guess")["loglik"].sum() == pytest.approx(4 * np.log(1 / 3))


@pytest.mark.parametrize("agent", ["active_inference", "rw", "wsls", "guess"])
def test_stickiness_and_then_lapses_alter_any_agent(agent):
    last = np.vstack([np.zeros(3), np.eye(3)[[0, 0, 0, 1]]])
    sticky = softmax(np.log(probabilities(agent)) + 0.7 * last, axis=1)
    both = probabilities(agent, stickiness=0.7, lapse_rate=0.2)
    np.testing.assert_allclose(both, 0.8 * sticky + 0.2 / 3)


def test_a_lapse_rate_of_zero_keeps_tiny_probabilities():
    without = replay("rw", inverse_temperature=1e4)["loglik"]
    assert without.min() < -1000
    np.testing.assert_allclose(
        replay("rw", inverse_temperature=1e4, lapse_rate=0)["loglik"], without
    )


def test_a_lapse_never_picks_what_is_ruled_out():
    trials = pd.DataFrame({"participant": "a", "choice1": ["left"], "outcome": [1]})
    trials[["hint", "choice2"]] = None
    row = cpfit.Model("hint", "rw").replay(trials, {"idle_chance": 0, "lapse_rate": 0.5}).iloc[0]
    assert (row["p_choice1_start"], row["p_choice1_left"]) == (0, pytest.approx(1 / 3))


@pytest.mark.parametrize("agent", ["active_inference", "rw"])
def test_habits_that_are_off_cost_no_operation(agent):
    model = cpfit.Model("reversal", agent)

    def operations(agent):
        step = TracedStep(replaying(model.task, agent, Binding(model.free, model.fixed))).step(
            False
        )
        return len(step.needed(step.outputs["outputs"], "state"))

    assert operations(model.agent) == operations(model.task.agents()[agent])


def test_an_impossible_observation_is_reported_through_the_wrapper():
    trials = pd.DataFrame({"participant": "a", "choice": 2, "outcome": [1] * 20 + [0]})
    model = cpfit.Model("reversal", fix={"outcome_accuracy": 1, "outcome_bias": 0, "hazard": 0})
    with pytest.raises(cpfit.ModelError, match="trial 21"):
        model.loglik(trials)


@pytest.mark.parametrize("name", ["reversal", "bandit", "hint", "two_step", "go_nogo", "trust"])
def test_each_agent_has_a_description_of_its_own(name):
    task = cpfit.load_task(name)
    lines = [line for line in describe_task(task).splitlines() if line.startswith("Agent ")]
    assert len({line.split(": ", 1)[1] for line in lines}) == len(task.agents())
    assert {"rw", "guess"} <= set(task.agents())
