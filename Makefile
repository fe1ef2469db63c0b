PYTHON ?= python3
VENV ?= .venv
CLUSTER ?= cluster.yaml
PINS ?= constraints.txt
LOWEST ?= .venv-lowest
NEWER_PYTHON ?= python3.13
NEWER ?= .venv-3.13
# The minor versions that pyproject.toml admits, beside the one that is pinned.
RAYS ?= 2.59 2.60
SERVING ?= $(VENV)/serving
BIN := $(VENV)/bin
READY := $(VENV)/.installed

.PHONY: run install test test-cluster lint benchmarks results
.PHONY: install-lowest test-lowest install-3.13 test-3.13 install-rays test-rays
.PHONY: install-integration test-integration install-benchmarks

run: $(READY)
	$(BIN)/python launch.py sweeps/mnist_dct.yaml

install: $(READY)

test: $(READY)
	$(BIN)/python -m pytest -n 3 --dist worksteal

test-cluster: $(READY)
	DCTPPDC_TEST_CLUSTER=$(CLUSTER) $(BIN)/python -m pytest tests/cluster

install-integration: $(SERVING)/.installed

test-integration: install-integration
	DCTPPDC_TEST_SERVING=$(abspath $(SERVING)) $(BIN)/python -m pytest -m integration

install-lowest test-lowest: $(LOWEST)/pins.txt
	$(MAKE) $(@:-lowest=) VENV=$(LOWEST) PINS=$<

install-3.13 test-3.13:
	$(MAKE) $(@:-3.13=) VENV=$(NEWER) PYTHON=$(NEWER_PYTHON)

install-rays: $(RAYS:%=$(VENV)/rays/%)

test-rays: install-rays
	for version in $(RAYS); do \
		PYTHONPATH=$(abspath $(VENV))/rays/$$version:$(CURDIR) \
			$(BIN)/python -m pytest tests/tune tests/sweep tests/cluster || exit; \
	done

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install-benchmarks: $(VENV)/.benchmarks

benchmarks: install-benchmarks
	$(BIN)/python -m benchmarks

results: $(READY)
	$(BIN)/python -m benchmarks.papers

$(READY): pyproject.toml $(PINS)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --no-compile -c $(PINS) -e '.[dev]'
	@# On all cores, unlike pip. Some libraries ship files that do not compile.
	@$(BIN)/python -m compileall -qq -j 0 $(VENV)/lib 2>/dev/null || true
	touch $@

$(VENV)/.benchmarks: $(READY)
	$(BIN)/python -m pip install --quiet -c $(PINS) -e '.[benchmarks]'
	touch $@

# What the servers need, and an environment that has only what a logged model asks for.
$(SERVING)/.installed: $(READY) dctppdc/tracking/model.py
	$(BIN)/python -m pip install --quiet -c $(PINS) -e '.[integration]'
	$(PYTHON) -m venv --clear $(SERVING)
	$(BIN)/python -c 'from dctppdc.tracking import model; print(*model.requirements(), sep="\n")' \
		> $(SERVING)/requirements.txt
	$(SERVING)/bin/python -m pip install --quiet --no-compile -r $(SERVING)/requirements.txt
	touch $@

# The lowest version of each dependency that pyproject.toml admits.
$(LOWEST)/pins.txt: pyproject.toml
	$(PYTHON) -m venv $(LOWEST)
	$(LOWEST)/bin/python -m pip install --quiet uv
	rm -f $@
	$(LOWEST)/bin/uv pip compile --quiet --resolution lowest-direct --python $(LOWEST)/bin/python \
		--extra onnx --output-file $@ pyproject.toml

$(VENV)/rays/%: | $(READY)
	$(BIN)/python -m pip install --quiet --no-deps --target $@ 'ray==$*.*'
