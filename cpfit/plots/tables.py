"""Tables for readers: rounded once, then set in HTML or LaTeX."""

import math
import re
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
import pandas as pd

from cpfit.plots.style import words

_HEADINGS = {"sd": "SD", "r_hat": "R-hat", "ess_bulk": "bulk ESS", "rmse": "RMSE", "elpd": "ELPD"}
_HEADINGS |= {"pxp": "PXP", "p_direction": "P(direction)", "elpd_diff": "ELPD difference"}
_HEADINGS |= {"se_diff": "SE", "mc_error": "Monte Carlo error", "high_pareto_k": "high Pareto k"}
_HEADINGS |= {"ess_tail": "tail ESS", "bayes_factor": "Bayes factor"}
_FORMATS = {"ess_tail": ",.0f"}
_FORMATS |= {"r_hat": ".3f", "ess_bulk": ",.0f", "p_direction": ".3f", "p": ".3f", "pxp": ".3f"}
_FORMATS |= dict.fromkeys(("elpd", "elpd_diff", "se_diff"), "z,.1f")
_LATEX = {letter: f"\\{letter}" for letter in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # At the start of a row, these two would be taken for options of \\.
    "*": "{*}",
    "−": "$-$",
}


@dataclass(frozen=True)
class Table:
    caption: str
    headings: list[str]
    rows: list[list[str]]
    is_number: list[bool]
    """For each column."""

    @classmethod
    def of(cls, table: pd.DataFrame, caption: str) -> "Table":
        """Without any `warning` column: the page says that once, and so does each caption."""
        table = table.drop(columns="warning", errors="ignore").dropna(axis=1, how="all")
        cells = [[_cell(value, str(name)) for value in column] for name, column in table.items()]
        return cls(
            caption,
            [_HEADINGS.get(name, words(name)) for name in table],
            [list(row) for row in zip(*cells, strict=True)],
            [dtype.kind in "iuf" for dtype in table.dtypes],
        )

    def latex(self, notice: str = "") -> str:
        """It needs booktabs, and graphicx to shrink a table that is wider than the page."""
        head, *body = (" & ".join(map(_escaped, r)) + r" \\" for r in (self.headings, *self.rows))
        columns = "".join("lr"[is_number] for is_number in self.is_number)
        return "\n".join(
            [
                r"\begin{table}\centering\footnotesize",
                rf"\caption{{{_escaped(f'{self.caption} {notice}'.strip())}}}",
                r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
                rf"\begin{{tabular}}{{{columns}}}",
                *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
                r"\end{tabular}}",
                r"\end{table}",
            ]
        )


def number(value: float) -> str:
    """Three significant digits, and never an exponent."""
    if not math.isfinite(value) or value == 0:
        return f"{value:zg}"
    decimals = min(5, max(0, 2 - math.floor(math.log10(abs(value)))))
    return f"{value:z,.{decimals}f}".replace("-", "−")


def _cell(value: object, column: str) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if column in _FORMATS and isinstance(value, Real):
        return format(value, _FORMATS[column]).replace("-", "−")
    if isinstance(value, Real) and not isinstance(value, Integral):
        return number(float(value))
    return words(value) if column in ("parameter", "true parameter", "statistic") else str(value)


def _escaped(text: str) -> str:
    printable = (_LATEX.get(letter, letter) if letter.isprintable() else " " for letter in text)
    return re.sub("-(?=-)", "-{}", "".join(printable))  # Or --method would gain a dash.
