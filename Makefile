# cyvcf2 and pgenlib have no builds for Python 3.15 yet.
PYTHON ?= python$(file <.python-version)
BIN := .venv/bin
MARKS ?= not slow
BYTECODE ?= --compile-bytecode
PARALLEL := -n auto --dist loadfile --no-loadscope-reorder

.PHONY: demo test test-all lint

demo: .venv/installed
	$(BIN)/gwfm demo --out demo

test: .venv/installed-dev
	$(BIN)/pytest $(PARALLEL) -m '$(MARKS)'

test-all:
	$(MAKE) test MARKS=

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
	$(BIN)/uv pip install --quiet $(BYTECODE) --python $(BIN)/python --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet $(BYTECODE) --python $(BIN)/python --editable '.[dev]'
	touch $@
