PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

RUST_SOURCES := Cargo.toml Cargo.lock $(shell find crates -type f)
# The interposer has no standard library, so it cannot be built together with crates that do.
WITH_STD := --workspace --exclude enclavelab-interposer

export PYO3_PYTHON := $(abspath $(BIN)/python)

.PHONY: demo validate reference test lint build dist check-package lock clean

demo: build
	$(BIN)/enclavelab predict -- $(BIN)/python examples/orders.py

# ARGS picks cases and options: make validate ARGS="--no-emulator gtdx-sqlite-read"
validate: build
	$(BIN)/python -m validation $(ARGS)

reference: build
	$(BIN)/python -m reference

test: lint build
	cargo test --locked $(WITH_STD)
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: $(VENV)/.dependencies
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict src validation reference
	cargo fmt --all --check
	cargo clippy --locked $(WITH_STD) --all-targets -- -D warnings
	cargo clippy --locked -p enclavelab-interposer --profile freestanding -- -D warnings

build: $(VENV)/.rust

dist: $(VENV)/.dependencies
	$(BIN)/python -m build --no-isolation

check-package: $(VENV)/.dependencies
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

$(VENV)/.dependencies: requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "enclavelab needs Python 3.11 or later. Name one: make PYTHON=python3.11" >&2; exit 1; }
	@command -v cargo > /dev/null || \
		{ echo "enclavelab needs Rust, and cargo is not on the PATH. Install it with rustup." >&2; exit 1; }
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check --requirement requirements.lock
	@touch $@

$(VENV)/.installed: $(VENV)/.dependencies pyproject.toml
	$(BIN)/pip install --disable-pip-version-check --no-build-isolation --no-deps --editable .
	@touch $@

# The stamp is dated before the build, so a source saved during it is built next time.
$(VENV)/.rust: $(VENV)/.installed $(RUST_SOURCES)
	@touch $@.new
	$(BIN)/python -c 'import setuptools; setuptools.setup()' --quiet build_rust --inplace
	@mv $@.new $@
