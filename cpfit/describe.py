"""Tasks in words, for `cpfit tasks`."""

import inspect
from collections.abc import Iterable, Sequence

from cpfit.agents.habits import HABITS
from cpfit.data.columns import Column
from cpfit.inference.priors import ParameterPriors
from cpfit.mistakes import explaining_mistakes
from cpfit.parameters import Parameter
from cpfit.registry import load_task, task_names
from cpfit.task import RESETS, Task


def aligned(rows: Iterable[Sequence[object]]) -> str:
    """Rows of cells as indented, left-aligned columns."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def headline(described: object) -> str:
    text = getattr(described, "description", None) or inspect.getdoc(described) or ""
    return text.split("\n")[0]


def describe_tasks() -> str:
    listing = aligned((name, headline(load_task(name))) for name in task_names())
    return f"{listing}\n\n`cpfit tasks TASK` describes one of them."


@explaining_mistakes()
def describe_task(task: Task) -> str:
    columns = [("participant", "any text", "who played"), ("trial", "number", "the order of play")]
    if task.reset == "block":
        columns.append(("block", "any text", "the block"))
    columns += map(_column, task.columns())
    settings = task.declared_settings().items()
    parts = [
        f"{task.name}: {headline(task)}\n{RESETS[task.reset]}",
        f"Columns (session, block and forced may be added to any task)\n{aligned(columns)}",
    ]
    if settings:
        rows = ((f"{name}={getattr(task, name)}", setting.meaning) for name, setting in settings)
        parts.append(f"Settings\n{aligned(rows)}")
    for position, (name, agent) in enumerate(task.agents().items()):
        title = f"Agent {name}{'' if position else ' (default)'}: {headline(agent)}"
        lines = [line for parameter in agent.parameters for line in _parameter(parameter)]
        parts.append(f"{title}\n{aligned(lines)}".rstrip())
    habits = aligned(line for parameter in HABITS for line in _parameter(parameter))
    parts.append(f"Every agent also has these, which --free turns on\n{habits}")
    parts.append(
        "Around(median, sd) is normal on the scale named beside it, and so are the differences "
        "between people, with the spread as their SD."
    )
    return "\n\n".join(parts)


def _column(column: Column) -> tuple[str, str, str]:
    spellings = ["/".join(levels) for levels in dict.fromkeys((column.levels, *column.codings))]
    conditions = [f"; only after {r} = {' or '.join(v)}" for r, v in column.only_after.items()]
    values = " or ".join(spellings[:2]) or "number"
    return column.role, values, column.meaning + "".join(conditions)


def _parameter(parameter: Parameter) -> list[tuple[str, str]]:
    median, spread, *_ = ParameterPriors.of(parameter, shared=False)
    status = "free" if parameter.free else "fixed"
    return [
        (f"{parameter.name} {parameter.symbol}", parameter.meaning),
        ("", f"{status}; default {parameter.default:g}; range {parameter.range}"),
        ("", f"prior {median}, spread {spread}, {parameter.range.scale} scale"),
    ]
