PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed

.PHONY: run install test test-cluster lint benchmarks results

run: $(READY)
	$(BIN)/python launch.py sweeps/mnist_dct.yaml

install: $(READY)

test: $(READY)
	$(BIN)/python -m pytest -n 3 --dist worksteal

test-cluster: $(READY)
	DCTPPDC_TEST_CLUSTER=1 $(BIN)/python -m pytest tests/cluster

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: $(READY)
	$(BIN)/python -m benchmarks

results: $(READY)
	$(BIN)/python -m benchmarks.papers

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --no-compile -c constraints.txt -e '.[dev]'
	@# On all cores, unlike pip. Some libraries ship files that do not compile.
	@$(BIN)/python -m compileall -qq -j 0 $(VENV)/lib 2>/dev/null || true
	touch $@
