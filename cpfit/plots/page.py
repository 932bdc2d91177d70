"""What every report consists of, and how it becomes report.html, tables.tex and figures/."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from cpfit.plots.references import cited_in
from cpfit.plots.style import WIDTHS, caption_of, save_captions, save_figure
from cpfit.plots.tables import Table

type Tone = Literal["good", "mixed", "bad", "plain"]

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("cpfit.plots"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)


class Answer(NamedTuple):
    """One part of the verdict."""

    question: str
    answer: str
    tone: Tone
    details: Sequence[str] = ()


@dataclass(frozen=True)
class Section:
    heading: str
    lines: Sequence[str] = ()
    figures: Mapping[str, Figure] = field(default_factory=dict)
    """By the names of their files."""
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """By their captions. Empty ones are left out."""

    @property
    def typeset(self) -> list[Table]:
        return [Table.of(table, caption) for caption, table in self.tables.items() if len(table)]


@dataclass(frozen=True)
class Report:
    title: str
    verdict: Sequence[Answer]
    sections: Sequence[Section]
    notice: str
    """What must go with every table."""
    methods: str
    versions: Mapping[str, str]
    seed: int
    command: str

    def write(self, folder: Path) -> None:
        figures = {name: f for section in self.sections for name, f in section.figures.items()}
        images = {}
        for name, figure in figures.items():
            save_figure(figure, folder / "figures" / name)
            images[name] = {
                "png": base64.b64encode((folder / f"figures/{name}.png").read_bytes()).decode(),
                "is_wide": figure.get_figwidth() > WIDTHS["single"],
                "caption": caption_of(figure),
            }
        if figures:
            save_captions(figures, folder / "figures" / "captions.txt")
        page = TEMPLATES.get_template("report.html").render(
            vars(self), images=images, references=cited_in(self.methods)
        )
        (folder / "report.html").write_text(page, "utf-8")
        tables = [table.latex(self.notice) for s in self.sections for table in s.typeset]
        text = "\n\n".join([r"% These tables need \usepackage{booktabs,graphicx}.", *tables])
        (folder / "tables.tex").write_text(f"{text}\n", "utf-8")
