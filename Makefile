PYTHON ?= python3
WORKERS ?= 6
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: bench demo fleet-soak generate kind-test install lint node-test soak test test-all test-lowest test-newest torch-test unit lock

install: $(INSTALLED)

$(INSTALLED): pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements-dev.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The sandboxes' Go programs then take more memory, and spend less time collecting garbage.
test test-all test-newest: export GOGC ?= 200
soak fleet-soak: export GOGC ?= 400

# The order of a set decides which AppWrapper wakes first, and so how a random history goes.
test test-all: export PYTHONHASHSEED ?= 0
test: MODES := --alternate-modes
test test-all: $(INSTALLED)
	$(BIN)/pytest --numprocesses $(WORKERS) --dist loadgroup $(MODES) $(PYTEST_ARGS)

# Compiles Kubernetes 1.37, KAI, Trainer 2.4 and the Spark operator at its first use. It runs their
# tests, and the main ones of the lifecycle and the commands.
NEWEST := $(addprefix tests/e2e/, kinds/test_every_kind.py kueue/test_partial_admission.py \
	kinds/test_spark.py kinds/test_trainjob.py kinds/test_trainer_releases.py \
	operator/test_admission.py operator/test_pod_gangs.py cli/test_commands.py \
	$(patsubst %,wrappers/test_%.py, changing_schedulers charges contract deletion gang_schedulers \
	gangs kubelet_reports nodes progress reclaim sizes stopped_pods stopping verdicts))
test-newest: $(INSTALLED)
	$(BIN)/pytest --numprocesses $(WORKERS) --dist loadgroup --alternate-modes \
		--kubernetes-version=1.37 --kai --with=spark --with=trainer@2.4 $(NEWEST) $(PYTEST_ARGS)

# Needs no cluster and no Go. The random histories take minutes, so only `make test` runs them.
unit: $(INSTALLED)
	$(BIN)/pytest tests/unit --numprocesses 2 --ignore tests/unit/simulation/test_random_histories.py $(PYTEST_ARGS)

# Needs uv. It installs the oldest release of each dependency that pyproject.toml allows. The
# generator is left out, because its `kubernetes` package needs newer ones.
test-lowest:
	uv venv --quiet --clear --python $(PYTHON) .venv/lowest
	uv pip install --quiet --python .venv/lowest --resolution lowest-direct --editable '.[sandbox,submitit]'
	uv pip install --quiet --python .venv/lowest hypothesis pytest pytest-xdist
	$(MAKE) unit BIN=.venv/lowest/bin INSTALLED= PYTEST_ARGS=--ignore=tests/unit/test_generated.py

# Needs root on Debian. With no BASE_IMAGE, the image is built on a stand-in that is made here.
node-test: $(INSTALLED)
	$(BIN)/pytest tests/node --verbose --base-image=$(BASE_IMAGE) $(PYTEST_ARGS)

# Installs a CPU PyTorch from conda-forge into the sandbox's cache, where it takes 1.7 GB.
torch-test: $(INSTALLED)
	TORCH=1 $(BIN)/pytest tests/e2e/cli/test_training.py::test_pytorch_trains $(PYTEST_ARGS)

soak: $(INSTALLED)
	SOAK=1 $(BIN)/pytest --capture=no tests/faults/test_faults.py::test_soak $(PYTEST_ARGS)

fleet-soak: $(INSTALLED)
	SOAK=1 $(BIN)/pytest --capture=no tests/faults/test_fleet.py $(PYTEST_ARGS)

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks $(SCENARIOS)

generate: $(INSTALLED)
	$(BIN)/python -m scripts.generate

demo: $(INSTALLED)
	@$(BIN)/kueue-appwrapper sandbox demo

# Needs Docker, kind and kubectl. Untried.
kind-test: $(INSTALLED)
	tests/kind/run $(PYTEST_ARGS)

# Needs uv. The output names no registry, so it installs from whichever one pip is set to.
lock:
	uv pip compile pyproject.toml --all-extras --group dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements-dev.txt
