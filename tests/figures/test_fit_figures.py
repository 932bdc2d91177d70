"""The figures of a fit show its numbers, can be read, and leave matplotlib as they found it."""

import copy
import re
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pytest
import xarray as xr
from legibility import faults_of
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image
from scipy import stats

import cpfit
from cpfit import plots
from cpfit.plots.marks import density
from cpfit.plots.style import PALETTE

OF_A_FIT = ["group", "individuals", "differences", "slopes", "contrasts", "retest"]
OF_A_FIT += ["pairs", "convergence"]
OF_A_CHECK = ["signatures", "choice_calibration", "fit_by_participant"]


@pytest.mark.parametrize(("width", "inches"), [("single", 3.4), ("double", 7.0)])
@pytest.mark.parametrize("name", OF_A_FIT + OF_A_CHECK)
def test_each_is_legible_and_carries_the_stamp(clinic, written, name, width, inches):
    figure = getattr(plots, f"plot_{name}")(
        clinic if name in OF_A_FIT else clinic.check, width=width
    )
    assert figure.get_figwidth() == inches
    assert figure.get_suptitle() == clinic.stamp != ""
    assert figure.caption
    assert not figure.get_supxlabel()
    assert not [text for text in figure.findobj(Text) if "--" in text.get_text()]
    assert faults_of(figure) == []


def test_the_check_of_legibility_finds_faults():
    figure = Figure()
    for x, text, size in (0.5, "one", 8), (0.5, "two", 8), (0.99, "beyond", 8), (0.1, "tiny", 5):
        figure.text(x, 0.5, text, fontsize=size)
    assert [fault.split(":")[0] for fault in faults_of(figure)] == ["small", "cut off", "overlap"]


def test_differences_and_slopes_are_those_of_the_tables(clinic):
    contrasts = clinic.contrasts().query("parameter == 'policy_precision'").set_index("contrast")
    group = next(contrasts.filter(like="group[", axis=0).itertuples())
    people, difference = plots.plot_differences(clinic, by="group").axes[:2]
    [ends] = difference.collections[1].get_segments()
    assert ends[:, 0] == pytest.approx([group.lower, group.upper])
    medians = clinic.individuals()["policy_precision"].median(("chain", "draw")).to_series()
    medians = medians.groupby(clinic.units["participant"].to_numpy(), sort=False).mean()
    groups = clinic.trials.people["group"][medians.index].to_numpy()
    for line, tick in zip(people.lines, people.get_xticklabels(), strict=False):
        assert line.get_ydata() == pytest.approx(medians[groups == tick.get_text()].to_numpy())

    dots, line = plots.plot_slopes(clinic).axes[0].lines
    scores = clinic.trials.people["symptom"]
    assert dots.get_xdata() == pytest.approx(scores[clinic.units["participant"]].to_numpy())
    below, above = np.interp(scores.mean() + scores.std() * np.array([-0.5, 0.5]), *line.get_data())
    slope = contrasts.loc["symptom[per SD]"]
    assert above - below == pytest.approx(slope["mean"], abs=0.15 * slope["sd"])


def test_retest_pairs_each_person_with_themselves(clinic):
    medians = np.median(np.concatenate(clinic.individuals()["policy_precision"].values), axis=0)
    pairs = clinic.units.assign(value=medians).pivot(index="participant", columns="session")
    assert plots.plot_retest(clinic).axes[0].lines[0].get_xydata() == pytest.approx(
        pairs.to_numpy()
    )


def test_a_condition_gets_paired_lines_and_its_interaction_on_one_page(clinic):
    figure = plots.plot_differences(clinic, by="session")
    people, _, interaction = figure.axes[:3]
    medians = np.median(np.concatenate(clinic.individuals()["policy_precision"].values), axis=0)
    lines = np.array(people.collections[0].get_segments())
    assert lines[..., 1].ravel() == pytest.approx(medians)
    cells = [v for v in clinic.posterior.values() if ", session=" in v.attrs.get("term", "")][:4]
    drawn = [line.get_ydata() for line in interaction.lines if line.get_linestyle() == "-"]
    assert np.ravel(drawn) == pytest.approx([float(cell.median()) for cell in cells])
    assert figure.get_figheight() < 9


def test_fewer_axes_or_named_parameters_choose_the_panels(clinic):
    [panel] = plots.plot_individuals(clinic, Figure().subplots()).axes
    assert "precision" in panel.get_xlabel()
    [panel] = plots.plot_slopes(clinic, parameters="hazard").axes
    assert panel.get_ylabel() == "hazard (h)"


def test_a_density_is_on_the_natural_scale():
    known = stats.beta(2, 8)
    points, heights = density(known.rvs(40_000, random_state=0), cpfit.parameters.Range(0, 1))
    assert 0 < points.min() < points.max() < 1
    assert np.interp([0.05, 0.2, 0.4], points, heights) == pytest.approx(
        known.pdf([0.05, 0.2, 0.4]), rel=0.06
    )


def test_a_thousand_people_are_all_drawn_in_order(clinic):
    record, picked = copy.deepcopy(clinic.record), np.arange(1000) % len(clinic.units)
    record["design"]["units"] = {"participant": list(map(str, range(1000)))}
    record["covariates"] = [vars(c) | {"values": c.values[picked]} for c in clinic.covariates]
    idata = xr.DataTree.from_dict(
        {"posterior": clinic.posterior, "blind_posterior": clinic.individuals().isel(unit=picked)}
    )
    figure = plots.plot_individuals(cpfit.Fit(idata, record, None))
    first, second = (line.get_ydata() for line in figure.axes[0].lines)
    assert len(first) == len(second) == 500
    assert (np.diff(first) >= 0).all()
    assert faults_of(figure) == []


def test_given_axes_are_used_and_still_warn(clinic):
    figure = Figure()
    axes = figure.subplots(1, 3)
    assert plots.plot_slopes(clinic, axes[:2]) is figure
    assert [one.has_data() for one in axes] == [True, True, False]
    assert axes[0].texts[0].get_text().split()[0] == clinic.stamp.split()[0]
    assert not figure.texts


@pytest.mark.parametrize(
    ("plot", "options", "message"),
    [
        ("slopes", {"axes": Figure().subplots(1, 3)}, "needs 2 axes"),
        ("slopes", {"by": "group"}, "symptom"),
        ("individuals", {"by": "grop"}, "group"),
        ("pairs", {"names": ["hazard"]}, "hazard_median"),
        ("group", {"width": "wide"}, "single"),
    ],
)
def test_wrong_options_name_the_remedy(clinic, plot, options, message):
    with pytest.raises(cpfit.CpfitError, match=message):
        getattr(plots, f"plot_{plot}")(clinic, **options)


def test_files_are_fit_to_print_whatever_the_global_settings(clinic, tmp_path):
    with mpl.rc_context({"font.size": 30, "pdf.fonttype": 3, "svg.fonttype": "path"}):
        before = dict(mpl.rcParams)
        figure = plots.plot_individuals(clinic)
        for suffix in ("png", "pdf", "svg"):
            figure.savefig(tmp_path / f"own.{suffix}")
        assert dict(mpl.rcParams) == before
    assert Image.open(tmp_path / "own.png").width == 7 * 300
    assert set(re.findall(rb"/Subtype /Type(\d)", (tmp_path / "own.pdf").read_bytes())) == {b"0"}
    texts = [element.text for element in ElementTree.parse(tmp_path / "own.svg").iter()]
    assert {"hazard (h)", "group: <b>$a$ & b</b>", "{{ 7 * 7 }}, 1"} <= set(texts)


def test_colours_differ_in_grey():
    greys = np.sort([np.dot(to_rgb(colour), [0.299, 0.587, 0.114]) for colour in PALETTE])
    assert np.diff(greys).min() > 0.07
