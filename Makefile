# Shortcuts around CMake. Each installs the Debian packages that it lacks.
VENV := build/venv
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: build test

build:
	tools/setup build
	cmake -S . -B build -G Ninja
	cmake --build build

test: build $(VENV)/ready
	$(AS_ROOT) tests/isolate build/unit-tests --gtest_brief=1
	$(AS_ROOT) tests/isolate $(VENV)/bin/pytest -q tests/e2e

$(VENV)/ready: tools/requirements.txt
	tools/setup test
	/usr/bin/python3 -m venv $(VENV)
	$(VENV)/bin/pip install -q -r $<
	touch $@
