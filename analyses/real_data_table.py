"""Fit every public data set with its task's default agent, and set it beside rivals and guessing.

    python analyses/real_data_table.py OUT [DATA_SET ...]

CPFIT_DATA names the folder with each set's trials.csv. Fits that are already in OUT are kept.
The default agent is fitted by NUTS, and the rivals by the Laplace method. The reversal rivals
have stickiness too, and are fitted again by NUTS if that method fails its check.
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import cpfit
from cpfit.cli import main as run
from cpfit.data.writing import write_csv

CONFIGS = Path(__file__).parent / "configs"
STICKY = [
    f"{name}+stickiness"
    for name in ("rw", "rw_dual", "rw_decay", "rw_fictitious", "epsilon_greedy", "wsls")
]
SETS = {
    "advice_leong2018": ("trust", ["rw", "rw_dual"]),
    "approach_avoid_pedersen2021": ("approach_avoid", ["utility"]),
    "bandit3_smith2020": ("bandit", ["rw", "rw_dual", "wsls"]),
    "beads_furl": ("beads", ["costed_bayes", "threshold"]),
    "gonogo_zorowitz2023": ("go_nogo", ["pavlovian_by_valence"]),
    "gut_inference_smith2021": ("interoception", ["signal_detection"]),
    "reversal_bids_fitzgerald2017": ("reversal", STICKY),
    "reversal_hint_markovic2022": ("reversal_hint", ["rw_fictitious"]),
    "reversal_zorowitz2023": ("reversal", STICKY),
    "twostep_kool2016": ("two_step", ["hybrid"]),
    "twostep_magic_carpet": ("two_step", ["hybrid_by_stage"]),
}
DEFAULT = "active_inference"


def fitted(name: str, agent: str, out: Path) -> cpfit.Fit:
    folder, config = out / f"{name}-{agent}", CONFIGS / f"{name}.toml"
    if not (folder / "fit.nc").exists():
        data = Path(os.environ["CPFIT_DATA"], name)
        words = ["fit", SETS[name][0], data / "trials.csv"]
        for flag, path in ("--config", config), ("--participants", data / "participants.csv"):
            words += [flag, path] * path.exists()
        plain, _, freed = agent.partition("+")
        words += ["--agent", plain, *(["--free", freed] if freed else [])]
        words += ["--seed", "1", "--out", folder, "--overwrite", "--method"]
        run([*map(str, words), "nuts" if agent == DEFAULT else "laplace"], standalone_mode=False)
        if freed and not cpfit.load_fit(folder).converged:
            run([*map(str, words), "nuts"], standalone_mode=False)
    return cpfit.load_fit(folder)


def row(name: str, out: Path) -> dict[str, object]:
    fits = {agent: fitted(name, agent, out) for agent in (DEFAULT, *SETS[name][1])}
    default = fits[DEFAULT]
    elpd = cpfit.compare(fits).pointwise.pivot(index="participant", columns="model", values="elpd")
    rival = elpd[SETS[name][1]].sum().idxmax()
    lead = elpd[DEFAULT] - elpd[rival]
    # The geometric mean of the probability given to each choice of a person who was left out.
    per_choice = np.exp(elpd.sum() / default.trials.choices_scored.sum())
    return {
        "data": name,
        "people": default.diagnostics["participants"],
        "seconds": default.diagnostics["seconds"],
        "converged": default.converged,
        "guessing": per_choice["guess"],
        "default": per_choice[DEFAULT],
        "rival": per_choice[rival],
        "best_rival": rival,
        "rival_trusted": fits[rival].converged,
        "lead": lead.sum(),
        "lead_se": lead.std() * np.sqrt(len(lead)),
    }


def main(out: Path, names: list[str]) -> None:
    table = pd.DataFrame(row(name, out) for name in names or SETS)
    write_csv(table, out / "table.csv")
    print(table.round(3).to_string(index=False))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
