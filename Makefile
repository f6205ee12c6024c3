PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint gpu gpu-rehearsal setup

run: setup
	@$(BIN)/smartpong-daemon start --attach

test: setup
	$(BIN)/pytest -n 2 --dist worksteal

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

gpu: setup
	$(BIN)/python -m benchmarks.gpu

gpu-rehearsal: setup
	$(BIN)/python -m tests.fake_gpu $(BIN)/python -m benchmarks.gpu --small

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@
