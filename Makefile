# make swarm N=16                  the bundled example, with scripted agents: no model, no key
# make swarm AGENT=claude          the same tasks for a real model (or AGENT=codex), under a $5 budget
# make swarm PROJECT=path [N=8]    your own repository, which needs a swarm.yaml (see `swarm init`)

PYTHON ?= python3
AGENT ?= scripted
BIN := .venv/bin
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --dist worksteal
export N AGENT PROJECT

.PHONY: swarm install test test-thorough test-agents test-cluster check-models clis lint chaos untidy lock bench versions

swarm: install
	@if [ -n "$$PROJECT" ]; then \
		swarm="$$PWD/$(BIN)/swarm"; case "$$PROJECT" in "~/"*) PROJECT="$$HOME/$${PROJECT#??}" ;; esac; \
		cd "$$PROJECT" && exec "$$swarm" run $${N:+-n "$$N"}; \
	else \
		exec $(BIN)/swarm demo "build/example-$$AGENT" --agent "$$AGENT" $${N:+-n "$$N"}; \
	fi

install: .venv/installed

test: .venv/installed-test
	$(PYTEST) -n 4 -m 'not thorough and not cluster and not agents' $(ARGS)

test-thorough: .venv/installed-test .venv/llama.cpp .venv/gitea .venv/runners
	PATH="$$PATH:$$PWD/.venv/llama.cpp/bin:$$PWD/.venv/gitea/bin:$$PWD/.venv/runners/bin" $(PYTEST) -n 2 -m thorough $(ARGS)

test-agents: .venv/installed-test
	$(BIN)/python -m orchestrator.agents.install claude codex mini-swe-agent aider openhands vibe
	$(PYTEST) -n 2 -m agents $(ARGS)

test-cluster: .venv/installed-test .venv/kubernetes
	PATH="$$PATH:$$PWD/.venv/kubernetes/bin" $(PYTEST) -m cluster $(ARGS)

check-models: .venv/installed-test
	rm -rf .venv/newest-sdks
	$(BIN)/pip install --quiet --disable-pip-version-check --no-warn-conflicts --target .venv/newest-sdks anthropic openai
	PYTHONPATH=.venv/newest-sdks $(PYTEST) tests/agents/test_against_sdks.py -k 'live or prices'

clis: install
	$(BIN)/python -m orchestrator.agents.install

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

chaos: .venv/installed-test
	$(BIN)/python -m tests.support.chaos $(ARGS)

untidy: .venv/installed-test
	PYTHONDONTWRITEBYTECODE= $(BIN)/python -m tests.support.untidy $(ARGS)

lock: .venv/installed-lint
	$(BIN)/uv pip compile --quiet --universal --all-extras --upgrade --no-header --no-annotate --python-version 3.11 \
		pyproject.toml --output-file constraints.txt

bench: .venv/installed-test
	$(BIN)/python benchmarks/slow_suite.py
	$(BIN)/python benchmarks/simulated_queue.py
	$(BIN)/python benchmarks/conflicts.py
	$(BIN)/python benchmarks/diagnostics.py
	$(BIN)/python benchmarks/large_project.py
	$(BIN)/python benchmarks/example.py
	$(BIN)/python benchmarks/coordination.py
	$(BIN)/python benchmarks/gateway.py
	$(BIN)/python benchmarks/budget.py
	$(BIN)/python benchmarks/long_run.py
	$(BIN)/python benchmarks/finished_checks.py
	$(BIN)/python benchmarks/thousand.py
	$(BIN)/python benchmarks/harness.py

versions:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || \
		{ echo "swarm needs Python 3.11 or later. Install it, or name it: make PYTHON=python3.12" >&2; exit 2; }
	@git --version 2>/dev/null | awk -F '[ .]' '$$3 * 1000 + $$4 >= 2038 { ok = 1 } END { exit !ok }' || \
		{ echo "swarm needs git 2.38 or later. Install it, and put it first on PATH." >&2; exit 2; }

.venv/kubernetes: | $(BIN)/pip
	micromamba create --quiet --yes --prefix "$$PWD/$@" --channel conda-forge \
		'kubernetes-server=1.34' 'kubernetes-client=1.34' etcd

.venv/llama.cpp: | $(BIN)/pip
	if command -v micromamba >/dev/null; then \
		micromamba create --quiet --yes --prefix "$$PWD/$@" --channel conda-forge 'llama.cpp=9222=cpu*'; \
	fi

.venv/gitea: | $(BIN)/pip
	if command -v micromamba >/dev/null; then \
		micromamba create --quiet --yes --prefix "$$PWD/$@" --channel conda-forge 'gitea=1.25'; \
	fi

.venv/runners: | $(BIN)/pip
	if command -v micromamba >/dev/null; then \
		micromamba create --quiet --yes --prefix "$$PWD/$@" --channel conda-forge 'bun=1.3' 'jest=29' 'gradle=9'; \
	fi

$(BIN)/pip: | versions
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	@echo "Installing swarm into .venv/"
	@$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[$*]'
	@touch $@ .venv/installed
