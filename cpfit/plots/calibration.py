"""The ranks of simulation-based calibration."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from cpfit.plots.canvas import Canvas, Panels
from cpfit.plots.draws import readable
from cpfit.plots.style import (
    BLUE,
    GREY,
    RED,
    Width,
    label,
    styled,
)

if TYPE_CHECKING:
    from cpfit.studies.calibration import Calibration


@styled
def plot_calibration(
    calibration: Calibration, axes: Panels = None, *, width: Width | None = None
) -> Figure:
    """For each quantity, the ECDF of its ranks less that of uniform ranks."""
    ecdfs, passed = calibration.ecdfs(), calibration.summary()["passed"]
    canvas, levels = (
        Canvas.of(axes, len(ecdfs), 1.7, 4 if len(ecdfs) % 3 else 3, width),
        calibration.LEVELS,
    )

    names = {parameter.name: label(parameter) for parameter in calibration.parameters}

    def excess(counts: np.ndarray) -> np.ndarray:
        return np.pad(counts / len(calibration.finished) - levels, 1)

    ranks, band = [0, *levels, 1], [excess(edge) for edge in calibration.band()]
    for panel, ((parameter, term), counts), ok in zip(
        canvas.axes, ecdfs.items(), passed, strict=True
    ):
        panel.fill_between(ranks, band[0], band[1], color=GREY, alpha=0.2, linewidth=0)
        panel.plot(ranks, excess(counts), color=BLUE if ok else RED, linewidth=1)
        panel.set_title(
            f"{names.get(parameter, parameter)}\n{readable(term)}{'' if ok else ': FAILED'}"
        )
        panel.set(xlabel="rank of the truth", ylabel="excess share", xticks=[0, 0.5, 1])
    caption = (
        "Lines are the share of ranks up to each point, less that of uniform ranks. A correct "
        "pipeline keeps every line inside its grey band at least 95% of the time."
    )
    return canvas.finished(caption, calibration.stamp)
