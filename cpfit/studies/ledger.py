"""A study's folder: what was asked in study.json, and each fit in fits.jsonl as it finishes."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from cpfit.errors import CpfitError
from cpfit.output import require_room, whole_file

if TYPE_CHECKING:
    from cpfit.studies.workers import Record

RECORD, RESULTS = "study.json", "fits.jsonl"
FORMAT_VERSION = 2


def key_of(job: Record) -> str:
    return json.dumps(job, sort_keys=True)


def read_record(folder: Path) -> Record:
    try:
        record = json.loads((folder / RECORD).read_text("utf-8"))
        version = record["format"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise CpfitError(
            f"{folder} holds no readable {RECORD}. Name the folder that `cpfit recover`, "
            "`calibrate` or `power` wrote."
        ) from error
    if version > FORMAT_VERSION:
        raise CpfitError(
            f"{folder} was saved by a newer cpfit, in format {version}. Upgrade cpfit."
        )
    return record if version > 1 else record | {"counts_every_fit": True}


def read_results(folder: Path) -> dict[str, Record]:
    """By job. A later try replaces an earlier one."""
    results: dict[str, Record] = {}
    with suppress(FileNotFoundError), (folder / RESULTS).open("rb") as lines:
        for line in lines:
            with suppress(ValueError):  # A run that was killed can leave half a line.
                result = json.loads(line)
                results[key_of(result["job"])] = result
    return results


def write_record(folder: Path, record: Record) -> None:
    with whole_file(folder / RECORD) as scratch:
        scratch.write_text(json.dumps(record, indent=2) + "\n", "utf-8")


def keep(folder: Path, results: Iterable[Record]) -> None:
    """On the disk before this returns. Each starts a line, whatever was left before it."""
    with (folder / RESULTS).open("a", encoding="utf-8") as file:
        file.writelines(f"\n{json.dumps(result)}" for result in results)
        file.flush()
        os.fsync(file.fileno())


def earlier_run(
    folder: Path, asked: Record, names: tuple[str, ...], overwrite: bool
) -> Record | None:
    """The record of the run that `asked` carries on. Without one, the folder is made ready.

    With `overwrite`, a run that was cut short still resumes, so that the same command always does.
    """
    if (folder / RECORD).exists():
        try:
            earlier = read_record(folder)
            if changes := list(_changes(earlier, asked)):
                raise CpfitError(
                    f"{folder} holds a run with other settings, and results are never mixed: "
                    f"{'; '.join(changes[:4])}. To resume it, give the same settings. Otherwise "
                    "choose another folder, or add --overwrite (overwrite=True in Python)."
                )
        except CpfitError:
            if not overwrite:
                raise
        else:
            if not overwrite or len(read_results(folder)) < earlier["planned"]:
                return earlier
    require_room(folder, names, overwrite)
    clear(folder, names)
    return None


def clear(folder: Path, names: Iterable[str]) -> None:
    """Old tables must not pass for the results of a run that is under way."""
    for path in (folder / name for name in names):
        if path.is_file():
            path.unlink()


def _changes(earlier: Record, asked: Record) -> Iterator[str]:
    """A study may gain replicates, and a seed that is not given is the earlier one."""
    if asked["replicates"] < earlier["replicates"]:
        yield f"replicates was {earlier['replicates']}, and can only grow"
    compared = ["format", "kind", "settings", "versions", *["seed"] * (asked["seed"] is not None)]
    before, now = (dict(_leaves({k: record[k] for k in compared})) for record in (earlier, asked))
    for name in now | before:
        if before.get(name) != now.get(name):
            was, new = (side.get(name, "not given") for side in (before, now))
            yield f"{name.removeprefix('settings.')} was {was}, and is now {new}"


def _leaves(record: Record, prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
