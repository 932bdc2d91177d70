"""Hand-written JAX. Each function is the log-likelihood of one sequence of trials.

`link` holds its person's parameters on the link scale, in the order of cpfit's model.
"""

import os
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
from jax.nn import log_sigmoid, log_softmax, one_hot, sigmoid

jax.config.update("jax_enable_x64", True)

type Data = Mapping[str, Any]


def entropy(chance: Any) -> Any:
    return -chance * jnp.log(chance) - (1 - chance) * jnp.log1p(-chance)


def reversal(link: Any, data: Data) -> Any:
    gamma, accuracy, hazard = jnp.exp(link[0]), (1 + sigmoid(link[1])) / 2, sigmoid(link[2])

    def trial(belief: Any, seen: Any) -> Any:
        choice, win = seen
        chance = (1 - accuracy) + (2 * accuracy - 1) * belief
        loglik = choice @ log_softmax(gamma * (3 * chance + entropy(chance)))
        belief *= jnp.where(choice == win, accuracy, 1 - accuracy)
        belief /= belief.sum()
        return belief + hazard * ((1 - belief) / 2 - belief), loglik

    seen = one_hot(data["choice"], 3), data["outcome"]
    return jax.lax.scan(trial, jnp.full(3, 1 / 3), seen)[1].sum()


def reversal_rw(link: Any, data: Data) -> Any:
    beta, rate = jnp.exp(link[0]), sigmoid(link[1])

    def trial(values: Any, seen: Any) -> Any:
        choice, win = seen
        return values + choice * rate * (win - values), choice @ log_softmax(beta * values)

    seen = one_hot(data["choice"], 3), data["outcome"]
    return jax.lax.scan(trial, jnp.full(3, 0.5), seen)[1].sum()


def two_step(link: Any, data: Data) -> Any:
    beta, (rate, trace, weight), (sticky, side_sticky) = (
        jnp.exp(link[0]),
        sigmoid(link[1:4]),
        link[4:],
    )
    # +1 for the first option, and -1 for the second.
    first, second, left = (1 - 2 * data[name] for name in ("choice1", "choice2", "left_option"))
    last, last_side = (jnp.pad(signs[:-1], (1, 0)) for signs in (first, first * left))

    def trial(values: Any, seen: Any) -> Any:
        (cached, arms), (choice, state, arm, win, same) = values, seen
        best = jnp.maximum(arms[::2], arms[1::2])
        lead = weight * (2 * same - 1) * (best[0] - best[1]) + (1 - weight) * (
            cached[0] - cached[1]
        )
        arm_lead = jnp.where(state, arms[2] - arms[3], arms[0] - arms[1])
        expected = (arm * arms).sum()
        error1, error2 = expected - (choice * cached).sum(), win - expected
        after = cached + choice * rate * (error1 + trace * error2), arms + arm * rate * error2
        return after, (lead, arm_lead)

    arm = one_hot(2 * data["state"] + data["choice2"], 4)
    seen = one_hot(data["choice1"], 2), data["state"], arm, data["outcome"], data["same_chance"]
    lead, arm_lead = jax.lax.scan(trial, (jnp.zeros(2), jnp.zeros(4)), seen)[1]
    lead += sticky * last + side_sticky * last_side * left
    loglik = log_sigmoid(first * beta * lead) + log_sigmoid(second * beta * arm_lead)
    return (data["valid"] * loglik).sum()


def go_nogo(link: Any, data: Data) -> Any:
    gamma, congruent, bias, forgetting = jnp.exp(link[0]), sigmoid(link[1]), link[2], link[3]
    prior = jnp.where(data["valence"][0], congruent, 1 - congruent)

    def trial(go_is_right: Any, evidence: Any) -> Any:
        joint = go_is_right * evidence
        after = joint / (joint + (1 - go_is_right) * (1 - evidence))
        return after + sigmoid(forgetting) * (prior - after), go_is_right

    beliefs = jax.lax.scan(trial, prior, jnp.where(data["choice"] == data["outcome"], 0.8, 0.2))[1]
    logit = bias + gamma * 2 * 0.6 * (2 * beliefs - 1)
    return (data["valid"] * log_sigmoid((2 * data["choice"] - 1) * logit)).sum()


def hint(link: Any, data: Data) -> Any:
    (gamma, c), left, accuracy = jnp.exp(link[:2]), sigmoid(link[2]), (1 + sigmoid(link[3])) / 2
    first, asked = data["choice1"], data["choice1"] == 1
    for_left = jnp.where((first == 2) == (data["outcome"] == 1), accuracy, 1 - accuracy)
    evidence = jnp.where(asked, data["hint"] == 0, jnp.where(first == 0, 0.5, for_left))

    def trial(counts: Any, seen: Any) -> Any:
        evidence, total = seen
        belief = counts / total
        joint = belief * evidence
        return counts + 0.5 * joint / (joint + (1 - belief) * (1 - evidence)), belief

    totals = 0.5 + 0.5 * jnp.arange(len(first))
    belief = jax.lax.scan(trial, 0.5 * left, (evidence, totals))[1]
    win = (1 - accuracy) + (2 * accuracy - 1) * belief
    wins, information = jnp.stack([win, 1 - win]), entropy(win) - entropy(accuracy)
    later = gamma * (c * (3 * wins - 1) + information + entropy(belief))
    now = gamma * (c * (5 * wins - 1) + information)
    logits = jnp.stack([0 * win, jnp.logaddexp(*later), *now])
    follows = jnp.where(data["choice2"] == data["hint"], 1, -1)
    second = asked * log_sigmoid(follows * gamma * c * 3 * (2 * accuracy - 1))
    return (one_hot(first, 4).T * log_softmax(logits, axis=0)).sum() + second.sum()


def bandit(link: Any, data: Data) -> Any:
    (alpha, c), (rate_win, rate_loss) = jnp.exp(link[:2]), sigmoid(link[2:])
    wins = 0.25 + rate_win * data["wins"]
    total = wins + 0.25 + rate_loss * data["losses"]
    return (one_hot(data["choice"], 3) * log_softmax(alpha * (c * wins + 1) / total)).sum()


def total(name: str, data: Data) -> Callable[[Any], Any]:
    """From (person, parameter) values to the log-likelihood of everybody."""
    if name == "bandit":
        # There alone YNNPACK is slower than XLA's own code, and leaks memory inside NumPyro.
        flags = os.environ.get("XLA_FLAGS", "")
        os.environ["XLA_FLAGS"] = f"{flags} --xla_cpu_experimental_ynn_fusion_type="
    sequences = {key: jnp.asarray(array) for key, array in data.items() if array.ndim > 1}
    return lambda link: jax.vmap(globals()[name])(link[data["person"]], sequences).sum()
