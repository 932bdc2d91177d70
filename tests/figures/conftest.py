import pandas as pd
import pytest
from planted import FIX

import cpfit

HOSTILE = [
    "<script>document.title='attacked'</script>",
    "<img src=x onerror=\"document.title='attacked'\">",
    "</table></div><h1>attacked</h1>",
    "{{ 7 * 7 }}",
    r"$\frac{$ 100% & \input{x}",
    "W" * 300,
    "_hidden \x07 bell",
    "=1+1",
    "Zoë Ελένη",
    "0007",
]
GROUPS = {"control": "<b>$a$ & b</b>", "patient": "_100%"}


@pytest.fixture(scope="session")
def hostile_ids():
    return HOSTILE


@pytest.fixture(scope="session")
def clinic():
    """Ten people in two groups, with a score and two sessions, under labels that could do harm."""
    model = cpfit.Model("reversal", settings={"trials": 100}, fix=FIX)
    cohort = cpfit.simulate(
        model,
        10,
        groups=list(GROUPS),
        covariates=["symptom"],
        sessions=2,
        retest=0.95,
        spreads=dict.fromkeys(model.priors, 1.2),
        random_seed=1,
    )
    names = dict(zip(cohort.trials.participants, HOSTILE, strict=True))
    trials = cohort.table.replace({"participant": names})
    # The first three guess, so that the verdict names them.
    guessing = trials["participant"].isin(HOSTILE[:3])
    trials.loc[guessing, "choice"] = (
        trials["choice"].sample(frac=1, random_state=0).to_numpy()[guessing]
    )
    people = pd.DataFrame({"participant": HOSTILE, "group": [*GROUPS.values()] * 5})
    people["symptom"] = [30, 12, 44, 51, 27, 38, 19, 60, 33, 47]
    trials = trials[["participant", "session", "trial", "choice", "outcome"]]
    model = cpfit.Model(model.task, **model.options | {"formulas": ["~ group * session + symptom"]})
    return model.fit(trials, people, method="laplace", random_seed=1, progress=False)


@pytest.fixture(scope="session")
def written(clinic, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    clinic.write(folder, command="cpfit fit reversal '<i>.csv'")
    return folder
