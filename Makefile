PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: install demo test lint bench

install: $(VENV)/.has-run

demo: $(VENV)/.has-run
	$(BIN)/askwhen demo --for 20s

test: $(VENV)/.has-test
	$(BIN)/pytest -q -n auto --dist worksteal

lint: $(VENV)/.has-test $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.has-bench
	@for name in throughput latency filter_step million footprint backtest_speed; do \
		printf '\n## %s\n\n' $$name; $(BIN)/python -m benchmarks.$$name || exit; \
	done

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-run: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e .
	@touch $@

$(VENV)/.has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e ".[$*]"
	@touch $@ $(VENV)/.has-run
