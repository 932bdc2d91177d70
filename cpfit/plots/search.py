"""Planning in space: a path through a maze, and the tree that a search grows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cpfit.errors import CpfitError, unknown
from cpfit.plots.canvas import Canvas, Panels
from cpfit.plots.style import BLACK, BLUE, GREY, SKY, SMALL, Width, short, styled, words
from cpfit.pomdp import Agent
from cpfit.pomdp.tree_search import SearchEpisode
from cpfit.pomdp.tree_worlds import MOVES

_COMPASS = {"north": "up", "south": "down", "west": "left", "east": "right"}
_STEPS = MOVES | {name: MOVES[move] for name, move in _COMPASS.items()} | {"idle": (0, 0)}
_WALLS, _NAMES = list("W+-|"), {"S": "start", "E": "exit", "G": "goal"}
_MOST_NODES = 5000


def path_through(rows: Sequence[str], actions: Sequence[str]) -> np.ndarray:
    """(1 + move, 2): the row and column in the map of each place, from its S."""
    if len(set(map(len, rows))) != 1 or "".join(rows).count("S") != 1:
        raise CpfitError("Give the map as rows of equal length, with one S for the start.")
    letters = np.array([list(row) for row in rows])
    # In a line drawing the walls lie between the cells, and a gap in the rim leads outside.
    is_drawing = "+" in letters
    blocked = np.pad(np.isin(letters, _WALLS), 2, constant_values=not is_drawing)
    path = [np.argwhere(letters == "S")[0]]
    for action in actions:
        if action not in _STEPS:
            raise CpfitError(unknown("move", action, _STEPS))
        place, step = path[-1], np.array(_STEPS[action])
        is_outside = (place < 0).any() or (place >= letters.shape).any()
        stays = is_outside or blocked[*(place + step + 2)]
        path.append(place if stays else place + step * (1 + is_drawing))
    return np.array(path)


@styled
def plot_maze(
    rows: Sequence[str], actions: Sequence[str], axes: Panels = None, *, width: Width | None = None
) -> Figure:
    """The path that these moves take from the start.

    rows: a map in letters (S start, E or G goal, W wall, H hole), or a layout of the maze task.
    actions: up, down, left, right and idle; or north, south, east and west.
    """
    path, letters = path_through(rows, actions), np.array([list(row) for row in rows])
    height = min(3.2, 3.2 * len(letters) / letters.shape[1]) * (2 if width == "double" else 1)
    canvas = Canvas.of(axes, 1, max(height, 0.8), width=width)
    [panel] = canvas.axes
    kinds = np.isin(letters, _WALLS) * 2 + (letters == "H")
    panel.pcolormesh(
        *(np.arange(size + 1) - 0.5 for size in letters.shape[::-1]),
        kinds,
        cmap=ListedColormap(["#F4F4F4", SKY, GREY]),
        vmin=0,
        vmax=2,
        edgecolors="white",
        linewidth=0.5 * ("+" not in letters),
    )
    for (row, column), letter in np.ndenumerate(letters):
        if letter in _NAMES:
            name = _NAMES[letter] if letters.shape[1] < 10 else letter
            panel.text(column, row + 0.47, name, ha="center", va="bottom", fontsize=SMALL)
    _draw_path(panel, path)
    panel.set_aspect("equal")
    panel.invert_yaxis()
    panel.set_axis_off()
    stays = int((np.diff(path, axis=0) == 0).all(axis=1).sum())
    caption = [
        f"Arrows are the {len(actions)} moves, and the dot is where they end.",
        *[f"{stays} of them went nowhere."] * bool(stays),
        *["Dark cells are walls."] * (2 in kinds),
        *["Pale blue cells are holes."] * (1 in kinds),
    ]
    return canvas.finished(" ".join(caption))


def _draw_path(axes: Axes, path: np.ndarray) -> None:
    (y, x), (down, across) = path[:-1].T, np.diff(path, axis=0).T
    # Each arrow keeps to its own side, so that going back does not hide having come.
    x, y, moved = x - 0.07 * np.sign(down), y + 0.07 * np.sign(across), (down | across) != 0
    arrows = [values[moved] for values in (x, y, 0.9 * across, 0.9 * down)]
    if moved.any():
        axes.quiver(*arrows, angles="xy", scale_units="xy", scale=1, color=BLUE, width=0.008)
    axes.plot(*path[-1, ::-1], "o", color=BLACK, markersize=5)
    axes.margins(0.02)


@styled
def plot_search_tree(agent: Agent, axes: Panels = None, *, width: Width | None = None) -> Figure:
    """The tree that an agent under `TreeSearch` grows from its present belief."""
    if not isinstance(agent.episode, SearchEpisode):
        raise CpfitError("This agent does not search. Make it with Agent(pomdp, TreeSearch()).")
    parent, action, cost, visits = agent.episode.tree()
    if len(parent) > _MOST_NODES:
        raise CpfitError(
            f"This tree has {len(parent):,} nodes, and {_MOST_NODES:,} is the most that can be "
            "told apart. Draw one with fewer iterations."
        )
    depth, place = _laid_out(parent)
    canvas = Canvas.of(axes, 1, float(np.clip(len(parent) / 40, 2.6, 5)), width=width or "double")
    [panel], points = canvas.axes, np.column_stack([depth, place])
    weights = 0.3 + 4 * np.sqrt((visits[1:] - 1) / max(1, visits[0] - 1))
    edges = np.stack([points[parent[1:]], points[1:]], axis=1)
    panel.add_collection(LineCollection(list(edges), linewidths=weights, colors="#AAAAAA"))
    size = float(np.clip(2500 / len(parent), 4, 24))
    nodes = panel.scatter(
        depth[1:], place[1:], size, cost[1:], cmap="cividis", zorder=3, linewidths=0
    )
    panel.plot(*points[0], "s", color=BLACK, markersize=5)
    canvas.figure.colorbar(nodes, ax=panel, label="mean cost (nats)", shrink=0.7)
    first = np.flatnonzero(depth == 1)
    names = [f"{short(words(agent.pomdp.actions[action[i]]), 12)} ({visits[i]:.0f})" for i in first]
    panel.set_yticks(place[first], names)
    panel.set(xlabel="moves ahead", ylabel="first move (visits)", ylim=(1.02, -0.02))
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    caption = (
        "The square is the present, and each dot a predicted future. Thicker branches were visited "
        "more often. Cost is the expected free energy of a move, and lower is better."
    )
    return canvas.finished(caption)


def _laid_out(parent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each node's depth, and its place from 0 to 1. Parents come before their children."""
    depth, room = np.zeros(len(parent), int), np.zeros(len(parent))
    for node in range(len(parent) - 1, 0, -1):
        room[node] = room[node] or 1
        room[parent[node]] += room[node]
    # A first move that the search dropped at once still needs room for its name.
    first = np.flatnonzero(parent[1:] == 0) + 1
    padding = np.zeros(len(parent))
    padding[first] = 0.1 * room[0]
    free, place = np.zeros(len(parent)), np.zeros(len(parent))
    for node, above in enumerate(parent[1:], 1):
        depth[node], free[node] = depth[above] + 1, free[above] + padding[node] / 2
        place[node] = free[node] + room[node] / 2
        free[above] += room[node] + padding[node]
    place[0] = free[0] / 2
    return depth, place / free[0]
