"""The reversal model in pymdp."""

from collections.abc import Callable
from typing import Any

import equinox
import jax
import jax.numpy as jnp
from jax.nn import sigmoid
from pymdp.agent import Agent

from peers.in_jax import Data

OPTIONS = 3


def total(data: Data) -> Callable[[Any], Any]:
    """pymdp's A cannot depend on the action, so a second factor holds the last choice."""
    people, same = len(data["choice"]), jnp.eye(OPTIONS)
    blank = Agent(
        A=[jnp.full((2, OPTIONS, OPTIONS), 0.5), same],
        B=[same[..., None], jnp.repeat(same[:, None], OPTIONS, axis=1)],
        C=[jnp.array([0.0, 3.0]), jnp.zeros(OPTIONS)],
        A_dependencies=[[0, 1], [1]],
        batch_size=people,
        num_iter=2,  # The fewest sweeps that are exact here, in place of its default 16.
    )

    def loglik(link: Any) -> Any:
        gamma = jnp.exp(link[:, 0])
        accuracy, hazard = (
            (1 + sigmoid(link[:, 1, None, None])) / 2,
            sigmoid(link[:, 2, None, None]),
        )
        win = jnp.where(same, accuracy, 1 - accuracy)
        A = jnp.stack([1 - win, win], axis=1)
        B = jnp.where(same, 1 - hazard, hazard / (OPTIONS - 1))[..., None]
        agent = equinox.tree_at(lambda a: (a.A[0], a.B[0], a.gamma), blank, (A, B, gamma))

        def trial(beliefs: Any, seen: tuple[Any, Any]) -> tuple[Any, Any]:
            choice, outcome = (column[:, None] for column in seen)
            chances = jnp.take_along_axis(agent.infer_policies(beliefs)[0], choice, axis=1)
            prior = agent.update_empirical_prior(jnp.hstack([0 * choice, choice]), beliefs)
            return agent.infer_states([outcome, choice], prior), jnp.log(chances)

        start = [D[:, None] for D in agent.D]
        return jax.lax.scan(trial, start, (data["choice"].T, data["outcome"].T))[1].sum()

    return loglik
