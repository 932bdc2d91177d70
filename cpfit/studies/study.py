"""What recovery, calibration and power share: many fits, kept as they finish and all counted."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, fields
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar, Self

import pandas as pd

from cpfit.data.messages import counted
from cpfit.data.writing import write_csv
from cpfit.errors import CpfitError, ModelError, require_count, unknown
from cpfit.inference.options import Sampling, chosen_seed
from cpfit.output import REPORT_FILES, whole_results
from cpfit.parameters import Parameter
from cpfit.progress import Reporter
from cpfit.studies import ledger
from cpfit.studies.experiment import Experiment
from cpfit.studies.population import Population
from cpfit.studies.workers import Record, Work, run_jobs

_LIBRARIES = ("cpfit", "pymc", "nutpie", "numpy")
_HOPELESS = 10  # If the first so many fits all fail, the fault is not in the cohorts.
_OF_THE_FIT = ("fitted", "check")  # Jobs that differ only in these fit the same cohort.


@dataclass(frozen=True)
class Running:
    """Where and how a study runs. Only the seed changes its numbers."""

    folder: str | Path | None = None
    """Each fit is kept here as it finishes, the same call resumes, and the results end here."""
    overwrite: bool = False
    cores: int | None = None
    """How many fits run at once on this machine. By default, one for each core."""
    scheduler: Any = None
    """The address of a Dask scheduler, a cluster or a client."""
    random_seed: int | None = None
    progress: bool = True
    command: str = ""
    """The command line that repeats the study, for its record."""


def split_options(options: Mapping[str, Any]) -> tuple[Population, dict[str, Any], Running]:
    """A study's keyword arguments: of the cohorts, of each fit, and of the run."""
    names = [[option.name for option in fields(kind)] for kind in (Population, Sampling, Running)]
    for name in options:
        if name not in (known := {name: None for part in names for name in part}):
            raise ModelError(unknown("option", name, known))
    given = {name: value for name, value in options.items() if value is not None}
    population, sampling, running = ({n: given[n] for n in part if n in given} for part in names)
    Sampling.of({name: value for name, value in sampling.items() if name in running})
    if {"cores", "scheduler"} <= running.keys():
        raise CpfitError("With a scheduler, the cluster's workers set the cores. Drop --cores.")
    sampling = {name: value for name, value in sampling.items() if name not in running}
    return Population.of(population), sampling, Running(**running)


class Study:
    """A study's results. All its tables and figures follow from `record` and `results`."""

    kind: ClassVar[str]
    title: ClassVar[str]
    table_names: ClassVar[tuple[str, ...]]
    counts_every_fit: ClassVar[bool] = False

    def __init__(self, record: Record, results: Iterable[Record]) -> None:
        self.record = record
        """What was asked: the settings, seed, versions and command."""
        self.results = sorted(
            results, key=lambda r: (r["job"]["replicate"], ledger.key_of(r["job"]))
        )
        """For each fit, its job and what came of it."""

    @classmethod
    def file_names(cls) -> tuple[str, ...]:
        tables = (f"{name}.csv" for name in (*cls.table_names, "fits"))
        return ledger.RECORD, ledger.RESULTS, *tables, *REPORT_FILES

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """Open a saved study, finished or not. This runs no code from the folder."""
        record = ledger.read_record(Path(folder))
        if record["kind"] != cls.kind:
            raise CpfitError(f"{folder} holds {record['kind']}, not {cls.kind}. Use load_study.")
        return cls(record, ledger.read_results(Path(folder)).values())._with_results()

    def _with_results(self) -> Self:
        if not self.finished:
            errors = [result["error"] for result in self.results]
            raise CpfitError(f"No fit of this study has finished. {''.join(errors[:1])}".strip())
        return self

    @property
    def settings(self) -> Record:
        return self.record["settings"]

    @property
    def parameters(self) -> list[Parameter]:
        """The free ones, of every model."""
        return [Parameter(**parameter) for parameter in self.record["parameters"]]

    @property
    def finished(self) -> list[Record]:
        """The fits behind the results: those that converged, unless every fit must count."""
        ended = [result for result in self.results if "error" not in result]
        converged = [result for result in ended if result["converged"]]
        # With none left there is only the failure to show, and everything is stamped with it.
        return ended if self.record.get("counts_every_fit") or not converged else converged

    def gathered(self, part: str) -> pd.DataFrame:
        """One of the tables that each fit left, for all fits, beside their jobs."""
        rows = ((r["job"], row) for r in self.finished for row in r.get(part, ()))
        return pd.DataFrame(job | row for job, row in rows)

    def fits(self) -> pd.DataFrame:
        """A row for each fit, with its cohort's seed and its `status`."""
        rows = []
        for result in self.results:
            status = "converged" if result.get("converged") else "not converged"
            numbers = {k: v for k, v in result.items() if not isinstance(v, dict | list)}
            rows.append(
                result["job"] | {"status": "failed" if "error" in result else status} | numbers
            )
        return pd.DataFrame(rows).drop(columns="converged")

    @property
    def tally(self) -> str:
        counts = self.fits()["status"].value_counts()
        return (
            f"{counted(len(self.results), 'fit')}: {counts.get('converged', 0)} converged, "
            f"{counts.get('not converged', 0)} did not, {counts.get('failed', 0)} failed."
        )

    @property
    def cautions(self) -> list[str]:
        """What must be read with the results."""
        lines, planned, finished = (
            [*self.record.get("cautions", ())],
            self.record["planned"],
            self.finished,
        )
        if len(self.results) < planned:
            lines.append(
                f"UNFINISHED: {len(self.results)} of {planned} fits have run. The same command "
                "carries on."
            )
        if errors := [result["error"] for result in self.results if "error" in result]:
            lines.append(
                f"{len(errors)} of {len(self.results)} fits FAILED, and the results lack them. "
                f"fits.csv lists each. The first: {errors[0]}"
            )
        if refitted := sum(result.get("refitted", False) for result in self.results):
            lines.append(f"{counted(refitted, 'fit')} failed at first, and NUTS ran again.")
        if doubtful := sum(result.get("converged") is False for result in self.results):
            fate = "include them" if self._unconverged else "leave them out"
            lines.append(
                f"{doubtful} of {len(self.results)} fits did NOT CONVERGE. The results {fate}, "
                "and fits.csv says why."
            )
        if any(result["method"] == "laplace" for result in finished):
            lines.append("The fast fits are approximate.")
        return lines

    @property
    def notice(self) -> str:
        """What must go with every table."""
        return " ".join(self.cautions)

    @property
    def _unconverged(self) -> int:
        return sum(not result["converged"] for result in self.finished)

    @property
    def stamp(self) -> str:
        """What stands above every figure."""
        parts = {
            "UNFINISHED": len(self.results) < self.record["planned"],
            f"NOT CONVERGED: {self._unconverged} of {len(self.finished)} fits": self._unconverged,
            "Approximate fits": any(result["method"] == "laplace" for result in self.finished),
        }
        return ". ".join(text for text, applies in parts.items() if applies)

    @property
    def verdict(self) -> str:
        raise NotImplementedError

    def tables(self) -> dict[str, pd.DataFrame]:
        """By the names of their files. They are `table_names`, or some of them."""
        raise NotImplementedError

    def _text(self, *tables: pd.DataFrame) -> str:
        from cpfit.inference.summaries import as_text

        closing_lines = "\n".join([self.tally, *self.cautions, self.verdict])
        return "\n\n".join([*(as_text(table) for table in tables if len(table)), closing_lines])

    def write(self, folder: str | Path, overwrite: bool = False) -> None:
        """Write the tables, the figures, a report, and all that `load_study` needs."""
        from cpfit.plots.study_report import study_report

        with whole_results(Path(folder), self.file_names(), overwrite) as scratch:
            self.write_results(scratch)
            study_report(self).write(scratch)

    def write_results(self, folder: Path) -> None:
        ledger.write_record(folder, self.record)
        ledger.keep(folder, self.results)
        for name, table in (self.tables() | {"fits": self.fits()}).items():
            if len(table):
                write_csv(table, folder / f"{name}.csv")

    @classmethod
    def asked(
        cls,
        experiments: Sequence[Experiment],
        settings: Record,
        jobs: Sequence[Record],
        running: Running,
    ) -> Record:
        """Announce a study that is about to run, and return its record."""
        require_count("The number of fits", len(jobs), 1)
        for note in dict.fromkeys(note for each in experiments for note in each.notes):
            Reporter(running.progress).say(note)
        models = [each.model for each in experiments]
        free = {p.name: asdict(p) for model in models for p in model.free}
        record = {
            "format": ledger.FORMAT_VERSION,
            "kind": cls.kind,
            "task": models[0].task.name,
            "settings": settings,
            "counts_every_fit": cls.counts_every_fit,
            "replicates": max(job["replicate"] for job in jobs),
            "planned": len(jobs),
            "seed": None if running.random_seed is None else int(running.random_seed),
            "versions": {name: version(name) for name in _LIBRARIES},
            "command": running.command,
            "cautions": sorted({line for each in experiments for line in each.population.cautions}),
            "parameters": list(free.values()),
        }
        return json.loads(json.dumps(record))

    @classmethod
    def run(
        cls,
        experiments: Sequence[Experiment],
        settings: Record,
        work: Work,
        jobs: Sequence[Record],
        running: Running,
    ) -> Self:
        """Call `work` on each job that the folder lacks. Each job needs a `replicate`."""
        record, reporter = (
            cls.asked(experiments, settings, jobs, running),
            Reporter(running.progress),
        )
        folder = None if running.folder is None else Path(running.folder)
        names = cls.file_names()
        earlier = ledger.earlier_run(folder, record, names, running.overwrite) if folder else None
        record = seeded(record, earlier["seed"] if earlier else None)
        jobs = [job | {"seed": _cohort_seed(record["seed"], job)} for job in jobs]
        kept = ledger.read_results(folder) if folder else {}
        results = [result for result in kept.values() if "error" not in result]
        done = {ledger.key_of(result["job"]) for result in results}
        jobs = [job for job in jobs if ledger.key_of(job) not in done]
        if folder:
            ledger.clear(folder, set(names) - {ledger.RECORD, ledger.RESULTS})
            ledger.write_record(folder, record)
            resumed = f"Resuming with {len(done)} of {record['planned']} fits done. " * bool(done)
            reporter.say(f"{resumed}Each fit is kept in {folder}, and the same command resumes.")

        own_code = [type(part) for e in experiments for part in (e.model.task, e.model.agent.agent)]
        outcomes = run_jobs(work, jobs, own_code, running.cores, running.scheduler)
        description = f"Running {counted(len(jobs), 'fit')}, seed {record['seed']}"
        with closing(outcomes), reporter.counting(description, len(jobs)) as report:
            for count, result in enumerate(outcomes, 1):
                results.append(result)
                if folder:
                    ledger.keep(folder, [result])
                report(count)
                if len(results) == _HOPELESS and all("error" in r for r in results):
                    break
        study = cls(record, results)._with_results()
        if folder:
            study.write(folder, overwrite=True)
        return study


def seeded(record: Record, earlier_seed: int | None = None) -> Record:
    """With a seed, which its command then names."""
    if record["seed"] is not None:
        return record
    seed = chosen_seed(earlier_seed)
    return record | {
        "seed": seed,
        "command": record["command"] and f"{record['command']} --seed {seed}",
    }


def _cohort_seed(seed: int, job: Record) -> int:
    """It depends on nothing but the job, so neither on the workers nor on the order."""
    cohort = {name: value for name, value in job.items() if name not in _OF_THE_FIT}
    if cohort == {"replicate": 1}:
        return seed  # So that the first cohort is the one that `simulate` draws.
    return int.from_bytes(hashlib.sha256(f"{seed} {ledger.key_of(cohort)}".encode()).digest()[:6])
