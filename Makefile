PYTHON ?= python3
BIN := .venv/bin
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: install fonts demo test gpu-check lint lock

# Drawing once compiles the kernels, so that no later command has to.
install: fonts
	$(BIN)/python -c "import pixlm; pixlm.Renderer().wrap('a', 1); pixlm.Renderer()('a')"

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

fonts: .venv/installed
	@if $(BIN)/python scripts/has_fonts.py; then :; \
	elif command -v apt-get >/dev/null; then \
		$(SUDO) apt-get update -qq && $(SUDO) apt-get install -y -qq fonts-noto-core fonts-noto-cjk; \
	else \
		echo "Install your system's Noto fonts, with CJK, and run make again." >&2; exit 1; \
	fi

demo: install
	$(BIN)/pixlm demo --out runs/demo --overwrite

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses 2 --dist loadfile

# `make gpu-check DATA=FOLDER` uses real text. docs/paper1.md lists what that folder holds.
gpu-check: install
	$(BIN)/python benchmarks/gpu_check.py $(DATA)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Keeps the versions that are locked. `make lock UPGRADE=--upgrade` takes the newest that are allowed.
lock: .venv/installed
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --quiet \
		--no-annotate --custom-compile-command "make lock" --output-file constraints.txt $(UPGRADE)
