"""`cpfit check`, and the options that all commands share."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from data.kit import cohort, cpfit
from scipy.stats import chi2_contingency

from cpfit import Column, Task, option_choice, read_trials
from cpfit.data.checking import check_participants


def learners(people):
    """They stay after a win and shift after a loss, with a lapse on one trial in five."""
    table, rng = cohort(people=people, blocks=1, length=100), np.random.default_rng(1)
    shifts = (table["outcome"].shift() == 0) ^ (rng.random(len(table)) < 0.2)
    return table.assign(choice=shifts.cumsum() % 2 + 1)


def test_guessers_are_flagged_and_learners_are_not():
    guessers = check_participants(read_trials(cohort(people=400, length=30), "reversal"))
    assert guessers["at_chance"].mean() == pytest.approx(0.95, abs=0.03)
    assert not check_participants(read_trials(learners(100), "reversal"))["at_chance"].any()


def test_the_chance_test_is_pearsons():
    table = cohort(people=1, length=40)
    counts = pd.crosstab([table["choice"].shift(), table["outcome"].shift()], table["choice"])
    [p] = check_participants(read_trials(table, "reversal"))["chance_p"]
    assert p == pytest.approx(chi2_contingency(counts).pvalue)


@pytest.fixture
def file(tmp_path):
    table = learners(4).astype({"choice": float}).replace({"p4": "=1+1"})
    table.loc[table["participant"] == "p2", "choice"] = 1
    table.loc[table["participant"] == "p3", "choice"] = None
    table.rename(columns={"choice": "key", "outcome": "paid"}).to_csv(tmp_path / "t.csv")
    return tmp_path / "t.csv"


COLUMNS = ("--column", "choice=key", "--column", "outcome=paid")


def test_check_flags_people_and_excludes_nobody(file):
    shown = cpfit("check", "reversal", file, *COLUMNS).stdout
    assert "400 trials of 4 participants" in shown
    assert "Missed trials: 100 (rule wait" in shown
    assert "or more): 1 participant: p2." in shown
    assert "No choice to score: 1 participant: p3." in shown

    table = pd.read_csv(io.StringIO(cpfit("check", "reversal", file, *COLUMNS, "--csv").stdout))
    assert table["participant"].tolist() == ["'=1+1", "p1", "p2", "p3"]
    assert table["choices"].tolist() == [100, 100, 100, 0]


def test_bad_data_exit_with_2_and_no_traceback(file):
    result = cpfit("check", "reversal", file)
    assert result.exit_code == 2
    assert "no column 'choice'" in result.stderr
    assert "no column 'outcome'" in result.stderr


def test_a_config_holds_options_and_the_command_line_wins(file, tmp_path):
    (tmp_path / "people.csv").write_text("subject,age\np1,20\np2,70\n")
    (tmp_path / "lab.toml").write_text(
        "missed = 'skip'\nmissing_codes = [-1, 999]\nparticipants = 'people.csv'\n"
        "where = ['age < 50']\ndraws = 10\n"
        "[column]\nchoice = 'key'\noutcome = 'wrong'\n[codes]\nchoice = [2, 1]\n",
        "utf-8-sig",
    )
    arguments = ("check", "reversal", file, "--config", tmp_path / "lab.toml", *COLUMNS[2:])
    shown = cpfit(*arguments).stdout
    assert "100 trials of 1 participant" in shown
    assert "rule skip" in shown
    assert "2 = option 1" in shown
    assert "rule wait" in cpfit(*arguments, "--missed", "wait").stdout


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("mised = 'skip'", "Did you mean 'missed'"),
        ("missed = skip", "line 1"),
        ("missed = 'drop'", "'drop'"),
        ("missed = ['skip', 'wait']", "one value"),
        ("[where]\nage = 3", "cannot be a table"),
        ("column = 'choice'", "NAME=VALUE"),
        ("[column]\nchoice = 'key'\nmissed = 'skip'", "no role 'missed'"),
        ("[fill]\nloop.n = 'up'", "no column 'loop.n'"),
    ],
)
def test_bad_configs(file, tmp_path, config, cause):
    (tmp_path / "lab.toml").write_text(config)
    result = cpfit("check", "reversal", file, "--config", tmp_path / "lab.toml")
    assert result.exit_code == 2
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("arguments", "heavy"),
    [(["--help"], {"pandas", "numpy"}), (COLUMNS, {"pymc", "pytensor", "numba", "arviz"})],
)
def test_check_imports_nothing_heavy(file, arguments, heavy):
    script = "import sys, cpfit.cli; cpfit.cli.main(standalone_mode=False); print(*sys.modules)"
    command = [sys.executable, "-c", script, "check", "reversal", file, *arguments]
    modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "cpfit.cli.check" in modules
    assert heavy.isdisjoint(modules)


def test_outcomes_of_many_levels_do_not_hide_a_learner():
    class Points(Task):
        def columns(self):
            return [option_choice(2), Column("outcome", "observation", tuple(map(str, range(60))))]

    rng, table = np.random.default_rng(0), cohort(people=300, blocks=1, length=100)
    table["outcome"] = rng.integers(60, size=len(table))
    guessers = check_participants(read_trials(table, Points))
    assert guessers["at_chance"].mean() > 0.92
    shifts = (table["outcome"].shift() < 30) ^ (rng.random(len(table)) < 0.25)
    learners = check_participants(read_trials(table.assign(choice=shifts.cumsum() % 2 + 1), Points))
    assert learners["at_chance"].mean() < 0.05
