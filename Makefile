PYTHON ?= python3
BIN := .venv/bin
SUITES ?= kmeans-speed

.PHONY: demo test test-deploy lint bench

demo: .venv/.installed
	$(BIN)/daskclust demo --overwrite

test: .venv/.installed-dev
	$(BIN)/pytest -n 2

test-deploy: .venv/.installed-dev .tools/bin/kube-apiserver
	PATH="$(CURDIR)/.tools/bin:$$PATH" $(BIN)/pytest -n 2 --dist loadfile tests/deploy

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.installed-bench
	$(BIN)/python -m benchmarks $(SUITES)

.tools/bin/kube-apiserver:
	micromamba create --yes --quiet --prefix "$(CURDIR)/.tools" -c conda-forge \
		kubernetes-server=1.34 kubernetes-client=1.34 etcd kustomize openssl

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

.venv/.installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e '.[$*]'
	touch $@
