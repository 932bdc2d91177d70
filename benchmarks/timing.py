"""Time several ways of doing one thing, in one run."""

import time
from collections.abc import Callable, Mapping

REVERSAL = {"free": ["outcome_accuracy"], "fix": {"stickiness": 0, "outcome_bias": 0}}
"""The reversal model of every benchmark, and of the peers: precision, accuracy and hazard."""


def side_by_side(
    contenders: Mapping[str, Callable[[], object]], rounds: int = 15, batch_seconds: float = 0.05
) -> dict[str, float]:
    """Each one's best CPU seconds for a call. They take turns, so a busy spell hits them all."""
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(rounds):
        for name, run in contenders.items():
            calls, began = 0, time.process_time()
            while (elapsed := time.process_time() - began) < batch_seconds:
                run()
                calls += 1
            best[name] = min(best[name], elapsed / calls)
    return best
