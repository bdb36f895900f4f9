PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test test-slow lint docs benchmark

demo: $(VENV)/.ready
	$(BIN)/graphlens run samples/detached-branch/faulty.py

test: $(VENV)/.ready
	$(BIN)/pytest -q -n 2 --dist worksteal

test-slow: $(VENV)/.ready
	$(BIN)/pip install -q -e '.[slow]'
	$(BIN)/pytest -q -m slow

lint: $(VENV)/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.ready
	$(BIN)/python docs/generate.py

benchmark: $(VENV)/.ready
	$(BIN)/pip install -q -e '.[slow]' torchviz
	$(BIN)/python benchmarks/overhead.py
	$(BIN)/python benchmarks/scale.py
	$(BIN)/python benchmarks/api.py

# The pin is for this environment alone; the package takes any torch that it supports.
$(VENV)/.ready: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q torch==2.16.0 -e '.[dev]'
	touch $@
