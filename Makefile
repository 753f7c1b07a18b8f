# DATA holds train/ and test/; docs/benchmarks.md says what is in them. Only training and benchmarks need it.
DATA ?= ../shared/data
WORK ?= build
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
MEASURE = $(BIN)/python -m benchmarks.$(1) $(DATA) $(WORK)/bench
TRAIN_DICT := $(BIN)/denoise train-dict --overwrite
WITH_UV := PATH="$(abspath $(BIN)):$$PATH"
FILE_TESTS := tests/test_files.py tests/test_compressed.py tests/test_video.py
# With those, these reach every dependency, the extras' too.
LIBRARY_TESTS := tests/test_metrics.py tests/test_batch.py::test_a_dask_cluster_gives_the_same_files \
	tests/test_command.py::test_shell_completion 'tests/test_docs.py::test_a_page_runs_from_top_to_bottom[commands.md]'
# These compare numbers with other libraries, or train, and do nothing that depends on the system.
NUMERICAL := metrics nmf_kernels sparse_coding statistical training

.PHONY: example test test-newest test-lowest test-wine lint dictionaries net online music studio studio-live bench shows transcription voices paper-nmf paper-bcs paper-ablation paper-archive fresh-bench

example: $(VENV)/.base
	$(BIN)/denoise enhance examples/noisy.wav -o $(WORK)/enhanced.wav --plot $(WORK)/enhanced.png --overwrite

test: $(VENV)/.dev
	$(BIN)/pytest -n auto

test-newest: $(VENV)/.dev
	$(WITH_UV) .ci/fresh 3.15 highest -n auto $(FILE_TESTS)

test-lowest: $(VENV)/.dev
	$(WITH_UV) .ci/fresh 3.11 lowest-direct -n auto $(FILE_TESTS) $(LIBRARY_TESTS)

test-wine: $(VENV)/.dev
	$(WITH_UV) .ci/wine install
	.ci/wine python -m pytest -p linux_tools $(NUMERICAL:%=--ignore=tests/test_%.py)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# nmf-net was trained behind the first two; after a change to them, run `make net` too.
dictionaries: $(VENV)/.base
	$(TRAIN_DICT) --nmf $(DATA)/train/speech -o dictionaries/speech.nmf.npz
	$(TRAIN_DICT) --nmf --role noise $(DATA)/train/noise -o dictionaries/noise.nmf.npz
	$(TRAIN_DICT) --nmf --preset paper $(DATA)/train/speech -o dictionaries/speech-paper.nmf.npz
	$(TRAIN_DICT) --nmf --preset paper --role noise $(DATA)/train/noise -o dictionaries/noise-paper.nmf.npz
	$(TRAIN_DICT) --ksvd $(DATA)/train/speech -o dictionaries/speech-wide.ksvd.npz
	$(TRAIN_DICT) --ksvd --rate 8000 $(DATA)/train/speech -o dictionaries/speech-narrow.ksvd.npz
	$(TRAIN_DICT) --ksvd --preset paper $(DATA)/train/speech -o dictionaries/speech-paper.ksvd.npz

net: $(VENV)/.train
	$(BIN)/python -m training.train nmf-net $(DATA) $(WORK)/train $(OPTIONS)
	$(BIN)/python -m training.export $(WORK)/train/nmf-net.pt dictionaries/nmf-net.npz

online: $(VENV)/.train
	$(BIN)/python -m training.train nmf-online $(DATA) $(WORK)/train $(OPTIONS)
	$(BIN)/python -m training.export $(WORK)/train/nmf-online.pt dictionaries

studio: $(VENV)/.train
	$(BIN)/python -m training.train studio $(DATA) $(WORK)/train $(OPTIONS)
	$(BIN)/python -m training.export $(WORK)/train/studio.pt dictionaries/studio.npz

studio-live: $(VENV)/.train
	$(BIN)/python -m training.train studio-live $(DATA) $(WORK)/train --start dictionaries/studio.npz $(OPTIONS)
	$(BIN)/python -m training.export $(WORK)/train/studio-live.pt dictionaries/studio-live.npz

music: $(VENV)/.train
	$(BIN)/python -m training.music.train $(DATA) $(WORK)/train dictionaries/music.npz

bench: fresh-bench .venv-peers/.installed
	$(call MEASURE,speed)
	$(call MEASURE,live)
	$(call MEASURE,finishing)
	$(call MEASURE,solvers)
	$(call MEASURE,scale)
	$(call MEASURE,quality)
	$(call MEASURE,repairs)

shows: fresh-bench
	$(call MEASURE,music)
	$(call MEASURE,shows)

transcription: fresh-bench $(VENV)/.train
	$(call MEASURE,transcription)

voices: $(VENV)/.train
	$(BIN)/python -m benchmarks.conversations $(DATA)
	$(BIN)/python -m benchmarks.voices $(DATA) studio
	$(BIN)/python -m benchmarks.voices $(DATA) nmf-net

paper-nmf: fresh-bench
	$(call MEASURE,online_nmf_paper)

paper-bcs: fresh-bench
	$(call MEASURE,mt_bcs_paper)

paper-ablation: fresh-bench
	$(call MEASURE,ablation_paper)

paper-archive: fresh-bench
	$(call MEASURE,archive_paper)

fresh-bench: $(VENV)/.dev
	rm -rf $(WORK)/bench

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.dev $(VENV)/.train: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@

# Apart, because pyrnnoise installs a `denoise` of its own and noisereduce starts slowly if it finds PyTorch.
.venv-peers/.installed: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --requirement $<
	touch $@
