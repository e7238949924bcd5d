PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
DATA ?= $(or $(EDGEKIT_DATA),../shared/data)

.PHONY: demo test lint test-gpu bench

demo: $(VENV)/.base
	$(BIN)/edgekit demo

test: $(VENV)/.dev
	$(BIN)/pytest -n 2 --dist loadfile

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-gpu: export PATH := $(PATH):/usr/local/cuda/bin
test-gpu: $(VENV)/.dev
	nvidia-smi -L # without a GPU, every test would skip and so pass
	$(BIN)/python -m pip install pycuda cuda-bindings
	$(BIN)/pytest tests/gpu tests/jetson -m gpu

BENCHMARKS := accuracy declining explanation composites side_by_side interfaces live memory soak fuzz kills \
	tables report merge busiest_day

bench: export EDGEKIT_DATA := $(DATA)
bench: $(VENV)/.dev
	$(BIN)/python benchmarks/robustness.py --photos 50
	$(BIN)/python benchmarks/roots.py --long-side 840
	$(BIN)/python benchmarks/tracking.py 3
	for name in $(BENCHMARKS); do $(BIN)/python benchmarks/$$name.py || exit; done

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e ".[train,heic,dev]"
	touch $@
