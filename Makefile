PYTHON ?= python3
BIN := .venv/bin

.PHONY: benchmark gpu demo test test-bucket-and-chart test-integration lint

# Without a GPU, take torch's CPU build if one of pip's sources offers it.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	nvidia-smi >/dev/null 2>&1 || $(BIN)/pip install -q 'torch==2.13.0+cpu' 2>/dev/null || \
		echo "No CPU build of torch is offered; installing the default build."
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

benchmark: .venv/installed
	$(BIN)/python -m benchmarks

gpu: .venv/installed
	$(BIN)/python -c 'import torch; assert torch.cuda.is_available(), "torch sees no GPU"'
	$(BIN)/pytest -q -m gpu
	$(BIN)/python -m benchmarks.trainer --cuda
	$(BIN)/python -m benchmarks.markers --cuda

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
