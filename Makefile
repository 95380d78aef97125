# Every target does its own set-up, in a local virtual environment.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SOURCES := setup.py $(wildcard mcmcfit/_kernels/*.pyx mcmcfit/_kernels/*.pxd)
INSTALL := $(BIN)/pip install -q --upgrade pip setuptools Cython numpy scipy \
	&& $(BIN)/pip install -q --no-build-isolation -e .

.PHONY: demo test lint reference wheel-check slow-checks calibrate benchmark sweep clean

demo: $(VENV)/.built $(VENV)/.has-plot
	$(BIN)/python vignettes/demo.py

test: $(VENV)/.built $(VENV)/.has-test
	$(BIN)/python -m pytest -q -n auto --dist worksteal

lint: $(VENV)/.built $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(abspath $(BIN)):$$PATH" cython-lint mcmcfit/_kernels/*.pyx mcmcfit/_kernels/*.pxd
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

reference: $(VENV)/.built $(VENV)/.has-docs
	$(BIN)/pdoc --docformat numpy --no-show-source -o build/reference mcmcfit

wheel-check:
	PYTHON=$(PYTHON) .ci/install-check wheel

slow-checks:
	PYTHON=$(PYTHON) .ci/slow-checks $(ONLY)

calibrate: $(VENV)/.built $(VENV)/.has-test
	$(BIN)/python tests/calibrate.py $(ONLY)

# Needs R; docs/performance.md lists the peers.
benchmark: $(VENV)/.built $(VENV)/.has-test $(VENV)/.has-benchmark
	$(BIN)/python benchmarks/run.py $(ONLY)
	$(BIN)/python benchmarks/report.py

sweep: $(VENV)/.built $(VENV)/.has-test
	$(BIN)/python benchmarks/sweep.py $(ONLY)
	$(BIN)/python benchmarks/report.py

clean:
	rm -rf $(VENV) build *.egg-info mcmcfit/_kernels/*.so
	rm -rf $(addprefix mcmcfit/_kernels/,baseline avx2 avx512)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# The first build installs the package; later ones compile only what changed.
$(VENV)/.built: pyproject.toml $(SOURCES) | $(BIN)/python
	@echo "Compiling the kernels, which takes a few minutes the first time."
	$(if $(filter pyproject.toml,$?),$(INSTALL),$(BIN)/python setup.py -q build_ext --inplace)
	$(BIN)/python -m compileall -q mcmcfit
	touch $@

# An extra's requirements, without compiling the package again.
$(VENV)/.has-%: pyproject.toml | $(VENV)/.built
	$(BIN)/python -c "import tomllib; project = tomllib.load(open('pyproject.toml', 'rb'))['project']; \
		print(*project['optional-dependencies']['$*'], sep='\n')" > $@.txt
	$(BIN)/pip install -q -r $@.txt
	touch $@
