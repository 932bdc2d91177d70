"""Reports say what was run, come back from the saved result alone, and keep text as text."""

import copy
import html
import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from legibility import faults_of
from planted import FIX

import cpfit
from cpfit.output import REPORT_FILES, whole_results
from cpfit.plots.comparison_report import comparison_report
from cpfit.plots.fit_report import fit_report
from cpfit.plots.study_report import study_report
from cpfit.plots.tables import Table
from cpfit.plots.verdict import findings

FAST = {"method": "laplace", "random_seed": 1, "cores": 1, "progress": False}
SMALL = {"settings": {"trials": 30}, "fix": FIX | {"hazard": 0.1}}


@pytest.fixture
def png_only(monkeypatch):
    """Embedding fonts in PDFs takes most of a report's time."""
    monkeypatch.setattr("cpfit.plots.style.FORMATS", ("png",))


def text_of(folder):
    page = Path(folder, "report.html").read_text("utf-8")
    return html.unescape(re.sub(r"<[^>]*>", "", page))


def faults_in(report):
    return [fault for s in report.sections for f in s.figures.values() for fault in faults_of(f)]


def test_a_report_runs_from_its_verdict_to_its_command(clinic, written):
    parts = [
        "Did the fit converge?",
        "Does the model describe the data?",
        "What was found?",
        "Read 2,000 trials of 10 participants",
        "Around(median=0.1, sd=1)",
        "figures/group_difference.png",
        "We modelled 2,000 trials of 10 participants",
        "outcome accuracy was fixed at 0.8",
        "expectation propagation",
        "simultaneous 95% credible interval",
        "Smith, R., Friston",
        "cpfit fit reversal '<i>.csv' --seed 1",
        "Versions: cpfit",
    ]
    text = text_of(written)
    places = [text.index(part) for part in parts]
    assert places == sorted(places)
    assert "No-U-Turn" not in text
    assert "trials = " not in text
    assert "lapse rate" not in text
    assert (written / "tables.tex").read_text().count(clinic.notice[:12]) == 7
    captions = (written / "figures/captions.txt").read_text("utf-8").split("\n\n")
    assert len(captions) == len(list(written.glob("figures/*.png")))
    assert all(caption.splitlines()[1] in text for caption in captions)


def test_the_verdict_states_each_clear_effect_the_right_way_round(clinic):
    record, idata = copy.deepcopy(clinic.record), clinic.idata.copy()
    record["diagnostics"] |= {"converged": True, "warning": ""}
    planted = clinic.draws("contrasts").map(lambda v: v - v.mean(), keep_attrs=True)
    planted["hazard_spread"] = clinic.draws("contrasts")["hazard_spread"]
    planted["policy_precision_spread"] = clinic.draws("contrasts")["policy_precision_spread"]
    planted["hazard_session_2_minus_1_difference"].values[:] = -0.25
    link = planted["hazard_session_2_minus_1_link"].values
    link -= 5 * link.std()
    # Alone, this one's interval would exclude zero.
    link = planted["hazard_symptom_per_SD_link"].values
    link -= np.quantile(link, 0.02)
    idata["contrasts"] = planted
    found = findings(cpfit.Fit(idata, record, None))
    assert found.answer.startswith("Of 16 effects, 1 stands")
    assert found.details[0].startswith("Hazard is lower in session 2 than in 1, by 0.250 (")
    record["diagnostics"]["converged"] = False
    assert "session 2" not in str(findings(cpfit.Fit(idata, record, None)))


def test_a_report_comes_back_without_the_task_or_the_data(cli, png_only):
    cli("new", "mine")
    cli("simulate", "mine.py", "--size", 1, "--seed", 1, "--out", "data")
    cli("fit", "mine.py", "data/trials.csv", "--method", "laplace", "--out", "out")
    first = Path("out/report.html").read_bytes()
    assert "The fitted agents reproduce" in text_of("out")
    seed = cpfit.load_fit("out").record["sampling"]["seed"]
    assert re.search(f"cpfit fit mine.py data/trials.csv .*--seed {seed}", text_of("out"))
    Path("mine.py").write_text("raise SystemExit('The task was run.')")
    shutil.rmtree("data")
    Path("alone").mkdir()
    shutil.copy("out/fit.nc", "alone")
    assert cli("report", "alone").exit_code == 0
    assert Path("alone/report.html").read_bytes() == first


def test_a_task_that_cannot_be_simulated_still_gets_its_report(cohort, monkeypatch, tmp_path):
    fit = cpfit.Model("reversal", "guess").fit(cohort.trials, **FAST)
    monkeypatch.setattr(type(fit.model.task), "schedule", cpfit.Task.schedule)
    fit.write(tmp_path)
    assert "That was not checked" in text_of(tmp_path)
    assert "needs a method schedule" in text_of(tmp_path)


def test_a_report_that_fails_does_not_cost_the_fit(clinic, written, monkeypatch, tmp_path):
    (tmp_path / "report.html").write_text("of an earlier fit")
    monkeypatch.setattr("cpfit.plots.posteriors.plot_group", None)
    with pytest.raises(cpfit.CpfitError, match="saved in"):
        clinic.write(tmp_path, overwrite=True)
    assert cpfit.load_fit(tmp_path).check.verdict == clinic.check.verdict
    assert not (tmp_path / "report.html").exists()


def test_the_python_that_a_report_gives_repeats_the_fit(cohort, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit = cpfit.Model("reversal", **SMALL).fit(cohort.trials, **FAST)
    fit.save("fit.nc")
    first, second = fit_report(fit).command.splitlines()
    exec(f"{first}\nagain = {second}", names := {"cpfit": cpfit})
    pd.testing.assert_frame_equal(names["again"].group_summary(), fit.group_summary())


def test_a_comparison_comes_back_from_its_folder(cli, clinic, written, png_only):
    guess = cpfit.Model("reversal", "guess").fit(clinic.trials, **FAST)
    guess.save("<i>guess/fit.nc")
    cli("compare", written, "<i>guess", "--out", "out")
    first = Path("out/report.html").read_bytes()
    Path("out/report.html").unlink()
    shutil.rmtree("<i>guess")
    assert cli("report", "out").exit_code == 0
    assert Path("out/report.html").read_bytes() == first
    assert b"<i>" not in first
    assert "Rigoux, L." in text_of("out")
    assert faults_in(comparison_report(cpfit.studies.comparison.Comparison.load("out"))) == []

    guess.save("out/fit.nc")
    assert "several results" in cli("report", "out").stderr
    assert "holds none of" in cli("report", ".").stderr


def test_a_recovery_comes_back_from_its_folder(tmp_path, png_only):
    cpfit.recover(cpfit.Model("reversal", **SMALL), 6, folder=tmp_path, **FAST)
    first = text_of(tmp_path)
    assert "1 simulated cohort of 6 people" in first
    assert cpfit.report(tmp_path) == tmp_path / "report.html"
    assert text_of(tmp_path) == first


@pytest.mark.parametrize("kind", ["calibration", "power", "agents"])
def test_each_study_has_legible_figures_and_its_own_methods(kind):
    model = cpfit.Model("reversal", **SMALL)
    if kind == "calibration":
        study, said = cpfit.calibrate(model, 4, replicates=2, **FAST), "Talts"
    elif kind == "power":
        effects = {"policy_precision:patient": 1}
        study = cpfit.power(model, [4, 6], effects=effects, replicates=1, checks=0, **FAST)
        said = "4 and 6 people; 30 trials"
    else:
        guess = cpfit.Model("reversal", "guess", settings=SMALL["settings"])
        study, said = cpfit.recover([model, guess], 4, replicates=1, **FAST), "the guessing agent"
    report = study_report(study)
    assert said in report.methods
    assert "expectation propagation" in report.methods
    assert faults_in(report) == []


def test_overwriting_removes_our_old_figures_and_nothing_else(tmp_path):
    def write(*names):
        with whole_results(tmp_path, REPORT_FILES, overwrite=True) as scratch:
            (scratch / "figures").mkdir()
            for name in names:
                (scratch / "figures" / name).touch()

    write("group.png", "slopes.png")
    own = [tmp_path / "notes.txt", tmp_path / "figures/slopes_final.png"]
    for path in own:
        path.touch()
    with (tmp_path / "figures/.made-by-cpfit").open("a") as listing:
        listing.write("../notes.txt\n")
    write("group.png")
    assert set(tmp_path.rglob("[!.]*.*")) == {*own, tmp_path / "figures/group.png"}


def test_latex_keeps_text_as_text():
    table = pd.DataFrame({"who": [r"[a] \input{x} 5% & $", "b"], "mean": [-0.012345, None]})
    lines = Table.of(table, "A_b.").latex("Try --draws.").splitlines()
    assert lines[1:4:2] == [r"\caption{A\_b. Try -{}-draws.}", r"\begin{tabular}{lr}"]
    assert lines[7:9] == [r"{[}a] \textbackslash{}input\{x\} 5\% \& \$ & $-$0.0123 \\", r"b &  \\"]


def test_notebooks_show_escaped_summaries(clinic):
    assert "fixed at 0.8" in clinic.model._repr_html_()
    shown = clinic._repr_html_()
    assert clinic.notice in shown
    assert "&lt;b&gt;$a$" in shown
    assert "<b>" not in shown
    assert cpfit.plots.plot_contrasts(clinic)._repr_png_().startswith(b"\x89PNG")


# A frame gives the page any width, where a headless window has a least one.
PROBE = """<iframe src="report.html" style="width: 1280px"></iframe>
<iframe src="report.html" style="width: 360px"></iframe>
<iframe src="printed.html" style="width: 680px"></iframe>
<script>onload = () => {
  const seen = [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => ({
    title: page.title,
    text: page.body.innerText,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    widest: Math.max(...[...page.querySelectorAll("table, img")].map(e => e.offsetWidth)),
    images: [...page.images].map(image => [image.naturalWidth, image.width, image.alt.length]),
    foreign: page.querySelectorAll("script, link, b, i, h1 ~ h1, [src]:not([src^='data:'])").length,
  }));
  document.body.textContent = JSON.stringify(seen);
}</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="no chromium on the PATH")
def test_in_a_browser_at_desktop_and_phone_widths(written, hostile_ids, tmp_path):
    shutil.copy(written / "report.html", tmp_path)  # Without its folder.
    printed = (written / "report.html").read_text("utf-8").replace("@media print", "@media all")
    (tmp_path / "printed.html").write_text(printed, "utf-8")  # 680 px is A4 less its margins.
    (tmp_path / "probe.html").write_text(PROBE)
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files"]
    flags += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = ["chromium", *flags, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    run = subprocess.run(
        [*command, (tmp_path / "probe.html").as_uri()], capture_output=True, check=True, timeout=300
    )
    desktop, phone, paper = json.loads(
        html.unescape(re.search("<body>(.*)</body>", run.stdout.decode())[1])
    )
    assert paper["widest"] <= 680
    assert paper["overflow"] == 0
    for page in desktop, phone:
        assert page["title"] == "Fit: reversal, active inference"
        assert (page["foreign"], page["overflow"]) == (0, 0)
        assert all(name in page["text"] for name in hostile_ids[:3])
        assert len(page["images"]) == len(list(written.glob("figures/*.png"))) == 12
        for pixels, shown, described in page["images"]:
            assert described
            assert shown / (pixels / 300) * 7 / 72 > 8  # The height of 7 pt text, in CSS pixels.
