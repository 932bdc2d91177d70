"""The trial as pymdp lives it: one belief for each factor, and learning after every move."""

import functools
import math

import numpy as np

from cpfit import xp
from cpfit.pomdp import planning
from cpfit.pomdp.arrays import Arrays, learned_arrays
from cpfit.pomdp.beliefs import Belief
from cpfit.pomdp.episode import Episode, Memory, Variables
from cpfit.pomdp.model import ACTION, POMDP, Factor, Modality
from cpfit.pomdp.precision import Scores
from cpfit.pomdp.tables import Table, contract
from cpfit.xp import Array

FLOOR = 2.0**-52
PARTS = "+"
"""Joins the parts of an action that controls several factors, as in "left+open"."""


def _log(x: Array) -> Array:
    return xp.log(xp.maximum(x, FLOOR))


def learning_across_trials(pomdp: POMDP) -> list[Factor]:
    """The factors whose last move of a trial may be learned from only in the next."""
    learned = dict(learned_arrays(pomdp))
    return [f for f in pomdp.factors if f.carry and f"b:{f.name}" in learned]


class _Utilities(Arrays):
    def log_C(self, modality: Modality, time: int) -> Array:
        return self.C(modality, time)  # pymdp leaves preferences unnormalised.


class MeanFieldEpisode(Episode):
    def __init__(
        self, pomdp: POMDP, memory: Memory, novelty: str, iterations: int, sampling: str
    ) -> None:
        super().__init__(pomdp, memory, novelty)
        self.arrays = _Utilities(pomdp, memory, novelty)
        self._iterations, self._sampling = iterations, sampling
        self._filtered: list[dict[str, Array]] = []
        self._arrive(self.belief)

    def _arrive(self, predicted: Belief) -> None:
        self._prior = {f.name: predicted.marginal(f.name) for f in self.pomdp.factors}
        self._log_likelihoods: list[Table] = []
        self._filtered.append({ACTION: predicted.known[ACTION]})
        self._believe(self._prior)

    def _believe(self, marginals: dict[str, Array]) -> None:
        self._filtered[-1] |= marginals
        self.belief = Belief.of(marginals, self._filtered[-1][ACTION])

    def perceive(self, modality: str, outcome: Array) -> None:
        """Iterate all factors at once to a fixed point, on all that was seen since the move."""
        self._observations.append((len(self.actions), modality, outcome))
        A = self.belief.condition(self.arrays.A[modality])
        seen = contract([Table(_log(A.values), A.axes), Table(outcome, A.axes[:1])], A.axes[1:])
        self._log_likelihoods.append(seen)
        coupled = any(len(table.axes) > 1 for table in self._log_likelihoods)
        log_prior = {name: _log(prior) for name, prior in self._prior.items()}
        q = {name: np.full(len(prior), 1 / len(prior)) for name, prior in self._prior.items()}
        for _ in range(self._iterations if coupled else 1):
            q = {name: xp.softmax(log_prior[name] + self._message(name, q)) for name in q}
        self._believe(q)

    def _message(self, name: str, q: dict[str, Array]) -> Array:
        return sum(
            contract([table, *(Table(q[f], (f,)) for f in table.axes if f != name)], [name]).values
            for table in self._log_likelihoods
            if name in table.axes
        )

    def _weigh_policies(self) -> planning.Plan:
        step = functools.partial(planning.look_ahead, mean_field=True)
        terms = planning.policy_terms(self.arrays, self.belief, len(self.actions), step)
        scores = self._scores(terms)
        plan = planning.decide(self.pomdp, len(self.actions), terms, scores, self.precision)
        return plan._replace(
            log_action=self._log_action(plan.log_policy, scores), action_logits=None
        )

    def _log_action(self, log_policy: Array, scores: Scores) -> Array:
        pomdp, alpha, floor = self.pomdp, self.pomdp.action_precision, math.log(FLOOR)
        log_policy = xp.where(scores.is_open, log_policy, 0)
        if self._sampling == "full":
            log_policy = alpha * xp.maximum(log_policy, floor)
        logits, possible = planning.action_logits(
            pomdp, len(self.actions), log_policy, scores.is_open
        )
        if self._sampling == "marginal":
            pooled, logits = logits, 0
            for parts in np.array([action.split(PARTS) for action in pomdp.actions]).T:
                alike = (parts[:, None] == parts) * possible[:, None]
                logits = logits + alpha * xp.maximum(xp.logsumexp(pooled[:, None], alike), floor)
        return planning.with_lapses(xp.log_softmax(logits, possible), pomdp.lapse)

    def _move(self, action: Array) -> Belief:
        if self.arrays.counts:
            learned = self._learned(moves=len(self.actions))
            self.arrays = _Utilities(self.pomdp, learned, self.arrays.novelty_rule)
        predicted, _ = self.arrays.advance(self.belief, action, len(self.actions))
        self._arrive(predicted)
        return self.belief

    def finish(self) -> Memory:
        # A move whose outcome is yet to be seen is learned from in the next trial.
        moves = len(self.actions)
        waiting = moves > 0 and not self._log_likelihoods
        memory = self._remembered() | self._learned(moves - waiting)
        for factor in learning_across_trials(self.pomdp):
            key = f"departure:{factor.name}"
            memory[key] = 0 * self.memory[key]
            if waiting:
                parents = self._transition(factor, moves - 1)[1:]
                memory[key] = self._in_hindsight(parents) * self._took_part()
        return memory

    def _new_counts(self, key: str, moves: int) -> Array:
        array, name = key.split(":", 1)
        if array == "d" and name not in (f.name for f in self.arrays.changing("move")):
            return self._filtered[-1][name] * self._took_part()
        new = super()._new_counts(key, moves)
        if array == "b" and (departure := self.memory.get(f"departure:{name}")) is not None:
            arrival = self._filtered[0][name].reshape(-1, *[1] * xp.array(departure).ndim)
            new = new + self.arrays.by_control(self.pomdp.factor(name), arrival * departure)
        return new

    def _in_hindsight(self, variables: Variables) -> Array:
        """pymdp does not smooth: this is the product of the beliefs that were held at the time."""
        tables = [Table(self._filtered[t][name], (f"{name}@{t}",)) for t, name in variables]
        return contract(tables, [table.axes[0] for table in tables]).values
