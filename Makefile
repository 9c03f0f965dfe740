PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

.PHONY: demo test lint bench dashboards constraints

demo: .venv/has-product
	@$(BIN)/driftkeel demo

test: .venv/has-tools
	$(BIN)/python -m pytest --numprocesses 3 --dist loadgroup $(ARGS)

lint: .venv/has-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/has-tools
	$(BIN)/python -m tests.benchmarks.speed $(ARGS)

dashboards: .venv/has-tools
	$(BIN)/python -m grafana.generator

# Pins the newest versions that pyproject.toml allows.
constraints:
	$(PYTHON) -m venv --clear .bench/constraints
	.bench/constraints/bin/python -m pip install --quiet --editable '.[test,lint,trino,benchmark]'
	.bench/constraints/bin/python -m pip freeze --exclude-editable > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-product: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

.venv/has-tools: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[test,lint]'
	@touch $@ .venv/has-product
