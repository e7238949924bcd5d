PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
DATA ?= $(or $(EDGEKIT_DATA),../shared/data)

.PHONY: demo test lint test-gpu bench

demo: $(VENV)/.base
	$(BIN)/edgekit demo

test: $(VENV)/.dev
	$(BIN)/pytest

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-gpu: $(VENV)/.dev
	$(BIN)/python -m pip install -e ".[gpu]"
	$(BIN)/pytest tests/gpu -m gpu

bench: $(VENV)/.base
	EDGEKIT_DATA=$(DATA) $(BIN)/python benchmarks/accuracy.py
	EDGEKIT_DATA=$(DATA) $(BIN)/python benchmarks/robustness.py --photos 50
	$(BIN)/python benchmarks/side_by_side.py
	$(BIN)/python benchmarks/memory.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e ".[train,heic,dev]"
	touch $@
