"""Many fits at once, and nothing lost. Most of these jobs are stand-ins that cost nothing."""

import os
import signal
import subprocess
import sys
from functools import partial
from importlib.resources import files

import pandas as pd
import pytest

import cpfit
from cpfit.studies import ledger
from cpfit.studies.experiment import Experiment
from cpfit.studies.population import Population
from cpfit.studies.study import Running, Study
from cpfit.studies.workers import run_jobs

EXPERIMENT = Experiment(cpfit.Model("reversal"), Population(), {})


class Toy(Study):
    kind, title, table_names = "toy", "Toy", ()

    def write(self, folder, overwrite=False):
        pass


def run(folder, count=4, settings=None, calls=None, stop_at=None, fail=(), **running):
    def work(job):
        if job["replicate"] == stop_at:
            raise KeyboardInterrupt
        [] if calls is None else calls.append(job["replicate"])
        if job["replicate"] in fail:
            raise ValueError("odd cohort")
        return {"converged": job["replicate"] != 2, "method": "nuts"}

    jobs = [{"replicate": number + 1} for number in range(count)]
    options = Running(folder, cores=1, progress=False, **running)
    return Toy.run([EXPERIMENT], settings or {"size": 5}, work, jobs, options)


@pytest.mark.parametrize("overwrite", [False, True])
def test_an_interrupted_run_resumes_with_its_own_seed(tmp_path, overwrite):
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, stop_at=3, overwrite=overwrite)
    with (tmp_path / "fits.jsonl").open("a") as file:
        file.write('\n{"job": {"replicate": 3, "se')  # As a kill in mid-write leaves it.
    assert "UNFINISHED: 2 of 4" in Toy.load(tmp_path).notice
    calls = []
    resumed = run(tmp_path, calls=calls, overwrite=overwrite)
    assert calls == [3, 4]
    afresh = run(None, random_seed=resumed.record["seed"])
    assert Toy.load(tmp_path).fits()["seed"].tolist() == afresh.fits()["seed"].tolist()
    assert afresh.fits()["seed"].is_unique


def test_other_settings_are_refused_and_more_replicates_are_not(tmp_path):
    run(tmp_path, random_seed=1)
    changes = {
        "size was 5, and is now 6": {"settings": {"size": 6}},
        "seed was 1, and is now 2": {"random_seed": 2},
        "can only grow": {"count": 3},
    }
    for message, change in changes.items():
        with pytest.raises(cpfit.CpfitError, match=message):
            run(tmp_path, **change)
    calls = []
    run(tmp_path, 5, calls=calls)
    run(tmp_path, 2, {"size": 6}, calls, overwrite=True)
    assert calls == [5, 1, 2]
    assert len(ledger.read_results(tmp_path)) == 2


def test_bad_fits_are_counted_and_failed_ones_are_tried_again(tmp_path):
    study = run(tmp_path, fail=[3])
    assert study.tally == "4 fits: 2 converged, 1 did not, 1 failed."
    assert "odd cohort" in study.notice
    assert "1 of 4 fits did NOT CONVERGE. The results leave them out" in study.notice
    assert run(tmp_path).tally == "4 fits: 3 converged, 1 did not, 0 failed."


def test_a_run_in_which_everything_fails_stops_early():
    calls = []
    with pytest.raises(cpfit.CpfitError, match="odd cohort"):
        run(None, 50, calls=calls, fail=range(99))
    assert len(calls) == 10


def test_a_killed_worker_costs_no_other_job(tmp_path):
    def work(job):
        """Job 1 kills its worker once, and job 2 always."""
        mark = tmp_path / "died"
        if job["n"] == 2 or (job["n"] == 1 and not mark.exists()):
            job["n"] == 1 and mark.touch()
            os._exit(1)
        return {"square": job["n"] ** 2}

    results = run_jobs(work, [{"n": n} for n in range(5)], [], 2, None)
    squares = {result["job"]["n"]: result.get("square", "lost") for result in results}
    assert squares == {0: 0, 1: 1, 2: "lost", 3: 9, 4: 16}


@pytest.fixture
def own_study(tmp_path):
    """Of a task whose file is gone by the time that a worker could look for it."""
    path = tmp_path / "mine.py"
    path.write_text((files("cpfit.tasks") / "template.py").read_text())
    model = cpfit.Model(path)
    path.unlink()
    options = {"replicates": 2, "method": "laplace", "random_seed": 1, "progress": False}
    return partial(cpfit.recover, model, 5, **options)


def test_one_seed_gives_the_same_numbers_here_on_two_cores_and_on_dask(own_study):
    distributed = pytest.importorskip("distributed")
    here = own_study(cores=1)
    quiet = {"dashboard_address": None, "host": "127.0.0.1", "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **quiet) as cluster:
        others = [own_study(scheduler=cluster.scheduler_address), own_study(cores=2)]
    for other in others:
        assert len(other.finished) == 2
        for table in ("recovery", "group"):
            pd.testing.assert_frame_equal(
                other.gathered(table), here.gathered(table), check_exact=True
            )


@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGKILL")
def test_a_killed_command_resumes(cli, tmp_path):
    words = "recover reversal --size 4 --replicates 3 --method laplace --cores 1 --out r"
    script = "from cpfit.cli import main; main()"
    command = [sys.executable, "-c", script, *words.split()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "33%" in line)
        process.send_signal(signal.SIGKILL)
    first = next(iter(ledger.read_results(tmp_path / "r").values()))
    assert "Resuming with" in cli(*words.split()).stderr
    study = cpfit.load_study("r")
    assert len(study.finished) == 3
    assert str(study.results[0]) == str(first)
    assert study.record["command"].endswith(f"--seed {study.record['seed']}")
    refused = cli(*words.split(), "--setting", "trials=10")
    assert refused.exit_code == 2
    assert "trials was 160, and is now 10" in refused.stderr
