"""A fit in plain words: did it converge, does the model describe the data, what was found."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from cpfit.data.messages import counted
from cpfit.inference.contrasts import LARGEST_BAYES_FACTOR, favours_no_effect
from cpfit.plots.draws import readable
from cpfit.plots.marks import with_interval
from cpfit.plots.methods import mixing
from cpfit.plots.page import Answer
from cpfit.plots.style import joined, words
from cpfit.plots.tables import number

if TYPE_CHECKING:
    from cpfit.inference.fit import Fit

_MOST_ABSENT = 5


def fit_verdict(fit: Fit) -> list[Answer]:
    return [convergence(fit), description(fit), findings(fit)]


def convergence(fit: Fit) -> Answer:
    question = "Did the fit converge?"
    if not fit.converged:
        return Answer(question, "No.", "bad", [fit.warning])
    if not fit.parameters:
        return Answer(question, "There was nothing to fit. This model is a baseline.", "plain")
    if fit.notice:
        return Answer(question, "It passed its checks, but is approximate.", "mixed", [fit.notice])
    if fit.blind_warning:
        details = [mixing(fit.diagnostics), fit.blind_warning]
        return Answer(
            question, "The group did, but people's own estimates did not.", "mixed", details
        )
    return Answer(question, "Yes.", "good", [mixing(fit.diagnostics)])


def description(fit: Fit) -> Answer:
    question, check = "Does the model describe the data?", fit.check
    if check is None:
        reason = fit.record.get("check", {}).get("failure", "Run `cpfit predict` on this fit.")
        return Answer(question, "That was not checked.", "mixed", [reason])
    details = check.verdict.splitlines() + [line for line in check.cautions if line != check.notice]
    grades, people = check.summary["miss"], check.participants.query("choices > 0")
    if people["better_than_guessing"].mean() <= 0.5:
        answer = "No. For most people it is not clearly better than guessing."
        return Answer(question, answer, "bad", details)
    patterns, missed = counted(len(grades), "pattern"), grades.isin(["moderate", "large"]).sum()
    if missed == len(grades) or 2 * (grades == "large").sum() >= len(grades):
        answer = f"No. It beats guessing, but plainly misses {missed} of {patterns} of behaviour."
        return Answer(question, answer, "bad", details)
    if missed:
        answer = (
            f"In part. It beats guessing, but plainly misses {missed} of {patterns} of behaviour."
        )
        return Answer(question, answer, "mixed", details)
    if len(check.differences) and check.differences["miss"].isin(["moderate", "large"]).any():
        answer = f"In part. It misses a difference in behaviour by {check.grouped_by}."
        return Answer(question, answer, "mixed", details)
    if (grades == "slight").any():
        return Answer(question, "Closely. Its misses are slight.", "good", details)
    return Answer(question, "Yes, in the patterns that were checked.", "good", details)


def findings(fit: Fit) -> Answer:
    question, cautions = "What was found?", fit.diagnostics["cautions"]
    if not fit.converged:
        return Answer(question, "Nothing can be concluded from this fit.", "bad", cautions)
    if not fit.parameters:
        return Answer(question, "Compare this baseline with other models.", "plain")
    retest = [
        f"Across {row['across']}, the test-retest correlation of {words(row['parameter'])} is "
        f"{_estimate(row)}."
        for row in fit.reliability().to_dict("records")
        if row["statistic"] == "correlation" and row["parameter"] not in fit.unresolved
    ]
    if (table := fit.contrasts()).empty:
        typical = [
            f"{words(row['parameter']).capitalize()} is {_estimate(row)}."
            for row in fit.group_summary().query("term == 'median'").to_dict("records")
        ]
        who = "the typical participant" if len(fit.units) > 1 else "this participant"
        return Answer(question, f"For {who}:", "plain", typical + retest + cautions)
    found, absent = table[table["stands"]], table[favours_no_effect(table)]
    count = len(found)
    answer = (
        f"Of {counted(len(table), 'effect')}, {count or 'none'} "
        f"{'stand' if count > 1 else 'stands'} up to the number of questions asked."
    )
    if len(table) == 1:
        answer = f"The 95% interval of the one effect {'excludes' if count else 'includes'} zero."
    lines = [_effect(row) for row in found.to_dict("records")]
    lines += [_no_effect(row) for row in absent[:_MOST_ABSENT].to_dict("records")]
    if len(absent) > _MOST_ABSENT:
        lines.append(f"They favour none for {len(absent) - _MOST_ABSENT} more, in the table.")
    if undecided := len(table) - count - len(absent):
        lines.append(f"The data leave {counted(undecided, 'effect')} undecided.")
    if plain := table.loc[table["measure"].isna(), "parameter"].unique().tolist():
        lines.append(
            f"There is no d or r for {joined(map(words, plain))}: those divide by the SD between "
            "people, who are not known to differ there."
        )
    return Answer(question, answer, "plain", lines + retest + cautions)


def bayes_factor(row: Mapping[str, Any]) -> str:
    """With its range over prior widths, such as "0.21, range 0.11 to 0.40"."""
    stated, lower, upper = (
        f"over {value:,.0f}" if value >= LARGEST_BAYES_FACTOR else f"{float(f'{value:.2g}'):g}"
        for value in (row["bayes_factor"], row["bayes_factor_lower"], row["bayes_factor_upper"])
    )
    if stated == "nan":
        return ""
    return stated if lower == upper else f"{stated}, range {lower} to {upper}"


def _estimate(row: Mapping[str, Any], sign: int = 1) -> str:
    lower, upper = sorted((sign * row["lower"], sign * row["upper"]))
    return f"{number(sign * row['mean'])} (95% interval {number(lower)} to {number(upper)})"


def _no_effect(row: Mapping[str, Any]) -> str:
    size = f"the difference is {_estimate(row)}"
    if row["measure"] in ("d", "r"):
        numbers = (row[f"effect_{part}"] for part in ("size", "lower", "upper"))
        size = with_interval(row["measure"], *numbers)
    return (
        f"The data favour no effect on {words(row['parameter'])} ({readable(row['contrast'])}): "
        f"{size}; Bayes factor {bayes_factor(row)}."
    )


def _effect(row: Mapping[str, Any]) -> str:
    name, sign = words(row["parameter"]).capitalize(), 1 if row["mean"] > 0 else -1
    size = ""
    if row.get("measure") in ("d", "r"):
        size = f"; {row['measure']} = {row['effect_size']:.2f}".replace("-", "−")
    if evidence := bayes_factor(row):
        size += f"; Bayes factor {evidence}"
    covariate, _, step = row["contrast"].removesuffix("]").partition("[")
    way, by = "higher" if sign > 0 else "lower", f"by {_estimate(row, sign)}{size}."
    if step == "per SD":
        return f"{name} is {way} with each SD more of {covariate}, {by}"
    if "[" not in step and step.count(" - ") == 1:
        level, other = step.split(" - ")
        return f"{name} is {way} in {covariate} {level} than in {other}, {by}"
    where = f"{name}, {readable(row['contrast'])}, on the {row['scale']} scale"
    return f"{where}: {_estimate(row)}{size}."
