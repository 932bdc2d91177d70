"""A maze of unknown layout, sensed only by the distance to the wall in each direction."""

import itertools
from collections.abc import Sequence
from functools import cached_property, partial
from typing import ClassVar, NamedTuple

import numpy as np

from cpfit import parameters, xp
from cpfit import signatures as patterns
from cpfit.agents.active_inference import ActiveInference
from cpfit.agents.protocol import Agent
from cpfit.agents.trial import Played
from cpfit.data.columns import Column, numbered
from cpfit.errors import ModelError
from cpfit.parameters import Values
from cpfit.pomdp import ACTION, POMDP, Factor, Modality, precise_C
from cpfit.signatures import Behaviour, Signature
from cpfit.task import Setting, Task
from cpfit.tasks.gridworld import episodes_of, walk

STEPS = {"north": (-1, 0), "south": (1, 0), "east": (0, 1), "west": (0, -1)}
SIDES = ("inside", "outside")

# Side by side. They look the same from the start, S, and from the cell north of it.
_DRAWING = """
+-+-+-+  +-+-+-+  +-+-+-+  +-+-+-+
    | |  | |      |     |  |     |
+ +-+ +  + +-+ +  + +-+ +  + +-+ +
|     |  |     |  |     |  |     |
+ + + +  + + + +  + + + +  + + + +
| |S| |  | |S| |  | |S| |  | |S| |
+-+-+-+  +-+-+-+  + +-+-+  +-+-+ +
""".splitlines()[1:]
LAYOUTS = [[line[left : left + 7] for line in _DRAWING] for left in range(0, 36, 9)]

PARAMETERS = (
    parameters.POLICY_PRECISION,
    # Fixed, because once the layout is known only its product with the precision shows.
    parameters.PREFERENCE_PRECISION.but(
        default=4, free=False, meaning="the logit of being outside (C)"
    ),
    parameters.ACTION_PRECISION.but(free=False),
)


class Survey(NamedTuple):
    """The last place is outside, and nothing leads back from there."""

    places: tuple[str, ...]
    readings: tuple[str, ...]
    start: np.ndarray
    """(place,)"""
    B: np.ndarray
    """(next place, place, layout, action)"""
    A: dict[str, np.ndarray]
    """For each direction, (reading, place, layout)."""


def survey(layouts: Sequence[Sequence[str]]) -> Survey:
    """From drawings in which cells lie at odd rows and columns, with the walls between them."""
    if len({(len(layout), len(line)) for layout in layouts for line in layout}) != 1:
        raise ModelError("Draw every layout at the same size, padding short lines with spaces.")
    drawings = np.array([[list(line) for line in layout] for layout in layouts])
    _, height, width = drawings.shape
    cells = list(itertools.product(range(1, height, 2), range(1, width, 2)))
    starts = [cell for cell in cells if (drawings[:, *cell] == "S").all()]
    readings = (*numbered(max(height, width) // 2 + 1, first=0), "none")
    reached = np.full((len(cells) + 1, len(layouts), len(STEPS)), len(cells))
    distances = np.zeros_like(reached)
    for number, drawing in enumerate(drawings):
        walls = set(map(tuple, np.argwhere(~np.isin(drawing, [" ", "S"])).tolist()))
        exits = []
        for (place, (y, x)), (move, (dy, dx)) in itertools.product(
            enumerate(cells), enumerate(STEPS.values())
        ):
            target = (y, x) if (y + dy, x + dx) in walls else (y + 2 * dy, x + 2 * dx)
            if target in cells:
                reached[place, number, move] = cells.index(target)
            else:
                exits.append(target)
        if len(exits) != 1 or len(starts) != 1:
            raise ModelError(f"Layout {number + 1} needs one exit, and one S where the others do.")
        for place, cell in enumerate([*cells, *exits]):
            distances[place, number] = [
                _distance(walls, cell, step, len(readings) - 1) for step in STEPS.values()
            ]
    one_hot = np.eye(len(cells) + 1)
    return Survey(
        (*(f"{y // 2 + 1}_{x // 2 + 1}" for y, x in cells), "outside"),
        readings,
        one_hot[cells.index(starts[0])],
        one_hot[:, reached],
        {name: np.eye(len(readings))[:, distances[..., i]] for i, name in enumerate(STEPS)},
    )


def _distance(
    walls: set[tuple[int, ...]], cell: tuple[int, int], step: tuple[int, int], none: int
) -> int:
    """The free moves before a wall."""
    ahead = ((cell[0] + k * step[0], cell[1] + k * step[1]) for k in itertools.count(1, 2))
    return next((moves for moves in range(none) if next(ahead) in walls), none)


class Maze(Task):
    """Maze: find the exit of one of several layouts, from the distances to the walls."""

    reset = "block"
    layouts: Sequence[Sequence[str]] = LAYOUTS
    horizon = Setting(3, "moves that the agent looks ahead", 1)
    episodes = Setting(12, "simulated blocks, each in a layout drawn afresh", 1, 100_000)
    moves = Setting(16, "simulated moves in a block", 1, 1000)

    accounts: ClassVar = {
        "planning_as_inference": (
            "It inferred its place and the layout, and preferred the policies under which its "
            "preferred outcomes were likeliest, with no drive to explore."
        ),
    }

    @cached_property
    def map(self) -> Survey:
        return survey(self.layouts)

    def columns(self) -> list[Column]:
        return [
            *(
                Column(name, "observation", self.map.readings, f"free moves {name}, before moving")
                for name in STEPS
            ),
            Column("choice", "choice", tuple(STEPS), "the move", ("action", "move")),
            Column("exit", "observation", SIDES, "where the move led", codings=(("0", "1"),)),
        ]

    def agents(self) -> dict[str, Agent]:
        return {
            "active_inference": ActiveInference(self.pomdp, PARAMETERS),
            "planning_as_inference": ActiveInference(
                partial(self.pomdp, objective="inference"), PARAMETERS
            ),
        }

    def pomdp(self, p: Values, objective: str = "free_energy") -> POMDP:
        places, readings, start, B, A = self.map
        given, outside = ("place", "layout"), np.eye(len(places))[-1]
        C = precise_C(p.preference_precision, [0, 1])
        return POMDP(
            factors=[
                Factor("layout", numbered(len(self.layouts)), carry=True),
                Factor("place", places, D=start, B=B, given=(*given, ACTION), carry=True),
            ],
            modalities=[
                *(Modality(name, readings, A=A[name], given=given) for name in STEPS),
                Modality("exit", SIDES, A=[1 - outside, outside], given=["place"], C=C),
            ],
            actions=tuple(STEPS),
            horizon=self.horizon,
            policy_precision=p.policy_precision,
            action_precision=p.action_precision,
            objective=objective,
        )

    def schedule(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        layouts = rng.integers(len(self.layouts), size=self.episodes).repeat(self.moves)
        return episodes_of(self.episodes, self.moves) | {
            "layout": np.eye(len(self.layouts))[layouts]
        }

    def world(self) -> dict[str, np.ndarray]:
        return {"place": self.map.start}

    def respond(self, role: str, trial: Played) -> xp.Array:
        place = xp.where(trial["opening"], self.map.start, trial.world["place"])
        if role in STEPS:
            return xp.einsum("rpl,p,l->r", self.map.A[role], place, trial["layout"])
        B = xp.einsum("nplm,l->npm", self.map.B, trial["layout"])
        trial.world["place"] = walk(B, place, trial["choice"])
        return [1 - trial.world["place"][-1], trial.world["place"][-1]]

    def signatures(self, behaviour: Behaviour) -> list[Signature]:
        return [
            patterns.over_time(behaviour, "share outside", behaviour["exit"], "move"),
            patterns.distribution("direction", behaviour["choice"], tuple(STEPS)),
        ]
