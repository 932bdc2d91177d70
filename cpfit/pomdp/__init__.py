"""The mathematics of a discrete active-inference agent. It knows nothing of data or fitting."""

from cpfit.pomdp.agent import Agent
from cpfit.pomdp.episode import Episode, initial_memory
from cpfit.pomdp.learning import Counts
from cpfit.pomdp.model import ACTION, POMDP, Factor, Modality, Weights
from cpfit.pomdp.pieces import (
    biased_A,
    biased_D,
    go_to_B,
    noisy_A,
    precise_C,
    probability_C,
    sharpened_A,
    switching_B,
)
from cpfit.pomdp.precision import ExpectedPrecision, UpdatedPrecision
from cpfit.pomdp.pymdp_arrays import from_pymdp
from cpfit.pomdp.schemes import Exact, Pymdp, Spm
from cpfit.pomdp.spm_structures import from_spm
from cpfit.pomdp.world import World

__all__ = [
    "ACTION",
    "POMDP",
    "Agent",
    "Counts",
    "Episode",
    "Exact",
    "ExpectedPrecision",
    "Factor",
    "Modality",
    "Pymdp",
    "Spm",
    "UpdatedPrecision",
    "Weights",
    "World",
    "biased_A",
    "biased_D",
    "from_pymdp",
    "from_spm",
    "go_to_B",
    "initial_memory",
    "noisy_A",
    "precise_C",
    "probability_C",
    "sharpened_A",
    "switching_B",
]
