"""Where a plot draws: on the user's axes, or on a figure of its own."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_lowercase
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cpfit.errors import CpfitError, unknown
from cpfit.plots.style import RED, SMALL, WIDTHS, StyledFigure, Width, short, wrapped

type Panels = Axes | Sequence[Axes] | np.ndarray | None
"""The user's own axes, one for each panel, or None for a new figure."""

_LINE = 1.2 * SMALL / 72  # Inches for a line of small text.
_MARGIN = 0.6  # Inches of a panel that go to its ticks and label.


@dataclass(frozen=True)
class Canvas:
    figure: Figure
    axes: list[Axes]
    is_own: bool

    @classmethod
    def of(
        cls,
        given: Panels,
        count: int,
        height: float,
        columns: int = 3,
        width: Width | None = None,
    ) -> Canvas:
        """`count` panels, each `height` inches high, in even rows of at most `columns`.

        A single column holds half as many to a row, and is the default for one panel.
        """
        width = width or ("single" if count == 1 else "double")
        if width not in WIDTHS:
            raise CpfitError(unknown("width", width, WIDTHS))
        if given is not None:
            axes = list(np.ravel(np.array(given, object)))
            if len(axes) != count:
                raise CpfitError(f"This figure needs {count} axes, and was given {len(axes)}.")
            return cls(axes[0].get_figure(root=True), axes, is_own=False)
        rows = math.ceil(count / (columns if width == "double" else max(1, columns // 2)))
        figure = StyledFigure((WIDTHS[width], height * rows), layout="constrained")
        grid = figure.add_gridspec(rows, math.ceil(count / rows))
        return cls(figure, [figure.add_subplot(grid[i]) for i in range(count)], is_own=True)

    def room(self, panel: Axes) -> tuple[float, float]:
        """About how many inches wide and high a panel will be."""
        place = panel.get_subplotspec()
        if not self.is_own or place is None:
            width, height = panel.get_position().size * self.figure.get_size_inches()
            return width, height
        rows, columns = place.get_geometry()[:2]
        width, height = self.figure.get_size_inches()
        return width / columns - _MARGIN, height / rows - _MARGIN / 2

    def finished(
        self,
        caption: str,
        stamp: str = "",
        key: Mapping[str, Artist] | None = None,
        letters: bool = True,
    ) -> Figure:
        """Letter the panels, put any stamp and key above them, and keep the caption.

        The user's own figure gets no letters and no caption, but a stamp still shows.
        """
        for panel in self.axes:
            width, height = self.room(panel)
            rooms = {panel.title: width, panel.xaxis.label: width + 0.1, panel.yaxis.label: height}
            for text, room in rooms.items():
                text.set_text(wrapped(text.get_text(), room, float(text.get_fontsize())))
        if self.is_own and isinstance(self.figure, StyledFigure):
            self.figure.caption = caption
            if letters and 1 < len(self.axes) <= len(ascii_lowercase):
                for panel, letter in zip(self.axes, ascii_lowercase, strict=False):
                    _at_corner(panel, letter, (-12, 6), fontsize=9, ha="right")
            self._frame(stamp, key or {})
            return self.figure
        first = self.axes[0]
        if key:
            first.legend(key.values(), map(short, key))
        if stamp:
            shown = wrapped(stamp, self.room(first)[0], SMALL + 1)
            above_title = 8 + 10 * len(first.get_title().splitlines())
            _at_corner(first, shown, (0, above_title), color=RED, fontsize=SMALL)
        return self.figure

    def _frame(self, stamp: str, key: Mapping[str, Artist]) -> None:
        figure, room = self.figure, self.figure.get_figwidth() - 0.1
        stamp = wrapped(stamp, room, SMALL + 1)
        above = _LINE * len(stamp.splitlines()) + 0.06
        names = [short(name, 40) for name in key]
        columns = max(1, int(room / (0.6 + 0.065 * max(map(len, ["", *names])))))
        header = above + 1.45 * _LINE * math.ceil(len(names) / columns) + 0.06 * bool(key)
        figure.set_figheight(height := figure.get_figheight() + header)
        # Matplotlib would put the stamp and the key in one place, so their room is set aside.
        figure.set_layout_engine(
            "constrained", h_pad=0.06, w_pad=0.06, rect=(0, 0, 1, 1 - header / height)
        )
        if stamp:
            font = {"fontsize": SMALL, "color": RED, "fontweight": "bold"}
            figure.suptitle(stamp, y=1 - 0.04 / height, in_layout=False, **font)
        if key:
            place: dict[str, Any] = {
                "loc": "upper center",
                "bbox_to_anchor": (0.5, 1 - above / height),
            }
            figure.legend(key.values(), names, ncols=columns, borderaxespad=0, **place)


def leading[T](shown: Sequence[T], given: Panels, panels_each: int = 1) -> Sequence[T]:
    """As many of the first as there are axes for."""
    return (
        shown if given is None else shown[: max(1, np.size(np.array(given, object)) // panels_each)]
    )


def _at_corner(panel: Axes, text: str, offset: tuple[float, float], **font: Any) -> None:
    panel.annotate(text, (0, 1), offset, "axes fraction", "offset points", weight="bold", **font)
