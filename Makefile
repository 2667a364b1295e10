PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

RUST_SOURCES := Cargo.toml Cargo.lock tools/portable-cc $(shell find crates -type f)
# The interposer has no standard library, so it cannot be built together with crates that do.
WITH_STD := --workspace --exclude enclavelab-interposer

# The oldest glibc that the wheel runs on. Every build is linked for it, so the tests run the
# programs that are shipped. With GLIBC= the build is for this machine only.
GLIBC ?= 2.28
PORTABLE := ENCLAVELAB_GLIBC=$(GLIBC)
PIP := $(BIN)/pip install --quiet --disable-pip-version-check

export PYO3_PYTHON := $(abspath $(BIN)/python)

.PHONY: demo validate reference test test-rust lint lint-python lint-rust build dist \
	check-wheel check-package lock clean

demo: build
	$(BIN)/enclavelab predict -- $(BIN)/python examples/orders.py

# ARGS picks cases and options: make validate ARGS="--no-emulator gtdx-sqlite-read"
validate: build
	$(BIN)/python -m validation $(ARGS)

reference: build
	$(BIN)/python -m reference

# Each of the first steps leaves a core idle at times, so they run side by side. The tests start the
# command very often, and with PYTHONDONTWRITEBYTECODE each start would compile it again.
test:
	@$(MAKE) --no-print-directory --jobs --output-sync build test-rust lint
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-rust: | $(BIN)/pip
	cargo test --locked $(WITH_STD)

lint: lint-python lint-rust

lint-python: $(VENV)/.dependencies
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict src validation reference

lint-rust: | $(BIN)/pip
	cargo fmt --all --check
	cargo clippy --locked $(WITH_STD) --all-targets -- -D warnings
	cargo clippy --locked -p enclavelab-interposer --profile freestanding -- -D warnings

build: $(VENV)/.rust

# Both are made from the checkout, so the wheel takes what 'make build' compiled.
dist: build
	rm -rf dist
	$(PORTABLE) $(BIN)/python -m build --quiet --no-isolation --sdist --wheel

check-wheel: dist
	$(BIN)/python tests/check_package.py --quick

check-package: dist
	$(BIN)/python tests/check_package.py

# Resolves in a scratch environment, so that nothing installed by hand ends up in the lock file.
lock:
	$(PYTHON) -m venv --clear build/lock
	build/lock/bin/pip install --quiet --upgrade '.[dev]'
	{ head -n 1 requirements.lock; build/lock/bin/pip freeze --all --exclude pip --exclude enclavelab; } > build/requirements.lock
	mv build/requirements.lock requirements.lock

clean:
	rm -rf $(VENV) build dist target src/*.egg-info src/enclavelab/*.so src/enclavelab/enclavelab-interposer \
		src/enclavelab/enclavelab-workloads

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "enclavelab needs Python 3.11 or later. Name one: make PYTHON=python3.11" >&2; exit 1; }
	@command -v cargo > /dev/null || \
		{ echo "enclavelab needs Rust, and cargo is not on the PATH. Install it with rustup." >&2; exit 1; }
	@$(PYTHON) -m venv $(VENV)

$(VENV)/.dependencies: requirements.lock | $(BIN)/pip
	@echo "Installing the Python packages into $(VENV)"
	@$(PIP) --requirement requirements.lock
	@touch $@

$(VENV)/.installed: $(VENV)/.dependencies pyproject.toml setup.py
	@echo "Compiling enclavelab, which takes a few minutes the first time"
	@$(PORTABLE) $(PIP) --no-build-isolation --no-deps --editable .
	@touch $@

# The stamp is dated before the build, so a source saved during it is built next time.
$(VENV)/.rust: $(VENV)/.installed $(RUST_SOURCES)
	@touch $@.new
	@$(PORTABLE) $(BIN)/python setup.py --quiet build_rust --inplace --qbuild
	@mv $@.new $@
