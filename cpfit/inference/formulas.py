"""Formulas such as `~ group + age`, from text to the terms that they ask for."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from cpfit.errors import ModelError, unknown

type Product = tuple[str, ...]
"""The columns in one term: one for a main effect, and several for an interaction."""

KINDS = {"C": "categories", "factor": "categories", "scale": "number"}
"""The only calls allowed, which say how to read a column."""


@dataclass(frozen=True)
class Formula:
    text: str
    parameters: tuple[str, ...]
    of_spread: bool
    """It lets the spread differ, rather than the median."""
    is_adjustment: bool = False
    """Its column is in the model, but is no question of the study."""

    @classmethod
    def adjusting_for(cls, column: str, parameters: Iterable[str]) -> "Formula":
        """`column` is a header, which C() or scale() may enclose."""
        if not column.strip():
            raise ModelError("--adjust-for needs the name of a column.")
        is_call = re.fullmatch(rf"\s*(?:{'|'.join(KINDS)})\s*\([^()]*\)\s*", column)
        term = column if is_call else f"`{column.strip().strip('`')}`"
        return cls(f"~ {term}", tuple(parameters), of_spread=False, is_adjustment=True)

    @classmethod
    def parse(
        cls, text: str, free: Collection[str], fixed: Collection[str], shared: Collection[str]
    ) -> "Formula":
        """A formula that names no parameter covers those that differ between people."""
        left, tilde, right = text.partition("~")
        if not tilde or not right.strip():
            raise ModelError(f"The formula {text!r} needs a ~ and columns, as in '~ group + age'.")
        names = [name.strip() for name in left.split("+") if name.strip()]
        of_spread = any(name == "spread" or name.endswith(".spread") for name in names)
        if of_spread:
            if not all(name == "spread" or name.endswith(".spread") for name in names):
                raise ModelError(f"{text!r} mixes medians and spreads. Write a formula for each.")
            names = [name.removesuffix(".spread") for name in names if name != "spread"]
        for name in names:
            if name in fixed:
                raise ModelError(f"{name} is fixed, so {text!r} would do nothing. Free it too.")
            if name not in free:
                raise ModelError(f"In the formula {text!r}: {unknown('parameter', name, free)}")
        names = names or [name for name in free if name not in shared]
        if free and not names:
            raise ModelError(
                f"Every parameter is shared, so {text!r} would do nothing. Name those that it is "
                "to cover before the ~."
            )
        return cls(text, tuple(names), of_spread)

    def expand(self, headers: Iterable[str]) -> "Expansion":
        """Its terms, over the columns with these headers."""
        from formulae import model_description

        # Headers may hold anything, so formulae is given stand-ins, and never a user's text.
        names: list[str] = []
        right = _with_stand_ins(self.text.partition("~")[2], list(headers), names, self.text)
        try:
            description = model_description(f"y ~ {right}")
        except Exception as error:  # Its parser has several kinds, with no common base.
            raise ModelError(
                f"The formula {self.text!r} cannot be read. Join columns with + or *, as in "
                "'~ group * age' or '~ drug + (drug | participant)'."
            ) from error
        kinds: dict[str, str] = {}

        def product(term: Any) -> Product:
            columns = []
            for component in getattr(term, "components", ()):
                found = re.fullmatch(r"(?:(\w+)\()?v(\d+)\)?", str(component.name))
                if not found:
                    raise ModelError(f"In {self.text!r}, a term must be made of columns.")
                columns.append(names[int(found[2])])
                if found[1]:
                    kinds[columns[-1]] = KINDS[found[1]]
            return tuple(dict.fromkeys(columns))

        common = [product(term) for term in description.common_terms]
        if () not in common:
            raise ModelError(f"{self.text!r} removes the intercept, which is the group's median.")
        if any(product(term.factor) != ("participant",) for term in description.group_terms):
            raise ModelError(f"In {self.text!r}, only participant may stand after the |.")
        varying = [product(term.expr) for term in description.group_terms]
        for term in common:
            parts = {frozenset(part) for part in combinations(term, max(len(term) - 1, 0))}
            if not parts <= set(map(frozenset, common)):
                raise ModelError(
                    f"{self.text!r} has the interaction {':'.join(term)} without its main "
                    f"effects. Write {' * '.join(term)}."
                )
        return Expansion([term for term in common if term], varying, kinds)


@dataclass(frozen=True)
class Expansion:
    common: list[Product]
    varying: list[Product]
    """Those that differ between people, as the formula states them. () is the intercept."""
    kinds: dict[str, str]


def _with_stand_ins(right: str, headers: list[str], names: list[str], text: str) -> str:
    by_case = {header.casefold(): header for header in headers}
    known = "|".join(map(re.escape, sorted(headers, key=len, reverse=True)))
    call = rf"(?P<call>(?:{'|'.join(KINDS)})\s*\()"
    tokens = rf"{call}|`(?P<quoted>[^`]*)`|(?P<bare>(?i:{known})(?![\w.]))|(?P<other>[^\s+*:()|-]+)"

    def replace(match: re.Match[str]) -> str:
        if match["call"] or match["other"] in ("0", "1"):
            return match[0]
        word = match["quoted"] or match[0]
        header = word if word in headers else by_case.get(word.casefold())
        if header is None:
            raise ModelError(
                f"In the formula {text!r}: {unknown('column', word, headers)} Columns about "
                "people go in the participants file (--participants)."
            )
        if header not in names:
            names.append(header)
        return f"v{names.index(header)}"

    return re.sub(tokens, replace, right)
