PYTHON ?= python3
BIN := .venv/bin

.PHONY: benchmark gpu demo test test-bucket-and-chart test-integration test-lowest test-python-3.13 lint

# $(call environment,PYTHON,FOLDER). Without a GPU, take torch's CPU build if one of pip's sources offers it.
define environment
	$(1) -m venv $(2)
	nvidia-smi >/dev/null 2>&1 || $(2)/bin/pip install -q 'torch==2.13.0+cpu' 2>/dev/null || \
		echo "No CPU build of torch is offered; installing the default build."
endef

# $(call main_job,FOLDER): the demo on two workers, then the readers and the stored formats.
define main_job
	$(1)/bin/distmarker demo $(1)/demo --workers 2 --overwrite
	$(1)/bin/pytest -q tests/tables tests/formats
endef

.venv/installed: pyproject.toml
	$(call environment,$(PYTHON),.venv)
	$(BIN)/pip install -q -e '.[dev]'
	touch $@

demo: .venv/installed
	$(BIN)/distmarker demo --overwrite

test: lint
	$(BIN)/pytest -q -n 2

# These install MinIO, Helm, Kubernetes and SLURM into .tools/, with micromamba, pip and apt-get.
test-bucket-and-chart: .venv/installed
	$(BIN)/pytest -q -m integration tests/integration/test_minio.py tests/integration/test_chart.py

test-integration: .venv/installed
	$(BIN)/pytest -q -m integration

# Every dependency but torch at its declared floor.
test-lowest:
	$(call environment,$(PYTHON),.tools/lowest)
	sed -nE '/"torch/d; s/.*"([a-z0-9-]+)(\[.*\])?>=([0-9.]+)".*/\1==\3/p' pyproject.toml > .tools/lowest/floors.txt
	.tools/lowest/bin/pip install -q -c .tools/lowest/floors.txt '.[s3,slurm]' pytest hypothesis pyreadstat
	$(call main_job,.tools/lowest)

test-python-3.13:
	$(call environment,python3.13,.tools/python-3.13)
	.tools/python-3.13/bin/pip install -q . pytest hypothesis pyreadstat
	$(call main_job,.tools/python-3.13)

benchmark: .venv/installed
	$(BIN)/python -m benchmarks

# `make gpu GPU_PYTHON=python3` uses an environment that has the dependencies and pytest, and installs nothing.
GPU_PYTHON ?= $(BIN)/python
gpu: $(if $(filter $(BIN)/python,$(GPU_PYTHON)),.venv/installed)
	$(GPU_PYTHON) -c 'import torch; assert torch.cuda.is_available(), "torch sees no GPU"'
	$(GPU_PYTHON) -m pytest -q -m gpu $$(grep -rl --include='*.py' 'mark\.gpu' tests)
	$(GPU_PYTHON) -m benchmarks.gpu

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
