"""How much of a posterior comes from the data, and how much from the prior."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from scipy import special

from cpfit.data.messages import listed
from cpfit.inference.design import Design

LEAST_CONTRACTION, LEAST_RESOLVED, LARGEST_SHIFT = 0.3, 0.3, 0.5
_WIDTHS = (0.5, 2.0)
_OUTERMOST = 0.005  # A posterior whose median lies in so small a tail of its prior conflicts.


def sensitivity(
    design: Design, group: np.ndarray, posterior: xr.Dataset, prior: xr.Dataset
) -> list[dict[str, Any]]:
    """A row for each group-level quantity.

    contraction: the share of the prior's variance that the data removed.
    prior_conflict: the posterior lies where the prior had next to no weight.
    prior_shift: how far the mean moves, in posterior SDs, when the parameter's priors are
    made half or twice as wide. The draws are reweighted for this, not sampled again.
    conclusion_moves: that changes whether the 95% interval of an effect includes zero.
    resolved: for a spread, the share of the variance between people that their data pin down.
    """
    rows = []
    for column, parameter in enumerate(design.model.free):
        weights = _under_other_widths(design, parameter.name, np.concatenate(group))
        people = parameter.range.to_link(np.concatenate(posterior[parameter.name].values))
        columns = design.X[:, column, design.coefficients_of(parameter.name)]
        share = resolved(people, columns) if parameter.name in design.varying else None
        for name, variable in prior.items():
            if variable.parameter != parameter.name:
                continue
            kind = variable.kind
            draws, before = posterior[name].values.ravel(), variable.values.ravel()
            if kind in ("median", "level"):
                draws, before = parameter.range.to_link(draws), parameter.range.to_link(before)
            shift = max(abs(w @ draws - draws.mean()) for w in weights) / (draws.std() or 1)
            conclusions = {_includes_zero(draws, w) for w in (None, *weights)}
            rows.append(
                {
                    "parameter": parameter.name,
                    "term": variable.term,
                    "kind": kind,
                    **against_prior(draws, before, kind),
                    "prior_shift": shift,
                    "conclusion_moves": kind in ("effect", "correlation") and len(conclusions) > 1,
                    "resolved": share if kind == "spread" else None,
                }
            )
    return rows


def against_prior(draws: np.ndarray, before: np.ndarray, kind: str) -> dict[str, Any]:
    """Of one quantity's posterior and prior draws, on the link scale."""
    below = np.mean(before < np.median(draws))
    # A spread near zero is what its prior expects most, and any correlation is as likely as any.
    is_low = below < _OUTERMOST and kind != "spread"
    return {
        "contraction": 1 - draws.var() / before.var(),
        "distance": abs(draws.mean() - before.mean()) / before.std(),
        "prior_conflict": bool((is_low or below > 1 - _OUTERMOST) and kind != "correlation"),
    }


def resolved(people: np.ndarray, columns: np.ndarray) -> float:
    """Of (draw, unit) values, net of all that the (unit, coefficient) `columns` can explain."""
    basis, _ = np.linalg.qr(columns)
    net = people - people @ basis @ basis.T
    return float(net.mean(axis=0).var() / max(net.var(), 1e-12))


def _under_other_widths(design: Design, parameter: str, group: np.ndarray) -> list[np.ndarray]:
    """Weights for the (draw, term) draws, by power-scaling (Kallioinen et al., 2024).

    A normal or half-normal prior to the power 1 / w² is the same prior, w times as wide.
    """
    terms = enumerate([*design.coefficients, *design.spreads])
    log_prior = sum(t.prior.log_density(group[:, i]) for i, t in terms if t.parameter == parameter)
    weights = (special.softmax((width**-2 - 1) * log_prior) for width in _WIDTHS)
    # Truncated, so that no single draw decides (Ionides, 2008).
    truncated = (np.minimum(w, len(w) ** -0.5) for w in weights)
    return [w / w.sum() for w in truncated]


def _includes_zero(draws: np.ndarray, weights: np.ndarray | None) -> bool:
    return bool(0.025 <= np.average(draws > 0, weights=weights) <= 0.975)


def is_unresolved(row: Mapping[str, Any]) -> bool:
    return row["resolved"] is not None and row["resolved"] < LEAST_RESOLVED


def cautions(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    """What a reader should know from `sensitivity`, in sentences."""

    def naming(flagged: list[Mapping[str, Any]]) -> str:
        return listed((f"{row['parameter']} {row['term']}" for row in flagged), 6)

    rows = [row for row in rows if row["kind"] != "level"]
    agreeing = [row for row in rows if not row["prior_conflict"]]
    found = {
        "The data conflict with the prior of {}: the estimate lies far out in its tail, and is "
        "held back by it.": naming([row for row in rows if row["prior_conflict"]]),
        "The data hardly inform {}: the posterior is much like the prior.": naming(
            [r for r in agreeing if r["contraction"] < LEAST_CONTRACTION and r["distance"] < 0.5]
        ),
        "The data hardly tell people apart in {}: do not rank or correlate them.": listed(
            dict.fromkeys(row["parameter"] for row in rows if is_unresolved(row)), 6
        ),
        "With priors half or twice as wide, {} would move by over half a posterior SD.": naming(
            [row for row in rows if row["prior_shift"] > LARGEST_SHIFT]
        ),
    }
    return [sentence.format(names) for sentence, names in found.items() if names]
