# Each target sets up what it needs in .venv. PYTHON must be 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check
SAMPLE := data/GBPUSD_H1.csv
COSTS := --spread 0.0001
DEMO := runs/demo

.PHONY: run test bench device
.NOTPARALLEL:

run: device
	rm -rf $(DEMO)
	$(BIN)/aceformer risk $(SAMPLE) --cash 10000 $(COSTS) --side long --stop 70pips --target 90pips --out $(DEMO)/trade.html
	$(BIN)/aceformer train $(SAMPLE) --model $(DEMO)/model.safetensors
	$(BIN)/aceformer study-online $(SAMPLE) --model $(DEMO)/model.safetensors $(COSTS) --out $(DEMO)/online
	$(BIN)/aceformer test $(SAMPLE) $(COSTS) --strategy examples/crossover.py:crossover --out $(DEMO)/test

test: .venv/.installed-dev device
	@$(BIN)/python scripts/provide.py browser
	@$(BIN)/python scripts/provide.py compiler
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "not slow"

bench: device
	@$(PIP) show --quiet torch 2>/dev/null || $(PIP) install torch==2.13.0
	$(BIN)/python -m benchmarks

device: .venv/.installed
	@$(BIN)/python scripts/provide.py device

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(PIP) install --editable ".[data,mt5]"
	@touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/pip
	$(PIP) install --editable ".[cluster,data,dev,mt5]"
	@touch $@ .venv/.installed
