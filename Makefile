VENV := .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
NEW_ENOUGH := import sys; sys.exit(sys.version_info < (3, 12))
PYTHON ?= $(shell for python in python3 python3.12 python3.13 python3.14 python; do \
	$$python -c '$(NEW_ENOUGH)' >/dev/null 2>&1 && echo $$python && break; done)

# Benchmarks get CmdStan from conda-forge, unless CMDSTAN names one or there is no micromamba.
STAN := $(if $(CMDSTAN),,$(if $(shell command -v micromamba),$(abspath $(VENV))/stan))
WITH_STAN := $(if $(STAN),micromamba run --prefix $(STAN))
OUT ?= bench.json

.PHONY: install demo test lint docs bench

install: $(READY)

$(BIN)/python:
	@$(or $(PYTHON),false) -c '$(NEW_ENOUGH)' 2>/dev/null || { \
		echo "cpfit needs Python 3.12 or later, and none was found. Install one from"; \
		echo "https://www.python.org/downloads/, or name yours: make PYTHON=/path/to/python"; \
		exit 1; } >&2
	$(PYTHON) -m venv $(VENV)

$(READY): pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@

demo: $(READY)
	@$(BIN)/cpfit demo --out results/demo --overwrite

test: $(READY)
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

docs: $(READY)
	$(BIN)/python -m pip install --quiet --editable '.[docs]'
	$(BIN)/python docs/run_examples.py
	$(BIN)/python -m sphinx --fail-on-warning --quiet docs site

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: export CPFIT_DATA ?= $(abspath $(wildcard ../shared/data))
bench: $(READY) $(STAN:%=%/.ready)
	$(BIN)/python -m pip install --quiet --editable '.[bench]'
	$(WITH_STAN) $(BIN)/python benchmarks/converged.py "$(OUT)" $(if $(FULL),--full)

# What all Stan models share is built here, so that it does not count against the first.
%/stan/.ready:
	micromamba create --yes --quiet --prefix $(STAN) --channel conda-forge cmdstan
	$(WITH_STAN) make -s -C $(STAN)/bin/cmdstan STAN_NO_RANGE_CHECKS=1 src/cmdstan/main_nochecks.o
	@touch $@
