import numpy as np
import pandas as pd
import pytest
from planted import FIX, played, quick_fit
from scipy.special import expit

import cpfit
from cpfit.inference.design import Design

SIZE = 90


@pytest.fixture(scope="module")
def study():
    """Patients have a higher hazard and more varied precision, which falls with `BDI total`."""
    rng = np.random.default_rng(0)
    people = pd.DataFrame(
        {
            "participant": [f"s{i}" for i in range(SIZE)],
            "group": ["control", "patient"] * (SIZE // 2),
            "site": ["north", "south", "east/west"] * (SIZE // 3),
            "BDI total": rng.normal(20, 8, SIZE).round(1),
            "7d": rng.integers(0, 20, SIZE),
        }
    )
    patient, bdi = people["group"] == "patient", people["BDI total"]
    precision = 0.7 - 0.3 * (bdi - bdi.mean()) / bdi.std() + rng.normal(0, 0.2 + 0.4 * patient)
    hazard = -2.4 + 0.8 * patient + rng.normal(0, 0.4, SIZE)
    return played(people[["participant"]], precision.to_numpy(), hazard.to_numpy()), people


def design(study, formulas, change=lambda people: people, **options):
    model = cpfit.Model("reversal", fix=FIX, formulas=formulas, **options)
    return Design.of(*model.with_trials(study[0], change(study[1])))


def covers(table, value):
    [(lower, upper)] = table[["lower", "upper"]].to_numpy()
    return lower < value < upper


def test_planted_effects_are_found_on_both_scales(study, tmp_path):
    fit = quick_fit(*study, formulas=["~ group + BDI total", "policy_precision.spread ~ group"])
    assert fit.converged
    assert "BDI total is standardised" in " ".join(fit.record["design"]["notes"])
    summary = fit.group_summary(0.99).set_index(["parameter", "term"])
    for key, value in {
        ("hazard", "group[patient - control]"): 0.8,
        ("hazard", "median[group=control]"): expit(-2.4),
        ("hazard", "BDI total[per SD]"): 0,
        ("policy_precision", "BDI total[per SD]"): -0.3,
        ("policy_precision", "group[patient - control]"): 0,
        ("policy_precision", "spread[group=control]"): 0.2,
        ("policy_precision", "spread[group=patient]"): 0.6,
    }.items():
        assert covers(summary.loc[[key]], value), key

    contrast = (
        fit.contrasts()
        .set_index(["parameter", "contrast"])
        .loc["hazard", "group[patient - control]"]
    )
    draws = fit.posterior
    difference = draws["hazard_median_group_patient"] - draws["hazard_median_group_control"]
    standardised = draws["hazard_group_patient_minus_control"] / np.sqrt(
        (draws["hazard_spread"] ** 2).mean()
    )
    assert contrast["mean"] == pytest.approx(float(difference.mean()))
    assert contrast["p_direction"] == float((difference > 0).mean()) > 0.99
    assert contrast["effect_size"] == pytest.approx(float(standardised.median()))

    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(cpfit.load_fit(tmp_path).contrasts(), fit.contrasts())


def test_no_level_is_a_reference(study):
    """The prior covariance of people's values is the same however the levels are named."""

    def prior_covariance(names):
        X = design(study, "~ site * group", lambda people: people.replace(names)).X[:, 0]
        return X @ X.T

    plain = prior_covariance({})
    np.testing.assert_allclose(
        prior_covariance({"north": "zenith", "control": "well"}), plain, atol=1e-12
    )
    X = design(study, "~ site").X[:3, 0]
    np.testing.assert_allclose([np.sum((X[a] - X[b]) ** 2) for a, b in [(0, 1), (0, 2), (1, 2)]], 1)


def test_an_interaction_is_the_difference_of_two_differences(study):
    fit = quick_fit(*study, formulas="hazard ~ group * site")
    draws, contrasts = fit.posterior, fit.contrasts().set_index("contrast")

    def effect(site):
        patient, control = (
            draws[f"hazard_median_group_{g}_site_{site}"] for g in ("patient", "control")
        )
        return float((np.log(patient / (1 - patient)) - np.log(control / (1 - control))).mean())

    interaction = contrasts.loc["group[patient - control]:site[south - north]"]
    assert (interaction["scale"], interaction["mean"]) == (
        "logit",
        pytest.approx(effect("south") - effect("north")),
    )
    assert contrasts.loc["group[patient - control] at site=east/west", "scale"] == "natural"
    assert "policy_precision has no formula" in " ".join(fit.record["design"]["notes"])


@pytest.mark.parametrize(
    "formula", ["~ 7d + BDI total", "~ `7d`+`BDI total`", "~7D + scale(bdi total)"]
)
def test_awkward_headers_work_and_are_standardised(study, formula):
    columns = design(study, formula).X[:, 0, 1:3]
    raw = study[1][["7d", "BDI total"]]
    np.testing.assert_allclose(columns, (raw - raw.mean()) / raw.std())


def with_cell(column, value):
    return lambda people: people.astype({column: object}).mask(
        (people.index == 3)[:, None] & (people.columns == column), value
    )


@pytest.mark.parametrize(
    ("formula", "change", "message"),
    [
        ("~ BDI total", with_cell("BDI total", ""), "blank for 1 participant: s3"),
        ("~ group", lambda people: people[1:], "blank for 1 participant: s0"),
        ("~ BDI total", with_cell("BDI total", "refused"), "'refused' where a number is needed"),
        ("~ BDI total", with_cell("BDI total", 999), "999, which may mean missing"),
        ("~ group", with_cell("group", "Patient"), "Spell each group one way"),
        ("~ code", lambda people: people.assign(code=[1, 2, 3] * 30), r"Write C\(code\)"),
        ("~ group + ill", lambda people: people.assign(ill=people["group"]), "cannot tell apart"),
        ("~ same", lambda people: people.assign(same="x"), "can have no effect"),
        ("~ grop", None, "Did you mean 'group'"),
        ("~ group:site", None, r"Write group \* site"),
        ("~ 0 + group", None, "removes the intercept"),
        ("~ group +", None, "cannot be read"),
        ("~ print(group)", None, "no column 'print'"),
        ("~ (group | participant)", None, "spread ~ group"),
        ("~ (1 | site)", None, "only participant"),
        ("spread ~ 7d", None, "one column that sorts people into groups"),
        ("prior_bias ~ group", None, "Free it too"),
        ("group", None, "needs a ~"),
    ],
)
def test_a_doubtful_formula_or_covariate_is_refused(study, formula, change, message):
    with pytest.raises(cpfit.CpfitError, match=message):
        design(study, formula, change or (lambda people: people))


@pytest.fixture(scope="module")
def retest():
    """Hazard keeps a correlation of 0.8 and rises on the second visit; precision keeps none."""
    rng = np.random.default_rng(1)
    units = pd.DataFrame({"participant": np.repeat(range(SIZE), 2), "session": [1, 2] * SIZE})
    hazard = rng.multivariate_normal([-2.3, -1.8], 0.49 * np.array([[1, 0.8], [0.8, 1]]), SIZE)
    return played(units, rng.normal(0.8, 0.4, 2 * SIZE), hazard.ravel(), trials=240)


def test_retest_reliability_is_estimated_jointly(retest):
    one_visit_only = (retest["participant"] < 10) & (retest["session"] == 2)
    fit = quick_fit(retest[~one_visit_only], formulas="~ session")
    table = fit.reliability(0.99).set_index(["parameter", "statistic"])
    assert covers(table.loc[[("hazard", "correlation")]], 0.8)
    assert covers(table.loc[[("hazard", "icc_agreement")]], 0.8 * 0.49 / (0.49 + 0.125))
    assert covers(table.loc[[("policy_precision", "correlation")]], 0)
    assert table.loc["hazard", "mean"].is_monotonic_decreasing
    individuals = fit.individual_summary()
    assert list(individuals)[-1] == "session"
    assert len(individuals) == 2 * (2 * SIZE - 10)


def test_a_condition_varies_between_people_unless_the_formula_says_otherwise(retest):
    trials = retest.assign(
        drug=np.where(retest["session"] == retest["participant"] % 2 + 1, "on", "off")
    )

    def effects(formula):
        model = cpfit.Model("reversal", fix=FIX, formulas=formula)
        return [
            e.label
            for e in Design.of(*model.with_trials(trials)).effects
            if e.parameter == "hazard"
        ]

    assert (
        effects("~ drug")
        == effects("hazard ~ drug + (drug | participant)")
        == ["drug=off", "drug=on"]
    )
    assert effects("~ drug + (1 | participant)") == [""]
    with pytest.raises(cpfit.DataError, match="beliefs carry on"):
        quick_fit(trials, formulas="~ drug", reset="never")


def test_each_condition_is_scored_with_its_own_values(retest):
    trials = retest[retest["participant"] < 3]
    fit = quick_fit(trials.assign(drug=3 - trials["session"]), formulas="~ drug")
    [values] = fit.link_values(1)
    model = cpfit.Model("reversal", fix=FIX)
    for (person, drug), link, loglik in zip(
        fit.units.to_numpy(), values, fit.likelihood.values(values), strict=True
    ):
        own = trials.query(f"participant == {person} and session == {3 - int(drug)}")
        natural = {"policy_precision": np.exp(link[0]), "hazard": expit(link[1])}
        assert model.loglik(own, natural)["loglik"].item() == pytest.approx(loglik)


def test_a_correlation_between_parameters_is_recovered():
    true = np.random.default_rng(2).multivariate_normal(
        [0.8, -2], [[0.25, -0.21], [-0.21, 0.36]], SIZE
    )
    trials = played(pd.DataFrame({"participant": range(SIZE)}), *true.T, trials=240)
    summary = quick_fit(trials, correlated=True).group_summary(0.99)
    correlation = summary.query("term == 'correlation[hazard]'")
    assert covers(correlation, -0.7)
    assert not covers(correlation, 0)
