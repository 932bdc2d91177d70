"""report.html, tables.tex and figures/, made again for a saved result."""

from pathlib import Path

from cpfit.errors import CpfitError
from cpfit.inference.fit import load_fit
from cpfit.output import REPORT_FILES, whole_results
from cpfit.plots.comparison_report import comparison_report
from cpfit.plots.fit_report import fit_report
from cpfit.plots.page import Report
from cpfit.plots.study_report import study_report
from cpfit.studies.comparison import Comparison
from cpfit.studies.saved import load_study

_RECORDS = ("study.json", "comparison.json", "fit.nc")


def report(path: str | Path) -> Path:
    """Make a saved result's report, figures and LaTeX tables again. Returns the report's path.

    path: the folder of a fit, comparison or study; or its fit.nc, comparison.json or study.json.
    This needs neither the data files nor the task, and runs no code from the folder.
    """
    path = Path(path)
    folder, page = path if path.is_dir() else path.parent, _opened(_record_in(path))
    with whole_results(folder, REPORT_FILES, overwrite=True) as scratch:
        page.write(scratch)
    return folder / "report.html"


def _record_in(path: Path) -> Path:
    if not path.is_dir():
        return path
    found = [name for name in _RECORDS if (path / name).is_file()]
    # A recovery keeps its fit beside it. One that was written by itself has had its check.
    if found == ["study.json", "fit.nc"] and "check" not in load_fit(path).record:
        found.pop()
    if not found:
        raise CpfitError(
            f"{path} holds none of {', '.join(_RECORDS)}. Name the folder that `cpfit fit`, "
            "`compare`, `recover`, `calibrate` or `power` wrote."
        )
    if len(found) > 1:
        raise CpfitError(
            f"{path} holds several results: {', '.join(found)}. Name the one to report, as in "
            f"{path / found[0]}."
        )
    return path / found[0]


def _opened(record: Path) -> Report:
    if record.name == "study.json":
        return study_report(load_study(record.parent))
    if record.name == "comparison.json":
        return comparison_report(Comparison.load(record.parent))
    return fit_report(load_fit(record))
