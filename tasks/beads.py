"""The beads task, or draws to decision. A trial is one sequence, with columns for each step."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from cpfit import parameters, xp
from cpfit import signatures as patterns
from cpfit.agents.protocol import Agent
from cpfit.agents.rivals import Guess
from cpfit.agents.stopping import Stage, Stopping
from cpfit.agents.trial import Played
from cpfit.data.columns import BLANK, Column
from cpfit.data.trials import Trials
from cpfit.errors import ModelError
from cpfit.parameters import Parameter, Values
from cpfit.pomdp import ACTION, POMDP, Factor, Modality, biased_D, noisy_A
from cpfit.signatures import Behaviour, Signature
from cpfit.task import Setting, Task
from cpfit.tasks import beads_planning
from cpfit.tasks.beads_rivals import beads_rivals
from cpfit.xp import Array

PARAMETERS = (
    parameters.POLICY_PRECISION.but(default=0.5),
    Parameter(
        "draw_preference",
        6,
        symbol="cᵦ",
        meaning="the logit of seeing another bead, a wrong decision being 0 (C)",
        prior="Normal(6, 3)",
        spread_prior="HalfNormal(3)",
    ),
    parameters.PREFERENCE_PRECISION.but(
        default=8, free=False, meaning="the logit of a right decision (C)"
    ),
    parameters.PRIOR_BIAS.but(free=False, meaning="the logit of the first colour's urn (D)"),
)


class Beads(Task):
    """Beads: draw from an urn until ready to say which colour it mostly holds."""

    ratio = Setting(0.85, "the share of an urn's beads that have its colour", 0.501, 0.999)
    length = Setting(10, "the most beads in a sequence; the last forces a decision", 1, 30)
    first_bead = Setting(
        "shown",
        "whether the first bead is shown unasked, or must be drawn",
        choices=("shown", "drawn"),
    )
    colours = Setting("blue,green", "the two colours, as the data spell them")
    sequences = Setting(25, "simulated sequences", 1, 100_000)
    exact_ratio = Setting(False, "whether each simulated sequence has exactly that share")

    accounts: ClassVar = {
        "active_inference": (
            "Its hidden state was the urn. It looked one step ahead, and weighed what another "
            "bead would reveal against the chance of deciding rightly now."
        ),
    }

    @property
    def urns(self) -> tuple[str, ...]:
        urns = tuple(colour.strip().lower() for colour in self.colours.split(","))
        if len(urns) != 2 or len({*urns, "draw", ""}) != 4 or not all(map(str.isalnum, urns)):
            raise ModelError(f"colours={self.colours} must be two different words: red,green.")
        return urns

    @property
    def shown(self) -> int:
        return int(self.first_bead == "shown")

    @property
    def stages(self) -> list[Stage]:
        counts = range(self.shown, self.length + 1)
        return [Stage(f"bead{n}" if n else None, f"choice{n}") for n in counts]

    def columns(self) -> list[Column]:
        columns: list[Column] = []
        for n, stage in enumerate(self.stages, self.shown):
            after = {columns[-1].role: ("draw",)} if columns else {}
            if stage.seen:
                columns.append(self._bead_column(n, after))
            columns.append(self._choice_column(n, after))
        return columns

    def _stops(self, n: int) -> list[tuple[str, int]]:
        """The two ways in which labs count a sequence, and what each reads at bead n."""
        return [("draws", n - self.shown), ("beads_seen", n)]

    def _bead_column(self, n: int, after: Mapping[str, tuple[str, ...]]) -> Column:
        initials = tuple(colour[0] for colour in self.urns)
        return Column(
            f"bead{n}",
            "observation",
            self.urns,
            f"the colour of bead {n}",
            codings=(initials,) if initials[0] != initials[1] else (),
            only_after=after,
            recipes=tuple(
                f"letter(sequence, {n}) if {count} >= {here} else ''"
                for count, here in self._stops(n)
            ),
        )

    def _choice_column(self, n: int, after: Mapping[str, tuple[str, ...]]) -> Column:
        return Column(
            f"choice{n}",
            "choice",
            ("draw", *self.urns)[n == self.length :],
            f"the choice with {n} in view",
            headers=(f"action{n}", f"response{n}"),
            only_after=after,
            recipes=tuple(
                f"'draw' if {count} > {here} else choice if {count} == {here} else ''"
                for count, here in self._stops(n)
            ),
        )

    def agents(self) -> dict[str, Agent]:
        urn_model = beads_planning.UrnModel(self.urns, self.ratio, self.length, self.shown)
        return {
            "active_inference": Stopping(
                "Active inference that looks one step ahead: decide now, or see another bead.",
                self.pomdp,
                PARAMETERS,
                self.stages,
            ),
            "planning": Stopping(
                "Active inference over every time at which to decide, as in SPM's demonstration.",
                urn_model,
                beads_planning.PARAMETERS,
                self.stages,
                outcome=urn_model.outcome,
            ),
            **beads_rivals(self.stages, self.ratio),
            "guess": Guess(),
        }

    def pomdp(self, p: Values) -> POMDP:
        same, never = np.eye(2), np.zeros((2, 2))
        by_action = [[*noisy_A(self.ratio, same), *never], *([*never, 1 - u, u] for u in same)]
        result = Modality(
            "result",
            (*self.urns, "wrong", "right"),
            A=xp.array(by_action).transpose(1, 2, 0),
            given=("urn", ACTION),
            C=[p.draw_preference, p.draw_preference, 0, p.preference_precision],
        )
        return POMDP(
            factors=[Factor("urn", self.urns, D=biased_D(p.prior_bias, 2), carry=True)],
            modalities=[result],
            actions=("draw", *self.urns),
            policy_precision=p.policy_precision,
        )

    def schedule(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        shape = self.sequences, self.length
        if self.exact_ratio:
            places = rng.permuted(np.broadcast_to(np.arange(self.length), shape), axis=1)
            is_other = places >= round(self.ratio * self.length)
        else:
            is_other = rng.random(shape) >= self.ratio
        return {"colours": (rng.integers(2, size=(self.sequences, 1)) + is_other) % 2}

    def respond(self, role: str, trial: Played) -> Array:
        return xp.one_hot(trial["colours"][int(role.removeprefix("bead")) - 1], 2)

    def recorded(self, trials: Trials, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """The beads that were seen or are in a column `sequence`, and then a likely sequel."""
        known = trials.table[[f"bead{n + 1}" for n in range(self.length)]].to_numpy(copy=True)
        first, second = (urn[0] for urn in self.urns)
        if trials.source is not None and "sequence" in trials.source and first != second:
            spelled = trials.source["sequence"].str.lower().to_numpy(f"U{self.length}")
            letters = spelled.view("U1").reshape(known.shape)
            listed = np.select([letters == first, letters == second], [0, 1], BLANK)
            known = np.where(known == BLANK, listed, known)
        lead = (known == 1).sum(axis=1) - (known == 0).sum(axis=1)
        urn = rng.logistic(size=len(known)) < lead * np.log(self.ratio / (1 - self.ratio))
        sequel = urn[:, None] ^ (rng.random(known.shape) >= self.ratio)
        return {"colours": np.where(known == BLANK, sequel, known)}

    def signatures(self, behaviour: Behaviour) -> list[Signature]:
        choices = np.array([behaviour[stage.choice] for stage in self.stages])
        choices[-1] += choices[-1] != BLANK  # The last stage has no level for drawing.
        decided, colour = (choices > 0).any(axis=0), choices.max(axis=0) - 1
        beads = np.array([behaviour[stage.seen] for stage in self.stages if stage.seen])
        lead = (beads == colour).sum(axis=0) - (beads == 1 - colour).sum(axis=0)
        draws = np.where(decided, (choices == 0).sum(axis=0), BLANK)
        lead = np.where(decided, np.clip(lead, -1, 5) + 1, BLANK)
        return [
            patterns.distribution("draws to decision", draws, range(len(self.stages))),
            patterns.distribution(
                "chosen colour's lead (-1 or less to 5 or more)", lead, range(-1, 6)
            ),
        ]
