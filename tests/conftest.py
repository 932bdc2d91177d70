import os
from pathlib import Path

import pytest
from planted import FIX


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets. A test that asks for it is skipped without one."""
    folder = os.environ.get("CPFIT_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("CPFIT_DATA does not name the folder of real data")
    return Path(folder).resolve()


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run `cpfit` in an empty folder. An error that it does not handle fails the test."""
    from click.testing import CliRunner

    from cpfit.cli import main

    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


@pytest.fixture(scope="session")
def cohort():
    """One small cohort for most fits, so that its model is compiled once."""
    import cpfit

    model = cpfit.Model("reversal", settings={"trials": 80}, fix=FIX)
    return cpfit.simulate(model, 12, miss_rate=0.05, random_seed=3)


@pytest.fixture(scope="session")
def fit(cohort):
    return cohort.model.fit(cohort.trials, random_seed=1, progress=False)
