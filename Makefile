VENV ?= .venv
PYTHON ?= python3
TORCH := torch==2.13.0

BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: install test lint test-docker test-verifiers demo sandbox reference

install: $(INSTALLED)

# torch comes with its dependencies, which differ by platform. The rest comes without, to keep torchvision out.
# pip compiles on one core, and compileall on all. Some packages ship files that are not meant to compile.
$(INSTALLED): requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' \
		|| { echo "Evolve needs Python 3.11 or newer. Name one, as in: make PYTHON=python3.11" >&2; exit 1; }
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --no-compile $(TORCH)
	$(BIN)/pip install --quiet --no-compile --no-deps --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --editable .
	$(BIN)/python -m compileall -qq -j 0 -x '/tests/' $(VENV)/lib > /dev/null 2>&1 || true
	touch $@

test: install
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder --durations 10 $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-docker: install
	PYTHON=$(BIN)/python tests/docker/run $(ARGS)

# verifiers pins older releases of openai and mcp than Evolve needs, so it gets a venv of its own.
test-verifiers: install
	$(PYTHON) -m venv .venv-verifiers
	.venv-verifiers/bin/pip install --quiet --editable integrations/verifiers
	$(BIN)/python -m pytest tests/training/test_environment.py -k verifiers

reference: install
	$(BIN)/python -m typer evolve.cli utils docs --name evolve --output docs/reference.md

demo: install sandbox
	$(BIN)/python examples/demo.py

sandbox: install
	@$(BIN)/python -c 'from sandbox.docker import connect; connect()' 2> /dev/null \
		|| { command -v bwrap > /dev/null && test -x /usr/bin/python3; } \
		|| { sudo=$$(test "$$(id -u)" = 0 || echo sudo); \
			echo "There is no Docker engine that Evolve may use, so bubblewrap will be installed."; \
			if command -v apt-get > /dev/null; then \
				$$sudo apt-get update -qq && $$sudo apt-get install -y -qq bubblewrap python3; \
			elif command -v dnf > /dev/null; then $$sudo dnf install -y -q bubblewrap python3; \
			else false; fi; } \
		|| { echo "Cannot install bubblewrap here. Start Docker, or on Linux install bubblewrap as root; then run make again." >&2; \
			exit 1; }
