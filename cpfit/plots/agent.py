"""Inside an agent: its arrays, its beliefs over time, and how it weighs its policies."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cpfit.errors import CpfitError, unknown
from cpfit.plots.canvas import Canvas, Panels
from cpfit.plots.marks import heat_map, name_rows
from cpfit.plots.style import (
    BLACK,
    BLUE,
    GUIDE,
    PALETTE,
    SKY,
    SMALL,
    YELLOW,
    Width,
    looks,
    short,
    styled,
    words,
)
from cpfit.pomdp import POMDP, Agent
from cpfit.pomdp.agent import Decision

_MOST_POLICIES = 12
_TERMS = {
    "risk": {"risk": 1, "ambiguity": 1, "novelty": -1},
    "value": {"preference": -1, "information": -1, "novelty": -1},
}


class _Array(NamedTuple):
    title: str
    rows: str
    columns: str
    matrix: pd.DataFrame


@styled
def plot_arrays(
    agent: Agent | POMDP, axes: Panels = None, *, which: str = "ABCD", width: Width | None = None
) -> Figure:
    """A heat map of each A, B, C and D, as learned so far. C is shown as probabilities.

    which: the letters to show. A factor that never changes has no B, and a modality may have no C.
    """
    agent = Agent(agent) if isinstance(agent, POMDP) else agent
    if strange := set(which) - set("ABCD"):
        raise CpfitError(unknown("array", min(strange), "ABCD"))
    if not (arrays := [array for array in _arrays(agent) if array.title[0] in which]):
        raise CpfitError(f"This agent has none of the arrays {which!r}.")
    rows = min(12, max(len(array.matrix) for array in arrays))
    turned = max(len(short(name, 30)) for array in arrays for name in array.matrix.columns)
    columns = 2 if max(array.matrix.shape[1] for array in arrays) > 4 else 3
    canvas = Canvas.of(axes, len(arrays), 0.9 + 0.16 * rows + 0.045 * turned, columns, width)
    for panel, array in zip(canvas.axes, arrays, strict=True):
        image = heat_map(panel, array.matrix, canvas.room(panel))
        panel.set(title=array.title, xlabel=array.columns, ylabel=array.rows)
    if canvas.is_own:
        shape = {"shrink": min(1, 1.2 / canvas.figure.get_figheight()), "aspect": 12, "pad": 0.02}
        canvas.figure.colorbar(image, ax=canvas.axes, label="probability", **shape)  # type: ignore[arg-type]
    meanings = {
        "A": "A: how likely each outcome is.",
        "B": "B: how states change.",
        "C": "C: preferences, as probabilities.",
        "D": "D: the belief at the start.",
    }
    shown = dict.fromkeys(meanings[array.title[0]] for array in arrays)
    return canvas.finished(f"{' '.join(shown)} Every column sums to 1.")


def _arrays(agent: Agent) -> Iterator[_Array]:
    pomdp = agent.pomdp

    def flat(title: str, rows: str, labels: Any, given: Sequence[str], values: Any) -> _Array:
        # The first of `given` changes fastest, so that each action's matrix stays in one piece.
        cells = itertools.product(*(pomdp.labels[axis] for axis in reversed(given)))
        names = [words(", ".join(cell[::-1])) for cell in cells]
        matrix = np.asarray(values, float).reshape(len(labels), -1, order="F")
        table = pd.DataFrame(matrix, [*map(words, labels)], names)
        return _Array(words(title), rows, words(", ".join(given)), table)

    for m in pomdp.modalities:
        yield flat(f"A: {m.name}", "outcome", m.outcomes, m.given, agent.A(m.name))
    for f in pomdp.factors:
        if f.B is not None:
            yield flat(f"B: {f.name}", "next state", f.states, f.parents, agent.B(f.name))
    for m in pomdp.modalities:
        if m.C is not None:
            by_time = range(len(m.C)) if np.ndim(m.C) == 2 else [1]
            table = pd.DataFrame({t: agent.C(m.name, t) for t in by_time}, map(words, m.outcomes))
            if len(by_time) == 1:
                table.columns = [""]
            yield _Array(words(f"C: {m.name}"), "outcome", "moves made" * (len(by_time) > 1), table)
    for f in pomdp.factors:
        yield flat(f"D: {f.name}", "state", f.states, (), agent.D(f.name))


@styled
def plot_beliefs(
    beliefs: pd.DataFrame | Sequence[Mapping[Any, float]],
    axes: Panels = None,
    *,
    factor: str | None = None,
    width: Width | None = None,
) -> Figure:
    """The belief in each state of one factor, over time: lines, or a heat map for many states.

    beliefs: one participant's rows of `Model.replay`, or a list of what `Agent.belief` gave.
    factor: for a replay, which of its factors. It may be left out if there is only one.
    """
    is_replay = isinstance(beliefs, pd.DataFrame)
    table = _of_factor(beliefs, factor) if is_replay else pd.DataFrame(beliefs)
    if table.empty:
        raise CpfitError("There are no beliefs to draw. Give at least one.")
    table = table.rename(columns=words).set_axis(range(1, len(table) + 1))
    canvas = Canvas.of(axes, 1, 2.0, width=width or ("double" if len(table) > 30 else "single"))
    [panel], key = canvas.axes, dict[str, Artist]()
    if table.shape[1] > len(PALETTE):
        image = heat_map(panel, table.T, canvas.room(panel))
        canvas.figure.colorbar(image, ax=panel, label="belief")
        panel.set_ylabel(words(factor or "state"))
    else:
        for (state, belief), look in zip(table.items(), looks(table.shape[1]), strict=True):
            [key[state]] = panel.plot(belief, ms=2.5, clip_on=False, **look)
        panel.set(ylabel="belief", ylim=(0, 1))
        panel.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    panel.set_xlabel("trial, in the order played" if is_replay else "step")
    when = " as each trial starts" * is_replay
    return canvas.finished(f"The probability that the agent gives each state{when}.", key=key)


def _of_factor(replay: pd.DataFrame, factor: str | None) -> pd.DataFrame:
    if "participant" in replay and replay["participant"].nunique() > 1:
        raise CpfitError(
            "These rows are of several participants. Choose one, as in "
            "replay[replay.participant == 'P01']."
        )
    prefix = f"belief_{factor}_" if factor else "belief_"
    table = replay.loc[:, replay.columns.str.startswith(prefix)]
    if table.columns.empty or not np.allclose(table.dropna().sum(axis=1), 1):
        found = ", ".join(name for name in replay if name.startswith("belief_")) or "none"
        raise CpfitError(f"Name one factor, as in factor='good'. The columns of beliefs: {found}.")
    return table.rename(columns=lambda name: name.removeprefix(prefix))


def _likeliest(decision: Decision) -> tuple[pd.DataFrame, str]:
    """The policies that are open, the most probable first, and a note if some are left out."""
    names = [short(words(" → ".join(policy)), 36) for policy in decision.policies]
    table = pd.DataFrame(decision.policies.values(), names).query("probability > 0")
    note = f" Shown are the {_MOST_POLICIES} most probable of {len(table)} policies."
    return table.nlargest(_MOST_POLICIES, "probability"), note * (len(table) > _MOST_POLICIES)


def _for_policies(axes: Panels, table: pd.DataFrame, each: float, width: Width | None) -> Canvas:
    is_long = table.index.str.len().max() > 24
    width = width or ("double" if is_long else "single")
    return Canvas.of(axes, 1, 0.7 + each * len(table), width=width)


@styled
def plot_free_energy(
    decision: Decision, axes: Panels = None, *, terms: str = "risk", width: Width | None = None
) -> Figure:
    """The expected free energy of each policy of `Agent.plan()`, and the terms that it sums.

    terms: "risk" for risk and ambiguity, or "value" for preference and information.
    """
    if terms not in _TERMS:
        raise CpfitError(unknown("kind of terms", terms, _TERMS))
    table, note = _likeliest(decision)
    if table["risk"].isna().all():
        raise CpfitError("Tree search does not keep the terms of G. Use plot_search_tree.")
    canvas = _for_policies(axes, table, 0.3, width)
    [panel], rows, key = canvas.axes, np.arange(len(table)), dict[str, Artist]()
    for (name, sign), colour, shift in zip(
        _TERMS[terms].items(), (BLUE, YELLOW, SKY), (-0.25, 0, 0.25), strict=True
    ):
        bars = panel.barh(rows + shift, sign * table[name], 0.25, color=colour)
        key["−" * (sign < 0) + name] = bars[0]
    [key["G"]] = panel.plot(table["G"], rows, "D", color=BLACK, markerfacecolor="white")
    panel.axvline(0, **GUIDE)
    name_rows(panel, list(table.index))
    panel.use_sticky_edges = False
    panel.set(xlabel="nats", ylabel="policy")
    is_sum = np.allclose(sum(s * table[n] for n, s in _TERMS[terms].items()), table["G"])
    relation = "It is the sum of the bars." if is_sum else "This agent weighs the terms unequally."
    caption = f"G is the expected free energy, and lower is better. {relation}{note}"
    return canvas.finished(caption, key=key)


@styled
def plot_policies(decision: Decision, axes: Panels = None, *, width: Width | None = None) -> Figure:
    """The probability of each policy of `Agent.plan()`."""
    table, note = _likeliest(decision)
    canvas = _for_policies(axes, table, 0.17, width)
    [panel] = canvas.axes
    bars = panel.barh(range(len(table)), table["probability"], 0.7, color=BLUE)
    panel.bar_label(bars, fmt="{:.2f}", padding=3, fontsize=SMALL)
    name_rows(panel, list(table.index))
    panel.set(xlabel="probability", ylabel="policy", xlim=(0, 1.25 * table["probability"].max()))
    panel.set_xticks([tick for tick in panel.get_xticks() if tick <= min(1, panel.get_xlim()[1])])
    return canvas.finished(f"A policy is a sequence of moves.{note}")
