"""Compare fits by how well each predicts a participant whom it has not seen.

Trials within a person are not exchangeable, so whole people are left out, with their own
parameters integrated out. Pareto-smoothed importance sampling stands in for the refits.
"""

from __future__ import annotations

import json
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import arviz_stats  # noqa: F401  It adds the azstats accessor.
import numpy as np
import pandas as pd
from scipy import special

from cpfit.accounts import title_of
from cpfit.data.writing import write_csv
from cpfit.errors import CpfitError
from cpfit.inference.fit import Fit, load_fit
from cpfit.inference.marginal import marginal_log_likelihood
from cpfit.inference.options import chosen_seed
from cpfit.inference.pilot import Pilot, prepare
from cpfit.inference.summaries import as_text
from cpfit.output import COMPARISON_FILES, whole_results, with_seed
from cpfit.studies.model_selection import select_models

LARGEST_PARETO_K = 0.7
FORMAT_VERSION = 2
_TABLES = ("table", "pointwise")
_LIBRARIES = ("cpfit", "arviz", "numpy", "scipy")


@dataclass(frozen=True)
class Comparison:
    table: pd.DataFrame
    """A row for each model and for guessing, the best first."""
    pointwise: pd.DataFrame
    """model, participant, elpd, mc_error, pareto_k, p_model, and what a refit gave, if any."""
    omnibus_risk: float
    cautions: list[str]
    record: dict[str, Any]
    """What was compared, and with which seed and versions, as plain JSON values."""

    def __repr__(self) -> str:
        return "\n".join([as_text(self.table), "", self.verdict, *self.cautions])

    @property
    def failed(self) -> list[str]:
        """The fits that have not converged."""
        return [name for name, fit in self.record["fits"].items() if not fit["converged"]]

    @property
    def labels(self) -> dict[str, str]:
        """For each row of the table, what the model is."""
        fits = self.record["fits"]
        return {name: title_of("guess") for name in self.table["model"]} | model_labels(fits)

    @property
    def verdict(self) -> str:
        if self.failed:
            return (
                f"No verdict: {', '.join(self.failed)} did not converge, so the order of the "
                "models may be wrong."
            )
        names, guess = self.table["model"].tolist(), self.record.get("guessing")
        if guess and not self._lead(next(name for name in names if name != guess), guess)[2]:
            return "No model predicts new participants clearly better than guessing does."
        (best, second), (lead, error, clear) = names[:2], self._lead(*names[:2])
        if np.isnan(error):
            return (
                f"For this one participant, the log marginal evidence favours {best} over "
                f"{second} by {lead:.1f}."
            )
        claim = "predicts new participants best" if clear else "leads, but not clearly"
        return (
            f"{best} {claim}: it is {lead:.1f} (SE {error:.1f}) ahead of {second} in expected log "
            "predictive density."
        )

    def _lead(self, first: str, second: str) -> tuple[float, float, bool]:
        """In elpd: its size, its standard error, and whether it is clear."""
        elpd = self.pointwise.pivot(index="participant", columns="model", values="elpd")
        leads, table = elpd[first] - elpd[second], self.table.set_index("model")
        error, noise = leads.std() * np.sqrt(len(leads)), table.loc[[first, second], "mc_error"]
        margin = max(4, 2 * np.linalg.norm([np.nan_to_num(error), *noise]))
        return leads.sum(), error, bool(leads.sum() > margin)

    def write(self, folder: str | Path, overwrite: bool = False, *, command: str = "") -> None:
        """Write the tables, a report, and all that `Comparison.load` needs.

        command: the command line that made the comparison, for the report.
        """
        from cpfit.plots.comparison_report import comparison_report

        if command:
            self.record["command"] = with_seed(command, self.record["seed"])
        # JSON has no NaN.
        tables = {n: getattr(self, n).replace({np.nan: None}).to_dict("list") for n in _TABLES}
        saved = json.dumps({"format": FORMAT_VERSION} | vars(self) | tables)
        with whole_results(Path(folder), COMPARISON_FILES, overwrite) as scratch:
            write_csv(self.table, scratch / "comparison.csv")
            write_csv(self.pointwise, scratch / "pointwise.csv")
            (scratch / "comparison.json").write_text(f"{saved}\n", "utf-8")
            comparison_report(self).write(scratch)

    @classmethod
    def load(cls, folder: str | Path) -> Comparison:
        """Open what `write` left in this folder."""
        path = Path(folder) / "comparison.json"
        try:
            saved = json.loads(path.read_text("utf-8"))
            if saved.pop("format") > FORMAT_VERSION:
                raise CpfitError(f"{path} was saved by a newer cpfit. Upgrade cpfit.")
            tables = {name: pd.DataFrame(saved[name]).fillna(np.nan) for name in _TABLES}
            return cls(**saved | {name: table.infer_objects() for name, table in tables.items()})
        except CpfitError:
            raise
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise CpfitError(f"{path} cannot be read. Run `cpfit compare` again.") from error


def compare(
    fits: Mapping[str, Fit | str | Path] | Iterable[str | Path],
    refit: int = 0,
    random_seed: int | None = None,
) -> Comparison:
    """Compare named fits, or saved ones, which are named after their folders.

    refit: for each model, how many of the participants with the largest Pareto k to leave out
    of a real refit, whose result then replaces the estimate.
    """
    named = {
        name: fit if isinstance(fit, Fit) else load_fit(fit)
        for name, fit in (fits if isinstance(fits, Mapping) else _named(fits)).items()
    }
    if len(named) < 2:
        raise CpfitError("A comparison needs at least two fits.")
    _require_same_data(named)
    seed = chosen_seed(random_seed)
    rng = np.random.default_rng(seed)
    each = {name: pointwise_elpd(fit, refit, rng) for name, fit in named.items()}
    elpd = pd.DataFrame({name: table["elpd"] for name, table in each.items()})
    selection = select_models(elpd.to_numpy())
    for table, assignment in zip(each.values(), selection.assignment.T, strict=True):
        table["p_model"] = pd.Series(assignment, elpd.index)
    shares = pd.DataFrame(
        {"frequency": selection.frequency, "pxp": selection.protected_exceedance}, list(named)
    )
    # Guessing is a yardstick, not an account of anybody, so it takes no share of the people.
    guess = next((n for n, fit in named.items() if fit.record["model"]["agent"] == "guess"), None)
    if guess is None:
        guess = "guess"
        while guess in named:
            guess += "_"
        elpd[guess] = _guessing(next(iter(named.values())))
        each[guess] = pd.DataFrame({"elpd": elpd[guess], "mc_error": 0.0, "pareto_k": np.nan})
    pointwise = pd.concat(each, names=["model"])
    behind = elpd.sub(elpd[elpd.sum().idxmax()], axis=0)
    by_model = pointwise.assign(doubtful=_doubtful(pointwise)).groupby("model", sort=False)
    table = pd.DataFrame(
        {
            "elpd": elpd.sum(),
            "elpd_diff": behind.sum(),
            "se_diff": behind.std() * np.sqrt(len(behind)),
            **shares,
            "mc_error": by_model["mc_error"].agg(np.linalg.norm),
            "high_pareto_k": by_model["doubtful"].sum(),
        }
    ).reindex(pd.Index(each, name="model"))
    cautions = [f"{name}: {fit.notice}" for name, fit in named.items() if fit.notice]
    cautions += [
        f"{name}: for {count} of {len(elpd)} participants Pareto k is over {LARGEST_PARETO_K}, so "
        f"their scores may be too good. Add --refit {count} to compute them exactly."
        for name, count in table["high_pareto_k"].items()
        if count
    ]
    if not all(fit.converged for fit in named.values()):
        table["warning"] = [named[name].warning if name in named else "" for name in table.index]
    table = table.sort_values("elpd", ascending=False, kind="stable").reset_index()
    record = {
        "fits": {name: _described(fit) for name, fit in named.items()},
        "guessing": guess,
        "refit": int(refit),
        "seed": seed,
        "versions": {name: version(name) for name in _LIBRARIES},
    }
    return Comparison(table, pointwise.reset_index(), selection.omnibus_risk, cautions, record)


def model_labels(fits: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
    """Each model's agent, and whatever sets it apart from other fits of that agent."""
    features = {name: _features(fit) for name, fit in fits.items()}
    labels = {}
    for name, fit in fits.items():
        agent = fit["model"]["agent"]
        alike = [features[other] for other in fits if fits[other]["model"]["agent"] == agent]
        chosen = [f"{parameter} free" for parameter in fit["model"]["free"]]
        own = [f for f in features[name] if f in chosen or not all(f in other for other in alike)]
        labels[name] = ", ".join([title_of(agent), *own]).replace("_", " ")
    twice = [label for label in labels.values() if [*labels.values()].count(label) > 1]
    return {
        name: f"{label} ({name})" if label in twice else label for name, label in labels.items()
    }


def _features(fit: Mapping[str, Any]) -> list[str]:
    model = fit["model"]
    statuses = [
        f"{row['parameter']} {row['status']}"
        for row in fit["priors"]
        if row["median_prior"] or row["parameter"] in model["fix"]
    ]
    return [
        *statuses,
        *model["formulas"],
        *(f"adjusted for {column}" for column in model.get("adjust_for", ())),
        *(f"prior on {name}" for name in model["priors"]),
        *filter(None, [model["scheme"], model["correlated"] and "correlated"]),
        f"reset: {model['reset']}",
    ]


def _guessing(fit: Fit) -> pd.Series:
    """Each participant's log-likelihood if they chose at random."""
    people = fit.idata["log_likelihood"]["participant"].values
    if "guessing" in fit.record:
        return pd.Series(fit.record["guessing"], people)
    scored, levels = _scored(fit), fit.record["task"]["choices"]
    each = (scored[list(levels)] >= 0).astype(float) @ -np.log(list(levels.values()))
    return each.groupby(scored["participant_id"]).sum().reindex(people, fill_value=0)


def _described(fit: Fit) -> dict[str, Any]:
    return {
        **{part: fit.record[part] for part in ("model", "priors", "data")},
        "summary": fit.record.get("agent", {}).get("summary", ""),
        **{flag: fit.diagnostics[flag] for flag in ("converged", "approximate")},
        "check": fit.check and fit.check.verdict.splitlines()[0],
    }


def _named(paths: Iterable[str | Path]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for path in map(Path, paths):
        full = path.resolve()
        name = full.parent.name if full.name == "fit.nc" else full.name.removesuffix(".nc")
        if name in named:
            raise CpfitError(f"{named[name]} and {path} would both be called {name}. Rename one.")
        named[name] = path
    return named


def _require_same_data(fits: Mapping[str, Fit]) -> None:
    (first, reference), *others = ((name, _scored(fit)) for name, fit in fits.items())
    for name, scored in others:
        if len(scored) != len(reference):
            problem = f"{len(reference)} against {len(scored)} scored trials"
        elif differing := [
            c for c in reference if c in scored and not scored[c].equals(reference[c])
        ]:
            problem = f"the scored trials differ in {differing[0]}"
        elif (choices := fits[first].record["task"]["choices"]) != fits[name].record["task"][
            "choices"
        ]:
            problem = f"they score {choices} against {fits[name].record['task']['choices']}"
        else:
            continue
        raise CpfitError(
            f"{first} and {name} are not fits of the same data: {problem}. Fit both to the same "
            "files, with the same --where, --score and --missed."
        )


def _scored(fit: Fit) -> pd.DataFrame:
    table = fit.draws("constant_data").to_dataframe()
    counts = (table[list(fit.record["task"]["choices"])] >= 0).any(axis=1) & table["scored"]
    if fit.diagnostics["missed_rule"] == "skip":
        counts &= ~table["missed"]
    # Where beliefs reset is part of the model, so blocks and sessions may differ.
    table = (
        table[counts].drop(columns=["session", "block", "trial"]).astype({"participant_id": str})
    )
    return table.sort_values("participant_id", kind="stable").reset_index(drop=True)


def pointwise_elpd(fit: Fit, refit: int, rng: np.random.Generator) -> pd.DataFrame:
    loglik = fit.idata["log_likelihood"].to_dataset()["choices"]
    table = pd.DataFrame(index=pd.Index(loglik["participant"].values, name="participant"))
    if "log_evidence" in fit.diagnostics:
        evidence, error = (fit.diagnostics[key] for key in ("log_evidence", "log_evidence_error"))
        return table.assign(elpd=evidence, mc_error=error, pareto_k=np.nan)
    draws = np.concatenate(loglik.values)
    log_weights, pareto_k = np.full(draws.shape, -np.log(len(draws))), np.full(len(table), np.nan)
    # With nothing free, or no choice to score, all draws agree and there is no tail to smooth.
    if (varies := np.ptp(draws, axis=0) > 1e-9).any():
        with warnings.catch_warnings(action="ignore"):  # The table reports a high k itself.
            smoothed, k = loglik[..., varies].azstats.psislw(dim=["chain", "draw"])
        log_weights[:, varies] = np.concatenate(smoothed.transpose(*loglik.dims).values)
        pareto_k[varies] = k
    elpd = special.logsumexp(log_weights + draws, axis=0)
    error = np.linalg.norm(np.exp(log_weights) * np.expm1(draws - elpd), axis=0)
    table = table.assign(elpd=elpd, mc_error=error, pareto_k=pareto_k)
    for person in table["pareto_k"].dropna().nlargest(refit).index:
        table.loc[person, "elpd_before_refit"] = table.loc[person, "elpd"]
        table.loc[person, ["elpd", "mc_error"]] = elpd_by_refit(fit, person, rng)
    return table


def _doubtful(pointwise: pd.DataFrame) -> pd.Series:
    refitted = pointwise.get("elpd_before_refit", pd.Series(np.nan, pointwise.index)).notna()
    return (pointwise["pareto_k"] > LARGEST_PARETO_K) & ~refitted


def elpd_by_refit(fit: Fit, participant: str, rng: np.random.Generator) -> tuple[float, float]:
    """ln p(this participant's choices | everybody else's), and its Monte Carlo error."""
    trials, table = fit.trials, fit.trials.table
    # Unscored rather than dropped, so that the covariates are standardised as before.
    rest = table.assign(scored=table["scored"] & (table["participant"] != participant))
    seed, method = int(rng.integers(2**31)), fit.diagnostics["method"]
    without = fit.model.fit(
        replace(trials, table=rest), method=method, random_seed=seed, progress=False
    )
    pilot = Pilot.of(*prepare(fit.model, trials), rng, None)
    loglik = marginal_log_likelihood(
        pilot, without.draws("link_posterior")["group"].values, rng, False
    )
    draws = loglik["choices"].sel(participant=participant).values.ravel()
    elpd = special.logsumexp(draws) - np.log(len(draws))
    return float(elpd), float(np.exp(draws - elpd).std() / np.sqrt(len(draws)))
