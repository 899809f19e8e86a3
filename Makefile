# Shortcuts around CMake. Each installs the Debian packages that it lacks.
PYTHON := python$(file < .python-version)
VENV := build/venv
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)
# Left to itself, clang would take the standard library of the system's older GCC.
GCC_DIR = $(dir $(shell $(CXX) -print-libgcc-file-name))
WITH_CLANG = -G Ninja -DCMAKE_CXX_COMPILER=clang++-22 -DCMAKE_CXX_FLAGS=--gcc-install-dir=$(GCC_DIR)
CPP_FILES = $(shell git ls-files '*.cpp' '*.h')

.PHONY: build demo test test-system test-faults test-interop test-sanitize fuzz lint format reference package install bench

build:
	tools/setup build
	cmake -S . -B build -G Ninja
	cmake --build build

demo: build
	examples/demo build/bin/brine-call
	examples/fleet-demo build/bin

test: build $(VENV)/ready
	tools/setup test
	tools/install-couchdb
	cmake --build build --target unit-tests
	$(AS_ROOT) tests/isolate build/unit-tests --gtest_brief=1
	$(AS_ROOT) tests/isolate $(VENV)/bin/pytest -q tests/e2e -m "not slow"

test-system: build $(VENV)/ready
	tools/setup slow
	$(AS_ROOT) tests/isolate $(VENV)/bin/pytest -q tests/e2e -m slow

ROUNDS := 0-999
test-faults: build $(VENV)/ready
	tools/setup test
	$(AS_ROOT) env BRINE_ROUNDS=$(ROUNDS) tests/isolate $(VENV)/bin/pytest -qs tests/e2e/test_fault_rounds.py

# SALTS may name virtual environments that have Salt already.
SALTS := build/salt build/salt6
test-interop: build $(VENV)/ready $(addsuffix /ready,$(filter build/%,$(SALTS)))
	$(AS_ROOT) env BRINE_SALTS="$(SALTS)" tests/isolate $(VENV)/bin/pytest -q tests/interop

DAEMON_TESTS := $(addprefix tests/e2e/test_,$(addsuffix .py,api fleet_* pillar_reuse reactor salt_channel schedule shared_store))
SANITIZED_PYTEST := $(VENV)/bin/pytest -q -m "not slow and not unsanitized"
test-sanitize: build $(VENV)/ready
	tools/setup test
	tools/setup fuzz
	cmake -S . -B build/address $(WITH_CLANG) -DCMAKE_BUILD_TYPE=Address
	cmake --build build/address --target brine unit-tests
	$(AS_ROOT) tests/isolate tools/sanitize build/address build/address/unit-tests --gtest_brief=1
	$(AS_ROOT) tests/isolate tools/sanitize build/address $(SANITIZED_PYTEST) tests/e2e
	cmake -S . -B build/thread $(WITH_CLANG) -DCMAKE_BUILD_TYPE=Thread
	cmake --build build/thread --target brine
	$(AS_ROOT) tests/isolate tools/sanitize build/thread $(SANITIZED_PYTEST) $(DAEMON_TESTS) tests/e2e/test_file_tree.py

fuzz: build build/salt/ready
	$(PYTHON) -B tests/fuzz/compare.py build/bin/brine-call build/salt/bin/salt-call
	tools/setup fuzz
	cmake -S . -B build/fuzz $(WITH_CLANG) -DCMAKE_BUILD_TYPE=Fuzz -DBRINE_TESTS=OFF
	cmake --build build/fuzz --target fuzzer
	$(AS_ROOT) tests/isolate $(PYTHON) tools/fuzz build/fuzz/fuzzer $(FUZZ)

lint: build $(VENV)/ready
	tools/setup lint
	tools/check-layers
	clang-format-22 --dry-run -Werror $(CPP_FILES)
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/ruff check
	$(VENV)/bin/mypy
	tools/tidy

format: $(VENV)/ready
	tools/setup lint
	clang-format-22 -i $(CPP_FILES)
	$(VENV)/bin/ruff format

reference: build
	tools/write-reference build/bin/brine-run docs/reference

package: build
	cpack --config build/CPackConfig.cmake

install: build
	$(AS_ROOT) cmake --install build

bench: build build/salt/ready build/salt6/ready build/salt-libraries/ready build/peers/ready
	tools/setup slow
	tools/setup bench
	cmake --build build --target fleet-simulator
	build/salt/bin/pip install -q pygit2==1.18.2  # For gitfs. Salt fails with the latest.
	$(AS_ROOT) tests/isolate $(PYTHON) bench/run $(BENCH)

# On the system's Python, which Brine's modules run on too, so that the two can be compared.
build/salt/ready: SALT_VERSION := 3008.4
build/salt6/ready: SALT_VERSION := 3006.29
build/salt/ready build/salt6/ready:
	tools/setup test
	/usr/bin/python3 -m venv $(@D)
	$(@D)/bin/pip install -q salt==$(SALT_VERSION)
	touch $@

# Apart from Salt's environments, which the tests compare with as they are.
build/salt-libraries/ready: build/salt6/ready
	build/salt6/bin/pip install -q --upgrade --no-deps --target $(@D) docker sqlparse PyMySQL==1.1.2  # Salt's queries fail with the latest.
	touch $@

build/peers/ready: bench/requirements.txt .python-version
	$(PYTHON) -m venv --clear $(@D)
	build/peers/bin/pip install -q -r $<
	touch $@

$(VENV)/ready: tools/requirements.txt .python-version
	tools/setup test
	$(PYTHON) -m venv --clear $(@D)
	$(VENV)/bin/pip install -q -r $<
	touch $@
