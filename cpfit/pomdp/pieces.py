"""Ready-made arrays that turn a parameter into part of any POMDP.

`cpfit.parameters` declares the matching parameters, with their ranges and priors.
"""

import numpy as np

from cpfit import xp
from cpfit.errors import ModelError
from cpfit.xp import Array


def biased_D(prior_bias: Array, size: int, towards: int = 0) -> Array:
    """(state,): the state `towards` has the logit `prior_bias`, and the others 0."""
    return xp.softmax(prior_bias * np.eye(size)[towards])


def precise_C(preference_precision: Array, values: Array) -> Array:
    """Preference logits: each outcome's value, times the precision."""
    return preference_precision * xp.array(values)


def probability_C(probabilities: Array) -> Array:
    """Preference logits from probabilities: (outcome,), or (time, outcome)."""
    p = xp.array(probabilities)
    if xp.is_constant(p) and not ((p > 0).all() and np.allclose(p.sum(axis=-1), 1, 0, 1e-8)):
        raise ModelError(
            f"The preferences {p.tolist()} are not probabilities. Each must be above 0, and "
            "together they must sum to 1. Logits go straight into C."
        )
    return xp.log(p)


def noisy_A(accuracy: Array, true_outcomes: Array) -> Array:
    """A noisy copy of an A of zeros and ones, of shape (outcome, ...).

    The true outcome has the probability `accuracy`, and the others share the rest evenly.
    """
    true_outcomes = xp.array(true_outcomes)
    error = (1 - accuracy) / (len(true_outcomes) - 1)
    return accuracy * true_outcomes + error * (1 - true_outcomes)


def biased_A(bias: Array, A: Array, towards: int = -1) -> Array:
    """A, with `bias` added to the logit of the outcome `towards` in every state.

    An outcome that is expected anyway then says less about the state, and its absence more.
    """
    if xp.is_constant(bias) and bias == 0:
        return A
    weights = xp.softmax(bias * np.eye(len(A))[towards])
    return xp.normalise(xp.array([weight * row for weight, row in zip(weights, A, strict=True)]))


def sharpened_A(precision: Array, A: Array) -> Array:
    """Each column of A raised to a power: 0 flattens it, and more than 1 sharpens it.

    Impossible outcomes stay impossible.
    """
    possible = xp.greater(A, 0)
    return xp.softmax(precision * xp.log(xp.where(possible, A, 1)), possible)


def switching_B(hazard: Array, size: int) -> Array:
    """(next state, state): with the chance `hazard` the state becomes any one of the others."""
    return (1 - hazard) * np.eye(size) + hazard / (size - 1) * (1 - np.eye(size))


def go_to_B(size: int) -> np.ndarray:
    """(next state, action), for given=[ACTION]: action k leads to state k from anywhere."""
    return np.eye(size)
