"""What a paper says of a model: its agent in words, and the settings that it really used."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from cpfit.agents.habits import WithHabits
from cpfit.agents.steps import Binding, result_names
from cpfit.describe import headline
from cpfit.task import Task

if TYPE_CHECKING:
    from cpfit.model import Model

_TITLES = {
    "rw": "Rescorla-Wagner",
    "rw_dual": "Rescorla-Wagner, two rates",
    "rw_decay": "Rescorla-Wagner, decay",
    "rw_fictitious": "Rescorla-Wagner, fictitious updates",
    "wsls": "win-stay-lose-shift",
    "guess": "guessing",
}
_ACTIVE_INFERENCE = (
    "It updated its beliefs about hidden states by Bayesian inference, and preferred the policies "
    "of lowest expected free energy (Smith et al., 2022)."
)


class Account(NamedTuple):
    title: str
    """Short enough for a figure."""
    summary: str
    """Whole sentences, which cite the agent's sources."""


def title_of(agent: str) -> str:
    return _TITLES.get(agent, agent.replace("_", " "))


def account_of(model: Model) -> Account:
    name, agent = model.agent_name, model.agent.agent
    own = model.task.accounts.get(name, "")
    if name == "active_inference" or (hasattr(agent, "with_scheme") and not own):
        return Account(title_of(name), f"{_ACTIVE_INFERENCE} {own}".strip())
    rule = headline(agent).removesuffix(".")
    source = " (Rescorla & Wagner, 1972)" if rule.startswith("Rescorla-Wagner") else ""
    general = f"Its rule was as follows. {rule}{source}." if rule else ""
    return Account(title_of(name), own or general)


def settings_read(task: Task, use: Callable[[Task], object]) -> dict[str, Any]:
    """Those of the task's settings that `use` looks at."""
    read = set()

    def watching(self: Task, name: str) -> Any:
        read.add(name)
        return object.__getattribute__(self, name)

    kind = type(
        type(task).__name__, (type(task),), {"name": task.name, "__getattribute__": watching}
    )
    watched = kind(**task.chosen)
    read.clear()
    use(watched)
    return {name: value for name, value in task.settings.items() if name in read}


def settings_of_model(model: Model) -> dict[str, Any]:
    """Those that the likelihood depends on. The rest serve only to simulate."""

    def one_trial(task: Task) -> None:
        agent = WithHabits(task.agents()[model.agent_name])
        result_names(task, agent, Binding(model.free, model.fixed))

    return settings_read(model.task, one_trial)
