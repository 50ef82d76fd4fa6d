# Each target does its own set-up. It uses the active conda environment if reidlib is installed there,
# and otherwise builds .venv from uv.lock.

PYTHON ?= python3
DATASET ?= synthetic

ifneq ($(and $(CONDA_PREFIX),$(shell test -x "$(CONDA_PREFIX)/bin/reidlib" && echo yes)),)
BIN := $(CONDA_PREFIX)/bin
ENV :=
DOCS_ENV :=
else
BIN := .venv/bin
ENV := .venv/.synced
DOCS_ENV := .venv/.synced-docs
endif
RUN := "$(BIN)/python"

# Any other back end would drop the notebooks' inline figures.
unexport MPLBACKEND

.PHONY: help setup deep reproduce lab test lowest lint docs refresh figures benchmark

help:
	@sed -n 's/^\([a-z]*\):.*## \(.*\)/make \1: \2/p' Makefile

setup: $(ENV) ## install everything, and run nothing

# Through pip, which honours a configured CPU build of PyTorch; on Linux the default build takes several GB.
deep: $(ENV) ## add PyTorch and transformers, for the dinov2 descriptor
	$(PYTHON) -m pip --python $(RUN) install -q torch==2.13.0 "transformers>=5.0"

reproduce: $(ENV) ## run the notebooks and write a report (DATASET=ward for real footage)
	"$(BIN)/reidlib" reproduce --dataset "$$DATASET"
export DATASET

lab: $(ENV) ## open the notebooks in JupyterLab
	JUPYTER_PREFER_ENV_PATH=1 $(RUN) -m jupyterlab notebooks

# One file to a worker, since a notebook's cells share a kernel; an empty cache, so that nothing is stale.
test: $(ENV) ## run the tests, and check the notebooks against their stored outputs
	cache=$$(mktemp -d) && trap 'rm -rf "$$cache"' EXIT && \
	REIDLIB_CACHE="$$cache" OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 \
	$(RUN) -m pytest -q -n auto --maxprocesses 4 --dist loadfile $(ARGS)

# The Jupyter packages' lower bounds are the versions that Colab pins.
lowest: | .tools/bin/uv ## install the oldest versions that pyproject.toml allows, and run a short test on them
	.tools/bin/uv venv -q --clear --python 3.11 build/lowest
	.tools/bin/uv pip install -q --python build/lowest --no-config --resolution lowest-direct -e . "pytest>=8.3"
	build/lowest/bin/python -m pytest -q tests/test_end_to_end.py tests/test_clips.py tests/test_stored.py

lint: $(ENV) ## check style and types
	$(RUN) -m ruff check .
	$(RUN) -m ruff format --check .
	$(RUN) -m mypy

# From nothing each time, so that no removed page lingers and no warning is skipped.
docs: $(DOCS_ENV) ## build the site from the notebooks, the manual and the API into build/site
	rm -rf build/site
	$(RUN) -m sphinx -q -W --keep-going -c docs . build/site
	@echo "The site is in build/site/index.html"

refresh: $(ENV) ## rewrite the notebooks' stored outputs (NOTEBOOKS="05_phdl_convergence" for some)
	$(RUN) -m scripts.refresh_notebooks $(NOTEBOOKS)

figures: $(ENV) ## regenerate figures/ from the benchmarks present (ONLY="ward 05_phdl_convergence" for some)
	$(RUN) -m scripts.record_figures $(ONLY)

benchmark: $(ENV) ## time the library against its targets (ONLY="whos" for some)
	$(RUN) benchmarks/speed.py $(ONLY)

# --inexact keeps whatever else the user has installed in .venv.
.venv/.synced: pyproject.toml uv.lock | .tools/bin/uv
	UV_PROJECT_ENVIRONMENT=.venv .tools/bin/uv sync --locked --inexact --compile-bytecode
	touch $@

.venv/.synced-docs: .venv/.synced
	UV_PROJECT_ENVIRONMENT=.venv .tools/bin/uv sync --locked --inexact --compile-bytecode --extra docs
	touch $@

.tools/bin/uv:
	$(PYTHON) scripts/get_uv.py
