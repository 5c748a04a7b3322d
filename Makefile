PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo test lint test-matrix test-kills bench bench-quick bench-quality

install: $(INSTALLED)

$(INSTALLED): setup.cfg setup.py constraints.txt allennlp_kd.pth
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e ".[dev]"
	$(BIN)/pip install --quiet --no-deps allennlp==2.10.1
	bash scripts/install_spacy_model.sh $(BIN)/python || echo "Masked views need en_core_web_sm; stance work does not."
	touch $@

demo: install
	$(BIN)/python examples/demo.py

docs/settings.md: allennlp_kd/settings.py scripts/settings_page.py | install
	$(BIN)/python scripts/settings_page.py $@

lint: install docs/settings.md
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile

test-kills: install
	OMP_NUM_THREADS=1 KILLS=20 $(BIN)/pytest -q tests/plugin/experiments/test_kills.py

test-matrix:
	bash scripts/test_matrix.sh $(ENVIRONMENTS)

bench: install .venv-setfit/.installed
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.quality --data am --labels 400 --samples 1 --methods standard minilm tiny --results runs/shipping.jsonl
	$(BIN)/python -m benchmarks.shipping
	$(BIN)/python -m benchmarks.quality --data pstance --labels 400 --samples 1 --methods small --results runs/shipping.jsonl
	$(BIN)/python -m benchmarks.export_speeds
	$(BIN)/python -m benchmarks.score_and_speed
	$(BIN)/python -m benchmarks.teacher
	$(BIN)/python -m benchmarks.large_corpus

bench-quick: install
	$(BIN)/python -m benchmarks.speed --quick
	$(BIN)/python -m benchmarks.start_up

# SetFit needs older releases of transformers than ours.
.venv-setfit/.installed:
	$(PYTHON) -m venv .venv-setfit
	.venv-setfit/bin/pip install --quiet $$(grep ^torch== constraints.txt) setfit "transformers<5"
	touch $@

# DATA names the folder that holds the data sets of docs/results.md, which are left out without it.
bench-quality: install .venv-setfit/.installed
	$(BIN)/python -m benchmarks.quality $(ARGS)
	$(if $(DATA),$(BIN)/python -m benchmarks.codebooks $(DATA))
