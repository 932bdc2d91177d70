"""What all figures share: sizes, colours, names, and the files that they are saved as."""

import io
import itertools
import textwrap
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

import matplotlib as mpl
import matplotlib.style
import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from cpfit.parameters import Parameter

type Width = Literal["single", "double"]

WIDTHS = {"single": 3.4, "double": 7.0}
"""Inches: one journal column (86 mm), and two (178 mm)."""
PAGE_HEIGHT = 9.0
"""Inches. A report's figures are no higher."""
SMALL = 7
"""Points. No text is smaller."""
FORMATS = ("png", "pdf", "svg")

# They differ in lightness as well as in hue, so they survive grey print and colour blindness.
BLUE, YELLOW, ROSE, BLACK, SKY = PALETTE = "#004488", "#DDAA33", "#BB5566", "#000000", "#99CCEE"
GREY, RED = "#666666", "#B00020"
GUIDE: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 0.7, "zorder": 1}
"""For a line that marks zero, a target or equality."""

_MARKERS = "os^DvP"
_FOR_OTHER_SCRIPTS = {"Noto Sans CJK JP", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS"}
_INSTALLED = {font.name for font in fontManager.ttflist}
_SETTINGS: dict[Any, Any] = {
    "font.family": ["DejaVu Sans", *sorted(_FOR_OTHER_SCRIPTS & _INSTALLED), "sans-serif"],
    "font.size": 8,
    "axes.titlesize": 8,
    "xtick.labelsize": SMALL,
    "ytick.labelsize": SMALL,
    "legend.fontsize": SMALL,
    "legend.title_fontsize": SMALL,
    "legend.frameon": False,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "axes.linewidth": 0.6,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "text.parse_math": False,  # A participant called $1$ is text.
    "savefig.dpi": 300,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
}

styled = matplotlib.style.context(["default", _SETTINGS])
"""Decorates a function that draws or saves, and leaves the global settings as they were."""


class StyledFigure(Figure):
    """Keeps its style however it is saved, and shows in a notebook without pyplot."""

    caption = ""
    """What the marks mean. It is kept out of the image, as journals ask."""
    savefig = styled(Figure.savefig)

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png", dpi=130)
        return image.getvalue()


def save_figure(figure: Figure, stem: str | Path) -> None:
    """Write STEM.png at 300 dpi, and STEM.pdf and STEM.svg with text that can be edited."""
    Path(stem).parent.mkdir(parents=True, exist_ok=True)
    engine = figure.get_layout_engine()
    with mpl.rc_context(_SETTINGS):
        # Laying out takes longer than drawing, and savefig would do it for each format.
        if engine:
            engine.execute(figure)
        figure.set_layout_engine(None)
        try:
            for suffix in FORMATS:
                Figure.savefig(figure, f"{stem}.{suffix}")
        finally:
            figure.set_layout_engine(engine)


def caption_of(figure: Figure) -> str:
    return getattr(figure, "caption", "")


def save_captions(figures: Mapping[str, Figure], path: Path) -> None:
    """By the names of their files."""
    captions = (f"{name}\n{caption_of(figure)}\n" for name, figure in figures.items())
    path.write_text("\n".join(captions), "utf-8")


def looks(count: int) -> list[dict[str, Any]]:
    """A colour and a marker for each of so many groups."""
    many = count > len(PALETTE)
    colours = mpl.colormaps["cividis"](np.linspace(0, 0.9, count)) if many else PALETTE[:count]
    return [{"color": c, "marker": m} for c, m in zip(colours, itertools.cycle(_MARKERS))]


def words(name: object) -> str:
    return str(name).replace("_", " ")


def joined(items: Iterable[object]) -> str:
    *others, last = map(str, items)
    return f"{', '.join(others)} and {last}" if others else last


def label(parameter: Parameter) -> str:
    name = words(parameter.name)
    return f"{name} ({parameter.symbol})" if parameter.symbol else name


def short(text: object, most: int = 24) -> str:
    """A user's label on one line. Both ends are kept, since IDs differ at either."""
    line = "".join(letter if letter.isprintable() else " " for letter in str(text))
    return line if len(line) <= most else f"{line[: most // 2]}…{line[1 - most // 2 :]}"


def letters_in(inches: float, points: float) -> int:
    """How many letters of ordinary text are sure to fit."""
    return max(4, int(inches * 72 / (0.56 * points)))


def wrapped(text: str, inches: float, points: float) -> str:
    letters = letters_in(inches, points)
    return "\n".join(textwrap.fill(line, letters) for line in text.splitlines())
