# `make demo` and `make test` set up .venv/ themselves when they need to.
PYTHON ?= python3
BIN := .venv/bin
# The demo needs neither torch, Ray nor the test tools, which are half of the whole.
DEMO_READY := .venv/demo_ready
READY := .venv/ready
BUILD_INPUTS := pyproject.toml setup.py CMakeLists.txt package.xml requirements.lock \
	msg srv $(wildcard msg/*.msg srv/*.srv launch/*.py scripts/* cmake/* compat/*/* compat/*/*/*)

.PHONY: demo test test-kilted quick lint bench setup

# A sourced ROS would hide Kilted's wheels, and its own libraries would be tested in their place.
ifneq ($(and $(ROS_DISTRO),$(filter test-kilted,$(MAKECMDGOALS))),)
$(error ROS $(ROS_DISTRO) is sourced: run make test-kilted in a shell with no ROS, or make test for this one)
endif

demo: $(DEMO_READY)
	$(BIN)/sensor_sim demo --view

test: lint
	$(BIN)/python -m pytest --numprocesses 2 --dist loadgroup

# The tests that talk through DDS, with ROS 2 Kilted's libraries in place of Jazzy's.
test-kilted: .venv-kilted/ready
	.venv-kilted/bin/python -m pytest -m rclpy test/ros

# The cheapest tests, by what each cost in earlier runs: see test/quick_tests.py.
quick: $(READY)
	$(BIN)/python -m pytest --numprocesses 2 --dist loadgroup --quick

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(READY)
	$(BIN)/python benchmarks/worlds.py
	$(BIN)/python benchmarks/compare.py
	$(BIN)/python benchmarks/step.py
	$(BIN)/python benchmarks/start.py
	$(BIN)/python benchmarks/ray_rate.py
	$(BIN)/python benchmarks/scaling.py
	$(BIN)/python benchmarks/mesh_world.py
	$(BIN)/python benchmarks/fixed_bodies.py
	$(BIN)/python benchmarks/spawning.py
	$(BIN)/python benchmarks/browser_view.py
	$(BIN)/python benchmarks/labels.py
	$(BIN)/python benchmarks/faults.py
	$(BIN)/python benchmarks/node.py demo
	$(BIN)/python benchmarks/node.py warehouse
	$(BIN)/python benchmarks/node.py all

# Beside a sourced ROS, it is colcon's copy of the package that runs, and that has its own kernels.
setup: $(READY)
	$(if $(ROS_DISTRO),,$(BIN)/sensor_sim compile)

$(DEMO_READY): $(BUILD_INPUTS)
	PYTHON=$(PYTHON) scripts/set_up_environment demo
	touch $@

$(READY): $(DEMO_READY)
	scripts/set_up_environment rest
	touch $@

.venv-kilted/ready: $(READY)
	scripts/set_up_kilted .venv .venv-kilted
	touch $@
