PYTHON ?= python3
BIN := .venv/bin
PACKAGES := schemas ingest model archive stream board cli
PIP_INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile

.PHONY: demo install test test-unit lint types schemas model services services-down FORCE

demo: .venv/base
	rm -rf demo
	$(BIN)/tocsin replay stream/sample/ostrel-flood.jsonl --out demo --explain

install: .venv/everything

# The services start first, so that a missing Java or Postgres is reported before the long install.
test:
	@trap '$(MAKE) --no-print-directory services-down' EXIT; trap 'exit 130' INT TERM; \
	$(MAKE) --no-print-directory services install lint types && $(PYTEST)

test-unit: install
	$(PYTEST) -m 'not service and not slow'

# Always checked. The file changes, and triggers an install, only if .venv was missing or had another Python.
.venv/pyvenv.cfg: FORCE
	@$(PYTHON) deploy/create_venv.py

# Wheels only, so that the base install never compiles.
.venv/base: pyproject.toml constraints.txt .venv/pyvenv.cfg
	$(PIP_INSTALL) --only-binary :all: --editable .
	@touch $@

.venv/everything: pyproject.toml constraints.txt .venv/pyvenv.cfg
	$(PIP_INSTALL) --editable '.[train,surge,dev]'
	@touch .venv/base $@

lint:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo

# The directories install as tocsin.<directory>. A symlink named tocsin gives mypy the same layout.
types:
	mkdir -p .venv/layout && ln -sfn ../.. .venv/layout/tocsin
	cd .venv/layout && ../bin/mypy --config-file tocsin/pyproject.toml $(PACKAGES:%=-p tocsin.%)

schemas:
	$(BIN)/python -m tocsin.schemas.json_schemas

model: install
	$(BIN)/python -m tocsin.model.training.bundle $(or $(DATA),$(error DATA is not set: run make model DATA=directory. See docs/data.md))

# A real Kafka and Postgres on loopback. Their addresses are written to .services/env.
services:
	@$(PYTHON) -m deploy.services up

services-down:
	@$(PYTHON) -m deploy.services down
