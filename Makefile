PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed

.PHONY: run install test test-cluster lint benchmarks results

run: $(READY)
	$(BIN)/python launch.py sweeps/mnist_dct.yaml

install: $(READY)

test: $(READY)
	$(BIN)/python -m pytest -n 2 --dist worksteal

test-cluster: $(READY)
	DCTPPDC_TEST_CLUSTER=1 $(BIN)/python -m pytest tests/cluster

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmarks: $(READY)
	$(BIN)/python -m benchmarks

results: $(READY)
	$(BIN)/python -m benchmarks.papers

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@
