PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test docs bench

demo: .venv/ready
	$(BIN)/episodic demo
	$(BIN)/python examples/demo_training.py

test: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal

docs: .venv/ready
	$(BIN)/python -m pdoc --docformat google --output-directory build/api episodic

bench: .venv-bench/ready
	.venv-bench/bin/python -m benchmarks $(ONLY)

.venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r constraints.txt
	$(BIN)/pip install --quiet -c constraints.txt -e ".[dev,audio,images,plot]"
	touch $@

# The peers get an environment of their own, so that none becomes a dependency.
.venv-bench/ready: pyproject.toml constraints.txt benchmarks/install_peers.sh
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet -r constraints.txt
	.venv-bench/bin/pip install --quiet -c constraints.txt -e ".[audio,images]"
	benchmarks/install_peers.sh .venv-bench
	touch $@
