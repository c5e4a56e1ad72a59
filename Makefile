EDITION ?= demo
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)

# Inside the environment of environment.yml, use it as it is. Otherwise make .venv from the pins.
ifdef MUSICREPRO_CONDA
BIN := $(CONDA_PREFIX)/bin
else
BIN := .venv/bin
installed = .venv/installed-$(1)
endif

# $(call get_version,INTERPRETER) is its major and minor version, or empty if it does not run.
get_version = $(shell $(1) -c 'import sys; print("%d.%d" % sys.version_info[:2])' 2>/dev/null)
venv_version = $(if $(wildcard .venv/bin/pip),$(call get_version,.venv/bin/python))

.PHONY: book check test lab lint bench create-venv

book: $(call installed,book)
	$(BIN)/musicrepro build --edition $(EDITION) $(ARGS)

check: $(call installed,book)
	$(BIN)/musicrepro check --edition $(EDITION)

test: $(call installed,dev)
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal $(ARGS)

lab: $(call installed,lab)
	JUPYTER_CONFIG_PATH="$(CURDIR)/.jupyter" $(BIN)/jupyter lab $(ARGS)

lint: $(call installed,dev)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(call installed,dev)
	$(BIN)/python -m benchmarks $(ARGS)

.venv/installed-%: pyproject.toml constraints.txt $(if $(filter $(PYTHON_VERSION),$(venv_version)),,create-venv)
	.venv/bin/pip install --quiet --constraint constraints.txt --editable '.$(if $(filter book,$*),,[$*])'
	touch $@

create-venv:
	$(if $(filter $(PYTHON_VERSION),$(call get_version,$(PYTHON))),,$(error Python $(PYTHON_VERSION) is required: \
	install it (`uv python install $(PYTHON_VERSION)`, or from python.org), or pass PYTHON=/path/to/python$(PYTHON_VERSION)))
	$(PYTHON) -m venv --clear .venv
