"""Each participant's play at a glance, before any model. Nobody is excluded here."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from cpfit.data.columns import BLANK, Column
from cpfit.data.messages import counted, listed, shown
from cpfit.data.trials import Trials

ONE_KEY_SHARE = 0.95
MANY_MISSED_SHARE = 0.2
CHANCE_LEVEL = 0.05
_FEW_OUTCOMES = 3

FLAGS = {
    "no_choices": "No choice to score",
    "many_missed": f"Missed over {MANY_MISSED_SHARE:.0%} of trials",
    "one_key": f"Always or nearly always one key ({ONE_KEY_SHARE:.0%} of choices or more)",
    "at_chance": "At chance (choices show no link to the trial before, or to what was shown)",
}


def check_participants(trials: Trials) -> pd.DataFrame:
    """A row for each participant: counts, the flags of `FLAGS`, and the numbers behind them.

    `top_share` is the share of the most frequent choice, at the stage where that is least.
    `chance_p` is the probability of links as strong in someone who ignores the task.
    """
    lengths = np.diff(trials.starts, append=len(trials.table))
    person = np.repeat(np.arange(len(lengths)), lengths)
    scored = trials.table["scored"].to_numpy()
    shares, p_values = [], []
    for column in trials.task.columns():
        if column.kind != "choice":
            continue
        choice = (trials.table[column.role].to_numpy() - BLANK) * scored
        size = len(column.levels)
        for context, contexts in _contexts(trials, column):
            counts = _counts(person, context, contexts, choice, size)
            p_values.append(_independence_p(counts))
        if (outcome := _outcome_of(trials, column)) and len(outcome.levels) > _FEW_OUTCOMES:
            # Staying, whatever the option, shows a link in far fewer trials than a full table.
            last, higher = _previous(trials, choice), _halves(trials, outcome)
            stayed = (1 + (choice == last)) * (choice > 0) * (last > 0)
            p_values.append(
                _independence_p(_counts(person, _previous(trials, higher), 2, stayed, 2))
            )
        totals = _counts(person, np.ones_like(choice), 1, choice, size)[:, 0]
        shares.append(totals.max(axis=1) / np.where(totals.any(axis=1), totals.sum(axis=1), np.nan))

    top_share = np.fmin.reduce(shares)
    chance_p = np.minimum(1, np.min(p_values, axis=0) * len(p_values))  # Bonferroni
    missed = trials.per_person(trials.table["missed"])
    return pd.DataFrame(
        {
            "participant": trials.participants,
            "trials": lengths,
            "missed": missed,
            "choices": trials.choices_scored,
            "top_share": top_share,
            "chance_p": chance_p,
            "no_choices": trials.choices_scored == 0,
            "many_missed": missed > MANY_MISSED_SHARE * lengths,
            "one_key": top_share >= ONE_KEY_SHARE,
            "at_chance": (chance_p > CHANCE_LEVEL) & (top_share < ONE_KEY_SHARE),
        }
    )


def _contexts(trials: Trials, choice: Column) -> Iterator[tuple[np.ndarray, int]]:
    """What a choice may depend on, coded from 1 with 0 for blank, and how many codes there are.

    No task's right answer is needed: whoever learns is moved by the last choice and its
    outcome, and whoever attends is moved by what the trial has shown so far.
    """
    columns, table = list(trials.task.columns()), trials.table
    position = columns.index(choice)
    last, size = table[choice.role].to_numpy() - BLANK, len(choice.levels)
    if outcome := _outcome_of(trials, choice):
        seen, count = table[outcome.role].to_numpy() - BLANK, len(outcome.levels)
        if count > _FEW_OUTCOMES:  # A context for each would leave too few trials in any.
            yield _previous(trials, last), size
            seen, count = _halves(trials, outcome), 2
        last, size = (last + size * (seen - 1)) * (seen > 0), size * count
    yield _previous(trials, last), size
    for shown_first in columns[:position]:
        values = table[shown_first.role].to_numpy()
        if shown_first.levels:
            yield values - BLANK, len(shown_first.levels)
        else:
            yield 1 + (values > values.mean()), 2


def _previous(trials: Trials, codes: np.ndarray) -> np.ndarray:
    previous = np.roll(codes, 1)
    previous[trials.starts] = 0
    return previous


def _outcome_of(trials: Trials, choice: Column) -> Column | None:
    columns = list(trials.task.columns())
    later = [c for c in columns[columns.index(choice) :] if c.kind == "observation" and c.levels]
    return later[-1] if later else None


def _halves(trials: Trials, outcome: Column) -> np.ndarray:
    """1 for an outcome below the average, 2 for one above it, and 0 for none."""
    seen = trials.table[outcome.role].to_numpy()
    amounts = pd.to_numeric(pd.Series(outcome.levels), errors="coerce")
    worth = (amounts.to_numpy() if amounts.notna().all() else np.arange(len(amounts)))[seen]
    average = worth[seen != BLANK].sum() / max(1, (seen != BLANK).sum())
    return (1 + (worth > average)) * (seen != BLANK)


def _counts(
    person: np.ndarray, context: np.ndarray, contexts: int, answer: np.ndarray, answers: int
) -> np.ndarray:
    """(person, context, answer). Both are coded from 1, and their 0 is a blank that is dropped."""
    shape = (person[-1] + 1, contexts + 1, answers + 1)
    cells = (person * shape[1] + context) * shape[2] + answer
    return np.bincount(cells, minlength=np.prod(shape)).reshape(shape)[:, 1:, 1:]


def _independence_p(counts: np.ndarray) -> np.ndarray:
    """Pearson's test for each person's table. counts: (person, context, choice)."""
    by_context, by_choice = counts.sum(axis=2, keepdims=True), counts.sum(axis=1, keepdims=True)
    expected = by_context * by_choice / np.maximum(1, by_context.sum(axis=1, keepdims=True))
    statistic = ((counts - expected) ** 2 / np.where(expected > 0, expected, 1)).sum(axis=(1, 2))
    contexts, choices = (np.count_nonzero(sums, axis=(1, 2)) for sums in (by_context, by_choice))
    freedom = (contexts - 1) * (choices - 1) * (contexts > 0)
    return np.where(freedom > 0, chdtrc(np.maximum(1, freedom), statistic), 1.0)


def report(trials: Trials) -> str:
    """What was read, and who stands out."""
    people = check_participants(trials)
    lines = [trials.describe(), ""]
    for flag, meaning in FLAGS.items():
        flagged = people.loc[people[flag], "participant"].tolist()
        who = f"{counted(len(flagged), 'participant')}: {listed(flagged, 100)}"
        lines.append(f"{meaning}: {who if flagged else 'nobody'}.")
    flagged = people.loc[people[list(FLAGS)].any(axis=1), "participant"].tolist()
    if flagged:
        example = ", ".join(shown(person, quote=True) for person in flagged[:2])
        lines += [
            "",
            "Nobody is excluded, and a flag is only a reason to look: few trials also resemble "
            f'chance. To leave people out, say --where "participant not in ({example})".',
        ]
    return "\n".join(lines)
