PYTHON ?= python3
# Any target runs on another Airflow with AIRFLOW=3.3.2, in an environment of its own. The oldest gets each dependency
# at its floor, and the rest as they were on the day of its release.
AIRFLOW ?=
OLDEST := 3.3.1
VENV := $(if $(AIRFLOW),build/airflow-$(AIRFLOW),.venv)
BIN := $(VENV)/bin
ifeq ($(AIRFLOW),$(OLDEST))
THEN := --exclude-newer 2026-08-13
FLOORS := $(VENV)/floors.txt
endif
PINS := $(if $(AIRFLOW),apache-airflow==$(AIRFLOW)) $(if $(FLOORS),--constraints $(FLOORS) $(THEN))
PACKAGE := airflow_provider_healthcheck
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode $(PINS) --editable
# What meets Airflow's differences, and a little of what leans on each library.
CROSS_SECTION := tests/live/errors/test_errors_and_breakers.py tests/_airflow tests/breakers tests/events \
	tests/test_dependencies.py tests/board/test_links.py tests/formats/test_sheets.py \
	tests/jobs/test_dags.py tests/formats/test_other_formats.py tests/cli/test_diff.py tests/stores/test_sftp.py \
	tests/alerts/server/test_channels.py tests/board/test_access.py

.DEFAULT_GOAL := help
.PHONY: help install lint reference test oldest-test engines-test cluster-test upgrade-test package-test demo demo-check bench

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-14s %s\n", $$1, $$2 }' Makefile

$(VENV)/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv
ifdef FLOORS
	$(BIN)/uv pip compile --quiet --python $(BIN)/python --resolution lowest-direct --no-deps --all-extras $(THEN) \
		pyproject.toml > $(FLOORS)
endif
	$(INSTALL) ".[all]" --group dev $(if $(FLOORS),,--group lineage)
	touch $@

install: $(VENV)/installed ## Build .venv with every extra
	@$(BIN)/python -m compileall -q $(PACKAGE)

lint: install ## Run ruff, mypy and the import contracts
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: install ## Write the reference pages that come from the code
	$(BIN)/python scripts/reference.py
	$(BIN)/healthcheck feed schema > docs/feed.schema.json

test: install $(if $(AIRFLOW),,lint) ## Run every check and test
	$(BIN)/pytest --numprocesses 3 --dist loadfile $(ARGS)

oldest-test: ## Run a cross-section of the tests on the oldest Airflow, with each dependency at its floor
	$(MAKE) test AIRFLOW=$(OLDEST) ARGS="$(CROSS_SECTION)"

ENGINES ?= odbc_postgresql odbc_sqlite snowflake bigquery trino spark
# The drivers and the emulator hold other packages back, so each gets an environment of its own.
engines-test: install ## Run the table scenarios on each of ENGINES in turn, started on loopback
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python build/engines/venv
	$(BIN)/uv pip install --quiet --python build/engines/venv --editable ".[all]" --group dev --group engines
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python build/engines/bigquery
	$(BIN)/uv pip install --quiet --python build/engines/bigquery --group bigquery-emulator
	failed=0; for engine in $(ENGINES); do \
		HEALTHCHECK_REQUIRE_PROGRAMS=1 HEALTHCHECK_ENGINES=$$engine \
			build/engines/venv/bin/pytest tests/tables -k $$engine $(ARGS) || failed=1; \
	done; exit $$failed

cluster-test: install ## Run 70 feeds on a Celery cluster while each part of it fails in turn
	$(INSTALL) . --group cluster
	HEALTHCHECK_REQUIRE_PROGRAMS=1 $(BIN)/pytest --capture=no --tb=short -vv --no-header tests/cluster/faults.py

upgrade-test: install ## Upgrade the provider, and then Airflow, in mid-work, and see the work carry on
	$(MAKE) install AIRFLOW=$(OLDEST)
	HEALTHCHECK_REQUIRE_PROGRAMS=1 $(BIN)/pytest --capture=no --tb=short -v --no-header tests/upgrade/carry_on.py $(ARGS)

package-test: install ## Install the wheel and the git URL afresh, and run the demo from each
	$(BIN)/pytest --capture=no tests/packaging/installs.py

demo: install ## Start an Airflow with the example feeds, until Ctrl-C
	$(BIN)/healthcheck demo

demo-check: install ## Run the demo unattended and check its results
	$(BIN)/healthcheck demo --check

bench: install ## Run the benchmarks, or those named in ARGS
	$(INSTALL) . --group bench
	$(BIN)/python -m benchmarks $(ARGS)
