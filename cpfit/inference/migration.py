"""Bring a fit that was saved in an earlier format up to today's. Its draws stay as they are."""

import re
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cpfit.inference.covariates import Covariate
from cpfit.inference.priors import Prior
from cpfit.inference.sensitivity import against_prior, cautions, resolved
from cpfit.parameters import Parameter, Range


def kind_of_term(term: str) -> str:
    """Format 1 said what a group-level quantity is only by its name."""
    if term.endswith("[per SD]") or re.fullmatch(r"[^=]*\[.* - .*\]", term):
        return "effect"
    name, _, inside = term.partition("[")
    return "level" if name == "median" and inside else name


def from_format_1(idata: xr.DataTree, record: dict[str, Any]) -> None:
    """Changes both in place."""
    for group in ("posterior", "prior"):
        for variable in idata[group].data_vars.values() if group in idata else ():
            if "term" in variable.attrs:
                variable.attrs["kind"] = kind_of_term(variable.attrs["term"])
    parameters = {p["name"]: Parameter(**p) for p in record["parameters"]}
    record["design"]["adjusted"] = []
    record["task"]["settings_used"] = record["task"]["settings"]
    _name_shared_parameters(record)
    _judge_priors_again(idata, record, parameters)
    if "contrasts" in idata:
        idata["contrasts"] = _with_link_scale(idata, record)
    if "tables" in record.get("check", {}):
        _size_the_misses(record)


def _name_shared_parameters(record: dict[str, Any]) -> None:
    """A formula that named no parameter covered the shared ones too."""
    model = record["model"]
    if model["shared"]:
        fitted = " + ".join(row["parameter"] for row in record["priors"] if row["median_prior"])
        texts = (text.strip() for text in model["formulas"])
        model["formulas"] = [f"{fitted} {t}" if t.startswith("~") else t for t in texts]


def _judge_priors_again(
    idata: xr.DataTree, record: dict[str, Any], parameters: dict[str, Parameter]
) -> None:
    """`resolved` counted what the formula explains, and `prior_shift` is not to be relied on."""
    posterior, rows = idata["posterior"].dataset, record["sensitivity"]
    covariates = [Covariate(**c) for c in record["covariates"]]
    units = len(record["design"]["units"]["participant"])
    columns = np.hstack([np.ones((units, 1)), *(c.coded(c.values) for c in covariates)])
    for row, (name, prior) in zip(
        rows, idata["prior"].dataset.items() if rows else (), strict=True
    ):
        kind, within = prior.attrs["kind"], parameters[row["parameter"]].range
        link = within if kind in ("median", "level") else Range()
        draws, before = (link.to_link(v.values.ravel()) for v in (posterior[name], prior))
        row |= {"kind": kind, **against_prior(draws, before, kind)}
        people = within.to_link(np.concatenate(posterior[row["parameter"]].values))
        row["resolved"] = resolved(people, columns) if kind == "spread" else None
    earlier = record["diagnostics"]["cautions"]
    confounds = [line for line in earlier if "(--fix)" in line]
    record["diagnostics"]["cautions"] = confounds + cautions([r | {"prior_shift": 0} for r in rows])


def _with_link_scale(idata: xr.DataTree, record: dict[str, Any]) -> xr.Dataset:
    """d and r were kept in place of each contrast on the link scale, and of the spread."""
    contrasts = idata["contrasts"].to_dataset()
    saved = {(v.parameter, v.contrast, v.measure): v for v in contrasts.values()}
    quantities = (v for v in idata["posterior"].dataset.values() if "term" in v.attrs)
    effects = {(v.parameter, v.term): v for v in quantities}
    priors = {row["parameter"]: row.get("effect_prior") for row in record["priors"]}
    spreads: dict[str, np.ndarray] = {}
    for number, (parameter, name, measure) in enumerate(saved):
        if measure != "difference":
            continue
        standardised = "r" if (parameter, name, "r") in saved else "d"
        ratio = saved.get((parameter, name, standardised))
        if ratio is not None and standardised == "r":
            ratio = ratio / np.sqrt(1 - ratio**2)
        if (link := effects.get((parameter, name))) is not None:
            prior_sd = Prior.parse(priors[parameter], parameter, Range()).arguments["sigma"]
            if ratio is not None:
                spreads[parameter] = (link / ratio).values
        else:  # A simple effect. The width of its prior was not kept, so it has no Bayes factor.
            link = saved[parameter, name, measure] if ratio is None else ratio * spreads[parameter]
            prior_sd = np.nan
        labels = {"parameter": parameter, "contrast": name, "measure": "link"}
        labels |= {"prior_sd": prior_sd, "standardised": standardised}
        contrasts[f"link_{number}"] = link.dims, link.values, labels
    for parameter, values in spreads.items():
        labels = {"parameter": parameter, "measure": "spread"}
        contrasts[f"{parameter}_spread"] = ("chain", "draw"), values, labels
    return contrasts


def _size_the_misses(record: dict[str, Any]) -> None:
    """The SD over trials was not kept. That of a share follows from its mean."""
    from cpfit.studies import misses

    tables, others = record["check"]["tables"], record["check"]["others"]
    sizes = []
    for _, own in pd.DataFrame(tables["signatures"]).groupby(misses.PATTERN, sort=False):
        mean = np.average(own["observed"], weights=own["trials"])
        sd = np.sqrt(mean * (1 - mean)) if own["observed"].between(0, 1).all() else np.nan
        sizes.append(misses.size_of_miss(own.assign(trial_sd=sd)))
    summary = tables["summary"]
    summary |= {"size": sizes, "miss": list(map(misses.grade, summary["reproduced"], sizes))}
    others["own_schedule"] = "task's own schedule" not in others["schedule"]
    found = record["diagnostics"]
    if not found["converged"] or found["approximate"]:
        others["stamp"] = "Approximate fit" if found["converged"] else "NOT CONVERGED"
