PYTHON ?= python3
WORKERS ?= 5
BIN := .venv/bin

.PHONY: demo demo-kafka test test-faults lint bench install constraints

demo: install
	@exec $(BIN)/lastgood demo

demo-kafka: install
	@exec $(BIN)/lastgood demo --kafka

test: install
	$(BIN)/pytest -n $(WORKERS) --dist worksteal

# The long form of the crash test: 100,000 requests and longer outages.
test-faults: install
	FULL_FAULTS=1 $(BIN)/pytest -s tests/faults/test_crashes.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict services
	$(BIN)/lint-imports --no-cache

bench: install
	$(BIN)/python -m benchmarks

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "lastgood needs Python 3.11+: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	@$(BIN)/python -m compileall -q services
	@touch $@

# Pins the newest versions that pyproject.toml allows.
constraints:
	$(PYTHON) -m venv --clear build/pins
	build/pins/bin/pip install --quiet -e '.[dev]'
	build/pins/bin/pip freeze --exclude-editable > constraints.txt
