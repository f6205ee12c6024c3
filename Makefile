PYTHON ?= python$(file < .python-version)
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

.venv/pyvenv.cfg: .python-version
	$(PYTHON) -m venv --clear .venv

.venv/installed: .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@
