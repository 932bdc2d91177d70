"""Expected free energy, and the policies and actions that it favours."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from cpfit import xp
from cpfit.pomdp.arrays import Arrays
from cpfit.pomdp.beliefs import Belief
from cpfit.pomdp.model import ACTION, POMDP, Weights
from cpfit.pomdp.precision import PrecisionRule, Scores, settle
from cpfit.pomdp.tables import Table, contract, linked_groups
from cpfit.xp import Array


class Terms(NamedTuple):
    """The parts of expected free energy, in nats: numbers for one move, or (policy,)."""

    preference: Array
    """Pragmatic value: the expected log preference for the outcomes."""
    information: Array
    """Expected information gain about the states."""
    novelty: Array
    """Expected information gain about the learned arrays."""
    ambiguity: Array
    """The expected entropy of the outcomes, given the states."""

    @property
    def risk(self) -> Array:
        """The divergence of the predicted from the preferred outcomes."""
        return -self.preference - self.information - self.ambiguity

    @property
    def entropy(self) -> Array:
        """Of the predicted outcomes."""
        return self.information + self.ambiguity

    @property
    def energy(self) -> Array:
        """The expected surprise of the outcomes under both C and A: G = energy - entropy."""
        return self.ambiguity - self.preference

    def free_energy(self, weights: Weights = Weights()) -> Array:  # noqa: B008
        """G, which with unit weights is also risk + ambiguity - novelty."""
        value = weights.preference * self.preference + weights.information * self.information
        return -(value + weights.novelty * self.novelty)


class Plan(NamedTuple):
    terms: Terms
    """Each summed over the moves that remain."""
    G: Array
    """(policy,)"""
    log_policy: Array
    """(policy,): ln q(policy). Minus infinity where a policy is ruled out."""
    log_action: Array
    """(action,): ln P(action) for the next move."""
    precision: Array = None
    """Gamma, after any updating."""
    F: Array = None
    """(policy,): the variational free energy of this trial's observations so far."""
    action_logits: Array = None
    """`log_action` plus a constant, where that is less work."""


type LookAhead = Callable[[Arrays, Belief, int, int], tuple[Belief, Terms]]


def look_ahead(
    arrays: Arrays, belief: Belief, action: int, move: int, mean_field: bool = False
) -> tuple[Belief, Terms]:
    """The belief predicted after one more move, and that move's expected free energy.

    With `mean_field`, as in pymdp, factors and modalities are each taken by themselves.
    """
    one_hot = np.eye(len(arrays.pomdp.actions))[action]
    after, _ = arrays.advance(belief, one_hot, move)
    after = after.factorised() if mean_field else after
    preference = ambiguity = information = 0.0
    uncertain = []
    for modality in arrays.pomdp.modalities:
        A = after.condition(arrays.A[modality.name])
        outcomes = after.expect(A, A.axes[:1])
        noise = after.expect(arrays.ambiguity[modality.name])
        preference += outcomes @ arrays.log_C(modality, move + 1)
        ambiguity += noise
        if A.axes[1:] or arrays.has_digamma_ambiguity(modality.name):
            information -= noise
            if mean_field:
                information += xp.entropy(outcomes)
            else:
                uncertain.append(A)
    # Modalities that speak of the same states repeat each other, so their entropy is joint.
    outcome_axes = [A.axes[0] for A in uncertain]
    for group in linked_groups([*after.blocks_for(uncertain), *uncertain]):
        joint = contract(group, [table.axes[0] for table in group if table.touches(outcome_axes)])
        information += xp.entropy(joint.values.reshape(-1))
    novelty = expected_novelty(arrays, belief, after, move)
    return after, Terms(preference, information, novelty, ambiguity)


def expected_novelty(arrays: Arrays, before: Belief, after: Belief, move: int) -> Array:
    """What the move from `before` to `after` should teach about each learned A and B."""
    novelty = 0.0
    for name, A in arrays.A.items():
        if (key := f"a:{name}") in arrays.counts:
            outcome = A.axes[:1]
            novelty += after.expect(A, outcome) @ after.expect(arrays.novelty(key, A), outcome)
    for factor in arrays.changing("move"):
        if (key := f"b:{factor.name}") in arrays.counts:
            weights = arrays.novelty(key, arrays.B(factor, move))
            gain = before.knowing(ACTION, after.known[ACTION]).expect(weights, weights.axes[:1])
            novelty += after.marginal(factor.name) @ gain
    return novelty


def imagine_success(arrays: Arrays, belief: Belief, action: int, move: int) -> tuple[Belief, Terms]:
    """Planning as inference: take the preferences as evidence, and score ln E[preference].

    The belief is conditioned on that evidence, so the moves' scores add up to the trajectory's.
    """
    after, _ = arrays.advance(belief, np.eye(len(arrays.pomdp.actions))[action], move)
    score = 0.0
    for modality in arrays.pomdp.modalities:
        if modality.C is None:
            score -= np.log(len(modality.outcomes))
            continue
        A = after.condition(arrays.A[modality.name])
        # Far below the smallest float, a sure disappointment would look impossible.
        C = xp.exp(xp.maximum(arrays.log_C(modality, move + 1), -600))
        after, evidence = after.update(contract([A, Table(C, A.axes[:1])], A.axes[1:]))
        score += xp.log(evidence)
    return after, Terms(score, 0.0, 0.0, 0.0)


def policy_terms(arrays: Arrays, belief: Belief, move: int, step: LookAhead | None = None) -> Terms:
    """Each policy's terms from `move` on. Policies that start alike share that part of the work."""
    step = step or (imagine_success if arrays.pomdp.objective == "inference" else look_ahead)
    reached: dict[tuple[int, ...], tuple[Belief, Array]] = {(): (belief, np.zeros(4))}
    remaining = [policy[move:] for policy in arrays.pomdp.policy_actions]
    for policy in remaining:
        for depth, action in enumerate(policy):
            if policy[: depth + 1] not in reached:
                before, total = reached[policy[:depth]]
                after, terms = step(arrays, before, action, move + depth)
                reached[policy[: depth + 1]] = after, total + xp.array(terms)
    return Terms(*xp.array([reached[policy][1] for policy in remaining]).T)


def consistent_policies(pomdp: POMDP, taken: Sequence[Array]) -> Array:
    """(policy,): 1 for those that agree with the actions taken."""
    result = np.ones(len(pomdp.policy_actions))
    for action, planned in zip(taken, np.array(pomdp.policy_actions).T, strict=False):
        result = result * (action[planned] + (1 - action.sum()))
    return result


def policy_scores(arrays: Arrays, G: Array, taken: Sequence[Array], last_opening: Array) -> Scores:
    """G, with the prior over policies and what the past and `allowed` rule out.

    Under exact inference all policies that agree with the past explain it equally well, so
    variational free energy F only rules out the others.
    """
    pomdp, E = arrays.pomdp, arrays.E()
    policies = np.array(pomdp.policy_actions)
    possible = xp.greater(E, 0)
    if pomdp.allowed is not None:
        allowed = xp.array(pomdp.allowed)
        for move in range(len(taken), policies.shape[1]):
            possible = (
                possible * (allowed[move] if allowed.ndim == 2 else allowed)[policies[:, move]]
            )
    log_E = xp.log(xp.where(E, E, 1)) + pomdp.stickiness * last_opening[policies[:, 0]]
    return Scores(log_E, G, 0.0, possible, consistent_policies(pomdp, taken))


def action_logits(pomdp: POMDP, move: int, logits: Array, is_open: Array) -> tuple[Array, Array]:
    """(action,): the policies' logits pooled by their action at `move`, and which have any."""
    planned = np.array(pomdp.policy_actions)[:, move]
    # Summed as logarithms: at high precision the probabilities themselves underflow.
    pooled, possible = [], []
    for action in range(len(pomdp.actions)):
        [members] = np.nonzero(planned == action)
        if len(members) > 1:
            pooled.append(xp.logsumexp(logits[members], is_open[members]))
        else:
            pooled.append(logits[members].sum())
        possible.append(xp.largest(is_open[members]) if len(members) else 0)
    return xp.array(pooled), xp.array(possible)


def with_lapses(log_probabilities: Array, lapse_rate: Array) -> Array:
    """P' = (1 - lapse_rate) P + lapse_rate / n, over the n options that P does not rule out."""
    if xp.is_constant(lapse_rate) and lapse_rate == 0:
        return log_probabilities
    offered = xp.greater(log_probabilities, -np.inf)
    floor = lapse_rate / xp.maximum(offered.sum(), 1)
    mixed = (1 - lapse_rate) * xp.exp(log_probabilities) + floor
    # Without a floor the exponential may underflow, so a rate of exactly 0 goes around it.
    lapses = offered * xp.greater(lapse_rate, 0)
    return xp.where(lapses, xp.log(xp.where(lapses, mixed, 1)), log_probabilities)


def decide(
    pomdp: POMDP,
    move: int,
    terms: Terms,
    scores: Scores,
    precision: Array,
    rule: PrecisionRule | None = None,
) -> Plan:
    """q(policy) = softmax(ln E - F - gamma G), and P(action) = softmax(alpha ln q(action))."""
    logits, precision = settle(rule or pomdp.policy_precision, precision, scores)
    log_policy = xp.log_softmax(logits, scores.is_open)
    if move == len(pomdp.policy_actions[0]):  # Only hindsight is left.
        return Plan(terms, scores.G, log_policy, None, precision)
    pooled, possible = action_logits(pomdp, move, logits, scores.is_open)
    log_action = xp.log_softmax(pomdp.action_precision * pooled, possible)
    plan = Plan(terms, scores.G, log_policy, with_lapses(log_action, pomdp.lapse), precision)
    if plan.log_action is not log_action:
        return plan
    return plan._replace(action_logits=xp.where(possible, pomdp.action_precision * pooled, -np.inf))
