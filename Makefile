# cyvcf2 and pgenlib have no builds for Python 3.15 yet.
PYTHON ?= python$(file <.python-version)
BIN := .venv/bin
FLOORS := $(CURDIR)/.venv/floors
MARKS ?= not slow
PARALLEL := -n auto --dist loadfile --no-loadscope-reorder

.PHONY: demo test test-all test-floors lint

demo: .venv/installed
	$(BIN)/gwfm demo --out demo

test: .venv/installed-dev
	$(BIN)/pytest $(PARALLEL) -m '$(MARKS)'

test-all:
	$(MAKE) test MARKS=

# The oldest libraries that pyproject.toml allows, on the tests that use each of them.
test-floors: | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(FLOORS)
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(FLOORS) --resolution lowest-direct --editable .
	$(BIN)/uv pip install --quiet --python $(FLOORS) pytest pytest-xdist hypothesis openpyxl
	NUMBA_CACHE_DIR=$(FLOORS)/numba $(FLOORS)/bin/pytest $(PARALLEL) -m 'not slow' tests/io tests/locus \
		tests/released tests/pipeline/test_run.py tests/reporting/test_files.py \
		tests/genotypes/test_breeders.py tests/genotypes/test_zarr_layouts.py

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14))' || \
		{ echo "gwfm needs Python 3.14. Install it, or name it: make PYTHON=/path/to/python"; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/installed: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable '.[dev]'
	touch $@
