PYTHON ?= python3
BIN := .venv/bin
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder
DEMO := out/demo

.PHONY: install demo test test-quick lint bench

install: .venv/.installed

.venv/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("coldcast needs Python 3.11 or newer; name one with PYTHON=.")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/coldcast simulate --out $(DEMO)/simulated
	$(BIN)/coldcast replay $(DEMO)/simulated/orders.csv \
		$(foreach kind,balances receipts purchases promotions warehouses products suppliers,--$(kind) $(DEMO)/simulated/$(kind).csv) \
		--country CN --time-zone Asia/Shanghai --out $(DEMO)

test: install
	$(PYTEST)

test-quick: install
	$(PYTEST) -m "not live and not slow"

lint: install
	$(BIN)/ruff check . scripts/services
	$(BIN)/ruff format --check . scripts/services
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python -m benchmarks.commands $(BENCH)
