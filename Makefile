PYTHON ?= python3
BIN := .venv/bin
SUITES ?= kmeans-speed
# These start schedulers, and starve or kill their workers, so they mostly wait.
CLUSTER_TESTS := tests/engine/test_cluster.py tests/job/test_faults.py
# These start notebook kernels and a browser.
DOCS_TESTS := tests/test_docs.py tests/report/test_page.py
# These start a storage server, or write and compact lakehouse tables.
STORAGE_TESTS := tests/io/test_output.py tests/io/test_storage.py tests/io/tables tests/io/ledger tests/job/test_schedule.py

.PHONY: demo test test-storage test-docs test-cluster test-deploy test-spark test-postgres test-oldest lint bench

demo: .venv/.installed
	$(BIN)/daskclust demo --overwrite

test: .venv/.installed-dev
	$(BIN)/pytest -n 2 $(addprefix --ignore ,$(CLUSTER_TESTS) $(DOCS_TESTS) $(STORAGE_TESTS))

test-storage: .venv/.installed-dev
	$(BIN)/pytest -n 2 $(STORAGE_TESTS)

test-docs: .venv/.installed-dev
	$(BIN)/pytest -n 2 $(DOCS_TESTS)

test-cluster: .venv/.installed-dev
	$(BIN)/pytest -n 2 $(CLUSTER_TESTS)

test-deploy: .venv/.installed-dev .tools/bin/kube-apiserver
	PATH="$(CURDIR)/.tools/bin:$$PATH" $(BIN)/pytest -n 2 --dist loadfile tests/deploy

test-spark: .venv/.installed-spark-test
	$(BIN)/pytest tests/spark

# The tests start their own server. Debian keeps its programs off the PATH.
test-postgres: .venv/.installed-dev
	PATH="$$PATH:$(lastword $(wildcard /usr/lib/postgresql/*/bin))" $(BIN)/pytest -n 2 tests/postgres

# The same tests, but for the manual's, on the lowest release of each dependency that pyproject.toml allows.
test-oldest: .venv-oldest/.installed
	.venv-oldest/bin/pytest -n 2 --ignore tests/test_docs.py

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

.venv-oldest/.installed: pyproject.toml
	$(PYTHON) -m venv --clear .venv-oldest
	sed -nE '/^\[project\]/,/^dev = /s/.*"([a-z0-9-]+)(\[.*\])?>=([0-9.]+)".*/\1==\3/p' pyproject.toml > .venv-oldest/lowest.txt
	.venv-oldest/bin/pip install --quiet -c .venv-oldest/lowest.txt -e '.[dev]'
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

.venv/.installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e '.[$*]'
	touch $@
