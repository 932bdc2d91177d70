import io
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import cpfit

SMALL = ["--setting", "trials=80", "--fix", "stickiness=0", "--fix", "outcome_bias=0"]


def test_tasks_lists_and_describes(cli):
    assert {"reversal", "bandit", "hint"} <= set(cli("tasks").stdout.split())
    described = cli("tasks", "reversal", "--setting", "options=3").stdout
    for expected in ("1/2/3", "options=3", "hazard", "Around(median=0.1, sd=1)", "each session"):
        assert expected in described


def test_light_commands_import_nothing_heavy(cohort, tmp_path):
    cohort.write(tmp_path)
    script = """
import sys
from cpfit.cli import main
main(["--help"], standalone_mode=False)
main(["tasks", "hint"], standalone_mode=False)
assert "pandas" not in sys.modules
main(["loglik", "reversal", "trials.csv"], standalone_mode=False)
assert not {"pymc", "pytensor", "numba", "arviz", "jax"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True)


def test_simulate_then_loglik_matches_python(cli):
    options = ["--size", 4, "--seed", 2, "--median", "hazard=0.3", "--spread", "hazard=0"]
    assert (
        cli("simulate", "reversal", *options, "--set", "stickiness=1", "--out", "s").exit_code == 0
    )
    truth = pd.read_csv("s/truth.csv").pivot(
        index="participant", columns="parameter", values="value"
    )
    assert truth[["hazard", "stickiness"]].to_numpy().ravel() == pytest.approx([0.3, 1] * 4)
    result = cli(
        "loglik", "reversal", "s/trials.csv", "--values", "s/truth.csv", "--set", "prior_bias=1"
    )
    printed = pd.read_csv(io.StringIO(result.stdout), dtype={"participant": str})
    expected = cpfit.Model("reversal", fix={"prior_bias": 1}).loglik("s/trials.csv", "s/truth.csv")
    pd.testing.assert_frame_equal(printed, expected)


def test_fit_writes_its_results_and_never_replaces_them_unasked(cli, cohort, fit):
    cohort.write(".")
    result = cli("fit", "reversal", "trials.csv", *SMALL, "--seed", 1, "--out", "out")
    assert (result.exit_code, result.stdout) == (0, "")
    assert "100%" in result.stderr
    assert str(Path("out").resolve()) in result.stderr.splitlines()[-1]
    summaries = {"group_summary.csv", "individual_summary.csv", "sensitivity.csv"}
    others = {"fit.nc", "diagnostics.json", "report.html", "tables.tex", "figures"}
    assert {path.name for path in Path("out").iterdir()} == summaries | others
    pd.testing.assert_frame_equal(pd.read_csv("out/group_summary.csv"), fit.group_summary())
    diagnostics = json.loads(Path("out/diagnostics.json").read_text())
    assert diagnostics["converged"]
    assert diagnostics["missed"] == cohort.table["choice"].isna().sum() > 0

    before = Path("out/fit.nc").read_bytes()
    refused = cli("fit", "reversal", "trials.csv", "--out", "out")
    assert refused.exit_code == 2
    assert "--overwrite" in refused.stderr
    assert Path("out/fit.nc").read_bytes() == before


def test_divergences_are_flagged_in_every_output(cli):
    sampler = ["--target-accept", 0.05, "--draws", 200, "--chains", 2, "--seed", 3]
    result = cli("recover", "reversal", *SMALL, "--size", 12, *sampler, "--out", "out")
    assert result.exit_code == 0
    tables = ["recovery.csv", "group_summary.csv", "individual_summary.csv"]
    texts = [Path("out", name).read_text() for name in [*tables, "diagnostics.json", "report.html"]]
    fit = cpfit.load_fit("out")
    texts += [result.stderr, fit.idata.attrs["convergence"], repr(fit)]
    assert cpfit.plots.plot_group(fit).get_suptitle() == "NOT CONVERGED"
    for text in texts:
        assert "NOT CONVERGED" in text
        assert "draws diverged" in text
        assert "0.95" in text
    assert texts[0].startswith("parameter,correlation,bias,rmse,coverage")


def test_a_failure_while_writing_keeps_earlier_results_whole(fit, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    (tmp_path / "fit.nc").write_text("earlier")
    monkeypatch.setattr("cpfit.plots.page.Report.write", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fit.write(tmp_path, overwrite=True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"fit.nc": "earlier"}


GOOD = "participant,trial,choice,outcome\na,1,1,win\na,2,2,loss\na,3,1,win\n"
BRANCHING_TASK = """
from cpfit.tasks.reversal import Reversal
class Mine(Reversal):
    def pomdp(self, p):
        if p.hazard > 0.5:
            raise SystemExit
        return super().pomdp(p)
"""


@pytest.mark.parametrize(
    ("table", "arguments", "expected"),
    [
        (GOOD.replace("outcome", "pay"), ["reversal"], ["outcome", "pay", "--column"]),
        (GOOD.replace("loss", "lsos"), ["reversal"], ["lsos", "line 3", "--codes"]),
        (GOOD.replace("a,3", "a,2"), ["reversal"], ["trial", "line 4"]),
        (GOOD, ["reversal", "--fix", "hazard=2"], ["hazard cannot be 2", "0 to 1"]),
        (GOOD, ["reversal", "--drwas", "5"], ["--draws"]),
        (GOOD, ["reversl"], ["Did you mean 'reversal'"]),
        (GOOD, ["mine.py"], ["mine.py, line 5", "if p.hazard > 0.5", "xp.where"]),
    ],
)
def test_bad_input_stops_with_a_message_and_exit_code_2(cli, table, arguments, expected):
    Path("trials.csv").write_text(table)
    Path("mine.py").write_text(BRANCHING_TASK)
    result = cli("fit", *arguments, "trials.csv", "--out", "out")
    assert result.exit_code == 2
    assert [part for part in expected if part not in result.stderr] == []
    assert not Path("out").exists()
